"""proto_library and py_proto_library, whose protoc is that of grpcio-tools.

As in Bazel, the modules of each proto_library are declared once, in that one's package, whoever asks for them.
"""

from __future__ import annotations

import posixpath
from collections.abc import Sequence
from typing import NamedTuple

from minibuild.actions.artifacts import Copy, File, Placement, Runfiles, Text
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.providers import AnalysedTarget, Info, Provider, PyInfo
from minibuild.builtins.pip.hubs import hubs_of, import_root
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.labels import Label, PackageId, join
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset, freeze

_PROTOC = Label(PackageId("com_google_protobuf", ""), "protoc")


def _made_elsewhere(*positional: object, **fields: object) -> object:
    raise Unsupported("minibuild lacks a ProtoInfo that a rule makes itself", hint="forward that of a proto_library")


ProtoInfo = Provider("ProtoInfo", None, _made_elsewhere)


class _ProtoLibrary(Info):
    """The ProtoInfo of a proto_library, with what generating code for it takes."""

    __slots__ = ("context", "definitions", "deps", "placed")

    def __init__(
        self,
        fields: dict[str, object],
        context: RuleContext,
        placed: list[Placement],
        definitions: Depset[Placement],
        deps: list[_ProtoLibrary],
    ) -> None:
        super().__init__(ProtoInfo, fields)
        self.context, self.deps = context, deps
        self.placed = placed
        """Its own sources, each under the path by which it is imported."""
        self.definitions = definitions
        """Those, and all beneath it."""


class Generated(NamedTuple):
    """Of one proto_library and all beneath it."""

    own: list[File]
    modules: Depset[File]
    roots: Depset[str]


class Protos:
    """The proto_library targets of one analysis that Python has been asked of."""

    def __init__(self, environment: AnalysisEnvironment) -> None:
        self._environment = environment
        self._generated: dict[Label, Generated] = {}
        self._modules: dict[tuple[str, str], File] = {}
        """By repository and path."""

    def of(self, library: _ProtoLibrary) -> Generated:
        label = library.context.label
        if label not in self._generated:
            deps = list(map(self.of, library.deps))
            with self._environment.loader.dependencies.scope(label):
                self._generated[label] = self._generate(library, deps)
        return self._generated[label]

    def _generate(self, library: _ProtoLibrary, deps: list[Generated]) -> Generated:
        context, placed, environment = library.context.for_aspect(), library.placed, self._environment
        label = context.label
        package = f"{label.package}/" if label.package else ""
        in_place = all(each.path == _path_of(each.target_file) and each.path.startswith(package) for each in placed)
        root = "" if in_place else f"{package}_virtual_imports/{label.name}"
        own, new = [], {}
        for each in placed:
            path = join(root, each.path.removesuffix(".proto").replace("-", "_").replace(".", "/") + "_pb2.py")
            # Two libraries may list one file.
            file = self._modules.get((label.repo_name, path))
            if file is None:
                file = new[each.path] = context.declare_file(path.removeprefix(package))
            else:
                environment.loader.dependencies.add(file.owner)
            own.append(file)
        if new:
            folder = join(join(context.bin_folder, label.workspace_root), root)
            _compile(context, "PyProtoGen", library.definitions, [f"--python_out={folder}", *new], list(new.values()))
            context.finish()
            self._modules |= {(label.repo_name, _path_of(file)): file for file in new.values()}
        roots = [join(label.repo_name or environment.workspace_name, root)] if root else []
        return Generated(own, union(own, [dep.modules for dep in deps]), union(roots, [d.roots for d in deps]))


def _py_proto_library(context: RuleContext) -> AnalysedTarget:
    parts = list(map(context.environment.shared(Protos).of, _libraries(context, "deps")))
    modules = union((), [part.modules for part in parts])
    runtime = import_root(hubs_of(context.environment.loader).protobuf)
    info = PyInfo(transitive_sources=modules, imports=union([runtime], [part.roots for part in parts]))
    own = Depset([file for part in parts for file in part.own])
    return AnalysedTarget(context.rule, own, Runfiles(modules), providers={PyInfo: info})


