"""From objects to archives, shared libraries and programs."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Sequence

from minibuild.actions.artifacts import File, Placement, Runfiles
from minibuild.actions.depsets import union
from minibuild.actions.installations import Development
from minibuild.builtins.cc.info import LibraryToLink, LinkingContext
from minibuild.builtins.cc.toolchain import Toolchain
from minibuild.cache.digest import hash_value

SHARED_LIBRARY = re.compile(r"(.+)\.(?:so(?:\.\d\w*)*|dylib)")
ARCHIVE = re.compile(r"(.+?)(\.pic)?\.(a|lo|rlib)")


def library_name(name: str, ending: str) -> str:
    folder, slash, stem = name.rpartition("/")
    return f"{folder}{slash}lib{stem}{ending}"


def make_library(
    toolchain: Toolchain,
    name: str,
    objects: Sequence[File],
    flags: Sequence[str],
    inputs: Sequence[File],
    *,
    alwayslink: bool,
    static: bool = True,
    dynamic: bool = True,
) -> LibraryToLink:
    """Its shared form holds only its own objects. The program that loads it also loads its deps."""
    context, archive, shared, placement = toolchain.context, None, None, None
    if static:
        archive = context.declare_file(library_name(name, ".lo" if alwayslink else ".a"))
        # `q` keeps two members of one name, and `D` leaves out times and owners.
        arguments = ["qcsD", archive.path, *(each.path for each in objects)]
        toolchain.run("CppArchive", toolchain.compiler.archiver, arguments, union(objects, ()), archive, 50)
    if dynamic and toolchain.has("supports_dynamic_linker"):
        shared = context.declare_file(library_name(name, ".so"))
        # The loader tells libraries apart by name alone, and two packages may each have a `util`.
        soname = f"{re.sub(r'[^A-Za-z0-9_]', '_', shared.basename[:-3])}-{hash_value(shared.path)[:12]}.so"
        placement = Placement(f"_solib/{soname}", shared)
        arguments = ["-shared", f"-Wl,-soname={soname}", *(each.path for each in objects), *flags]
        _link(toolchain, shared, arguments, [*objects, *inputs])
    return LibraryToLink(None, archive, shared, None, alwayslink, tuple(objects), placement)


def precompiled_libraries(files: Iterable[File], alwayslink: bool) -> list[LibraryToLink]:
    """Files that differ only in their endings are forms of one library."""
    forms: dict[str, dict[str, File]] = {}
    for file in files:
        if found := ARCHIVE.fullmatch(file.path):
            stem, form = found[1], "pic" if found[2] else "static"
        elif found := SHARED_LIBRARY.fullmatch(file.path):
            stem, form = found[1], "dynamic"
        else:
            continue
        forms.setdefault(file.path if form in forms.get(stem, ()) else stem, {})[form] = file
    return [
        LibraryToLink(
            each.get("static"),
            each.get("pic"),
            each.get("dynamic"),
            alwayslink=alwayslink or any(file.extension == "lo" for file in each.values()),
        )
        for each in forms.values()
    ]


def link_program(
    toolchain: Toolchain,
    output: File,
    objects: Sequence[File],
    libraries: LinkingContext,
    *,
    is_shared: bool,
    prefers_static: bool,
) -> Runfiles:
    """Returns the shared libraries that it loads when it starts."""
    linker_inputs = libraries.linker_inputs.to_list()
    arguments, inputs = ["-shared"] * is_shared + [each.path for each in objects], list(objects)
    loaded: list[LibraryToLink] = []
    for library in dict.fromkeys(library for each in linker_inputs for library in each.libraries):
        archive = library.pic_static_library or library.static_library
        shared = library.interface_library or library.dynamic_library
        if shared and not (archive and prefers_static):
            # Given by its path, a library without a soname would be looked for under that path.
            by_name = [f"-L{shared.dirname}", f"-l:{shared.basename}"]
            arguments += [shared.path] if library.by_soname else by_name
            inputs.append(shared)
            loaded.append(library)
        elif archive:
            whole = ["-Wl,--whole-archive", archive.path, "-Wl,--no-whole-archive"]
            arguments += whole if library.alwayslink else [archive.path]
            inputs.append(archive)
    placed = [each.by_soname for each in loaded if each.by_soname]
    in_place = [each.dynamic_library for each in loaded if each.dynamic_library and not each.by_soname]
    additional = [file for each in linker_inputs for file in each.additional_inputs]
    # Only execution knows what libpython is called, so that comes as a folder.
    pythons = [file for file in additional if isinstance(file.origin, Development)]
    paths = [*(each.path for each in placed), *(each.runfiles_path for each in in_place)]
    arguments += _search_path(output, [*paths, *(f"{each.runfiles_path}/" for each in pythons)])
    arguments += [flag for each in linker_inputs for flag in each.user_link_flags]
    inputs += additional
    _link(toolchain, output, arguments + ["-static"] * (toolchain.has("fully_static_link") and not is_shared), inputs)
    return Runfiles(union([*in_place, *pythons], ()), root_symlinks=union(placed, ()))


def _search_path(output: File, libraries: Iterable[str]) -> list[str]:
    """A program starts either inside some tree of runfiles, or beside its own."""
    home = posixpath.dirname(output.runfiles_path)
    return [
        word
        for folder in dict.fromkeys(map(posixpath.dirname, libraries))
        for way in (posixpath.relpath(f"/{folder}", f"/{home}"), f"{output.basename}.runfiles/{folder}")
        for word in ("-Xlinker", "-rpath", "-Xlinker", f"$ORIGIN/{way}")
    ]


def _link(toolchain: Toolchain, output: File, arguments: Sequence[str], inputs: Sequence[File]) -> None:
    compiler = toolchain.compiler
    depfile = f"{output.path}.link.d" if compiler.linker_lists_inputs else None
    arguments = [
        *("-o", output.path, *toolchain.default_link_flags(), *arguments),
        *(*toolchain.flag("linkopt"), *toolchain.runtime_libraries()),
        *(("-Xlinker", f"--dependency-file={depfile}") if depfile else ()),
    ]
    tags = () if depfile else ("no-cache",)
    toolchain.run("CppLink", compiler.linker, arguments, union(dict.fromkeys(inputs), ()), output, 300, depfile, tags)
