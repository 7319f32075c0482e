"""--json_report: the run as data. docs/reference/reports.md defines each field, and fields are only ever added."""

from __future__ import annotations

import json
import time

from minibuild.execution.results import Verdict
from minibuild.report.run import AttemptReport, Run, TestReport

VERSION = 1


def render(run: Run) -> str:
    counts = run.counts
    report = {
        "version": VERSION,
        "command": run.command,
        "exit_code": run.exit_code,
        "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(run.started)),
        "seconds": round(run.seconds, 3),
        "seconds_saved": round(run.seconds_saved, 3),
        "counts": {verdict.value: counts[verdict] for verdict in Verdict},
        "errors": [error.text for error in run.errors],
        "tests": [_test(test) for test in sorted(run.tests, key=lambda test: test.label)],
    }
    return json.dumps(report) + "\n"


def _test(test: TestReport) -> dict[str, object]:
    return {
        "label": test.label,
        "verdict": test.verdict.value,
        "cached": test.cached,
        "seconds": round(test.seconds, 3),
        "reason": test.reason,
        "attempts": [_attempt(attempt) for attempt in test.attempts],
        "cases": [case._asdict() for case in test.cases],
        "not_run": test.left_out,
    }


def _attempt(attempt: AttemptReport) -> dict[str, object]:
    return {
        "title": attempt.title,
        "verdict": attempt.verdict.value,
        "cached": attempt.cached,
        "seconds": round(attempt.seconds, 3),
        "problem": attempt.problem,
        "log": attempt.log,
    }
