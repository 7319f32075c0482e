"""The one account of a finished command, from which every report is written.

All text in it is already printable, bounded and free of secrets, so a format has only its own syntax to escape.
"""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal, NamedTuple

from minibuild.errors import ExitCode, Location
from minibuild.execution.case_report import Case, read_tracebacks
from minibuild.execution.results import Attempt, TestResult, Verdict
from minibuild.report import logs
from minibuild.report.console import one_line, plain
from minibuild.report.recorder import Recorder, Span
from minibuild.report.secrets import Secrets

_ALL_TEXT_BYTES = 8 << 20
"""Shared by the logs that are quoted, and again by the tracebacks."""
_MOST_TEXT_BYTES = 128 << 10
_LEAST_TEXT_BYTES = 1 << 10
_LOGS_OF_A_TEST = 3
_MOST_SEARCHED = 1000
_RUN_IN_TITLE = re.compile(r"run \d+ of \d+\)$")
_PLACE_IN_ERROR = re.compile(r"([^\n:]+):(\d+)(?::(\d+))?: ")
_RUNFILES_IN_FRAME = re.compile(r'^( *File ")[^"\n]*\.runfiles/[^/"\n]+/', re.M)
_ORDER = (
    Verdict.FAILED_TO_BUILD,
    Verdict.FAILED,
    Verdict.TIMEOUT,
    Verdict.NO_STATUS,
    Verdict.FLAKY,
    Verdict.PASSED,
    Verdict.SKIPPED,
)
_OUTCOMES: Mapping[int, str] = {
    ExitCode.SUCCESS: "Passed",
    ExitCode.BUILD_FAILED: "The build failed",
    ExitCode.TESTS_FAILED: "Failed",
    ExitCode.NO_TESTS: "No tests were found",
    ExitCode.INTERRUPTED: "Interrupted",
}

CaseStatus = Literal["passed", "failed", "skipped", "flaky"]


class ReportedCase(NamedTuple):
    """One case, over all the attempts and runs that met it."""

    name: str
    status: CaseStatus
    seconds: float
    message: str
    traceback: str
    file: str | None
    line: int | None
    skip_reason: str


class AttemptReport(NamedTuple):
    title: str
    verdict: Verdict
    seconds: float
    cached: bool
    problem: str | None
    log: str
    """Its path, from the workspace's root."""
    output: str | None
    """The two ends of its log, for the first few that failed."""
    unexplained: bool
    """It failed, was not tried again, and its failed cases are not the whole reason."""


class TestReport(NamedTuple):
    label: str
    verdict: Verdict
    cached: bool
    seconds: float
    reason: str | None
    """Why it has no verdict of its own, or did not build."""
    location: Location | None
    cases: Sequence[ReportedCase]
    attempts: Sequence[AttemptReport]
    left_out: Sequence[str]

    @property
    def is_red(self) -> bool:
        return not (self.verdict.is_success or self.verdict is Verdict.SKIPPED)


class ErrorReport(NamedTuple):
    text: str
    location: Location | None


@dataclass(frozen=True)
class Run:
    command: str
    """With its patterns, and without its flags, which may hold secrets."""
    exit_code: int
    started: float
    seconds: float
    tests: Sequence[TestReport]
    """The worst come first."""
    errors: Sequence[ErrorReport]
    spans: Sequence[Span]

    @property
    def outcome(self) -> str:
        return _OUTCOMES.get(self.exit_code, "The command failed")

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(test.verdict for test in self.tests)

    @property
    def seconds_saved(self) -> float:
        return sum(attempt.seconds for test in self.tests for attempt in test.attempts if attempt.cached)


