"""What a program needs of Python itself: folders that are linked into its tree, and never copied.

Analysis names them without knowing the interpreter. Which lock applies, which markers hold and what a distribution
requires are all settled in execution.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from minibuild.python.locks import Lock


class WantedRuntime(NamedTuple):
    """The interpreter that a Python program needs."""

    own_packages: bool
    """Whether the packages that are installed in the interpreter are part of it."""
    python: str | None = None
    """The version that the workspace or the target asks for."""
    chosen_like: bool | None = None
    """What `own_packages` counts as where the machine lacks that version, and another must be chosen."""


class Additions(NamedTuple):
    """What an annotation adds to a distribution's own repository."""

    build_content: str
    copies: tuple[tuple[str, str, bool], ...]
    """Each a label, the path of its copy, and whether that is executable."""
    data: tuple[str, ...]


class Hub:
    """The distributions of one repository, with a lock for each version of Python that it was declared for."""

    def __init__(
        self,
        name: str,
        locks: tuple[Lock, ...],
        resolved: bool = True,
        additions: Mapping[str, Additions] = {},
        aliases: tuple[tuple[str, str], ...] = (),
    ) -> None:
        self.name = name
        self.locks = locks
        self.resolved = resolved
        """False if its lock has only what was asked for, and not what that needs."""
        self.additions = additions
        """Has every annotated distribution."""
        self.aliases = aliases
        """Each distribution with the name of an added target that the hub shows too."""


class Requirement(NamedTuple):
    hub: Hub
    name: str


class Packages(NamedTuple):
    """Some distributions and all that they require: a folder with a link to each."""

    requirements: tuple[Requirement, ...]
    runtime: WantedRuntime


class Member(NamedTuple):
    """One file of the first of some packages, by its path in site-packages."""

    packages: Packages
    path: str


class Venv(NamedTuple):
    """The virtual environment that a Python program starts from."""

    runtime: WantedRuntime
    requirements: tuple[Requirement, ...] = ()
    pytest: Requirement | None = None
    """A lock's pytest, which takes the place of minibuild's for a test that has none among its deps."""

    @property
    def packages(self) -> Packages:
        return Packages(self.requirements, self.runtime)


class Development(NamedTuple):
    """What C code needs of an interpreter: the folder of its "headers", or one with its "library"."""

    runtime: WantedRuntime
    part: str


Installation = Venv | Packages | Member | Development


class DistributionPart(NamedTuple):
    """Some files of one installed distribution: its "pkg", "data", "dist_info", "whl" or "all"."""

    requirement: Requirement
    runtime: WantedRuntime
    part: str
