"""What a command tells the user on its way. What it says about the plan is said again whenever the plan is reused."""

from __future__ import annotations

from collections.abc import Iterable

from minibuild.errors import BuildError, Location
from minibuild.execution.events import Emit, Notice, Severity
from minibuild.loading.dependencies import Dependencies

PlanNotice = tuple[str, str, str]
"""The package or target that said it, its severity, and its text."""


class Notices:
    def __init__(self, emit: Emit, dependencies: Dependencies, keep_going: bool) -> None:
        self.about_plan: list[PlanNotice] = []
        self.errors: set[str] = set()
        """Those that --keep_going has passed over."""
        self._emit = emit
        self._dependencies = dependencies
        self._keep_going = keep_going
        self._said: set[tuple[str, str]] = set()
        self._replayed: set[tuple[str, str]] = set()

    def inform(self, text: str) -> None:
        """For what is true of this run only."""
        self._emit(Notice(Severity.INFO, text))

    def note(self, text: str) -> None:
        self._say(Severity.INFO, text)

    def warn(self, location: Location | None, text: str) -> None:
        self._say(Severity.WARNING, f"{location}: {text}" if location else text)

    def print(self, location: Location, text: str) -> None:
        self._say(Severity.DEBUG, f"{location}: {text}")

    def error(self, error: BuildError) -> None:
        """Raises the error, unless the command is to keep going."""
        if not self._keep_going:
            raise error
        if str(error) not in self.errors:
            self.errors.add(str(error))
            self._emit(Notice(Severity.ERROR, str(error)))

    def continue_from(self, earlier: Notices) -> None:
        self.errors |= earlier.errors
        self._said |= earlier._said
        self._replayed |= earlier._said

    def replay(self, earlier: Iterable[PlanNotice]) -> None:
        """Whatever is evaluated again after this says nothing twice."""
        fresh = [(severity, text) for _, severity, text in earlier if (severity, text) not in self._said]
        for said in fresh:
            self._show(*said)
        self._replayed.update(fresh)

    def _say(self, severity: Severity, text: str) -> None:
        self.about_plan.append((str(self._dependencies.current), severity.value, text))
        if (severity.value, text) not in self._replayed:
            self._show(severity.value, text)

    def _show(self, severity: str, text: str) -> None:
        if (severity, text) not in self._said or severity == Severity.DEBUG.value:
            self._said.add((severity, text))
            self._emit(Notice(Severity(severity), text))
