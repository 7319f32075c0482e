"""CcInfo: the headers that a library offers to compiles, and the libraries that it offers to links."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from minibuild.actions.artifacts import File, Placement
from minibuild.actions.depsets import EMPTY, union
from minibuild.analysis.providers import AnalysedTarget, Info, Provider
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque, require_known
from minibuild.starlark import Builtin, Depset, Value

_INHERITED = ("headers", "defines", "includes", "quote_includes", "system_includes", "external_includes")


@dataclass(frozen=True, eq=False, repr=False)
class CompilationContext(Value):
    type_name = "CompilationContext"
    fields = (
        *_INHERITED,
        *("direct_headers", "direct_private_headers", "direct_public_headers", "direct_textual_headers"),
        *("framework_includes", "local_defines", "validation_artifacts"),
    )
    framework_includes = validation_artifacts = EMPTY

    headers: Depset[File] = EMPTY
    defines: Depset[str] = EMPTY
    includes: Depset[str] = EMPTY
    quote_includes: Depset[str] = EMPTY
    system_includes: Depset[str] = EMPTY
    external_includes: Depset[str] = EMPTY
    local_defines: Depset[str] = EMPTY
    own_public: tuple[File, ...] = ()
    own_private: tuple[File, ...] = ()
    own_textual: tuple[File, ...] = ()

    @property
    def direct_headers(self) -> list[File]:
        return [*self.own_public, *self.own_private]

    @property
    def direct_public_headers(self) -> list[File]:
        return list(self.own_public)

    @property
    def direct_private_headers(self) -> list[File]:
        return list(self.own_private)

    @property
    def direct_textual_headers(self) -> list[File]:
        return list(self.own_textual)


def merge_compilation(
    direct: Sequence[CompilationContext], others: Sequence[CompilationContext] = ()
) -> CompilationContext:
    """A library's folders are searched before those of its deps, and its defines come after theirs."""
    merged: dict[str, Any] = {}
    for name in _INHERITED:
        parts = (*others, *direct) if name == "defines" else (*direct, *others)
        merged[name] = union((), [part for each in parts if (part := getattr(each, name))])
    for name in ("own_public", "own_private", "own_textual"):
        merged[name] = tuple(file for each in direct for file in getattr(each, name))
    return CompilationContext(**merged)


@dataclass(frozen=True, eq=False, repr=False)
class CompilationOutputs(Value):
    """Each source is compiled once, as position-independent code."""

    type_name = "CcCompilationOutputs"
    fields = ("objects", "pic_objects")

    files: tuple[File, ...] = ()

    @property
    def objects(self) -> list[File]:
        return list(self.files)

    pic_objects = objects


@dataclass(frozen=True, eq=False, repr=False)
class LibraryToLink(Value):
    type_name = "LibraryToLink"
    fields = (
        *("alwayslink", "dynamic_library", "interface_library", "objects", "pic_objects", "pic_static_library"),
        *("resolved_symlink_dynamic_library", "resolved_symlink_interface_library", "static_library"),
    )
    resolved_symlink_dynamic_library = resolved_symlink_interface_library = None

    static_library: File | None = None
    pic_static_library: File | None = None
    dynamic_library: File | None = None
    interface_library: File | None = None
    """Only for the linker. Without a `dynamic_library`, the system has the real one."""
    alwayslink: bool = False
    members: tuple[File, ...] = ()
    by_soname: Placement | None = None
    """Where in the runfiles a program looks for the dynamic library, if not at its own path."""

    @property
    def objects(self) -> list[File]:
        return list(self.members)

    pic_objects = objects


@dataclass(frozen=True, eq=False, repr=False)
class LinkerInput(Value):
    type_name = "LinkerInput"
    fields = ("additional_inputs", "libraries", "linkstamps", "owner", "user_link_flags")
    linkstamps = ()

    owner: Label
    libraries: tuple[LibraryToLink, ...] = ()
    user_link_flags: tuple[str, ...] = ()
    additional_inputs: tuple[File, ...] = ()

    def attribute(self, name: str) -> object:
        found = super().attribute(name)
        return list(found) if type(found) is tuple else found


@dataclass(frozen=True, eq=False, repr=False)
class LinkingContext(Value):
    type_name = "LinkingContext"
    fields = ("linker_inputs",)

    linker_inputs: Depset[LinkerInput] = EMPTY


def merge_linking(own: Iterable[LinkerInput], others: Iterable[LinkingContext]) -> LinkingContext:
    """A linker needs each library before those that it uses."""
    return LinkingContext(Depset(own, [each.linker_inputs for each in others], "topological"))


_NO_HEADERS, _NO_LIBRARIES = CompilationContext(), LinkingContext()


def _cc_info(
    *,
    compilation_context: CompilationContext | Opaque | None = None,
    linking_context: LinkingContext | Opaque | None = None,
) -> dict[str, object]:
    """A part that minibuild cannot make stops only the rules that use it."""
    return {
        "compilation_context": _NO_HEADERS if compilation_context is None else compilation_context,
        "linking_context": _NO_LIBRARIES if linking_context is None else linking_context,
    }


CcInfo = Provider("CcInfo", None, Builtin("CcInfo", _cc_info))


def compilation_contexts(targets: Iterable[AnalysedTarget]) -> list[CompilationContext]:
    return _parts(targets, "compilation_context")


def linking_contexts(targets: Iterable[AnalysedTarget]) -> list[LinkingContext]:
    return _parts(targets, "linking_context")


def _parts(targets: Iterable[AnalysedTarget], name: str) -> list[Any]:
    infos: list[Info] = [target.providers[CcInfo] for target in targets if CcInfo in target.providers]
    require_known(parts := [info.get(name) for info in infos])
    return parts
