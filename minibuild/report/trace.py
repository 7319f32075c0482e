"""--trace: the timeline in Chrome's trace event format, with one thread for each lane."""

from __future__ import annotations

import json

from minibuild.report.console import one_line
from minibuild.report.recorder import Span, lanes
from minibuild.report.run import Run


def render(run: Run) -> str:
    events = [_metadata("process_name", 0, name="minibuild"), _metadata("thread_name", 0, name="command")]
    events.append(_slice(run.command, "command", 0, 0, run.seconds, exit_code=run.exit_code))
    for thread, (name, spans) in enumerate(lanes(run.spans).items(), 1):
        events.append(_metadata("thread_name", thread, name=name))
        events.append(_metadata("thread_sort_index", thread, sort_index=thread))
        events += (_job(span, thread) for span in spans)
    return json.dumps({"displayTimeUnit": "ms", "traceEvents": events}) + "\n"


def _metadata(kind: str, thread: int, **args: object) -> dict[str, object]:
    return {"ph": "M", "name": kind, "pid": 1, "tid": thread, "args": args}


def _job(span: Span, thread: int) -> dict[str, object]:
    category, verdict = "test" if span.is_test else "build", span.verdict.value if span.verdict else None
    return _slice(one_line(span.title), category, thread, span.start, span.end, verdict=verdict, devices=span.devices)


def _slice(name: str, category: str, thread: int, start: float, end: float, **args: object) -> dict[str, object]:
    begins, ends = round(start * 1e6), round(end * 1e6)
    times = {"ts": begins, "dur": ends - begins}
    return {"ph": "X", "name": name, "cat": category, "pid": 1, "tid": thread, **times, "args": args}