class RunBuilder:
    """Turns what a command left behind into a `Run`."""

    def __init__(self, root: str, secrets: Secrets) -> None:
        self._root = root
        self._secrets = secrets
        self._errors: list[ErrorReport] = []
        self._log_bytes = self._traceback_bytes = _MOST_TEXT_BYTES

    def run(self, command: str, exit_code: int, results: Sequence[TestResult], recorder: Recorder) -> Run:
        failed = [[a for a in result.attempts if not a.verdict.is_success] for result in results]
        self._log_bytes = _share(sum(min(len(attempts), _LOGS_OF_A_TEST) for attempts in failed))
        self._traceback_bytes = _share(sum(len(_failures(attempt)) for attempts in failed for attempt in attempts))
        self._errors = [self._error(text) for text in recorder.errors]
        tests = [self._test(result) for result in sorted(results, key=lambda r: (_ORDER.index(r.verdict), r.label))]
        times = recorder.started, recorder.elapsed()
        return Run(self._line(command), int(exit_code), *times, tests, self._errors, recorder.spans)

    def _text(self, text: str) -> str:
        # Masked twice, since cleaning may alter a secret, and may also join one that colours had split.
        return self._secrets.mask(plain(self._secrets.mask(text))) if text else ""

    def _line(self, text: str) -> str:
        return one_line(self._secrets.mask(text)) if text else ""

    def _error(self, text: str) -> ErrorReport:
        text = self._text(text)
        place = _PLACE_IN_ERROR.match(text)
        return ErrorReport(text, Location(place[1], int(place[2]), int(place[3] or 0)) if place else None)

    def _test(self, result: TestResult) -> TestReport:
        tries = [(attempt, attempt is part[-1]) for part in result.parts for attempt in part]
        failed = sorted((each for each in tries if not each[0].verdict.is_success), key=lambda each: not each[1])
        quoted = {attempt.log for attempt, _ in failed[:_LOGS_OF_A_TEST]}
        return TestReport(
            one_line(result.label),
            result.verdict,
            result.cached,
            _seconds(result),
            self._reason(result),
            result.location,
            list(self._cases(result.verdict, tries)),
            [self._attempt(attempt, final, attempt.log in quoted) for attempt, final in tries],
            [self._line(name) for name in result.totals.left_out],
        )

    def _reason(self, result: TestResult) -> str | None:
        if result.verdict is Verdict.NO_STATUS:
            return result.reason or "the command ended before this test did"
        if result.verdict is Verdict.FAILED_TO_BUILD:
            own = (error.text for error in self._errors if f"{result.label} " in error.text)
            return next(own, "it, or something that it needs, could not be built")
        return result.reason and self._text(result.reason)

    def _attempt(self, attempt: Attempt, final: bool, quoted: bool) -> AttemptReport:
        problem, detail = attempt.problem, attempt.case_report.problem
        if problem and detail and detail not in problem:
            problem = f"{problem}: {detail}"
        explained = attempt.verdict is Verdict.FAILED and _failures(attempt)
        return AttemptReport(
            one_line(attempt.title),
            attempt.verdict,
            attempt.seconds,
            attempt.cached,
            problem and self._line(problem),
            one_line(attempt.log.removeprefix(self._root + "/")),
            self._text(logs.excerpt(attempt.log, self._log_bytes)) if quoted else None,
            final and not attempt.verdict.is_success and not explained,
        )

    def _cases(self, verdict: Verdict, tries: Sequence[tuple[Attempt, bool]]) -> Iterator[ReportedCase]:
        met: defaultdict[tuple[str, int], list[_Meeting]] = defaultdict(list)
        for attempt, final in tries:
            xml = os.path.splitext(attempt.log)[0] + ".xml"
            tracebacks = read_tracebacks(xml) if _failures(attempt) else {}
            namesakes: Counter[str] = Counter()
            for case in attempt.case_report.cases:
                namesakes[case.name] += 1
                stands = attempt.verdict.is_success or (final and not verdict.is_success)
                met[case.name, namesakes[case.name]].append(_Meeting(case, stands, tracebacks))
        for meetings in met.values():
            yield self._case(verdict, meetings)

    def _case(self, verdict: Verdict, meetings: Sequence[_Meeting]) -> ReportedCase:
        case, stands, tracebacks = max(meetings, key=lambda m: (_WEIGHTS[m.case.status], m.stands))
        status: CaseStatus = case.status
        traceback = ""
        if case.status == "failed":
            if not stands and (verdict.is_success or any(m.case.status == "passed" for m in meetings)):
                status = "flaky"
            found = _RUNFILES_IN_FRAME.sub(r"\1", _traceback_of(case.name, tracebacks))
            traceback = _shortened(self._text(found), self._traceback_bytes)
        file = case.file and self._line(case.file)
        name, message, skip_reason = map(self._line, (case.name, case.message, case.skip_reason))
        return ReportedCase(name, status, case.seconds, message, traceback, file, case.line, skip_reason)


class _Meeting(NamedTuple):
    case: Case
    stands: bool
    """No other attempt has made up for it."""
    tracebacks: Mapping[str, str]


_WEIGHTS = {"skipped": 0, "passed": 1, "failed": 2}


def _failures(attempt: Attempt) -> list[Case]:
    return [case for case in attempt.case_report.cases if case.status == "failed"]


def _traceback_of(name: str, tracebacks: Mapping[str, str]) -> str:
    """absltest's own XML calls the main module `__main__`, and adds the parameters of a subtest to the name."""
    aliases = (f"__main__{name[dot.start() :]}" for dot in re.finditer(r"\.", name))
    names = (name, *aliases)
    subtests = tuple(f"{alias} " for alias in names)
    exact = next((tracebacks[alias] for alias in names if alias in tracebacks), None)
    return exact or next(
        (text for key, text in islice(tracebacks.items(), _MOST_SEARCHED) if key.startswith(subtests)), ""
    )


def _seconds(result: TestResult) -> float:
    """What one run costs: the sum over its shards, with no retries."""
    by_shard: defaultdict[str | int, list[float]] = defaultdict(list)
    for number, (*_, last) in enumerate(result.parts):
        run = _RUN_IN_TITLE.search(last.title)
        by_shard[last.title[: run.start()] if run else number].append(last.seconds)
    return sum(sum(runs) / len(runs) for runs in by_shard.values())


def _share(count: int) -> int:
    return max(min(_ALL_TEXT_BYTES // max(count, 1), _MOST_TEXT_BYTES), _LEAST_TEXT_BYTES)


def _shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n[... see the log ...]\n{text[-(most // 2) :]}"
