"""Records what each action's key was last made of, so that --explain can say what has changed.

A command writes one record, a pack, with the keys that are new, and an index says which pack has each action's key. So
running one test of a thousand writes only that test's part of the graph, which takes 2 ms instead of 40.
"""

from __future__ import annotations

from functools import cache

from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.records import Records
from minibuild.execution.inputs.action_keys import ActionKey, Nodes, differences, reachable


class ExplainLog:
    def __init__(self, records: Records, key: Digest, nodes: Nodes) -> None:
        self._records = records
        self._key = key
        self._nodes = nodes
        self._index: dict[str, tuple[Digest, Digest]] = records.read_marshalled(key) or {}
        """For each action, its key and its pack."""
        self._new: dict[str, tuple[Digest, ActionKey]] = {}
        self._pack = cache(records.read_marshalled)

    def note(self, name: str, key: Digest, description: ActionKey) -> None:
        if name not in self._index or self._index[name][0] != key:
            self._new[name] = (key, description)

    def changes(self, name: str, key: Digest, description: ActionKey) -> list[str] | None:
        """Returns None if nothing is known of an earlier run."""
        if name not in self._index:
            return None
        last_key, pack_key = self._index[name]
        if last_key == key:
            return []
        pack = self._pack(pack_key)
        return pack and differences(ActionKey(*pack[0][name]), pack[1], _without_values(description), self._nodes)

    def save(self) -> None:
        if not self._new:
            return
        descriptions = {name: tuple(_without_values(description)) for name, (_, description) in self._new.items()}
        used = reachable((root for _, each in self._new.values() for root in each.inputs), self._nodes)
        pack_key = hash_value((self._key, sorted((name, key) for name, (key, _) in self._new.items())))
        self._records.write_marshalled(pack_key, (descriptions, {digest: self._nodes[digest] for digest in used}))
        before = self._records.read_marshalled(self._key) or {}
        index = before | {name: (key, pack_key) for name, (key, _) in self._new.items()}
        self._records.write_marshalled(self._key, index)
        for unused in {pack for _, pack in before.values()} - {pack for _, pack in index.values()}:
            self._records.forget_marshalled(unused)


def _without_values(description: ActionKey) -> ActionKey:
    """Replaces each field's value with its hash, since the value of a variable may be a secret."""
    return ActionKey({name: hash_value(value)[:16] for name, value in description.facts.items()}, description.inputs)
