"""Writes text for the user: in colour where that is wanted, and above the live region if there is one."""

from __future__ import annotations

import os
import re
from typing import Protocol, TextIO

_CODES = {"red": "1;31", "green": "32", "yellow": "33", "magenta": "35", "cyan": "36", "dim": "2"}
_COLOUR_SEQUENCE = r"\x1b\[[0-9;]*m"
_UNPRINTABLE = re.compile(rf"({_COLOUR_SEQUENCE})|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_RESET = "\x1b[0m"
# Beyond controls: what XML cannot hold, and what reverses the text around it.
_NOT_PLAIN = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
_WORKFLOW_COMMAND = r"(?m)(^(?:[^\S\n]|\ufeff)*:):|(##)\["


class LiveRegion(Protocol):
    """Lines that are redrawn at the foot of the terminal. All other text must be written above them."""

    def write_above(self, text: str) -> None: ...
    def close(self) -> None: ...


class Console:
    """As in Bazel, results go to standard output, and messages and progress to standard error."""

    def __init__(self, out: TextIO, err: TextIO, colour: bool | None = None) -> None:
        self.out = out
        self.err = err
        self.colour = out.isatty() and err.isatty() if colour is None else colour
        self.progress: LiveRegion | None = None
        self.failure: OSError | None = None
        """The error from writing to a stream, as when `head` has read enough. The command still ends normally."""
        # Other commands print data on standard output, which must arrive unchanged.
        self._read_by_github = [err] if os.environ.get("GITHUB_ACTIONS") == "true" else []
        self._last_written: dict[TextIO, str] = {}
        self._colour_is_open = False

    def refuse_workflow_commands(self) -> None:
        """From now on, only `command` can send workflow commands to GitHub's runner, which reads both streams."""
        self._read_by_github = [self.out, self.err]

    def command(self, line: str) -> None:
        fresh = "" if self._last_written.pop(self.out, "\n").endswith("\n") else "\n"
        self._send(self.out, fresh + one_line(line).replace("##[", "##\\x5b") + "\n")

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
        text = self._close_colours(text)
        if stream in self._read_by_github:
            text = self._escape_workflow_commands(stream, text)
        if self.progress and stream.isatty():
            self.progress.write_above(text)
        else:
            self._send(stream, text)

    def _send(self, stream: TextIO, text: str) -> None:
        try:
            stream.write(text)
            stream.flush()
        except OSError as error:
            self.failure = self.failure or error
            # What stays in the stream's buffer would fail again at every flush.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())

    def _close_colours(self, text: str) -> str:
        """A log that ends in "concealed" must not hide the verdicts that follow."""
        if (last := text.rfind("\x1b")) >= 0:
            self._colour_is_open = not text.startswith(_RESET, last)
        if self._colour_is_open and text.endswith("\n"):
            self._colour_is_open = False
            return f"{text[:-1]}{_RESET}\n"
        return text

    def _escape_workflow_commands(self, stream: TextIO, text: str) -> str:
        """Escapes GitHub's workflow commands, including one that the previous piece of streamed output began."""
        before = self._last_written.get(stream, "")
        text = re.sub(_WORKFLOW_COMMAND, lambda match: (match[1] or match[2]) + _spelled(match[0][-1]), text)
        if before[-1:] + text[:1] == "::" or "##[" in before + text[:2]:
            text = _spelled(text[0]) + text[1:]
        self._last_written[stream] = (before + text)[-2:]
        return text


def plain(text: str) -> str:
    """Drops colours, and spells out whatever else is not text."""
    text = re.sub(_COLOUR_SEQUENCE, "", text).replace("\r\n", "\n").replace("\r", "\n")
    return re.sub(_NOT_PLAIN, lambda match: _spelled(match[0]), text)


def one_line(text: str) -> str:
    """Escapes line breaks in a name, so that it cannot look like a further line of the report."""
    return text if text.isprintable() else plain(text).replace("\n", "\\n")


def _spelled(character: str) -> str:
    code = ord(character)
    return f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"


def _printable(match: re.Match[str]) -> str:
    return match[1] or ("\n" if match[0] == "\r" else _spelled(match[0]))
