"""py_proto_library, whose modules grpcio-tools generates.

A proto_library itself stays unbuildable, since its other users want code for other languages. So this rule reads the
ones beneath it as they were loaded, and declares each one's modules once, in that one's package, as Bazel does.
"""

from __future__ import annotations

import posixpath
from typing import Any, NamedTuple

from minibuild.actions.artifacts import File, Placement, Runfiles
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.providers import AnalysedTarget, PyInfo
from minibuild.builtins.pip.hubs import hubs_of, import_root
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.labels import Label, PackageId, join
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.select import Select
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset

_PROTOC = Label(PackageId("com_google_protobuf", ""), "protoc")


class Generated(NamedTuple):
    """Of one proto_library and all beneath it."""

    own: list[File]
    modules: Depset[File]
    roots: Depset[str]
    definitions: Depset[Placement]
    """Each under the path by which it is imported."""


class Protos:
    """The proto_library targets of one analysis that Python has been asked of."""

    def __init__(self, environment: AnalysisEnvironment) -> None:
        self._environment = environment
        self._generated: dict[Label, Generated] = {}
        self._modules: dict[tuple[str, str], File] = {}
        """By repository and path."""

    def beneath(self, rule: Rule, attributes: tuple[str, ...], above: tuple[Label, ...] = ()) -> list[Generated]:
        with self._environment.loader.dependencies.scope(rule.label):
            return self._beneath(rule, attributes, above)

    def _beneath(self, rule: Rule, attributes: tuple[str, ...], above: tuple[Label, ...]) -> list[Generated]:
        parts = []
        for label in (label for name in attributes for label in _labels(rule, name)):
            if label in above:
                raise BuildError(
                    "dependencies form a cycle: " + " -> ".join(map(str, (*above[above.index(label) :], label)))
                )
            target = self._environment.loader.target(label)
            self._environment.edges.check_access(rule, "deps", label, AnalysedTarget(target))
            if isinstance(target, Rule) and target.unsupported:
                raise target.unsupported.reached_from(label)
            if not isinstance(target, Rule) or target.kind not in ("alias", "proto_library"):
                raise Unsupported(
                    f"minibuild generates Python only for a proto_library, not a {target.kind}"
                ).reached_from(label)
            if target.kind == "alias":
                parts += self.beneath(target, ("actual",), (*above, label))
                continue
            if label not in self._generated:
                deps = self.beneath(target, ("deps", "exports"), (*above, label))
                with self._environment.loader.dependencies.scope(label):
                    self._generated[label] = self._generate(target, deps)
            parts.append(self._generated[label])
        return parts

    def _generate(self, rule: Rule, deps: list[Generated]) -> Generated:
        label, environment = rule.label, self._environment
        sources = [file for each in _labels(rule, "srcs") for file in environment.analyse(each).files.to_list()]
        placed = [Placement(_import_path(rule, file), file) for file in sources]
        definitions = union(placed, [dep.definitions for dep in deps])
        package = f"{label.package}/" if label.package else ""
        in_place = all(each.path == _path_of(each.target_file) and each.path.startswith(package) for each in placed)
        root = "" if in_place else f"{package}_virtual_imports/{label.name}"
        context = RuleContext(environment, rule, {}, {})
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
            protoc = environment.analyse(_PROTOC).program
            assert protoc
            folder = join(join(environment.configuration.bin_folder, label.workspace_root), root)
            known = definitions.to_list()
            places = (f"-I{each.path}={each.target_file.path}" for each in known)
            argv = [protoc.executable.path, *places, f"--python_out={folder}", *new]
            inputs = Depset([each.target_file for each in known])
            context.spawn("PyProtoGen", argv, inputs, [protoc], list(new.values()))
            context.finish()
            self._modules |= {(label.repo_name, _path_of(file)): file for file in new.values()}
        roots = [join(label.repo_name or environment.workspace_name, root)] if root else []
        return Generated(
            own, union(own, [dep.modules for dep in deps]), union(roots, [d.roots for d in deps]), definitions
        )


def _py_proto_library(context: RuleContext) -> AnalysedTarget:
    parts = context.environment.shared(Protos).beneath(context.rule, ("deps",))
    modules = union((), [part.modules for part in parts])
    runtime = import_root(hubs_of(context.environment.loader).protobuf)
    info = PyInfo(transitive_sources=modules, imports=union([runtime], [part.roots for part in parts]))
    own = Depset([file for part in parts for file in part.own])
    return AnalysedTarget(context.rule, own, Runfiles(modules), providers={PyInfo: info})


def _labels(rule: Rule, name: str) -> list[Label]:
    return list(rule.rule_class.attributes[name].labels(_value(rule, name)))


def _value(rule: Rule, name: str) -> Any:
    if isinstance(value := rule.get(name), Select):
        raise Unsupported("minibuild does not decide a select among protos").reached_from(rule.label)
    return value


def _path_of(file: File) -> str:
    return file.runfiles_path.partition("/")[2]


def _import_path(rule: Rule, file: File) -> str:
    strip, added = _value(rule, "strip_import_prefix"), _value(rule, "import_prefix").strip("/")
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


_PROTOS = Attribute(types.LABEL_LIST, allow_files=True, analysed=False)
_PROTO_LIBRARY = {
    **dict.fromkeys(("srcs", "deps", "exports", "data"), _PROTOS),
    "strip_import_prefix": Attribute(types.STRING, "/"),
    "import_prefix": Attribute(types.STRING),
}

RULES = (
    RuleClass("proto_library", None, _PROTO_LIBRARY, open_ended=True),
    RuleClass("py_proto_library", _py_proto_library, {"deps": _PROTOS}, open_ended=True),
    RuleClass("protobuf_package", _runtime, {"distribution": Attribute(types.STRING, values=("protobuf", "protoc"))}),
)
