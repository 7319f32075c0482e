"""Keeps a folder such as `platform` or `queue` from taking the place of the standard module under pytest.

Runfiles turn every folder into a package, with an implicit `__init__.py`. pytest then names a test after the outermost
package, and puts the folder above that first on `sys.path`.
"""

from __future__ import annotations

import functools
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Sequence

from ..imports import find_standard_module

if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


@functools.lru_cache(maxsize=None)  # Once, however many runs a test starts.
def install(workspace: str) -> None:
    from _pytest import pathlib as pytest_paths

    outermost_package = pytest_paths.resolve_package_path

    def outermost_free_package(path: Path) -> Path | None:
        top = outermost_package(path)
        packages = [folder for folder in reversed(path.parents) if top and (top == folder or top in folder.parents)]
        return next((folder for folder in packages if not is_taken(folder)), None) if top and is_taken(top) else top

    pytest_paths.resolve_package_path = outermost_free_package
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _StandardFirst(workspace))


def is_taken(place: Path) -> bool:
    """Whether the last part of a path is the name of a standard module."""
    return place.name in sys.builtin_module_names or find_standard_module(place.name) is not None


class _StandardFirst:
    def __init__(self, workspace: str) -> None:
        self._folders = {entry.name for entry in os.scandir(workspace) if entry.is_dir()}

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        return find_standard_module(name) if name in self._folders else None
