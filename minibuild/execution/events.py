"""What a command tells its reports while it works. Reports consume these, and know nothing else of execution."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum
from typing import NamedTuple

from minibuild.execution.results import Attempt, TestResult


class Severity(Enum):
    DEBUG = "DEBUG"
    INFO = "INFO"
    WARNING = "WARNING"
    ERROR = "ERROR"


class Notice(NamedTuple):
    severity: Severity
    text: str


class Explained(NamedTuple):
    """Why a test was picked, or why an action runs."""

    what: str
    reasons: Sequence[str]


class Hint(NamedTuple):
    """What may mend the failure that was just reported."""

    text: str


class ExecutionStarted(NamedTuple):
    test_count: int


class JobStarted(NamedTuple):
    title: str
    is_test: bool = False
    devices: tuple[str, ...] = ()
    """Those that it holds, such as "cuda 0"."""


class JobEnded(NamedTuple):
    title: str
    ran: bool = True
    """False if a remote executor failed to run it. It may then start again here."""


class ActionLog(NamedTuple):
    """A build action printed something."""

    title: str
    path: str


class LogGrew(NamedTuple):
    """New output of a running test, under --test_output=streamed."""

    data: bytes


class AttemptEnded(NamedTuple):
    label: str
    attempt: Attempt


class TestEnded(NamedTuple):
    result: TestResult


class ExecutionEnded(NamedTuple):
    pass


Event = (
    Notice
    | Explained
    | Hint
    | ExecutionStarted
    | JobStarted
    | JobEnded
    | ActionLog
    | LogGrew
    | AttemptEnded
    | TestEnded
    | ExecutionEnded
)
Emit = Callable[[Event], None]
