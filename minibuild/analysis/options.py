"""Bazel's own flags as transitions read and write them, under the name `//command_line_option:FLAG`."""

from __future__ import annotations

from collections.abc import Sequence

from minibuild.analysis.configuration import IS_EXEC, OPTION, Configuration, SettingValue
from minibuild.errors import BuildError
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque, require_known
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import to_repr

_MODES = ("dbg", "fastbuild", "opt")
_WITH_HOST_TWINS = ("conlyopt", "copt", "cxxopt", "features", "linkopt", "per_file_copt")
_LISTS = (*_WITH_HOST_TWINS, *(f"host_{name}" for name in _WITH_HOST_TWINS))
_DEFAULTS: dict[str, object] = {
    **dict.fromkeys((*_LISTS, "define", "extra_execution_platforms", "extra_toolchains", "platforms"), ()),
    **dict.fromkeys(("build_python_zip", "force_pic", "incompatible_default_to_explicit_init_py", "stamp"), False),
    **dict.fromkeys(("compilation_mode", "cpu", "host_cpu", "host_platform", "platform_suffix"), ""),
    "build_runfile_links": True,
    "dynamic_mode": "default",
    "enable_runfiles": "auto",
    "host_compilation_mode": "opt",
    "strip": "sometimes",
}
"""The flags whose types are known. Any other can be set too, for a config_setting to see."""
_OF_THE_COMMAND = (
    *("action_env", "collect_code_coverage", "host_action_env", "modify_execution_info", "run_under"),
    *("runs_per_test", "test_arg", "test_env", "test_filter", "test_sharding_strategy", "test_timeout"),
)
"""Execution has one value of each of these for all targets."""


def is_known(name: str) -> bool:
    return name in _DEFAULTS


def read(name: str, configuration: Configuration) -> object:
    """Returns a flag's value with the type that it has in Starlark. That of `platforms` is a list of texts."""
    given, default = configuration.flag(name), _DEFAULTS.get(name)
    if isinstance(default, tuple):
        return list(given)
    if not given:
        unknown = f"minibuild cannot tell a transition the default of --{name}"
        return Opaque(f"--{name}", None, unknown, f"give --{name} a value in .bazelrc") if default is None else default
    if isinstance(default, bool) or (default is None and given[-1] in ("true", "false")):
        return given[-1] == "true"
    return given[-1]


def written(name: str, value: object) -> SettingValue:
    """Turns what a transition returned into the words that the command line would have given the flag."""
    require_known(value)
    if name in _OF_THE_COMMAND:
        hint = f"take it out of the transition, and put --{name} on the command line or in .bazelrc"
        raise Unsupported(f"a transition sets --{name}, which minibuild has one value of for all targets", hint=hint)
    default, is_list = _DEFAULTS.get(name), isinstance(value, list | tuple)
    values: Sequence[object] = value if isinstance(value, list | tuple) else () if value is None else (value,)
    words = tuple(str(each).lower() if isinstance(each, bool) else str(each) for each in values)
    if (
        not all(isinstance(each, str | int | Label) for each in values)
        or (is_list and isinstance(default, str | bool))
        or (name == "platforms" and len(words) > 1)
        or (name == "define" and not all("=" in word for word in words))
        or (name.endswith("compilation_mode") and value not in _MODES)
    ):
        modes = f"write one of {', '.join(_MODES)}" if name.endswith("compilation_mode") else None
        raise BuildError(f"{to_repr(value)[:80]} is not a value of --{name}", hint=modes)
    if isinstance(default, bool):
        return ("true" if words and words[0].lower() in ("1", "true", "yes") else "false",)
    return words


def for_tools(configuration: Configuration) -> dict[str, SettingValue]:
    """What `cfg = "exec"` changes: each flag takes the value of its twin for the host."""
    flags = {name: configuration.flag(f"host_{name}") for name in (*_WITH_HOST_TWINS, "cpu")}
    flags |= {"stamp": ()}
    flags = {name: words for name, words in flags.items() if words != configuration.flag(name)}
    # These are always named, so that a tool has the same paths and keys whatever it is a tool for.
    flags["compilation_mode"] = configuration.flag("host_compilation_mode") or ("opt",)
    flags["platforms"] = configuration.flag("host_platform")
    return {IS_EXEC: ("true",), **{OPTION + name: words for name, words in flags.items()}}
