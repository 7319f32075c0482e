"""genrule: files made by a shell command."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Sequence

from minibuild.actions.artifacts import NO_RUNFILES, Executable, File
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.expansion import Expander
from minibuild.analysis.providers import AnalysedTarget
from minibuild.analysis.transitions import EXEC
from minibuild.builtins.cc.current import make_variables
from minibuild.builtins.general import DATA
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.rule_class import RuleClass
from minibuild.starlark import Depset


def _genrule(context: RuleContext) -> AnalysedTarget:
    attribute = "cmd_bash" if context.attr("cmd_bash") else "cmd"
    if not context.attr(attribute):
        raise BuildError("it has no command", hint="set cmd or cmd_bash")
    if context.attr("stamp") == 1 and "-status.txt" in context.attr(attribute):
        hint = "have the command do without them when they are absent"
        context.environment.loader.messages.warn(
            context.rule.location, f"{context.label} is stamped, but there are no status files here\n  {hint}"
        )
    sources, outputs = context.files("srcs"), list(context.outputs.values())
    expander = Expander(context, variables=_variables(context, sources, outputs) | make_variables(context))
    command = "set -euo pipefail; " + expander.expand(context.attr(attribute), attribute)
    argv, script = context.shell_command(command, f"{context.label.name}.genrule_script.sh")
    tools = context.targets("tools") + context.targets("exec_tools") + context.toolchain_targets()
    inputs = union([*sources, *script], [tool.files for tool in tools])
    programs = [tool.program for tool in tools if tool.program]
    context.spawn("Genrule", argv, inputs, programs, outputs, tags=["local"] if context.attr("local") else [])
    result = AnalysedTarget(context.rule, Depset(outputs))
    if context.attr("executable"):
        result.program = Executable(_only(outputs, "executable = True", "output"), NO_RUNFILES)
    return result


def _variables(context: RuleContext, sources: Sequence[File], outputs: Sequence[File]) -> dict[str, Callable[[], str]]:
    label = context.label
    folder = posixpath.join(context.configuration.bin_folder, label.workspace_root, label.package).rstrip("/")
    return {
        "SRCS": lambda: " ".join(file.path for file in sources),
        "OUTS": lambda: " ".join(file.path for file in outputs),
        "<": lambda: _only(sources, "$<", "source").path,
        "@": lambda: _only(outputs, "$@", "output").path,
        "@D": lambda: outputs[0].dirname if len(outputs) == 1 else folder,
        "RULEDIR": lambda: folder,
    }


def _only(files: Sequence[File], user: str, role: str) -> File:
    if len(files) != 1:
        raise BuildError(f"{user} needs exactly one {role}, and there are {len(files)}")
    return files[0]


RULES = (
    RuleClass(
        "genrule",
        _genrule,
        {
            "srcs": DATA,
            **dict.fromkeys(("tools", "exec_tools"), Attribute(types.LABEL_LIST, allow_files=True, transition=EXEC)),
            "outs": Attribute(types.OUTPUT_LIST, mandatory=True, allow_empty=False),
            **dict.fromkeys(("cmd", "cmd_bash", "cmd_bat", "cmd_ps", "message"), Attribute(types.STRING)),
            **dict.fromkeys(("executable", "local", "output_to_bindir"), Attribute(types.BOOL)),
            "stamp": Attribute(types.TRISTATE),
            **dict.fromkeys(("heuristic_label_expansion", "output_licenses"), Attribute(types.ANY)),
        },
    ),
)
