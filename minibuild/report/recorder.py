"""Listens to a command, and keeps what its results will not tell: when each job ran, and the errors."""

from __future__ import annotations

import heapq
import time
from collections import defaultdict
from collections.abc import Iterable

from minibuild.execution import events
from minibuild.execution.events import Event, Severity
from minibuild.execution.results import Verdict
from minibuild.report import logs

_ACTION_LOG_BYTES = 3000


class Span:
    """One job. Times are seconds since the command began."""

    def __init__(self, title: str, is_test: bool, devices: tuple[str, ...], start: float, end: float) -> None:
        self.title = title
        self.is_test = is_test
        self.devices = devices
        self.start = start
        self.end = end
        self.label: str | None = None
        self.verdict: Verdict | None = None
        """None for a build action that did not fail, and for a test that was cut short."""


class Recorder:
    def __init__(self) -> None:
        self.started = time.time()
        self.spans: list[Span] = []
        self.errors: list[str] = []
        self._origin = time.monotonic()
        self._running: defaultdict[str, list[Span]] = defaultdict(list)
        self._ended: dict[str, Span] = {}
        self._last_action: Span | None = None
        self._last_output = ""

    def elapsed(self) -> float:
        return time.monotonic() - self._origin

    def __call__(self, event: Event) -> None:
        match event:
            case events.Notice(Severity.ERROR, text):
                # An action that fails ends, shows its output, and is named by the next error.
                if self._last_action and f"{self._last_action.title} failed" in text:
                    self._last_action.verdict = Verdict.FAILED
                    text = f"{text}\n{self._last_output}".rstrip()
                self.errors.append(text)
            case events.ActionLog(_, path):
                self._last_output = logs.excerpt(path, _ACTION_LOG_BYTES)
            case events.JobStarted(title, is_test, devices):
                now = self.elapsed()
                self.spans.append(Span(title, is_test, devices, now, now))
                self._running[title].append(self.spans[-1])
            case events.JobEnded(title, ran=False):
                self.spans.remove(self._running[title].pop(0))
            case events.JobEnded(title):
                ended = self._running[title].pop(0)
                ended.end = self.elapsed()
                if ended.is_test:
                    self._ended[title] = ended
                else:
                    self._last_action, self._last_output = ended, ""
            case events.AttemptEnded(label, attempt) if span := self._ended.pop(attempt.title, None):
                span.label, span.verdict = label, attempt.verdict


def lanes(spans: Iterable[Span]) -> dict[str, list[Span]]:
    """Names the rows of a timeline: every job lies in one slot, and again in a row of each device that it held."""
    spans = sorted(spans, key=lambda span: span.start)
    named = {f"slot {number}": lane for number, lane in enumerate(_pack(spans), 1)}
    for device in sorted({device for span in spans for device in span.devices}, key=lambda name: (len(name), name)):
        rows = _pack(span for span in spans if device in span.devices)
        named |= {f"{device} #{number}" if len(rows) > 1 else device: row for number, row in enumerate(rows, 1)}
    return named


def _pack(spans: Iterable[Span]) -> list[list[Span]]:
    """Each takes the first row that is free, so there are as many rows as ever ran at once."""
    rows: list[list[Span]] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for span in spans:
        while busy and busy[0][0] <= span.start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        if not free:
            free.append(len(rows))
            rows.append([])
        rows[row := heapq.heappop(free)].append(span)
        heapq.heappush(busy, (span.end, row))
    return rows
