"""Estimates how long the longest chain takes that starts at a build action, so that such chains start first."""

from __future__ import annotations

from minibuild.actions.artifacts import Spawn
from minibuild.cache.history import History

_GUESSED_SECONDS = 1.0


class CriticalPath:
    def __init__(self, history: History) -> None:
        self._history = history
        self._users: dict[Spawn, list[Spawn | float]] = {}
        self._seconds: dict[Spawn, float] = {}

    def add_user(self, spawn: Spawn, user: Spawn | float) -> None:
        """A number is the time of a test that waits for it."""
        self._users.setdefault(spawn, []).append(user)

    def seconds_from(self, start: Spawn) -> float:
        known, pending = self._seconds, [start]
        while pending:  # A chain may be longer than Python's stack.
            users = self._users.get(spawn := pending[-1], [])
            if unknown := [user for user in users if isinstance(user, Spawn) and user not in known]:
                pending += unknown
            else:
                after = max((known[user] if isinstance(user, Spawn) else user for user in users), default=0)
                known[pending.pop()] = after + (self._history.seconds(spawn.title) or _GUESSED_SECONDS)
        return known[start]
