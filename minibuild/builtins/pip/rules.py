"""The native rules behind hubs and the bundled Python rule sets. Workspaces do not call them themselves."""

from __future__ import annotations

from importlib.util import find_spec

from minibuild.actions.artifacts import File, Source, Text
from minibuild.actions.installations import DistributionPart, Packages, Requirement, WantedRuntime
from minibuild.analysis.configuration import ChangedSettings
from minibuild.analysis.context import RuleContext
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.providers import AnalysedTarget, ConditionInfo, PyInfo
from minibuild.builtins.pip.attributes import checked_version
from minibuild.builtins.pip.hubs import DEP_GROUP_FLAG, hubs_of, import_root
from minibuild.builtins.pip.toolchains import warn_of_own_toolchains
from minibuild.builtins.pip.versions import ASSUMED_VERSION
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.globs import matches
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.targets import Rule
from minibuild.starlark import Depset

VERSION_FLAG = "@rules_python//python/config_settings:python_version"


def requested_version(environment: AnalysisEnvironment) -> str | None:
    """The version for programs that name none."""
    return str(dict(environment.configuration.changed_settings).get(VERSION_FLAG, "")) or _command_version(environment)


def version_transition(rule: Rule, environment: AnalysisEnvironment) -> ChangedSettings:
    """A program is analysed, with all beneath it, as if the command had named its Python, its hub and its settings."""
    warn_of_own_toolchains(environment)
    written = environment.decided(rule, "python_version")
    settings: dict[Label, object] = {}
    for flag, value in environment.decided(rule, "config_settings").items():
        if _is_version_flag(flag):
            written = written or value
        elif flag.package != "command_line_option":
            settings[flag] = value
        elif value != "INHERIT":
            settings[flag] = list(filter(None, value.split(","))) if flag.name == "extra_toolchains" else value
    changed = dict(environment.changed_by(settings, rule.package.label))
    if "dep_group" in rule.values and (group := environment.decided(rule, "dep_group")):
        changed[DEP_GROUP_FLAG] = group
    if written[:1].isdigit():
        changed = {flag: value for flag, value in changed.items() if not flag.startswith(VERSION_FLAG)}
        if (version := checked_version(written, rule.location)) != _command_version(environment):
            changed |= {VERSION_FLAG: version, f"{VERSION_FLAG}_major_minor": ".".join(version.split(".")[:2])}
    return tuple(sorted(changed.items()))


def _is_version_flag(label: Label) -> bool:
    return str(label).lstrip("@") == VERSION_FLAG.lstrip("@")


def _command_version(environment: AnalysisEnvironment) -> str | None:
    for flag, value in environment.derive(()).settings.given.items():
        if value and _is_version_flag(flag):
            return checked_version(str(value))
    return hubs_of(environment.loader).default_version


def _requirement(context: RuleContext) -> tuple[Requirement, WantedRuntime]:
    hub = hubs_of(context.environment.loader).find(context.attr("hub"))
    if hub is None:
        raise BuildError(f"there is no hub @{context.attr('hub')}")
    return Requirement(hub, context.attr("distribution")), WantedRuntime(
        not hub.resolved, requested_version(context.environment)
    )


def _package(context: RuleContext) -> AnalysedTarget:
    """Its one file is for those who name it or have it as data. A program that imports it goes by the PyInfo."""
    requirement, runtime = _requirement(context)
    folder = context.declare_file("packages", Packages((requirement,), runtime), is_directory=True)
    info = PyInfo(imports=Depset([import_root(requirement)]))
    return AnalysedTarget(context.rule, Depset([folder]), providers={PyInfo: info})


def _annotated_package(context: RuleContext) -> AnalysedTarget:
    """Its files are in the runfiles too, beside the added ones, where code that was written for Bazel looks."""
    files = _installed_files(context, "pkg")
    runfiles = context.runfiles(files.values(), (), context.targets("data"))
    info = PyInfo(imports=Depset([import_root(_requirement(context)[0])]))
    sources = [file for path, file in files.items() if path.endswith(".py")]
    return AnalysedTarget(context.rule, Depset(sources), runfiles, providers={PyInfo: info})


def _files(context: RuleContext) -> AnalysedTarget:
    return AnalysedTarget(context.rule, Depset(list(_installed_files(context, context.label.name).values())))


def _glob(context: RuleContext) -> AnalysedTarget:
    def among(name: str, path: str) -> bool:
        return any(matches(path, pattern) for pattern in context.attr(name))

    files = _installed_files(context, "all")
    if any("/" not in pattern.removeprefix("**/") for pattern in context.attr("include")):
        files |= _installed_files(context, "whl")  # Packing it is slow, and it lies at the top.
    found = [file for path, file in files.items() if among("include", path) and not among("exclude", path)]
    return AnalysedTarget(context.rule, Depset(found))


def _installed_files(context: RuleContext, part: str) -> dict[str, File]:
    """`$(rootpaths)` must list these files, so they are installed before analysis goes on."""
    requirement, runtime = _requirement(context)
    environment = context.environment
    spoke = f"{requirement.hub.name}_{requirement.name}" if requirement.hub.resolved else requirement.hub.name
    owner = Label(PackageId(spoke, ""), context.label.name)
    found = environment.installed_files(DistributionPart(requirement, runtime, part))
    return {path: File(owner, path, "", environment.workspace_name, Source(place)) for path, place in found.items()}


def _source(context: RuleContext) -> AnalysedTarget:
    [file] = context.outputs.values()
    context.produce(file, Text(context.attr("content")))
    return AnalysedTarget(context.rule, Depset([file]))


def _runfiles_library(context: RuleContext) -> AnalysedTarget:
    """Takes each output from the `bazel-runfiles` package that is installed with minibuild."""
    spec = find_spec("runfiles")
    if spec is None or not spec.submodule_search_locations:
        raise BuildError("the package bazel-runfiles is missing", hint="install minibuild again")
    for file in context.outputs.values():
        path = f"{spec.submodule_search_locations[0]}/{file.basename}"
        context.produce(file, Text(context.environment.loader.workspace.sources.read_text(path, path)))
    return AnalysedTarget(context.rule, Depset(list(context.outputs.values())))


def _version_condition(context: RuleContext) -> AnalysedTarget:
    parts = context.attr("version").split(".")
    actual = (requested_version(context.environment) or ASSUMED_VERSION).split(".")
    tests = frozenset((VERSION_FLAG, *part) for part in enumerate(parts))
    condition = ConditionInfo(holds=actual[: len(parts)] == parts, requirements=tests)
    return AnalysedTarget(context.rule, providers={ConditionInfo: condition})


_TEXT = Attribute(types.STRING, mandatory=True)
_DISTRIBUTION = {"hub": _TEXT, "distribution": _TEXT}
_PATTERNS = dict.fromkeys(("include", "exclude"), Attribute(types.STRING_LIST))
_DATA = Attribute(types.LABEL_LIST, allow_files=True)

RULES = (
    RuleClass("pip_package", _package, _DISTRIBUTION),
    RuleClass("pip_annotated_package", _annotated_package, {**_DISTRIBUTION, "data": _DATA}),
    RuleClass("pip_glob", _glob, {**_DISTRIBUTION, **_PATTERNS}),
    RuleClass("pip_files", _files, _DISTRIBUTION),
    RuleClass("py_generated_source", _source, {"out": Attribute(types.OUTPUT, mandatory=True), "content": _TEXT}),
    RuleClass("py_runfiles_sources", _runfiles_library, {"outs": Attribute(types.OUTPUT_LIST)}),
    RuleClass("py_version_condition", _version_condition, {"version": _TEXT}),
)
