"""What became of each test."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from minibuild.execution.evidence import Evidence
from minibuild.loading.labels import Label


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
    evidence: Evidence
    problem: str | None = None
    cached: bool = False


@dataclass(frozen=True)
class TestResult:
    label: Label
    verdict: Verdict
    parts: tuple[tuple[Attempt, ...], ...] = ()
    """The attempts at each shard of each run that ended."""
    reason: str | None = None
    """Why it was skipped."""

    @property
    def attempts(self) -> Iterator[Attempt]:
        return (attempt for part in self.parts for attempt in part)

    @property
    def cached(self) -> bool:
        return bool(self.parts) and all(attempt.cached for attempt in self.attempts)

    @property
    def matched(self) -> int | None:
        """How often a case matched the filter, or None if no test framework ran."""
        counts = [attempt.evidence.matched for attempt in self.attempts if attempt.evidence.matched is not None]
        return sum(counts) if counts else None
