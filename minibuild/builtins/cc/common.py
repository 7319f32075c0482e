"""cc_common: how rules in Starlark make and merge CcInfo, and compile and link as the built-in rules do."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from minibuild.actions.artifacts import File
from minibuild.actions.depsets import EMPTY
from minibuild.analysis.providers import Info, checked_depset
from minibuild.analysis.starlark_rules.ctx import Ctx
from minibuild.builtins.cc.compiling import HEADERS, SOURCES, Compilation, compile_all
from minibuild.builtins.cc.current import CcToolchainInfo, toolchain_info
from minibuild.builtins.cc.info import (
    CcInfo,
    CompilationContext,
    CompilationOutputs,
    LibraryToLink,
    LinkerInput,
    LinkingContext,
    merge_compilation,
    merge_linking,
)
from minibuild.builtins.cc.linking import library_name, link_program, make_library
from minibuild.builtins.cc.toolchain import Toolchain
from minibuild.errors import BuildError
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque, opaque_in, require_known
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Builtin, Depset, Namespace, Struct, builtin, type_name
from minibuild.starlark.values import pure

_WITHOUT_EFFECT = (
    *("actions", "cc_toolchain", "disallow_nopic_outputs", "disallow_pic_outputs", "feature_configuration"),
    *("grep_includes", "stamp", "dynamic_library_symlink_path", "interface_library_symlink_path"),
)


def _refuse(function: str, others: Mapping[str, object]) -> None:
    for name, value in others.items():
        if name not in _WITHOUT_EFFECT and value and (name, value) != ("language", "c++"):
            raise Unsupported(f"minibuild's cc_common.{function} lacks the parameter {name}")


def _files(value: object, name: str) -> tuple[File, ...]:
    return tuple(checked_depset(() if value is None else value, File, name).to_list())


def _words(value: object, name: str) -> tuple[str, ...]:
    """A list keeps its repeats, as in `-framework A -framework B`."""
    words = value.to_list() if isinstance(value, Depset) else () if value is None else value
    require_known(words)
    if not isinstance(words, list | tuple) or not all(isinstance(word, str) for word in words):
        raise BuildError(f"{name} must be a list of strings")
    return tuple(words)


def configure_features(
    *,
    cc_toolchain: Info,
    ctx: Ctx,
    requested_features: Sequence[str] = (),
    unsupported_features: Sequence[str] = (),
    **others: object,
) -> Toolchain:
    _refuse("configure_features", others)
    return Toolchain(ctx.context, dict.fromkeys(requested_features, True) | dict.fromkeys(unsupported_features, False))


def is_enabled(*, feature_configuration: Toolchain, feature_name: str) -> bool:
    return feature_configuration.has(feature_name)


def create_compilation_context(*, headers: object = None, **others: object) -> CompilationContext:
    fields: dict[str, Any] = {"headers": EMPTY if headers is None else checked_depset(headers, File, "headers")}
    for name in ("defines", "local_defines", "includes", "quote_includes", "system_includes", "external_includes"):
        if (value := others.pop(name, None)) is not None:
            fields[name] = checked_depset(value, str, name)
            require_known(fields[name].direct)
    for kind in ("public", "private", "textual"):
        fields[f"own_{kind}"] = _files(others.pop(f"direct_{kind}_headers", None), f"direct_{kind}_headers")
    fields["own_public"] = fields["own_public"] or fields["headers"].direct
    _refuse("create_compilation_context", others)
    return CompilationContext(**fields)


def merge_compilation_contexts(*, compilation_contexts: Sequence[CompilationContext] = ()) -> CompilationContext:
    return merge_compilation(compilation_contexts)


def create_compilation_outputs(*, objects: object = None, pic_objects: object = None) -> CompilationOutputs:
    return CompilationOutputs(_files(pic_objects, "pic_objects") or _files(objects, "objects"))


def merge_compilation_outputs(*, compilation_outputs: Sequence[CompilationOutputs] = ()) -> CompilationOutputs:
    return CompilationOutputs(tuple(dict.fromkeys(file for each in compilation_outputs for file in each.files)))


def create_library_to_link(
    *,
    static_library: File | None = None,
    pic_static_library: File | None = None,
    dynamic_library: File | None = None,
    interface_library: File | None = None,
    alwayslink: bool = False,
    objects: object = None,
    pic_objects: object = None,
    **others: object,
) -> LibraryToLink:
    _refuse("create_library_to_link", others)
    if not (static_library or pic_static_library or dynamic_library or interface_library):
        raise BuildError("a library needs a static_library, pic_static_library, dynamic_library or interface_library")
    members = create_compilation_outputs(objects=objects, pic_objects=pic_objects).files
    return LibraryToLink(static_library, pic_static_library, dynamic_library, interface_library, alwayslink, members)


def create_linker_input(
    *,
    owner: Label,
    libraries: object = None,
    user_link_flags: object = None,
    additional_inputs: object = None,
    **others: object,
) -> LinkerInput:
    _refuse("create_linker_input", others)
    linked = checked_depset(() if libraries is None else libraries, LibraryToLink, "libraries").to_list()
    flags = user_link_flags
    if isinstance(flags, list | tuple):  # Bazel takes lists of lists here.
        flags = [word for each in flags for word in (each if isinstance(each, list | tuple) else [each])]
    inputs = _files(additional_inputs, "additional_inputs")
    return LinkerInput(owner, tuple(linked), _words(flags, "user_link_flags"), inputs)


def create_linking_context(*, linker_inputs: object, **others: object) -> LinkingContext:
    _refuse("create_linking_context", others)
    return LinkingContext(checked_depset(linker_inputs, LinkerInput, "linker_inputs"))


def merge_linking_contexts(*, linking_contexts: Sequence[LinkingContext] = ()) -> LinkingContext:
    return merge_linking((), linking_contexts)


def merge_cc_infos(
    *, direct_cc_infos: Sequence[object] | Opaque = (), cc_infos: Sequence[object] | Opaque = ()
) -> Info:
    """The result is a CcInfo even if a part is opaque, so that its users are skipped, and not in error."""
    if (unknown := opaque_in((direct_cc_infos, cc_infos))) is not None:
        return CcInfo(compilation_context=unknown, linking_context=unknown)
    infos = []
    for info in (*direct_cc_infos, *cc_infos):
        if not isinstance(info, Info) or info.provider is not CcInfo:
            raise BuildError(f"merge_cc_infos() takes lists of CcInfo, not of {type_name(info)}")
        infos.append(info)
    headers, libraries = ([info.get(f"{part}_context") for info in infos] for part in ("compilation", "linking"))
    compilation: object = opaque_in(headers)
    linking: object = opaque_in(libraries)
    direct = len(direct_cc_infos)
    return CcInfo(
        compilation_context=merge_compilation(headers[:direct], headers[direct:])
        if compilation is None
        else compilation,
        linking_context=merge_linking((), libraries) if linking is None else linking,
    )


def _compile(
    *,
    name: str,
    feature_configuration: Toolchain,
    compilation_contexts: Sequence[CompilationContext] = (),
    implementation_compilation_contexts: Sequence[CompilationContext] = (),
    include_prefix: str = "",
    strip_include_prefix: str = "",
    **others: object,
) -> tuple[CompilationContext, CompilationOutputs]:
    given: dict[str, Any] = {field: _files(others.pop(key, None), key) for key, field in _FILES_TO_COMPILE.items()}
    given |= {field: _words(others.pop(key, None), key) for key, field in _WORDS_TO_COMPILE.items()}
    _refuse("compile", others)
    for file in given["sources"]:
        if not file.is_directory and file.extension not in (*SOURCES, *HEADERS):
            raise BuildError(f"{file.short_path} is no source of C, C++ or assembler")
    given["private_headers"] += tuple(file for file in given["sources"] if file.extension in HEADERS)
    given["sources"] = [file for file in given["sources"] if file.extension not in HEADERS]
    what = Compilation(
        name, deps=compilation_contexts, implementation_deps=implementation_compilation_contexts, **given
    )
    what = replace(what, include_prefix=include_prefix, strip_include_prefix=strip_include_prefix)
    return compile_all(feature_configuration, what)


_FILES_TO_COMPILE = {
    "srcs": "sources",
    "additional_inputs": "additional_inputs",
    **{f"{kind}_hdrs": f"{kind}_headers" for kind in ("public", "private", "textual")},
}
_WORDS_TO_COMPILE = {
    **{name: name for name in ("defines", "local_defines", "includes", "quote_includes", "system_includes")},
    "user_compile_flags": "copts",
    "conly_flags": "conlyopts",
    "cxx_flags": "cxxopts",
}


def create_linking_context_from_compilation_outputs(
    *,
    name: str,
    feature_configuration: Toolchain,
    compilation_outputs: CompilationOutputs,
    linking_contexts: Sequence[LinkingContext] = (),
    user_link_flags: object = None,
    additional_inputs: object = None,
    alwayslink: bool = False,
    disallow_static_libraries: bool = False,
    disallow_dynamic_library: bool = False,
    **others: object,
) -> tuple[LinkingContext, Struct]:
    _refuse("create_linking_context_from_compilation_outputs", others)
    flags, inputs = _words(user_link_flags, "user_link_flags"), _files(additional_inputs, "additional_inputs")
    library = None
    if objects := compilation_outputs.files:
        forms = {"static": not disallow_static_libraries, "dynamic": not disallow_dynamic_library}
        library = make_library(feature_configuration, name, objects, flags, inputs, alwayslink=alwayslink, **forms)
    own = LinkerInput(feature_configuration.context.label, (library,) if library else (), flags, inputs)
    return merge_linking([own], linking_contexts), Struct({"library_to_link": library, "executable": None})


def link(
    *,
    name: str,
    feature_configuration: Toolchain,
    compilation_outputs: CompilationOutputs | None = None,
    linking_contexts: Sequence[LinkingContext] = (),
    user_link_flags: object = None,
    additional_inputs: object = None,
    output_type: str = "executable",
    link_deps_statically: bool = True,
    **others: object,
) -> Struct:
    _refuse("link", others)
    if output_type not in ("executable", "dynamic_library"):
        raise Unsupported(f"minibuild's cc_common.link lacks the output_type {output_type}")
    context, is_shared = feature_configuration.context, output_type == "dynamic_library"
    output = context.declare_file(library_name(name, ".so") if is_shared else name)
    flags, inputs = _words(user_link_flags, "user_link_flags"), _files(additional_inputs, "additional_inputs")
    # No rule can know where minibuild keeps shared libraries, so they follow the file itself.
    output.companions = link_program(
        feature_configuration,
        output,
        compilation_outputs.files if compilation_outputs else (),
        merge_linking([LinkerInput(context.label, (), flags, inputs)], linking_contexts),
        is_shared=is_shared,
        prefers_static=link_deps_statically,
    )
    library = LibraryToLink(dynamic_library=output) if is_shared else None
    return Struct({"library_to_link": library, "executable": None if is_shared else output})


@builtin
def find_cc_toolchain(ctx: Ctx, *, mandatory: bool = True) -> Info | Opaque:
    """A rule that never uses it works without a compiler."""
    try:
        return toolchain_info(ctx.context)
    except Unsupported as unsupported:
        return Opaque("the C toolchain", None, unsupported.message, unsupported.advice)


class _Module(Namespace):
    """What it lacks is opaque."""

    __slots__ = ()

    def attribute(self, name: str) -> object:
        return self.members[name] if name in self.members else Opaque(f"cc_common.{name}")


_WITHOUT_ACTIONS = (
    *(configure_features, is_enabled, create_compilation_context, create_compilation_outputs, create_library_to_link),
    *(create_linker_input, create_linking_context, merge_cc_infos, merge_compilation_contexts),
    *(merge_compilation_outputs, merge_linking_contexts),
)
_FUNCTIONS: list[Builtin] = [
    *(pure(builtin(each)) for each in _WITHOUT_ACTIONS),
    *(builtin(each) for each in (_compile, create_linking_context_from_compilation_outputs, link)),
]
cc_common = _Module("cc_common", {"CcToolchainInfo": CcToolchainInfo, **{each.name: each for each in _FUNCTIONS}})
