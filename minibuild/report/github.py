"""What GitHub Actions shows of a run: folded logs, annotations, and a step summary."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from html import escape
from itertools import islice, zip_longest
from typing import NamedTuple

from minibuild.errors import Location
from minibuild.execution.results import Verdict
from minibuild.execution.stacks import split_stacks
from minibuild.report.console import Console
from minibuild.report.run import Run, TestReport
from minibuild.report.summary import counted

_MOST_ANNOTATIONS = 50
_MOST_LOGS = 50
_MOST_ROWS = 50
_CASES_IN_A_ROW = 5
_LONGEST_LINE = 300
"""With the rows and cases above, this keeps a summary under GitHub's limit of 1 MiB."""
_LONGEST_ANNOTATION = 4000
_FRAME = re.compile(r'^ *File "([^"\n]+)", line (\d+)', re.M)
_MESSAGE = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_PROPERTY = _MESSAGE | str.maketrans({":": "%3A", ",": "%2C"})


class _Annotation(NamedTuple):
    level: str
    title: str
    message: str
    places: tuple[Location | None, ...]
    """The first of these that is a file of the checkout is used."""


def announce(run: Run, console: Console, root: str, checkout: str) -> None:
    """Places are relative to the workspace's `root`, and GitHub wants them relative to the `checkout`."""
    for attempt in islice((a for test in run.tests for a in test.attempts if a.output), _MOST_LOGS):
        console.command("::group::" + f"{attempt.verdict.value}: {attempt.title}".translate(_MESSAGE))
        console.result((attempt.output or "").rstrip("\n"))
        console.command("::endgroup::")
    # GitHub shows only the first few, so each test has its turn before any has a second.
    turns = zip_longest(*(_of_test(test, root) for test in run.tests))
    annotations = [_Annotation("error", "minibuild", error.text, (error.location,)) for error in run.errors]
    annotations += islice(filter(None, (annotation for turn in turns for annotation in turn)), _MOST_ANNOTATIONS)
    for level, title, message, places in annotations[:_MOST_ANNOTATIONS]:
        place = next(filter(None, (_in_checkout(place, root, checkout) for place in places if place)), ())
        properties = [*zip(("file", "line", "col"), place, strict=False), ("title", title[:_LONGEST_LINE])]
        listed = ",".join(f"{key}={str(value).translate(_PROPERTY)}" for key, value in properties if value)
        console.command(f"::{level} {listed}::{message[:_LONGEST_ANNOTATION].translate(_MESSAGE)}")


def _of_test(test: TestReport, root: str) -> Iterator[_Annotation]:
    level = "error" if test.is_red else "warning"
    failures = [case for case in test.cases if case.status in ("failed", "flaky")]
    for case in failures:
        frames = _FRAME.findall(case.traceback)
        place = Location(case.file, case.line or 0) if case.file else _innermost_frame(frames, root)
        message = f"{case.message}\n\n{case.traceback}".strip() or case.status
        title = f"{test.label}: {case.name} {'failed' if case.status == 'failed' else 'is flaky'}"
        yield _Annotation(level if case.status == "failed" else "warning", title, message, (place, test.location))
    flaky = test.verdict is Verdict.FLAKY and not failures
    for attempt in test.attempts:
        if attempt.problem and (attempt.unexplained or flaky):
            output, stacks = split_stacks(attempt.output or "")
            message = "\n".join([attempt.problem, "", *output.splitlines()[-10:]]).strip()
            frames = [(frame.file, str(frame.line)) for frame in stacks[0]] if stacks else _FRAME.findall(output)
            places = (_innermost_frame(frames, root), test.location)
            yield _Annotation(level, f"{attempt.title}: {test.verdict.value}", message, places)


def _innermost_frame(frames: list[tuple[str, str]], root: str) -> Location | None:
    """A test that dies outside any case leaves only a traceback, whose paths lead into a sandbox that is gone."""
    for path, line in reversed(frames):
        parts = path.split("/")
        if not re.search(r"/(site-packages|lib/python[\d.]+)/", path):
            for start in range(len(parts)):
                if os.path.isfile(f"{root}/{'/'.join(parts[start:])}"):
                    return Location("/".join(parts[start:]), int(line[:9]))
    return None


def _in_checkout(place: Location, root: str, checkout: str) -> Location | None:
    path = os.path.realpath(os.path.join(root, place.file))
    relative = os.path.relpath(path, os.path.realpath(checkout))
    return place._replace(file=relative) if os.path.isfile(path) and not relative.startswith("../") else None


def step_summary(run: Run) -> str:
    """Foreign text goes only in blocks of HTML, within which Markdown means nothing until a blank line."""
    counts = ", ".join(f"{count} {verdict.value.lower()}" for verdict, count in run.counts.items())
    cached = sum(test.cached for test in run.tests)
    saved = f" The cache answered for {cached}, and saved {run.seconds_saved:.1f} s." if cached else ""
    blocks = [
        f"<h3>{'❌' if run.exit_code else '✅'} {run.outcome}: {_code(run.command)}</h3>",
        f"{counted(len(run.tests), 'test')} in {run.seconds:.1f} s{': ' if counts else ''}{counts}.{saved}",
        *(f"<div><pre>{_html(error.text[:_LONGEST_ANNOTATION])}</pre></div>" for error in run.errors[:10]),
    ]
    if notable := [test for test in run.tests if test.is_red or test.verdict is Verdict.FLAKY]:
        head = "<tr><th>Test</th><th>Verdict</th><th>Time</th><th>Why</th></tr>"
        blocks.append("\n".join(["<table>", head, *map(_row, notable[:_MOST_ROWS]), "</table>"]))
    if len(notable) > _MOST_ROWS:
        blocks.append(f"And {len(notable) - _MOST_ROWS} more.")
    return "\n" + "\n\n".join(blocks) + "\n\n"


def _row(test: TestReport) -> str:
    why = [f"{case.name}: {case.message}" for case in test.cases if case.status in ("failed", "flaky")]
    why = why or list(dict.fromkeys(filter(None, (test.reason, *(attempt.problem for attempt in test.attempts)))))
    more = [f"and {len(why) - _CASES_IN_A_ROW} more"] if len(why) > _CASES_IN_A_ROW else []
    reasons = "<br>".join([*map(_code, why[:_CASES_IN_A_ROW]), *more])
    cells = (_code(test.label), test.verdict.value, f"{test.seconds:.1f} s", reasons)
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"


def _code(text: str) -> str:
    return f"<code>{_html(text[:_LONGEST_LINE])}</code>"


def _html(text: str) -> str:
    return escape(text).replace("\n", "&#10;")
