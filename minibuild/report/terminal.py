"""The running account of a command: messages, failures as they happen, logs, and progress."""

from __future__ import annotations

import codecs
import os
import time
from collections import Counter
from typing import TYPE_CHECKING

from minibuild.execution import events
from minibuild.execution.events import Event, Notice, Severity
from minibuild.execution.results import Attempt, Verdict
from minibuild.report import logs
from minibuild.report.console import Console, one_line

if TYPE_CHECKING:
    from minibuild.report.failures import FailureExplainer

_COLOURS = {Severity.DEBUG: "yellow", Severity.INFO: "green", Severity.WARNING: "magenta", Severity.ERROR: "red"}
_MOST_REASONS_SHOWN = 4
_PLAIN_PROGRESS_SECONDS = 10


class Terminal:
    def __init__(self, console: Console, root: str, test_output: str = "summary", live: bool = False) -> None:
        self.console = console
        self.shows_reasons = True
        self.every_reason = False
        self._root = root
        self._test_output = test_output
        self._live = live and test_output != "streamed"
        self._total = 0
        self._verdicts: Counter[Verdict] = Counter()
        self._running: dict[str, float] = {}
        self._last_progress = time.monotonic()
        self._failures: dict[str, FailureExplainer] = {}
        self._stopping = False
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def __call__(self, event: Event) -> None:
        console = self.console
        match event:
            case Notice(severity, text):
                console.message(f"{console.paint(severity.value + ':', _COLOURS[severity])} {text}")
            case events.Explained(what, reasons) if self.shows_reasons:
                more = len(reasons) - _MOST_REASONS_SHOWN
                shown = reasons if self.every_reason or more < 2 else [*reasons[:-more], f"and {more} more changes"]
                self(Notice(Severity.INFO, f"{what}: {'; '.join(shown)}"))
            case events.Hint(text):
                console.message(f"  {console.paint(text, 'yellow')}")
            case events.ExecutionStarted(test_count):
                self._total = test_count
            case events.JobStarted(title):
                self._running[title] = time.monotonic()
                self._show_progress()
                self._stop_if_unread()
            case events.JobEnded(title):
                self._running.pop(title, None)
            case events.ActionLog(title, path):
                self(Notice(Severity.INFO, f"From {title}:"))
                for chunk in logs.chunks(path):
                    console.message(chunk, end="")
            case events.LogGrew(data):
                console.result(self._decoder.decode(data), end="")
                self._stop_if_unread()
            case events.AttemptEnded(label, attempt):
                self._show_attempt(label, attempt)
            case events.TestEnded(result):
                self._verdicts[result.verdict] += 1
            case events.ExecutionEnded():
                if console.progress:
                    console.progress.close()
                    console.progress = None

    def _stop_if_unread(self) -> None:
        """Acts as Ctrl-C, which keeps what is finished. Only while jobs run is there a handler that does so."""
        if self.console.failure and not self._stopping:
            import signal

            self._stopping = True
            signal.raise_signal(signal.SIGINT)

    def _show_progress(self) -> None:
        console = self.console
        if self._live and console.progress is None:
            from minibuild.report.progress import Progress

            console.progress = Progress(console.err, console.colour, self._total, self._verdicts, self._running)
        elif not self._live and time.monotonic() - self._last_progress > _PLAIN_PROGRESS_SECONDS:
            self._last_progress = time.monotonic()
            console.message(f"[{self._verdicts.total()} / {self._total} tests] running {', '.join(self._running)}")

    def _show_attempt(self, label: str, attempt: Attempt) -> None:
        console, failed = self.console, not attempt.verdict.is_success
        if failed:
            word = console.paint("TIMEOUT:" if attempt.verdict is Verdict.TIMEOUT else "FAIL:", "red")
            console.message(f"{word} {one_line(f'{attempt.title}: {attempt.problem}')} (see {shorten(attempt.log)})")
        if self._test_output == "all" or (
            (self._test_output == "errors" and failed) or (self._test_output == "streamed" and attempt.cached)
        ):
            console.result(f"{'=' * 20} Test output for {attempt.title}:")
            for chunk in logs.chunks(attempt.log):
                console.result(chunk, end="")
            console.result("=" * 80)
        if failed:
            self._explain(label, attempt)

    def _explain(self, label: str, attempt: Attempt) -> None:
        from minibuild.report.failures import FailureExplainer

        if label not in self._failures:
            self._failures[label] = FailureExplainer(self.console, self._root, with_tail=self._test_output == "summary")
        if lines := list(self._failures[label].explain(attempt)):
            self.console.message("\n".join(f"  {line}" for line in lines))


def shorten(path: str) -> str:
    """Returns a path as the user would type it from here."""
    return path.removeprefix(os.getcwd() + "/")


class ExplanationFile:
    """The file of --explain=FILE, with every reason on a line of its own."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._write("w", "")

    def __call__(self, event: Event) -> None:
        if isinstance(event, events.Explained):
            self._write("a", "".join(f"{event.what}: {reason}\n" for reason in event.reasons))

    def _write(self, mode: str, text: str) -> None:
        with open(self._path, mode, encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
