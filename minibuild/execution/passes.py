"""Finds and stores the passes of one shard of a test: under all of its inputs, and under those that it read.

As with ninja's depfiles, a first key covers the command and all that is not observed. It names a record of what earlier
runs read. One such list of paths, with what they hold today, gives the key of a result.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from minibuild.cache.digest import Blob, Digest, hash_value
from minibuild.cache.results import Result
from minibuild.execution import test_command
from minibuild.execution.commands import Command
from minibuild.execution.inputs.tree_states import TreeStates
from minibuild.execution.work import Work

_FORMAT = 1
_MOST_LISTS = 8
"""Each branch may have a list of its own."""

Seen = dict[str, str]
"""The paths that one run read, with their states then."""


class Passes:
    def __init__(self, work: Work, command: Command) -> None:
        self.command = command
        self.description = work.key_builder.command(command, test_command.judged_by(work.settings.testing))
        self.whole_key = self.key = self.description.key
        """`key` is that of the pass that was last found or stored."""
        self._work = work

    def first_keys(self) -> list[Digest]:
        """What to ask a remote cache for, before `keys_by_reads`."""
        is_known = not self.command.observe or self._work.recall(self.whole_key)
        return [self.whole_key] if is_known else [self.whole_key, self._record_key]

    def keys_by_reads(self) -> Iterator[Digest]:
        return (self._key_of(self._states.of(paths)) for paths in self._lists())

    def all_keys(self) -> Iterator[Digest]:
        """Yields each key under which a pass would speak for today's inputs."""
        yield self.whole_key
        yield from self.keys_by_reads()

    def recall(self) -> Result | None:
        for key in self.all_keys():
            if found := self._work.recall(key):
                self.key = key
                return found
        return None

    def remember(self, reads: Iterable[str] | None, files: Mapping[str, Blob], **details: object) -> None:
        work, requirements = self._work, self.command.requirements
        self.key = self.whole_key
        work.remember(self.key, requirements, files, **details)
        if reads is not None:
            seen = self._states.of(reads)
            work.remember(self._key_of(seen), requirements, files, **details)
            others = [each for each in self._lists() if each.keys() != seen.keys()]
            work.remember(self._record_key, requirements, {}, reads=[seen, *others][:_MOST_LISTS])

    def changes(self) -> list[str]:
        """Says which of the files that the last pass read are different now."""
        return next((self._states.differences(seen) for seen in self._lists()), [])

    def _lists(self) -> list[Seen]:
        record = self._work.recall(self._record_key) if self.command.observe else None
        return record.details["reads"] if record else []

    def _key_of(self, seen: Seen) -> Digest:
        return hash_value((self._record_key, sorted(seen.items())))

    @cached_property
    def _record_key(self) -> Digest:
        return hash_value(("reads", _FORMAT, sorted(self.description.facts.items()), self._states.installations))

    @property
    def _states(self) -> TreeStates:
        return self._work.states_of(self.command.inputs)
