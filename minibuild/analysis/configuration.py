"""The flags that analysis depends on. A command has one configuration, for tools and tests alike."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field

from minibuild.loading.overrides import Prebuilt

HOST_OS = "osx" if sys.platform == "darwin" else sys.platform.rstrip("0123456789")
HOST_CPU = {"arm64": "aarch64", "amd64": "x86_64"}.get(os.uname().machine, os.uname().machine)
"""These two are names of constraints in @platforms."""

_LEGACY_CPU_NAMES = {("linux", "x86_64"): "k8", ("osx", "x86_64"): "darwin_x86_64", ("osx", "aarch64"): "darwin_arm64"}
_TRUTH_SPELLINGS = (("", "0", "false", "no"), ("1", "true", "yes"))


@dataclass(frozen=True)
class Configuration:
    compilation_mode: str = "fastbuild"
    defines: Mapping[str, str] = field(default_factory=dict)
    build_settings: tuple[tuple[str, str | None], ...] = ()
    """The flags that Starlark defines, by their labels as typed. One without a value has None."""
    foreign_flags: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The values of Bazel's flags that have no other effect here."""
    platform: str = "@platforms//host"
    check_visibility: bool = True
    explicit_init_py: bool = False
    test_harness: bool = True
    execution_platform: str = ""
    """Whose exec_properties every remote action has."""
    prebuilt: Prebuilt = field(default_factory=Prebuilt)

    cpu = _LEGACY_CPU_NAMES.get((HOST_OS, HOST_CPU), HOST_CPU)

    @property
    def bin_folder(self) -> str:
        return f"bazel-out/{self.cpu}-{self.compilation_mode}/bin"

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
