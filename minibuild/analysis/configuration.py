"""The flags that analysis depends on: which targets a command asks for, and in which configuration."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import NamedTuple

from minibuild.cache.digest import hash_value
from minibuild.loading.overrides import Prebuilt

HOST_OS = "osx" if sys.platform == "darwin" else sys.platform.rstrip("0123456789")
HOST_CPU = {"arm64": "aarch64", "amd64": "x86_64"}.get(os.uname().machine, os.uname().machine)
"""These two are names of constraints in @platforms."""

HOST_PLATFORM = "@platforms//host"

ChangedSettings = tuple[tuple[str, str], ...]

_LEGACY_CPU_NAMES = {("linux", "x86_64"): "k8", ("osx", "x86_64"): "darwin_x86_64", ("osx", "aarch64"): "darwin_arm64"}
_TRUTH_SPELLINGS = (("", "0", "false", "no"), ("1", "true", "yes"))


class Configuration(NamedTuple):
    """The command line gives one, and transitions derive others."""

    compilation_mode: str = "fastbuild"
    defines: Mapping[str, str] = {}
    build_settings: tuple[tuple[str, str | None], ...] = ()
    """The flags that Starlark defines, by their labels as typed. One without a value has None."""
    foreign_flags: Mapping[str, tuple[str, ...]] = {}
    """The values of Bazel's flags that have no other effect here."""
    platform: str = HOST_PLATFORM
    check_visibility: bool = True
    explicit_init_py: bool = False
    test_harness: bool = True
    execution_platform: str = ""
    """Whose exec_properties every remote action has."""
    prebuilt: Prebuilt = Prebuilt()
    changed_settings: ChangedSettings = ()
    """What transitions have set over `build_settings`. This tells the configurations of one command apart."""

    @property
    def cpu(self) -> str:
        return _LEGACY_CPU_NAMES.get((HOST_OS, HOST_CPU), HOST_CPU)

    @property
    def bin_folder(self) -> str:
        """As in Bazel, each configuration has its own."""
        suffix = f"-ST-{hash_value(self.changed_settings)[:12]}" if self.changed_settings else ""
        return f"bazel-out/{self.cpu}-{self.compilation_mode}{suffix}/bin"

    def make_variables(self) -> dict[str, str]:
        folders = dict.fromkeys(("BINDIR", "GENDIR"), self.bin_folder)
        return {"TARGET_CPU": self.cpu, "COMPILATION_MODE": self.compilation_mode, **self.defines, **folders}

    def has_flag(self, name: str, value: str) -> bool:
        """Whether one of Bazel's own flags has a value, as `config_setting(values = ...)` asks."""
        if name == "define":
            variable, _, wanted = value.partition("=")
            return self.defines.get(variable) == wanted
        known = {"compilation_mode": self.compilation_mode, "cpu": self.cpu, "host_cpu": self.cpu}
        if name in known:
            return known[name] == value
        spellings = next((words for words in _TRUTH_SPELLINGS if value.lower() in words), (value,))
        return any(given in spellings for given in self.foreign_flags.get(name, ("",)))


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
