"""Removes a workspace's outputs, or the whole cache, at a moment when no other command uses them."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from minibuild.cache import files
from minibuild.cache.layout import Cache
from minibuild.cache.pins import PinJournal, Pins
from minibuild.errors import MachineError

_POLL_SECONDS = 0.1


@contextmanager
def cleaned(cache: Cache, expunge: bool, inform: Callable[[str], None]) -> Iterator[None]:
    """Waits for the commands at work. Those that start meanwhile wait in turn, until the end of the block."""
    pins, awaited = cache.pins, None
    what = "the cache" if expunge else "this workspace's outputs"
    pins.release()
    os.makedirs(pins.folder, exist_ok=True)
    while True:
        # The locks of eviction, in its order. Their folders stay, or two commands could lock different ones.
        with files.flocked(pins.root, fcntl.LOCK_EX), files.flocked(pins.folder, fcntl.LOCK_EX):
            users = _users(pins, None if expunge else os.path.relpath(cache.output_base, pins.root))
            if not users:
                for path in _everything(pins) if expunge else [cache.output_base]:
                    files.remove(path)
                yield
                return
            # It may be a server that never ends, or the very script that called us.
            if program := next((user for user in users if user.is_of_program), None):
                problem = f"a program that `minibuild run` started{_process(program)} is using {what}"
                raise MachineError(problem, hint="end it, and whatever it has started, and clean again")
        if awaited not in users:
            awaited = users[0]
            inform(f"Another command{_process(awaited)} is using {what}. Waiting for it to end.")
        time.sleep(_POLL_SECONDS)


def _users(pins: Pins, entry: str | None) -> list[PinJournal]:
    running = (journal for journal in pins.journals() if journal.is_running)
    return [journal for journal in running if entry is None or journal.pins_everything or entry in journal.pinned]


def _everything(pins: Pins) -> list[str]:
    paths = (f"{folder}/{name}" for folder in (pins.root, pins.folder) for name in os.listdir(folder))
    return [path for path in paths if path != pins.folder]


def _process(journal: PinJournal) -> str:
    return f" (process {journal.process})" if journal.process else ""
