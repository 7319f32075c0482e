"""From sources to objects, one action a file."""

from __future__ import annotations

import posixpath
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from minibuild.actions.artifacts import Copy, File
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.builtins.cc.info import CompilationContext, CompilationOutputs, merge_compilation
from minibuild.builtins.cc.per_file import per_file_copts
from minibuild.builtins.cc.toolchain import Toolchain
from minibuild.errors import BuildError
from minibuild.loading.unsupported import Unsupported

HEADERS = ("h", "hh", "hpp", "hxx", "h++", "H", "inc", "inl", "ipp", "tcc", "tlh", "tli")
_CXX = ("cc", "cpp", "cxx", "c++", "C")
_PLAIN_ASSEMBLER = ("s", "asm")
_OTHER_LANGUAGES = {
    "cu": "CUDA",
    "cl": "OpenCL",
    "m": "Objective-C",
    "mm": "Objective-C",
    **dict.fromkeys(("cppm", "ixx"), "C++20 modules"),
}
SOURCES = ("c", "S", *_CXX, *_PLAIN_ASSEMBLER, *_OTHER_LANGUAGES)


@dataclass(frozen=True)
class Compilation:
    """What one target compiles, and how."""

    name: str
    sources: Sequence[File] = ()
    public_headers: Sequence[File] = ()
    private_headers: Sequence[File] = ()
    textual_headers: Sequence[File] = ()
    additional_inputs: Sequence[File] = ()
    deps: Sequence[CompilationContext] = ()
    implementation_deps: Sequence[CompilationContext] = ()
    includes: Sequence[str] = ()
    quote_includes: Sequence[str] = ()
    system_includes: Sequence[str] = ()
    defines: Sequence[str] = ()
    local_defines: Sequence[str] = ()
    copts: Sequence[str] = ()
    conlyopts: Sequence[str] = ()
    cxxopts: Sequence[str] = ()
    strip_include_prefix: str = ""
    include_prefix: str = ""


def compile_all(toolchain: Toolchain, what: Compilation) -> tuple[CompilationContext, CompilationOutputs]:
    """Returns what the target's users compile with, and its objects."""
    offered = merge_compilation([_own_context(toolchain, what)], what.deps)
    offered = replace(offered, local_defines=union(what.local_defines, ()))
    if not what.sources:
        return offered, CompilationOutputs()
    used = merge_compilation([offered], what.implementation_deps) if what.implementation_deps else offered
    shared_flags = [*(f"-D{each}" for each in (*used.defines.to_list(), *what.local_defines)), *_search_flags(used)]
    objects = tuple(toolchain.context.declare_file(name) for name in _object_names(what))
    for source, output in zip(what.sources, objects, strict=True):
        _compile(toolchain, what, used, shared_flags, source, output)
    return offered, CompilationOutputs(objects)


def _compile(
    toolchain: Toolchain,
    what: Compilation,
    used: CompilationContext,
    shared_flags: Sequence[str],
    source: File,
    output: File,
) -> None:
    kind, context = source.extension, toolchain.context
    if source.is_directory:
        raise Unsupported(f"minibuild does not compile a folder of sources, such as {source.short_path}")
    if kind in _OTHER_LANGUAGES:
        raise Unsupported(f"minibuild does not compile {_OTHER_LANGUAGES[kind]}")
    is_cxx, is_c = kind in _CXX, kind == "c"
    depfile = None if kind in _PLAIN_ASSEMBLER else f"{output.path.removesuffix('.o')}.d"
    arguments = [
        *toolchain.default_compile_flags(is_cxx, is_c),
        *((f"-frandom-seed={output.path}",) if depfile else ("-x", "assembler")),
        *shared_flags,
        *toolchain.flag("copt"),
        *(toolchain.flag("cxxopt") if is_cxx else toolchain.flag("conlyopt") if is_c else ()),
        *what.copts,
        *(what.cxxopts if is_cxx else what.conlyopts if is_c else ()),
        *per_file_copts(toolchain.flag("per_file_copt"), context.label, source),
        *toolchain.reproducible_flags(),
        *(("-MD", "-MF", depfile) if depfile else ()),  # The last -MF counts.
        *("-c", source.path, "-o", output.path),
    ]
    arguments = [word for word in arguments if word != "-MMD"]  # It would keep the system's headers out of the key.
    inputs = union([source, *what.additional_inputs], [used.headers])
    toolchain.run("CppCompile", toolchain.driver(is_cxx), arguments, inputs, output, 500 if is_cxx else 150, depfile)


def _search_flags(used: CompilationContext) -> Iterator[str]:
    for folder in used.quote_includes.to_list():
        yield from ("-iquote", folder)
    yield from (f"-I{folder}" for folder in used.includes.to_list())
    for folder in dict.fromkeys([*used.system_includes.to_list(), *used.external_includes.to_list()]):
        yield from ("-isystem", folder)


def _object_names(what: Compilation) -> Iterator[str]:
    stems = [source.basename.rpartition(".")[0] for source in what.sources]
    total, seen = Counter(stems), Counter[str]()
    for stem in stems:
        yield f"_objs/{what.name}/{f'{seen[stem]}/' * (total[stem] > 1)}{stem}.pic.o"
        seen[stem] += 1


def _own_context(toolchain: Toolchain, what: Compilation) -> CompilationContext:
    context = toolchain.context
    root = context.label.workspace_root
    roots = [root or ".", posixpath.join(context.bin_folder, root).rstrip("/")]
    moved, folders = _moved_headers(context, what)
    headers = [*moved, *what.public_headers, *what.private_headers, *what.textual_headers]
    is_external = bool(root) and toolchain.has("external_include_paths")
    return CompilationContext(
        headers=union(headers, ()),
        defines=union(what.defines, ()),
        includes=union(() if is_external else [*folders, *what.includes], ()),
        quote_includes=union(() if is_external else [*roots, *what.quote_includes], ()),
        system_includes=union(what.system_includes, ()),
        external_includes=union([*roots, *what.quote_includes, *folders, *what.includes] if is_external else (), ()),
        own_public=(*moved, *what.public_headers),
        own_private=tuple(what.private_headers),
        own_textual=tuple(what.textual_headers),
    )


def _moved_headers(context: RuleContext, what: Compilation) -> tuple[list[File], list[str]]:
    """Returns copies of the headers under the names that the prefixes give them, and the folder that has those."""
    strip, prefix, package = what.strip_include_prefix, what.include_prefix, context.label.package
    if not (strip or prefix) or not what.public_headers:
        return [], []
    for attribute, path in (("strip_include_prefix", strip), ("include_prefix", prefix)):
        if ".." in path.split("/") or (attribute == "include_prefix" and path.startswith("/")):
            raise BuildError(f"in attribute '{attribute}': '{path}' leads out of its folder", hint="remove '..' or '/'")
    stripped = posixpath.normpath(posixpath.join("/", package, strip)).strip("/")
    folder, moved = f"_virtual_includes/{what.name}", []
    for header in what.public_headers:
        path = header.runfiles_path.partition("/")[2]
        if stripped and not f"{path}/".startswith(f"{stripped}/"):
            hint = "a prefix is relative to the package, unless it starts with a slash"
            raise BuildError(f"the header {path} is not under the strip_include_prefix '{stripped}'", hint=hint)
        name = posixpath.normpath(posixpath.join(folder, prefix, path[len(stripped) :].lstrip("/")))
        moved.append(context.declare_file(name, Copy(header), header.is_directory))
    return moved, [posixpath.join(context.bin_folder, context.label.workspace_root, package, folder)]
