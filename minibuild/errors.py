"""The errors that users see: a place, a problem and a fix, and the exit code that each kind ends a command with."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple


class ExitCode(IntEnum):
    """Bazel's exit codes."""

    SUCCESS = 0
    BUILD_FAILED = 1
    BAD_USAGE = 2
    TESTS_FAILED = 3
    NO_TESTS = 4
    INTERRUPTED = 8
    REMOTE_PROBLEM = 34
    MACHINE_PROBLEM = 36
    INTERNAL_ERROR = 37


class Location(NamedTuple):
    """A place in a file. Lines and columns count from 1, and 0 means unknown."""

    file: str
    line: int = 0
    column: int = 0

    def __str__(self) -> str:
        return ":".join(str(part) for part in self if part)


class Frame(NamedTuple):
    """One call on a Starlark stack."""

    function: str
    location: Location


class MinibuildError(Exception):
    """A problem that is reported as a message, never as a Python traceback."""

    exit_code = ExitCode.BUILD_FAILED

    def __init__(self, message: str, location: Location | None = None, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.hint = hint
        self.stack: tuple[Frame, ...] = ()
        """The Starlark calls that led here, outermost first."""

    def __str__(self) -> str:
        lines = [f"{self.location}: {self.message}" if self.location else self.message]
        if len(self.stack) > 1:
            lines.append("  Starlark calls, the most recent last:")
            lines += [f"    {frame.location}: in {frame.function}" for frame in self.stack]
        if self.hint:
            lines += [f"  {line}" for line in self.hint.splitlines()]
        return "\n".join(lines)


class BuildError(MinibuildError):
    """Something in the workspace is wrong, or could not be built."""


class UsageError(MinibuildError):
    """The command line or a configuration file is wrong."""

    exit_code = ExitCode.BAD_USAGE


class MachineError(MinibuildError):
    """This machine cannot do what was asked: no room, no permission, no such sandbox."""

    exit_code = ExitCode.MACHINE_PROBLEM


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    """Returns a hint that names the known word closest to a misspelt one, if any is close."""
    import difflib
    from unicodedata import normalize

    by_lowercase = {candidate.lower(): candidate for candidate in known if candidate != word}
    composed = normalize("NFC", word)
    if twin := next((name for name in by_lowercase.values() if normalize("NFC", name) == composed), None):
        return f"did you mean {twin!a}? It looks like {word!a}, but Unicode composes its accents in another way"
    closest = difflib.get_close_matches(word.lower(), by_lowercase, n=1, cutoff=0.7)
    return f"did you mean '{by_lowercase[closest[0]]}'?" if closest else None
