"""How long each test took when it last ran, so that the longest can start first."""

from __future__ import annotations

from minibuild.cache.digest import Digest
from minibuild.cache.records import Records


class History:
    def __init__(self, records: Records, key: Digest) -> None:
        self._records = records
        self._key = key
        self._seconds: dict[str, float] = records.read_json(key) or {}
        self._new: dict[str, float] = {}

    def seconds(self, name: str) -> float | None:
        return self._seconds.get(name)

    def record(self, name: str, seconds: float) -> None:
        self._new[name] = round(seconds, 3)

    def save(self) -> None:
        """Adds to what is stored now, which another command may have written since this one began."""
        if self._new:
            self._records.write_json(self._key, (self._records.read_json(self._key) or {}) | self._new)
