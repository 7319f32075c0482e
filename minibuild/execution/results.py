"""What became of each test."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from minibuild.errors import Location
from minibuild.execution.case_report import CaseReport


class Verdict(Enum):
    """In the order of the summary, and spelled as Bazel spells them."""

    SKIPPED = "SKIPPED"
    NO_STATUS = "NO STATUS"
    PASSED = "PASSED"
    FLAKY = "FLAKY"
    TIMEOUT = "TIMEOUT"
    FAILED = "FAILED"
    FAILED_TO_BUILD = "FAILED TO BUILD"

    @property
    def is_success(self) -> bool:
        return self in (Verdict.PASSED, Verdict.FLAKY)


class Attempt(NamedTuple):
    """One process of a test: one try at one shard of one run."""

    title: str
    verdict: Verdict
    seconds: float
    log: str
    """The path of its log under minibuild-testlogs."""
    case_report: CaseReport
    problem: str | None = None
    cached: bool = False
    remote: bool = False
    key: str = ""
    """That of its stored result, if it passed."""
    folder: str = ""
    """Where it ran, from the top of its tree."""


class CaseTotals(NamedTuple):
    """What became of the cases of one target, over all its shards and runs."""

    passed: int = 0
    skipped: int = 0
    failed: int = 0
    matched: int | None = None
    """How often a case matched the filter, or None if no test framework ran."""
    auto_started: bool = False
    left_out: tuple[str, ...] = ()
    undeclared_pytest_files: tuple[tuple[str, str], ...] = ()
    """Each with the line to add."""

    @property
    def only_skips(self) -> bool:
        return bool(self.skipped) and not (self.passed or self.failed)


class TestResult(NamedTuple):
    label: str
    verdict: Verdict
    parts: tuple[tuple[Attempt, ...], ...] = ()
    """The attempts at each shard of each run that ended."""
    reason: str | None = None
    """Why it was skipped, has no status, or failed although each shard passed."""
    totals: CaseTotals = CaseTotals()
    location: Location | None = None
    only_failed_cases: bool = False
    """Whether only the cases that failed last time ran, so that a pass is not the whole test's."""

    @property
    def attempts(self) -> Iterator[Attempt]:
        return (attempt for part in self.parts for attempt in part)

    @property
    def cached(self) -> bool:
        return bool(self.parts) and all(attempt.cached for attempt in self.attempts)


class Summary(NamedTuple):
    """What became of a plan. Targets go by their labels."""

    tests: list[TestResult]
    built: Mapping[str, list[str]] | None = None
    """The generated files of each goal that was built, if every goal was planned."""
    runfiles: Mapping[str, str] = {}
    """The runfiles folder of each program that was materialised."""
    build_failed: bool = False
    interrupted: bool = False
    shell_status: int | None = None
    """How the shell of --debug_shell ended."""
    remote_failed: bool = False
    narrowed: bool = False
    """Whether a flag has left tests out, so that it is no mistake to be left with none."""


class Execution(NamedTuple):
    summary: Summary
    products: Mapping[str, dict[str, int] | None] = {}
    """For each target with work of its own, the signatures of the files that show it done, or None if it never is."""
    inputs_unchanged: bool = True
    """False if an input changed between being hashed and being copied."""
