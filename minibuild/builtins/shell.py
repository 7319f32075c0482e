"""sh_library, sh_binary and sh_test."""

from __future__ import annotations

import shlex

from minibuild.actions.artifacts import Copy, Executable, Text, merge_runfiles
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, RunEnvironmentInfo
from minibuild.builtins.general import DATA, ENVIRONMENT, run_environment
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.rule_class import RuleClass

_RUNFILES_LIBRARY = Label(PackageId("bazel_tools", "tools/bash/runfiles"), "runfiles")
# The library exports its functions, so the script can call `rlocation` at once.
_LAUNCHER = """\
#!/bin/bash
[[ -d "$0.runfiles" ]] && RUNFILES_DIR="$0.runfiles"
source "${RUNFILES_DIR:-${0%.runfiles/*}.runfiles}/bazel_tools/tools/bash/runfiles/runfiles.bash" || exit
exec "$RUNFILES_DIR"/@SCRIPT@ "$@"
"""


def _library(context: RuleContext) -> AnalysedTarget:
    members = [target for name in _LIBRARY for target in context.targets(name)]
    files = union((), [member.files for member in members])
    return AnalysedTarget(context.rule, files, context.runfiles((), (), members))


def _program(context: RuleContext) -> AnalysedTarget:
    sources = context.files("srcs")
    if len(sources) != 1 or sources[0].is_directory:
        raise BuildError("srcs must be exactly one file, the script", hint="move the others to data or deps")
    runfiles, origin = _library(context).runfiles, Copy(sources[0], executable=True)
    if context.attr("use_bash_launcher"):
        with context.environment.loader.dependencies.scope(context.label):
            runfiles = runfiles.merge(context.environment.analyse(_RUNFILES_LIBRARY).runfiles)
        own = context.declare_file(f"{context.label.name}.script", origin)
        runfiles = merge_runfiles([own], [runfiles])
        launcher = Text(_LAUNCHER.replace("@SCRIPT@", shlex.quote(own.runfiles_path)), executable=True)
        script = context.declare_file(context.label.name, launcher)
    else:
        script = context.declare_file(context.label.name, origin)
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
