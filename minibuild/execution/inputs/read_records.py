"""Keys a result by the files that its command has read, which are known only once it has run.

As with ninja's depfiles, a first key covers the command and all that is not observed. It names a record of what earlier
runs read. One such list of paths, with what they hold today, gives the key of a result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Protocol

from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.results import Result

FORMAT = 1
_MOST_LISTS = 8
"""Each branch may have a list of its own."""

Seen = dict[str, str]
"""The paths that one run read, with their states then."""


class PathStates(Protocol):
    def of(self, paths: Iterable[str]) -> Seen: ...
    def differences(self, earlier: Mapping[str, str]) -> list[str]: ...


class ReadRecord:
    def __init__(
        self, key: Digest, states: Callable[[], PathStates], recall: Callable[[Digest], Result | None]
    ) -> None:
        self.key = key
        self._states = states
        self._recall = recall

    def result_keys(self) -> Iterator[Digest]:
        """Yields each key under which a result would speak for today's files."""
        return (self._key_of(self._states().of(paths)) for paths in self._lists())

    def extended(self, paths: Iterable[str]) -> tuple[Digest, list[Seen]]:
        """Returns the key for a run that has read these, and the record's new `reads`."""
        seen = self._states().of(paths)
        others = [each for each in self._lists() if each.keys() != seen.keys()]
        return self._key_of(seen), [seen, *others][:_MOST_LISTS]

    def changes(self) -> list[str]:
        """Says which of the files that the last run read are different now."""
        return next((self._states().differences(seen) for seen in self._lists()), [])

    def _lists(self) -> list[Seen]:
        record = self._recall(self.key)
        return record.details["reads"] if record else []

    def _key_of(self, seen: Seen) -> Digest:
        return hash_value((self.key, sorted(seen.items())))
