"""The repositories that rules_python would generate: pip hubs, and those of Python toolchains."""

from __future__ import annotations

from collections.abc import Mapping

from minibuild.builtins.pip.hubs import hubs_of
from minibuild.builtins.pip.repositories import hub_files, spoke_files, switch_files, toolchain_files
from minibuild.builtins.pip.rules import RULES
from minibuild.loading.loader import Loader

__all__ = ["RULES", "generate"]


def generate(loader: Loader, name: str) -> Mapping[str, str] | None:
    """Returns the files of such a repository, or None if this is not the name of one."""
    hubs = hubs_of(loader)
    if hub := hubs.find(name):
        return hub_files(hub)
    if switch := hubs.find_switch(name):
        return switch_files(switch)
    if requirement := hubs.find_spoke(name):
        return spoke_files(requirement)
    return toolchain_files(name, loader.workspace)
