"""Reads the stacks that faulthandler adds to the log of a Python test when its time is up, or when it crashes."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

# The supervisor writes the first before it asks for the stacks. pytest and absltest turn on the second.
_START = r"(?m)^\[minibuild: the time is up\]\n|(?=Fatal Python error: )"
_SEARCHED_BYTES = 4 << 20
_THREAD = r"(?m)^(?:Current thread|Thread) (0x\w+).*\n((?:  .*\n)+)"
_FRAME = r'(?m)^  File "(.*)", line (\d{1,9}) in (.*)$'
_ESCAPE = r"\\(?:x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5})"


class StackFrame(NamedTuple):
    file: str
    """Relative if it is in the workspace."""
    line: int
    function: str


class Stuck(NamedTuple):
    """What the log of such a test ends with."""

    output: str
    """Its end, without the stacks."""
    stacks: list[list[StackFrame]]
    """Those of the main thread and then of the others, each with its innermost frame last."""


def read_stacks(log: str, folder: str) -> Stuck:
    """`folder` is the end of the path at which the test saw the workspace."""
    try:
        with open(log, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _SEARCHED_BYTES, 0))
            return split_stacks(file.read(_SEARCHED_BYTES).decode(errors="replace"), folder)
    except OSError:
        return Stuck("", [])


def split_stacks(log_text: str, folder: str = "") -> Stuck:
    *earlier, after = re.split(_START, log_text)
    threads: dict[str, str] = {}
    for thread, frames in re.findall(_THREAD, after) if earlier else ():
        threads.setdefault(thread, frames)  # absltest prints them again at SIGTERM.

    def frame(file: str, line: str, function: str) -> StackFrame:
        file = file if "/site-packages/" in file else file.rpartition(f"/{folder}/")[2]
        return StackFrame(_unescaped(file), int(line), _unescaped(function))

    stacks = [[frame(*found) for found in reversed(re.findall(_FRAME, text))] for text in reversed(threads.values())]
    return Stuck("".join(earlier) + re.sub(rf"{_THREAD}\n?", "", after), [stack for stack in stacks if stack])


def _unescaped(text: str) -> str:
    return re.sub(_ESCAPE, lambda match: chr(int(match[0][2:], 16)), text)
