"""Records how long tests took and which failed, to start the longest first, balance shards and rerun failures."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.records import Records


class ShardTimes(NamedTuple):
    split: str
    cases: dict[str, float]
    """Seconds by the tag of each case that ran."""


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

    def shard_times(self, name: str) -> ShardTimes | None:
        """Each shard has a record of its own, which a command that does not run it never reads."""
        stored = self._records.read_json(hash_value((self._key, name)))
        return ShardTimes(*stored) if stored else None

    def record_shard_times(self, name: str, times: ShardTimes) -> None:
        self._records.write_json(hash_value((self._key, name)), times)

    def save(self) -> None:
        """Adds to what is stored now, which another command may have written since this one began."""
        if self._new:
            self._records.write_json(self._key, (self._records.read_json(self._key) or {}) | self._new)


class Failures:
    """The tests of one checkout whose last verdict was not a success, and the cases that failed in them."""

    _CASES_VERSION = 1

    def __init__(self, records: Records, key: Digest) -> None:
        self._records = records
        self._key = key
        # The labels have a record to themselves, which every release reads.
        self._cases_key = hash_value((key, "cases", self._CASES_VERSION))

    def labels(self) -> list[str]:
        return list(self._records.read_json(self._key) or ())

    def cases(self) -> dict[str, list[str]]:
        """A test that is to run whole has none."""
        labels = self.labels()
        stored = (labels and self._records.read_json(self._cases_key)) or {}
        return {label: stored.get(label, []) for label in labels}

    def record(self, outcomes: Mapping[str, list[str] | None]) -> None:
        """Takes the cases of each test as `cases` gives them. None takes a test off the list."""
        before = self.cases() if outcomes else {}
        after = {label: cases for label, cases in {**before, **outcomes}.items() if cases is not None}
        if after != before:
            self._records.write_json(self._cases_key, after)
            self._records.write_json(self._key, sorted(after))
