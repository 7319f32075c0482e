"""`depset`: a set that shares the sets it is made from, so that collecting a graph's files is not quadratic."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

from minibuild.errors import did_you_mean
from minibuild.starlark.equality import to_key
from minibuild.starlark.errors import EvalError, refuse_unknown, type_name
from minibuild.starlark.printing import to_repr
from minibuild.starlark.thread import spend
from minibuild.starlark.values import Value, builtin, method, pure

_T_co = TypeVar("_T_co", covariant=True)
_ORDERS = ("default", "postorder", "preorder", "topological")


class Depset(Value, Generic[_T_co]):
    """A node of a graph of elements. The constructor checks nothing; the `depset` builtin does."""

    __slots__ = ("_sample", "direct", "order", "transitive")
    type_name = "depset"

    def __init__(
        self, direct: Iterable[_T_co] = (), transitive: Iterable[Depset[_T_co]] = (), order: str = "default"
    ) -> None:
        self.direct: tuple[_T_co, ...] = tuple(direct)
        self.transitive: tuple[Depset[_T_co], ...] = tuple([child for child in transitive if child._sample])
        self.order = order
        self._sample: tuple[_T_co, ...] = self.direct[:1] or (self.transitive[0]._sample if self.transitive else ())
        """One element, if there is any: it tells the type of all without a walk."""

    def __bool__(self) -> bool:
        return bool(self._sample)

    @property
    def sample(self) -> _T_co | None:
        """One element, which tells the type of all."""
        return self._sample[0] if self._sample else None

    @method
    def to_list(self) -> list[_T_co]:
        """Returns each element once.

        As in Bazel, each node is laid out by its own order. A topological one is a postorder from the right, and the
        whole is reversed at the end if the root is topological.
        """
        found: list[_T_co] = []
        visited: set[Depset[_T_co]] = set()
        pending: list[Any] = [self]
        edges = 0
        while pending:
            node = pending.pop()
            if type(node) is tuple:
                found += node
            elif node not in visited:
                visited.add(node)
                edges += len(node.transitive)
                if node.order == "topological":
                    pending.append(tuple(dict.fromkeys(node.direct))[::-1])
                    pending += node.transitive
                    continue
                if node.order == "preorder" or not node.transitive:
                    found += node.direct
                else:
                    pending.append(node.direct)
                pending += node.transitive[::-1]
        spend(2 * len(visited) + ((edges + len(found)) >> 1))
        unique = list(dict.fromkeys(found))
        return unique[::-1] if self.order == "topological" else unique

    def __repr__(self) -> str:
        order = "" if self.order == "default" else f', order = "{self.order}"'
        return f"depset({to_repr(self.to_list())}{order})"


_EMPTY: dict[str, Depset[object]] = {order: Depset(order=order) for order in _ORDERS}
"""Depsets are equal only to themselves, and Bazel has one empty depset for each order."""


@pure
@builtin
def depset(
    direct: Sequence[object] | range | None = None,
    order: str = "default",
    *,
    transitive: Sequence[Depset[object]] | None = None,
) -> Depset[object]:
    if order not in _ORDERS:
        raise EvalError(f"invalid order: {order}", hint=did_you_mean(order[:200], _ORDERS))
    spend(4 * len(direct or ()))
    result = Depset(direct or (), transitive or (), order)
    for element in result.direct:
        if type(element) in (list, dict):
            raise EvalError(f"depset elements must not be mutable values, got {type_name(element)}")
        to_key(element)
    for child in result.transitive:
        if child.order != order and "default" not in (order, child.order):
            raise EvalError(f"order '{order}' is incompatible with order '{child.order}'")
    samples = [*result.direct, *(child._sample[0] for child in result.transitive)]
    if len(set(map(type, samples))) > 1:
        first, *others = dict.fromkeys(map(type_name, samples))
        if others:
            refuse_unknown(samples)
            raise EvalError(f"cannot add an item of type '{others[0]}' to a depset of '{first}'")
    return result or _EMPTY[order]
