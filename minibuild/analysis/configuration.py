"""The flags that analysis depends on: which targets a command asks for, and in which configuration."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

from minibuild.cache.digest import hash_value
from minibuild.loading.overrides import Prebuilt

HOST_OS = "osx" if sys.platform == "darwin" else sys.platform.rstrip("0123456789")
HOST_CPU = {"arm64": "aarch64", "amd64": "x86_64"}.get(os.uname().machine, os.uname().machine)
"""These two are names of constraints in @platforms."""

HOST_PLATFORM = "@platforms//host"

SettingValue = str | tuple[str, ...]
"""As the command line would spell it. Lists, and all of Bazel's own flags, have a tuple."""
ChangedSettings = tuple[tuple[str, SettingValue], ...]
"""Sorted by the labels of the settings."""

OPTION = "//command_line_option:"
IS_EXEC = f"{OPTION}is exec configuration"

_LEGACY_CPU_NAMES = {("linux", "x86_64"): "k8", ("osx", "x86_64"): "darwin_x86_64", ("osx", "aarch64"): "darwin_arm64"}
_HOST_CPU_NAME = _LEGACY_CPU_NAMES.get((HOST_OS, HOST_CPU), HOST_CPU)
_HELD_IN_FIELDS: dict[str, Callable[[Configuration], tuple[str, ...]]] = {
    "compilation_mode": lambda own: (own.compilation_mode,),
    "define": lambda own: tuple(f"{name}={value}" for name, value in own.defines.items()),
    "incompatible_default_to_explicit_init_py": lambda own: (str(own.explicit_init_py).lower(),),
    "platforms": lambda own: (own.platform,),
}
_TRUTH_SPELLINGS = (("", "0", "false", "no"), ("1", "true", "yes"))


class Configuration(NamedTuple):
    """The command line gives one, and transitions derive others."""

    compilation_mode: str = "fastbuild"
    defines: Mapping[str, str] = {}
    build_settings: tuple[tuple[str, str | None], ...] = ()
    """The flags that Starlark defines, by their labels as typed. One without a value has None."""
    foreign_flags: Mapping[str, tuple[str, ...]] = {}
    """The values of Bazel's flags that have no field of their own."""
    platform: str = HOST_PLATFORM
    check_visibility: bool = True
    explicit_init_py: bool = False
    test_harness: bool = True
    compile_cc: bool = True
    execution_platform: str = ""
    """Whose exec_properties every remote action has."""
    action_env: Mapping[str, str] = {}
    test_env: Mapping[str, str] = {}
    """Execution applies these two. They are here for the rules that read them."""
    prebuilt: Prebuilt = Prebuilt()
    changed_settings: ChangedSettings = ()
    """What transitions have set over `build_settings`. This tells the configurations of one command apart."""

    def with_changes(self, changed: ChangedSettings) -> Configuration:
        """Derives a configuration from the command line's."""
        flags = {name.removeprefix(OPTION): tuple(words) for name, words in changed if name.startswith(OPTION)}
        own = {name: flags.pop(name, self.flag(name)) for name in _HELD_IN_FIELDS}
        return self._replace(
            compilation_mode=own["compilation_mode"][-1],
            defines={name: value for name, _, value in (word.partition("=") for word in own["define"])},
            platform=own["platforms"][-1] if own["platforms"] else HOST_PLATFORM,
            explicit_init_py=own["incompatible_default_to_explicit_init_py"] == ("true",),
            foreign_flags={name: words for name, words in {**self.foreign_flags, **flags}.items() if words},
            changed_settings=changed,
        )

    def flag(self, name: str) -> tuple[str, ...]:
        """Returns the words that one of Bazel's own flags has been given."""
        if name in _HELD_IN_FIELDS:
            return _HELD_IN_FIELDS[name](self)
        return self.foreign_flags.get(name, (_HOST_CPU_NAME,) if name in ("cpu", "host_cpu") else ())

    @property
    def is_exec(self) -> bool:
        """Whether it is that of tools."""
        return IS_EXEC.removeprefix(OPTION) in self.foreign_flags

    @property
    def cpu(self) -> str:
        return self.flag("cpu")[-1]

    @property
    def bin_folder(self) -> str:
        """As in Bazel, each configuration has its own."""
        suffix = f"-ST-{hash_value(self.changed_settings)[:12]}" if self.changed_settings else ""
        return f"bazel-out/{_HOST_CPU_NAME}-{self.compilation_mode}{'-exec' * self.is_exec}{suffix}/bin"

    def make_variables(self) -> dict[str, str]:
        folders = dict.fromkeys(("BINDIR", "GENDIR"), self.bin_folder)
        return {"TARGET_CPU": self.cpu, "COMPILATION_MODE": self.compilation_mode, **self.defines, **folders}

    def has_flag(self, name: str, value: str) -> bool:
        """Whether one of Bazel's own flags has a value, as `config_setting(values = ...)` asks."""
        if name == "define":
            variable, _, wanted = value.partition("=")
            return self.defines.get(variable) == wanted
        spellings = next((words for words in _TRUTH_SPELLINGS if value.lower() in words), (value,))
        return any(given in spellings for given in self.flag(name) or ("",))


class BuildRequest(NamedTuple):
    """A command's patterns, and the flags that filter them."""

    patterns: tuple[str, ...]
    folder: str
    """Where in the workspace the patterns were typed."""
    run_tests: bool = False
    tests_only: bool = False
    build_tag_filters: tuple[str, ...] = ()
    test_tag_filters: tuple[str, ...] = ()
    test_size_filters: tuple[str, ...] = ()
    test_timeout_filters: tuple[str, ...] = ()
    wrapper: str | None = None
    coverage: bool = False
    branch_coverage: bool = False
    analyse_only: bool = False
    after_k: str = ""
    """The pattern that follows -k. If it names nothing, it was probably meant for pytest's flag."""
