"""Finds and stores the outputs of one build action: under all of its inputs, or under those in its depfile."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from minibuild.actions.artifacts import Spawn
from minibuild.cache import files
from minibuild.cache.digest import Blob, Digest, hash_value
from minibuild.cache.results import Result
from minibuild.execution.commands import Command
from minibuild.execution.inputs import read_records
from minibuild.execution.inputs.depfiles import DepfileStates
from minibuild.execution.inputs.read_records import ReadRecord
from minibuild.execution.work import Work

_FORMAT = 3
"""Changes with the choice of paths that a result rests on."""


class BuildResults:
    def __init__(self, work: Work, spawn: Spawn, command: Command) -> None:
        self.command = command
        self.description = work.key_builder.command(command)
        self._work = work
        self._spawn = spawn
        self._record: ReadRecord | None = None
        if spawn.depfile:
            # The names of all inputs count, since a new header may hide another, or answer a `__has_include`.
            installations: list[object] = []
            names = sorted(work.contents.layout(command.inputs, installations))
            facts = sorted(self.description.facts.items())
            key = hash_value(("depfile", _FORMAT, read_records.FORMAT, facts, names, installations))
            self._record = ReadRecord(key, self._states, work.recall)

    def after_looking_up(self, proceed: Callable[[], None]) -> None:
        def look_up(keys: Iterable[Digest], then: Callable[[], None]) -> None:
            wanted = list(keys) if self._work.settings.remote_cache else []
            self._work.after_looking_up(wanted, self.command.requirements, then)

        look_up([self._record.key] if self._record else [], lambda: look_up(self._keys(), proceed))

    def recall(self) -> Result | None:
        return next(filter(None, map(self._work.recall, self._keys())), None)

    def remember(self, made: Mapping[str, Blob]) -> None:
        work, requirements = self._work, self.command.requirements
        if not self._record:
            work.remember(self.description.key, requirements, made)
            return
        outputs = dict(made)
        depfile = outputs.pop(f"outputs/{self._spawn.depfile}", None)
        states = self._states()
        paths = states.traced(files.read(work.cache.store.path(depfile)) if depfile else b"")
        if work.system_files.are_settled(paths):
            if self._spawn.mnemonic == "CppCompile":
                paths |= states.probed(paths, work.cache.store) | states.unlisted(paths, work.cache.store)
            else:
                paths |= states.all_inputs()
            key, reads = self._record.extended(paths)
            work.remember(key, requirements, outputs)
            work.remember(self._record.key, requirements, {}, reads=reads)
        else:
            work.volatile.add(self._spawn)

    def changes(self) -> list[str]:
        return self._record.changes() if self._record else []

    def _keys(self) -> Iterable[Digest]:
        return self._record.result_keys() if self._record else [self.description.key]

    def _states(self) -> DepfileStates:
        """It is made anew each time, since thousands of actions may be waiting, each with a large tree."""
        assert self._spawn.host_tools
        installations: list[Any] = []
        layout = self._work.contents.layout(self.command.inputs, installations)
        installed = [path for path, _ in installations]
        key, system = self.description.key, self._work.system_files
        return DepfileStates(self.command, layout, installed, key, self._spawn.host_tools, system)
