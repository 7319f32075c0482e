"""What a program needs of Python itself: folders that are linked into its tree, and never copied.

Analysis names them without knowing the interpreter. Which lock applies, which markers hold and what a distribution
requires are all settled in execution.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from minibuild.python.locks import Lock


@dataclass(frozen=True)
class Runtime:
    """The virtual environment that a Python program starts from."""

    own_packages: bool
    """Whether the packages that are installed in the interpreter are part of it."""
    python: str | None = None
    """The version that the workspace or the target asks for."""


class Additions(NamedTuple):
    """What an annotation adds to a distribution's own repository."""

    build_content: str
    copies: tuple[tuple[str, str, bool], ...]
    """Each a label, the path of its copy, and whether that is executable."""
    data: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Hub:
    """The distributions of one repository, with a lock for each version of Python that it was declared for."""

    name: str
    locks: tuple[Lock, ...]
    resolved: bool = True
    """False if its lock has only the one requirement that minibuild.toml gave, and not what that needs."""
    additions: Mapping[str, Additions] = field(default_factory=dict)
    """Has every annotated distribution."""
    aliases: tuple[tuple[str, str], ...] = ()
    """Each distribution with the name of an added target that the hub shows too."""


class Requirement(NamedTuple):
    hub: Hub
    name: str


@dataclass(frozen=True)
class Packages:
    """Some distributions and all that they require: a folder with a link to each."""

    requirements: tuple[Requirement, ...]
    runtime: Runtime


Installation = Runtime | Packages

Unpack = Callable[[Requirement, Runtime, str], dict[str, str]]
"""Installs a distribution now, and maps the paths of its "pkg", "data", "dist_info", "whl" or "all" to real ones."""
