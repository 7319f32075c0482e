"""Ends a program whose time is up, after saving what would explain why. The other end is `harness.last_words`."""

from __future__ import annotations

import os
import signal
import stat
from collections.abc import Iterator
from contextlib import suppress

from .log import Log
from .process_tree import ProcessTree

# `minibuild.execution.stacks` looks for this line.
_TIME_IS_UP = b"[minibuild: the time is up]\n"
_HELD_OUTPUT = "/memfd:minibuild-held-output (deleted)"
_SECONDS_FOR_STACKS = 0.5
_SECONDS_TO_END = 2.0
_MOST_PROCESSES = 32
_MOST_BYTES = 4 << 20


def wind_down(processes: ProcessTree, log: Log) -> Iterator[float]:
    """Takes one step at a time, and yields how long the program gets before the next. After the last, kill it."""
    for output in _captured_output(processes.pids()[:_MOST_PROCESSES]):
        log.add(b"[minibuild: output that the test had captured]\n" + output)
    log.add(_TIME_IS_UP)
    # The harness answers with its stacks. Any other process ignores this signal unless it has asked for it.
    processes.send(signal.SIGURG)
    yield _SECONDS_FOR_STACKS
    processes.send(signal.SIGTERM)
    yield _SECONDS_TO_END


def _captured_output(pids: list[int]) -> Iterator[bytes]:
    """pytest points standard output at a file with no name. It is read from here, as the test may be stuck in C."""
    seen = set()
    for path in (path for pid in pids for path in _output_descriptors(pid)):
        with suppress(OSError):
            found = os.stat(path)
            is_lost = stat.S_ISREG(found.st_mode) and found.st_size and os.readlink(path).endswith(" (deleted)")
            if is_lost and (found.st_dev, found.st_ino) not in seen:
                seen.add((found.st_dev, found.st_ino))
                with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
                    file.seek(max(found.st_size - _MOST_BYTES, 0))
                    yield file.read(_MOST_BYTES)


def _output_descriptors(pid: int) -> Iterator[str]:
    folder = f"/proc/{pid}/fd"
    with suppress(OSError):
        for number in os.listdir(folder):
            with suppress(OSError):
                if os.readlink(f"{folder}/{number}") == _HELD_OUTPUT:
                    yield f"{folder}/{number}"
    yield from (f"{folder}/1", f"{folder}/2")
