"""Whether the user has interrupted the command, and how long its programs may then take to clean up."""

from __future__ import annotations

import signal
from collections.abc import Iterator
from contextlib import contextmanager

import trio

GRACE_SECONDS = 3


class Interruption:
    """The first signal starts the grace, and any later one ends it."""

    def __init__(self) -> None:
        self.signal: int | None = None
        """What running programs are sent."""
        self._deadline = -float("inf")
        self._graces: set[trio.CancelScope] = set()

    def receive(self, number: int) -> None:
        if self.signal is None:
            self.signal = signal.SIGINT if number == signal.SIGINT else signal.SIGTERM
            self._deadline = trio.current_time() + GRACE_SECONDS
        else:
            self._deadline = -float("inf")
            for grace in self._graces:
                grace.cancel()

    @property
    def is_waiting(self) -> bool:
        return bool(self._graces)

    @contextmanager
    def grace(self) -> Iterator[None]:
        """Lets a cancelled task go on until the grace ends."""
        with trio.CancelScope(deadline=self._deadline, shield=True) as scope:
            self._graces.add(scope)
            try:
                yield
            finally:
                self._graces.remove(scope)
