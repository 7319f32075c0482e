"""The plan of a command: everything that execution needs, and nothing of the packages that it came from."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from minibuild.actions.artifacts import File, Inputs, Invocation, Test
from minibuild.actions.depsets import EMPTY, union
from minibuild.actions.runfiles import Runfiles
from minibuild.loading.labels import Label
from minibuild.starlark import Depset

COVERAGE_LIBRARY = "_coverage"
"""Where in a test's runfiles the instruments lie."""


class Goal(NamedTuple):
    """A target to build."""

    label: Label
    files: Depset[File]
    needed: Depset[File]
    """What else must be made for it to be of use, such as a library's generated dependencies."""
    invocation: Invocation | None
    test: Test | None
    named: bool

    @property
    def inputs(self) -> Inputs:
        trees = (("", self.invocation.program.runfiles),) if self.invocation else ()
        return Inputs(union((), [self.files, self.needed]), trees)


class Skip(NamedTuple):
    """A test that a wildcard reached, and that cannot run here."""

    label: Label
    reason: str


@dataclass
class Plan:
    workspace_name: str
    goals: list[Goal] = field(default_factory=list)
    tests: list[Test] = field(default_factory=list)
    skipped: list[Skip] = field(default_factory=list)
    broken_tests: list[Label] = field(default_factory=list)
    """Tests that could not be analysed, under --keep_going."""
    wrapper: Invocation | None = None
    """The target that --run_under names."""
    coverage_library: Runfiles | None = None
    """What measures coverage."""

    @property
    def added_runfiles(self) -> list[Runfiles]:
        """What every test has besides its own."""
        return [each for each in (self.wrapper and self.wrapper.program.runfiles, self.coverage_library) if each]

    def targets(self) -> dict[Label, tuple[bool, bool, list[Inputs]]]:
        """Returns for each target whether it was named, whether it runs as a test, and all that it is made from."""
        found = {goal.label: (goal.named, False, [goal.inputs]) for goal in self.goals}
        for test in self.tests:
            own = Inputs(EMPTY, tuple(("", each) for each in (test.invocation.program.runfiles, *self.added_runfiles)))
            found[test.label] = (test.named, True, [own, *(found[test.label][2] if test.label in found else ())])
        return found
