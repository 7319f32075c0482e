"""sh_library, sh_binary and sh_test."""

from __future__ import annotations

from minibuild.actions.artifacts import Copy, Executable
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, RunEnvironmentInfo
from minibuild.builtins.general import DATA, ENVIRONMENT, run_environment
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.rule_class import RuleClass


def _library(context: RuleContext) -> AnalysedTarget:
    members = [target for name in _LIBRARY for target in context.targets(name)]
    files = union((), [member.files for member in members])
    return AnalysedTarget(context.rule, files, context.runfiles((), (), members))


def _program(context: RuleContext) -> AnalysedTarget:
    sources = context.files("srcs")
    if len(sources) != 1 or sources[0].is_directory:
        raise BuildError("srcs must be exactly one file, the script", hint="move the others to data or deps")
    script = context.declare_file(context.label.name, Copy(sources[0], executable=True))
    runfiles = _library(context).runfiles
    providers = {RunEnvironmentInfo: run_environment(context)}
    return AnalysedTarget(
        context.rule, union((script, *sources), ()), runfiles, Executable(script, runfiles), providers
    )


_LIBRARY = dict.fromkeys(("srcs", "deps", "data"), DATA)
_PROGRAM = {**_LIBRARY, **ENVIRONMENT, "use_bash_launcher": Attribute(types.BOOL)}

RULES = (
    RuleClass("sh_library", _library, _LIBRARY),
    RuleClass("sh_binary", _program, _PROGRAM, executable=True),
    RuleClass("sh_test", _program, _PROGRAM, test=True),
)
