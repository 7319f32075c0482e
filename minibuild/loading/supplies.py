"""The user's say over repositories, from flags and minibuild.toml. It outranks what the workspace declares."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from minibuild.errors import Location


class Supply(NamedTuple):
    """Stands in for one repository. Exactly one of the three sources is set."""

    location: Location
    path: str | None = None
    """Absolute."""
    distribution: str | None = None
    constants: Mapping[str, object] | None = None


class LoadingSettings(NamedTuple):
    root: str
    repositories_folder: str
    environ: Mapping[str, str]
    supplies: Mapping[str, Supply] = {}
    downloads: bool = True
    use_modules: bool = True
    deleted_packages: frozenset[str] = frozenset()
    allow_empty_globs: bool = True
    claim: Callable[[str], None] = lambda path: None
    """Tells the cache that a folder of its own is in use."""
