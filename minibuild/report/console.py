"""Text on its way to a person: colour where it is wanted, and a live region where there is a terminal."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from minibuild.report.progress import Progress

_CODES = {"red": "1;31", "green": "32", "yellow": "33", "magenta": "35", "cyan": "36", "dim": "2"}
_COLOUR_SEQUENCE = r"\x1b\[[0-9;]*m"
_UNPRINTABLE = re.compile(rf"({_COLOUR_SEQUENCE})|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class Console:
    """As in Bazel, results go to standard output, and messages and progress to standard error."""

    def __init__(self, out: TextIO, err: TextIO, colour: bool | None = None) -> None:
        self.out = out
        self.err = err
        self.colour = out.isatty() and err.isatty() if colour is None else colour
        self.progress: Progress | None = None

    def paint(self, text: str, colour: str) -> str:
        return f"\x1b[{_CODES[colour]}m{text}\x1b[0m" if self.colour else text

    def result(self, text: str, end: str = "\n") -> None:
        self._write(self.out, text + end)

    def message(self, text: str, end: str = "\n") -> None:
        self._write(self.err, text + end)

    def error(self, error: object) -> None:
        self.message(f"{self.paint('ERROR:', 'red')} {error}")

    def _write(self, stream: TextIO, text: str) -> None:
        # Tests and BUILD files choose this text. They may colour it, but not move the cursor or command the terminal.
        text = _UNPRINTABLE.sub(_printable, text.replace("\r\n", "\n"))
        if self.progress and stream.isatty():
            self.progress.write_above(text)
        else:
            stream.write(text)
            stream.flush()


def _printable(match: re.Match[str]) -> str:
    return match[1] or ("\n" if match[0] == "\r" else f"\\x{ord(match[0]):02x}")
