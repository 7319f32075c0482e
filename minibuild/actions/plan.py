"""The plan of a command: everything that execution needs, and nothing of the packages that it came from."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from minibuild.actions.artifacts import File, Inputs, Invocation, Runfiles
from minibuild.actions.depsets import union
from minibuild.errors import Location
from minibuild.loading.labels import Label
from minibuild.starlark import Depset

COVERAGE_LIBRARY = "_coverage"
"""Where in a test's runfiles coverage.py lies."""


def case_name(node_id: str) -> str:
    """Spells `pkg/t.py::Class::test[a/b]` as reports do: `pkg.t.Class.test[a/b]`."""
    names, bracket, parameters = node_id.partition("[")
    return names.replace(".py::", ".").replace("::", ".").replace("/", ".").lstrip(".") + bracket + parameters


class Test(NamedTuple):
    label: Label
    location: Location
    files: Depset[File]
    """Its default outputs, which for a py_test include its own sources."""
    invocation: Invocation
    size: str
    timeout: str
    flaky: bool
    shard_count: int
    tags: tuple[str, ...]
    exec_properties: Mapping[str, str]
    named: bool
    """Whether a pattern named this very test, rather than a wildcard or a suite reaching it."""
    undeclared_pytest_files: tuple[tuple[str, str], ...] = ()
    """Each with the line to add."""
    cases: tuple[str, ...] = ()
    """If any, only these run, with all that they hold. Each is a node id, or a name as in reports."""
    seconds: int | None = None
    """A timeout that takes the place of the named one."""
    in_project: bool = False
    """Whether it is a file of a project without BUILD files."""
    only_failed_cases: bool = False
    """Whether `cases` are those that failed last time. If one of them is gone, the test runs whole."""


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


class Plan(NamedTuple):
    workspace_name: str
    goals: Sequence[Goal] = ()
    tests: Sequence[Test] = ()
    skipped: Sequence[Skip] = ()
    broken_tests: Sequence[Label] = ()
    """Tests that could not be analysed, under --keep_going."""
    wrapper: Invocation | None = None
    """The target that --run_under names."""
    coverage_library: Runfiles | None = None
    """What measures coverage."""

    @property
    def added_runfiles(self) -> list[Runfiles]:
        """What every test has besides its own."""
        return [each for each in (self.wrapper and self.wrapper.program.runfiles, self.coverage_library) if each]
