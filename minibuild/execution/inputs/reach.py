"""The graph from the user's files to the targets of a plan that they reach, in a form that can be stored."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from minibuild.actions.artifacts import Copy, File, Inputs, Source, Spawn
from minibuild.execution.requirements import requirements_of
from minibuild.starlark import Depset


class Reach:
    """Nodes are numbers. They stand for targets, depsets and actions, so the graph is as small as the plan."""

    def __init__(self) -> None:
        self.users: list[list[int]] = []
        """For each node, those that use it."""
        self.sources: dict[str, list[int]] = {}
        """For each file, the nodes that use it."""
        self.folders: set[str] = set()
        self.volatile: list[int] = []
        """The nodes that can change although no known file does: folders as inputs, and uncached actions."""
        self._nodes: dict[object, int] = {}

    def add_target(self, inputs: Iterable[Inputs]) -> int:
        """Returns its node."""
        target = self._new_node()
        pending: list[tuple[Depset[Any] | Spawn, int]] = [
            (depset, target) for each in inputs for depset in each.depsets()
        ]
        while pending:
            used, user = pending.pop()
            if used not in self._nodes:
                node = self._nodes[used] = self._new_node()
                pending += ((part, node) for part in self._parts(used, node))
            self.users[self._nodes[used]].append(user)
        return target

    def _new_node(self) -> int:
        self.users.append([])
        return len(self.users) - 1

    def _parts(self, whole: Depset[Any] | Spawn, node: int) -> Iterator[Depset[Any] | Spawn]:
        if isinstance(whole, Spawn):
            if not requirements_of(whole.tags).cacheable:
                self.volatile.append(node)
            yield from whole.inputs.depsets()
            return
        yield from whole.transitive
        for element in whole.direct:
            file = element if isinstance(element, File) else element.target_file
            while isinstance(file.origin, Copy):
                file = file.origin.source
            if isinstance(file.origin, Spawn):
                yield file.origin
            elif isinstance(file.origin, Source) and file.is_directory:
                self.folders.add(file.origin.absolute_path)
                self.volatile.append(node)
            elif isinstance(file.origin, Source):
                self.sources.setdefault(file.origin.absolute_path, []).append(node)
