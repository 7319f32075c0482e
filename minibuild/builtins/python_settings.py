"""The flags and module tags of rules_python: those that steer the Python rules, and warnings for the rest."""

from __future__ import annotations

from minibuild.analysis.context import RuleContext
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.loading.loader import Loader

_FLAGS = "@rules_python//python/config_settings"
_ADVICE = {
    "debugger": "Use `minibuild test --debug`, or add the debugger to deps",
    "py_freethreaded": "Choose such an interpreter with --python=python3.13t",
    "py_linux_libc": "Wheels are chosen for the interpreter that --python names",
    "python_path": "Choose the interpreter with --python",
}
"""For each flag whose other values would change what a test runs in, and that has no effect here."""


def given_flags(environment: AnalysisEnvironment) -> dict[str, object]:
    """Returns by name those of rules_python's flags that differ from their defaults."""
    given = {}
    for label, value in environment.settings.given.items():
        is_pythons = f"@{label.repo_name.rstrip('+~')}//{label.package}" == _FLAGS
        if is_pythons and value != environment.settings.rule(label).get("build_setting_default"):
            given[label.name] = value
    for name in sorted(given.keys() & _ADVICE.keys()):
        environment.loader.messages.warn(
            None, f"--{_FLAGS}:{name} does not change what programs run in. {_ADVICE[name]}"
        )
    return given


def creates_init_files(context: RuleContext) -> bool:
    """The target has the first say, then its module, and then the command."""
    if (asked := context.attr("legacy_create_init")) != -1:
        return bool(asked)
    explicit = context.environment.loader.shared(_modules_on_init_files).get(context.label.repo_name)
    if explicit is None:
        flags = context.environment.shared(given_flags)
        explicit = context.configuration.explicit_init_py or "incompatible_default_to_explicit_init_py" in flags
    return not explicit


def _modules_on_init_files(loader: Loader) -> dict[str, bool]:
    calls = loader.workspace.calls("config.explicit_init_py")
    return {call.repository.name: call.attrs.get("default") is True for call in calls}


def warn_of_bytecode_only(context: RuleContext) -> None:
    """Bytecode beside its source changes nothing. In the place of its source, it can."""
    flags = context.environment.shared(given_flags)
    retention = context.attr("precompile_source_retention")
    if (flags.get("precompile_source_retention") if retention == "inherit" else retention) != "omit_source":
        return
    flag, asked = str(flags.get("precompile")), context.attr("precompile")
    if (flag if asked == "inherit" or flag.startswith("force_") else asked) in ("enabled", "force_enabled"):
        problem = (
            'precompile_source_retention = "omit_source" has no effect: programs get the sources, with their asserts'
        )
        hint = 'to run without asserts, add interpreter_args = ["-O"] to the program'
        location = None if retention == "inherit" else context.rule.location
        context.environment.loader.messages.warn(location, f"{problem}\n  {hint}")