def _proto_library(context: RuleContext) -> AnalysedTarget:
    label, deps = context.label, _libraries(context, "deps", "exports")
    placed = [Placement(_import_path(context, file), file) for file in context.files("srcs")]
    sources = [each.target_file for each in placed]
    if any(each.path != _path_of(each.target_file) for each in placed):
        sources = [context.declare_file(f"_virtual_imports/{label.name}/{e.path}", Copy(e.target_file)) for e in placed]
    roots = [file.path.removesuffix(each.path).rstrip("/") or "." for file, each in zip(sources, placed, strict=True)]
    definitions = union(placed, [dep.definitions for dep in deps])
    descriptors = context.declare_file(f"{label.name}-descriptor-set.proto.bin")
    if names := [each.path for each in placed] or context.attr("well_known"):
        arguments = [f"--descriptor_set_out={descriptors.path}", *names]
        _compile(context, "GenProtoDescriptorSet", definitions, arguments, [descriptors])
    else:
        context.produce(descriptors, Text(""))

    def beneath(own: Sequence[object], name: str) -> Depset[object]:
        return union(own, [dep.get(name) for dep in deps])

    everything = beneath(sources, "transitive_sources")
    fields: dict[str, object] = {
        "check_deps_sources": Depset(sources) if sources else beneath((), "check_deps_sources"),
        "direct_descriptor_set": descriptors,
        "direct_sources": freeze(sources),
        "proto_source_root": roots[0] if roots else ".",
        "transitive_descriptor_sets": beneath([descriptors], "transitive_descriptor_sets"),
        "transitive_imports": everything,
        "transitive_proto_path": beneath(roots, "transitive_proto_path"),
        "transitive_sources": everything,
    }
    info = _ProtoLibrary(fields, context, placed, definitions, deps)
    return AnalysedTarget(context.rule, Depset([descriptors]), Runfiles(Depset([descriptors])), None, {ProtoInfo: info})


def _libraries(context: RuleContext, *attributes: str) -> list[_ProtoLibrary]:
    libraries = []
    for target in (target for name in attributes for target in context.targets(name)):
        if not isinstance(info := target.providers.get(ProtoInfo), _ProtoLibrary):
            problem = f"minibuild generates Python only for a proto_library, not a {target.target.kind}"
            raise Unsupported(problem, hint="list the .proto files in a proto_library").reached_from(target.label)
        libraries.append(info)
    return libraries


def _compile(
    context: RuleContext, mnemonic: str, definitions: Depset[Placement], arguments: list[str], outputs: list[File]
) -> None:
    with context.environment.loader.dependencies.scope(context.label):
        protoc = context.environment.analyse(_PROTOC).program
    assert protoc
    known = definitions.to_list()
    argv = [protoc.executable.path, *(f"-I{each.path}={each.target_file.path}" for each in known), *arguments]
    context.spawn(mnemonic, argv, Depset([each.target_file for each in known]), [protoc], outputs)


def _path_of(file: File) -> str:
    return file.runfiles_path.partition("/")[2]


def _import_path(context: RuleContext, file: File) -> str:
    rule, strip, added = context.rule, context.attr("strip_import_prefix"), context.attr("import_prefix").strip("/")
    if file.extension != "proto":
        raise BuildError(f"{file.short_path} is among the srcs of {rule.label}, but is no .proto file", rule.location)
    if added and not {"", ".", ".."}.isdisjoint(added.split("/")):
        raise BuildError(f"import_prefix '{added}' must be a plain path, without . or ..", rule.location)
    prefix = posixpath.normpath(strip.lstrip("/") if strip.startswith("/") else join(rule.label.package, strip))
    prefix = "" if prefix == "." else f"{prefix}/"
    if not _path_of(file).startswith(prefix):
        raise BuildError(f"{file.short_path} does not lie under strip_import_prefix '{strip}'", rule.location)
    return join(added, _path_of(file).removeprefix(prefix))


def _runtime(context: RuleContext) -> AnalysedTarget:
    requirement = getattr(hubs_of(context.environment.loader), context.attr("distribution"))
    return AnalysedTarget(context.rule, providers={PyInfo: PyInfo(imports=Depset([import_root(requirement)]))})


_PROTOS = Attribute(types.LABEL_LIST, allow_files=True)
_PROTO_LIBRARY = {
    **dict.fromkeys(("srcs", "deps", "exports"), _PROTOS),
    "data": Attribute(types.LABEL_LIST, allow_files=True, analysed=False),
    "well_known": Attribute(types.STRING_LIST),  # For the bundled libraries: files that protoc has itself.
    "strip_import_prefix": Attribute(types.STRING, "/"),
    "import_prefix": Attribute(types.STRING),
}

RULES = (
    RuleClass("proto_library", _proto_library, _PROTO_LIBRARY, open_ended=True),
    RuleClass("py_proto_library", _py_proto_library, {"deps": _PROTOS}, open_ended=True),
    RuleClass("protobuf_package", _runtime, {"distribution": Attribute(types.STRING, values=("protobuf", "protoc"))}),
)
