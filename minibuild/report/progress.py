"""The live region at the foot of a terminal: counts so far, and what is running now."""

from __future__ import annotations

import time
from collections import Counter
from typing import TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.segment import Segment, Segments
from rich.spinner import Spinner
from rich.text import Text

from minibuild.execution.results import Verdict
from minibuild.report.console import one_line

_MOST_JOBS_SHOWN = 8
_STYLES = {Verdict.PASSED: "green", Verdict.FLAKY: "magenta"}


class Progress:
    """Draws from a thread of its own, so it reads the state that it is given only through copies."""

    def __init__(
        self, terminal: TextIO, colour: bool, total: int, verdicts: Counter[Verdict], running: dict[str, float]
    ) -> None:
        self._total = total
        self._verdicts = verdicts
        self._running = running
        self._spinner = Spinner("line")
        self._unfinished_line = ""
        self._console = Console(file=terminal, force_terminal=True, no_color=not colour)
        self._live = Live(
            console=self._console,
            get_renderable=self._render,
            refresh_per_second=8,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._live.start(refresh=True)

    def write_above(self, text: str) -> None:
        lines, newline, self._unfinished_line = (self._unfinished_line + text).rpartition("\n")
        if newline:
            self._console.print(Segments([Segment(lines + newline)]), end="", crop=False)

    def close(self) -> None:
        if self._unfinished_line:
            self.write_above("\n")
        self._live.stop()

    def _render(self) -> RenderableType:
        verdicts, running, now = dict(self._verdicts), list(self._running.items()), time.monotonic()
        headline = Text(f"{sum(verdicts.values())} / {self._total} tests" if self._total else "building", "bold")
        for verdict in Verdict:
            if verdict in verdicts:
                headline.append(f"  {verdicts[verdict]} {verdict.value.lower()}", _STYLES.get(verdict, "red"))
        self._spinner.update(text=headline)
        lines = [
            Text.assemble((f"{now - since:6.1f}s ", "dim"), one_line(title), no_wrap=True, overflow="ellipsis")
            for title, since in running[:_MOST_JOBS_SHOWN]
        ]
        if len(running) > len(lines):
            lines.append(Text(f"        and {len(running) - len(lines)} more", "dim"))
        return Group(self._spinner, *lines)
