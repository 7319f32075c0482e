"""filegroup, alias and test_suite, and the attributes that many rules share."""

from __future__ import annotations

from minibuild.actions.artifacts import Executable
from minibuild.actions.depsets import EMPTY, union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.expansion import Expander
from minibuild.analysis.providers import AnalysedTarget, Info, OutputGroupInfo, RunEnvironmentInfo
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.opaque import require_known
from minibuild.loading.rule_class import RuleClass
from minibuild.starlark import Depset

DATA = Attribute(types.LABEL_LIST, allow_files=True)
ENVIRONMENT = {"env": Attribute(types.STRING_DICT), "env_inherit": Attribute(types.STRING_LIST)}


def run_environment(context: RuleContext) -> Info:
    """Reads the attributes of `ENVIRONMENT`."""
    expander = Expander(context, location_means="rootpath")
    environment = {name: expander.expand(value, "env") for name, value in context.attr("env").items()}
    return RunEnvironmentInfo(environment=environment, inherited_environment=context.attr("env_inherit"))


def _filegroup(context: RuleContext) -> AnalysedTarget:
    members = context.targets("srcs")
    if group := context.attr("output_group"):
        infos = [member.providers[OutputGroupInfo] for member in members if OutputGroupInfo in member.providers]
        require_known(groups := [info.values.get(group) for info in infos])
        files = union((), [found for found in groups if isinstance(found, Depset)])
    else:
        files = union((), [member.files for member in members])
    result = AnalysedTarget(context.rule, files, context.runfiles((), members, context.targets("data")))
    if len(members) == 1 and members[0].program and not group:
        result.program = Executable(members[0].program.executable, result.runfiles, members[0].program.venv)
    return result


def _alias(context: RuleContext) -> AnalysedTarget:
    return context.targets("actual")[0]


def _test_suite(context: RuleContext) -> AnalysedTarget:
    """A suite on the command line is replaced by its tests before analysis. As a dependency it has only runfiles."""
    return AnalysedTarget(context.rule, EMPTY, context.runfiles((), context.targets("tests"), ()))


BIND = RuleClass("bind", _alias, {"actual": Attribute(types.LABEL, mandatory=True, allow_files=True)})
RULES = (
    RuleClass(
        "filegroup",
        _filegroup,
        {
            "srcs": DATA,
            "data": DATA,
            "output_group": Attribute(types.STRING),
            **dict.fromkeys(("output_licenses", "path"), Attribute(types.ANY)),
        },
    ),
    RuleClass("alias", _alias, {"actual": Attribute(types.LABEL, mandatory=True, allow_files=True)}),
    RuleClass(
        "test_suite",
        _test_suite,
        {
            "tests": Attribute(types.LABEL_LIST, configurable=False),
            "testonly": Attribute(types.BOOL, True, configurable=False),
        },
    ),
)
