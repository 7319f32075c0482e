"""Work on depsets that costs the size of their shared graph, not the sum of their flattened sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, TypeVar

from minibuild.starlark import Depset

Element = TypeVar("Element")
Summary = TypeVar("Summary")

EMPTY: Depset[Any] = Depset()


def union(direct: Iterable[Element], transitive: Iterable[Depset[Element]]) -> Depset[Element]:
    """Like `Depset`, but makes no new node where an existing one holds the same."""
    elements = tuple(direct)
    children = [child for child in transitive if child is not EMPTY]
    if elements or len(children := list(dict.fromkeys(children))) > 1:
        return Depset(elements, children)
    return children[0] if children else EMPTY


class Fold(Generic[Element, Summary]):
    """Summarises a depset from its own elements and its children's summaries. Each node is visited once."""

    def __init__(self, summarise: Callable[[Sequence[Element], list[Summary]], Summary]) -> None:
        self._summarise = summarise
        self._known: dict[Depset[Element], Summary] = {}

    def __call__(self, root: Depset[Element]) -> Summary:
        known = self._known
        pending = [root]
        while pending:
            node = pending.pop()
            if node in known:
                continue
            if unknown := [child for child in node.transitive if child not in known]:
                pending += (node, *unknown)
            else:
                known[node] = self._summarise(node.direct, [known[child] for child in node.transitive])
        return known[root]


def gather(pick: Callable[[Element], Iterable[Summary]]) -> Fold[Element, frozenset[Summary]]:
    """Returns a fold that collects what `pick` finds in a depset's elements, which should be little."""

    def summarise(elements: Sequence[Element], children: list[frozenset[Summary]]) -> frozenset[Summary]:
        found = frozenset([item for element in elements for item in pick(element)])
        for child in children:
            if not child <= found:
                found = child if found <= child else found | child
        return found

    return Fold(summarise)
