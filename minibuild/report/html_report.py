"""--html_report: one page that needs nothing else. The run goes in as JSON, and `page/report.js` draws it as text."""

from __future__ import annotations

import base64
import hashlib
import json
from pathlib import Path
from string import Template

from minibuild.report.console import one_line
from minibuild.report.recorder import Span, lanes
from minibuild.report.run import Run, TestReport

_PAGE = Path(__file__).with_name("page")
_MOST_QUIET_CASES = 300_000
"""Of those that passed or were skipped. Beyond this, the longest lists are cut."""


def render(run: Run) -> str:
    quota = _quota([len(test.cases) for test in run.tests])
    data = {
        "command": run.command,
        "outcome": run.outcome,
        "exitCode": run.exit_code,
        "started": run.started,
        "seconds": run.seconds,
        "saved": run.seconds_saved,
        "errors": [error.text for error in run.errors],
        "tests": [_test(test, quota) for test in run.tests],
        "lanes": [[name, [_span(span) for span in spans]] for name, spans in lanes(run.spans).items()],
    }
    page, style, script = ((_PAGE / f"report.{kind}").read_text("utf-8") for kind in ("html", "css", "js"))
    return Template(page).substitute(
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def _quota(sizes: list[int]) -> int:
    """The most cases that one test may list, so that all together stay within the limit."""
    left = _MOST_QUIET_CASES
    for done, size in enumerate(sorted(sizes)):
        if size > (share := left // (len(sizes) - done)):
            return share
        left -= size
    return _MOST_QUIET_CASES


def _test(test: TestReport, quota: int) -> dict[str, object]:
    loud = [case for case in test.cases if case.status in ("failed", "flaky")]
    quiet = [case for case in test.cases if case.status in ("passed", "skipped")]
    return {
        "label": test.label,
        "verdict": test.verdict.value,
        "cached": test.cached,
        "seconds": round(test.seconds, 3),
        "reason": test.reason,
        "caseCount": len(test.cases),
        "failures": [case._asdict() for case in loud],
        "cases": [[case.name, case.status, round(case.seconds, 3), case.message] for case in quiet[:quota]],
        "attempts": [
            [a.title, a.verdict.value, round(a.seconds, 3), a.problem, a.log, a.output] for a in test.attempts
        ],
    }


def _span(span: Span) -> list[object]:
    kind = span.verdict.value if span.verdict else "NO STATUS" if span.is_test else "BUILD"
    return [round(span.start, 4), round(span.end, 4), one_line(span.title), kind, span.label]
