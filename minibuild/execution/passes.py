"""Finds and stores the passes of one shard of a test: under all of its inputs, and under those that it read."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, partial

from minibuild.cache.digest import Blob, Digest, hash_value
from minibuild.cache.results import Result
from minibuild.execution import test_command
from minibuild.execution.commands import Command
from minibuild.execution.inputs import read_records
from minibuild.execution.inputs.read_records import ReadRecord
from minibuild.execution.work import Work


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
        return [self.whole_key] if is_known else [self.whole_key, self._record.key]

    def keys_by_reads(self) -> Iterator[Digest]:
        return self._record.result_keys() if self.command.observe else iter(())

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
            key, lists = self._record.extended(reads)
            work.remember(key, requirements, files, **details)
            work.remember(self._record.key, requirements, {}, reads=lists)

    def changes(self) -> list[str]:
        """Says which of the files that the last pass read are different now."""
        return self._record.changes() if self.command.observe else []

    @cached_property
    def _record(self) -> ReadRecord:
        states = partial(self._work.states_of, self.command.inputs)
        key = hash_value(("reads", read_records.FORMAT, sorted(self.description.facts.items()), states().installations))
        return ReadRecord(key, states, self._work.recall)
