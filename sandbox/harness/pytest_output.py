"""The pytest plugin that keeps what was captured for the running case within reach of a timeout.

On Linux the supervisor reads pytest's files for standard output and error. pytest empties those after each phase of a
case, so their content is held in one more file until the case ends.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import Any, Iterable

import pytest

from .last_words import LastWords


class CapturedOutput:
    def __init__(self, last_words: LastWords) -> None:
        self._config: pytest.Config | None = None
        self._earlier = ""
        self._held: int | None = None
        self._identity = (0, 0)
        self._os = os.pwrite, os.ftruncate  # The test may mock these.
        last_words.sources.append(self._in_memory)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._config = session.config
        with suppress(AttributeError, OSError):
            self._held = os.memfd_create("minibuild-held-output")
            self._identity = self._identify()

    def pytest_unconfigure(self) -> None:
        if self._held is not None and self._is_still_ours():
            os.close(self._held)
        self._config = self._held = None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        earlier = "" if report.when == "teardown" else _joined(report.sections)
        if earlier != self._earlier:
            self._earlier = earlier
            if self._held is not None and self._is_still_ours():
                write, truncate = self._os
                with suppress(OSError):
                    truncate(self._held, write(self._held, earlier.encode("utf-8", "backslashreplace"), 0))

    def _identify(self, fstat: Any = os.fstat) -> tuple[int, int]:
        found = fstat(self._held)
        return found.st_dev, found.st_ino

    def _is_still_ours(self) -> bool:
        """The test may have closed the descriptor, and its number may now be that of one of the test's own files."""
        try:
            return self._identify() == self._identity
        except OSError:
            return False

    def _in_memory(self) -> str:
        if self._config is None:
            return ""
        plugins = self._config.pluginmanager
        sections: list[tuple[str, str]] = []
        capture = plugins.get_plugin("capturemanager")
        if capture and (self._config.getoption("capture") == "sys" or sys.platform != "linux"):
            sections += zip(("Captured stdout", "Captured stderr"), capture.read_global_capture())
        if logging := plugins.get_plugin("logging-plugin"):
            sections.append(("Captured log", logging.report_handler.stream.getvalue()))
        return (self._earlier if self._held is None else "") + _joined(sections)


def _joined(sections: Iterable[tuple[str, str]]) -> str:
    return "".join(f"--- {title} ---\n{text.rstrip()}\n" for title, text in sections if text)
