"""Gives a file that fails alone the outcome that it has when pytest has collected the whole project.

Collecting imports every test file, and one may rely on that: on a submodule that another imports, or on a folder that
another adds to the path. Such a file fails alone, passes with the suite, and fails alone once more. Without the third
run, a flaky file would get a second chance.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from minibuild.cache.history import History
from minibuild.execution.case_report import CaseReport
from minibuild.execution.results import Verdict

VARIABLE = "MINIBUILD_COLLECT_SUITE"

_LACK_OF_AN_IMPORT = re.compile(r"AttributeError|ImportError|ModuleNotFoundError|fixture '.*' not found")

Run = TypeVar("Run")


class RunAgain(NamedTuple):
    with_suite: bool


class SuiteFallback(Generic[Run]):
    def __init__(self, label: str, source: str, history: History, warn: Callable[[str], None]) -> None:
        """`source` stands for the file's content, since an edit may be the missing import."""
        self._label = label
        self._history = history
        self._warn = warn
        self._needs_suite, self._stands_alone = f"{label} needs its suite at {source}", f"{label} stands alone"
        self._runs: list[Run] = []
        self.with_suite = bool(history.seconds(self._needs_suite))
        """How the first run is to go."""

    def after(self, run: Run, verdict: Verdict, report: CaseReport) -> Run | RunAgain:
        """Takes each run in turn, and returns the one that counts as soon as that is known."""
        self._runs.append(run)
        first, passed = self._runs[0], verdict is Verdict.PASSED
        if len(self._runs) == 1:
            if self.with_suite:
                return first
            if verdict is Verdict.FAILED and self._is_worth_a_try(report):
                return RunAgain(with_suite=True)
        elif len(self._runs) == 2 and passed:
            return RunAgain(with_suite=False)
        elif len(self._runs) == 3 and not passed:
            self._history.record(self._needs_suite, True)
            problem = f"{self._label} passes only if the other test files are imported too, so it runs with them"
            self._warn(f"{problem}\n  any edit to them runs it again: import in this file all that it uses")
            return self._runs[1]
        self._history.record(self._stands_alone, True)
        return first

    def _is_worth_a_try(self, report: CaseReport) -> bool:
        """Collecting a large suite takes long, which most failures at the desk should not wait for."""
        messages = (case.message for case in report.cases if case.status == "failed")
        return not self._history.seconds(self._stands_alone) or any(map(_LACK_OF_AN_IMPORT.search, messages))
