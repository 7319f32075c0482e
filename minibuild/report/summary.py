"""The closing table of verdicts, in Bazel's form."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from minibuild.execution.results import TestResult, Verdict
from minibuild.report.console import Console, one_line
from minibuild.report.terminal import shorten

_VERDICT_COLUMN = 79
_COLOURS = {Verdict.PASSED: "green", Verdict.FLAKY: "magenta", Verdict.SKIPPED: "cyan", Verdict.NO_STATUS: "magenta"}
_MOST_LOGS_SHOWN = 5
_MOST_NAMES_SHOWN = 20


def print_summary(results: Sequence[TestResult], style: str, filtered: bool, console: Console) -> None:
    if style == "none":
        return
    order = list(Verdict)
    lines = []
    for result in sorted(results, key=lambda r: (order.index(r.verdict), not r.cached, r.label.partition(":"))):
        if style in ("short", "detailed") or not result.verdict.is_success:
            lines.append(_verdict_line(result, filtered, console))
            lines += (f"  {line}" for line in _details(result, style == "detailed", console))
    lines += ["", *_notes(results), _totals(results, filtered)]
    console.result("\n".join(lines))


def _verdict_line(result: TestResult, filtered: bool, console: Console) -> str:
    attempts = list(result.attempts)
    cached = sum(attempt.cached for attempt in attempts)
    prefix = "(cached) " if result.cached else f"({cached}/{len(attempts)} cached) " if cached else ""
    failed = sum(not attempt.verdict.is_success for attempt in attempts)
    suffix = ""
    if result.verdict is Verdict.FLAKY:
        suffix = f", failed in {failed} out of {len(attempts)}"
    elif failed and len(attempts) > 1:
        suffix = f" in {failed} out of {len(attempts)}"
    if attempts and result.verdict is not Verdict.NO_STATUS:
        suffix += f" in {max(attempt.seconds for attempt in attempts):.1f}s"
    if filtered and result.totals.matched == 0 and result.verdict.is_success:
        suffix += " (no case matches the filter)"
    elif result.only_failed_cases:
        suffix += " (only the cases that failed)"
    elif result.verdict.is_success and result.totals.only_skips:
        suffix += " (every case was skipped)"
    name, word = f"{one_line(result.label)} ", result.verdict.value
    painted = console.paint(word, _COLOURS.get(result.verdict, "red"))
    return f"{name.ljust(_VERDICT_COLUMN - len(prefix) - len(word))}{prefix}{painted}{suffix}"


def _details(result: TestResult, with_cases: bool, console: Console) -> Iterator[str]:
    times = [attempt.seconds for attempt in result.attempts]
    if len(times) > 1:
        mean = sum(times) / len(times)
        deviation = (sum((seconds - mean) ** 2 for seconds in times) / len(times)) ** 0.5
        spread = f"max = {max(times):.1f}s, min = {min(times):.1f}s, avg = {mean:.1f}s, dev = {deviation:.1f}s"
        yield f"Stats over {len(times)} runs: {spread}"
    if with_cases:
        for case in (case for part in result.parts for case in part[-1].case_report.cases):
            colour = {"passed": "green", "failed": "red", "skipped": "cyan"}[case.status]
            yield f"  {console.paint(case.status.upper().ljust(7), colour)} {one_line(case.name)} ({case.seconds:.1f}s)"
    logs = [attempt.log for attempt in result.attempts if not attempt.verdict.is_success]
    yield from map(shorten, logs[:_MOST_LOGS_SHOWN])
    if len(logs) > _MOST_LOGS_SHOWN:
        yield f"and {len(logs) - _MOST_LOGS_SHOWN} more logs"


def _notes(results: Sequence[TestResult]) -> Iterator[str]:
    for (verdict, reason), count in Counter((r.verdict, r.reason) for r in results if r.reason).most_common():
        if verdict.is_success:
            continue
        word = {Verdict.SKIPPED: "Skipped", Verdict.NO_STATUS: "No status for"}.get(verdict, "Failed")
        yield f"{word} {counted(count, 'test')}: {one_line(reason or '')}"
    if partial := sorted(r.label for r in results if r.verdict.is_success and r.only_failed_cases):
        yield f"Only the cases that failed last time ran in {some_of(partial)}. --last_failed runs the others too."
    if skipped := sorted(r.label for r in results if r.verdict.is_success and r.totals.only_skips):
        yield f"Every case was skipped in {some_of(skipped)}."
    if failing := sorted(r.label for r in results if r.verdict is Verdict.PASSED and r.totals.failed):
        yield f"Cases failed in {some_of(failing)}, which passed by exiting with status 0."
    if started := sorted(result.label for result in results if result.totals.auto_started):
        yield f"Started the cases of {some_of(started)}: the main file defines tests but never runs them."
    for result in sorted((r for r in results if r.totals.left_out), key=lambda r: r.label):
        yield one_line(f"Defined but not run in {result.label}: {some_of(result.totals.left_out, _MOST_NAMES_SHOWN)}")
    passed = sum(result.totals.passed for result in results)
    skips = sum(result.totals.skipped for result in results)
    failed = sum(result.totals.failed for result in results)
    if total := passed + skips + failed:
        counts = f"{passed} passing, {skips} skipped and {failed} failing"
        yield f"Test cases: finished with {counts} out of {total} test cases"


def undeclared_pytest_files(tests: Iterable[tuple[str, Iterable[tuple[str, str]]]]) -> Iterator[str]:
    """Takes each label with its files and their fixes, and yields one warning for each file and fix."""
    labels: dict[tuple[str, str], list[str]] = {}
    for label, files in sorted(tests):
        for path, fix in files:
            labels.setdefault((path, fix), []).append(label)
    for (path, fix), lacking in sorted(labels.items()):
        yield f"pytest would read {path}, but it is not among the inputs of {some_of(lacking)}\n  {fix}"


def some_of(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _totals(results: Sequence[TestResult], filtered: bool) -> str:
    verdicts = Counter(result.verdict for result in results)
    failed = (result for result in results if result.verdict in (Verdict.FAILED, Verdict.TIMEOUT))
    remotely = Counter(any(attempt.remote for attempt in result.attempts) for result in failed)
    unmatched = sum(filtered and result.totals.matched == 0 and result.verdict.is_success for result in results)
    groups = (
        (verdicts[Verdict.PASSED] + verdicts[Verdict.FLAKY] - unmatched, "test passes", "tests pass"),
        (unmatched, "has no matching case", "have no matching case"),
        (verdicts[Verdict.FAILED_TO_BUILD], "fails to build", "fail to build"),
        (remotely[False], "fails locally", "fail locally"),
        (remotely[True], "fails remotely", "fail remotely"),
        (verdicts[Verdict.NO_STATUS], "did not finish", "did not finish"),
        (verdicts[Verdict.SKIPPED], "was skipped", "were skipped"),
    )
    *others, last = (f"{count} {one if count == 1 else many}" for count, one, many in groups if count)
    outcome = f"{', '.join(others)} and {last}" if others else last
    executed = sum(bool(result.parts) and not result.cached for result in results)
    return f"Executed {executed} out of {counted(len(results), 'test')}: {outcome}."


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def in_units(size: int) -> str:
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.1f} {' KMGT'[power]}iB" if power else f"{size} B"
