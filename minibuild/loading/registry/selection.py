"""Minimal version selection: of each module, the highest version that any reachable module asks for."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from minibuild.loading.registry.versions import version_key


class ModuleVersion(NamedTuple):
    name: str
    version: str


class VersionRequest(NamedTuple):
    module: ModuleVersion
    is_conditional: bool = False
    """With `repo_name = None`, it counts only if some other request brings the module in."""


RequestsOf = Callable[[Sequence[ModuleVersion]], Iterable[VersionRequest]]
"""Takes several modules, so that their files can be downloaded at once."""


def select_versions(root: Iterable[VersionRequest], requests_of: RequestsOf) -> dict[str, str]:
    """As in Bazel, what a version asks for counts even if a higher version of its module is chosen."""
    found: dict[str, set[str]] = {}
    waiting = list(root)
    while True:
        ready = [each.module for each in waiting if not each.is_conditional or each.module.name in found]
        if not ready:
            return {name: max(versions, key=version_key) for name, versions in found.items()}
        waiting = [each for each in waiting if each.is_conditional and each.module.name not in found]
        new = [each for each in dict.fromkeys(ready) if each.version not in found.get(each.name, ())]
        for name, version in new:
            found.setdefault(name, set()).add(version)
        waiting += requests_of(new)
