"""Loops and unpacking: what is iterable, how a loop locks its container, and how many steps it is charged."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from minibuild.starlark.equality import from_key, keys_of
from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.mutability import readers
from minibuild.starlark.thread import reserve, running
from minibuild.starlark.values import Value

Shape: TypeAlias = "tuple[Shape, ...] | None"
"""The pattern of an assignment's target: `a, (b, c)` has the shape `(None, (None, None))`."""


def _iterable(value: Any) -> Iterable[Any]:
    kind = type(value)
    if kind is list or kind is tuple or kind is range or (isinstance(value, Value) and hasattr(value, "__iter__")):
        return value  # type: ignore[no-any-return]
    if kind is dict:
        return map(from_key, value)
    name = type_name(value)
    hints = {"string": "call .elems() for its characters", "depset": "call .to_list() for its elements"}
    raise EvalError(f"type '{name}' is not iterable", hint=hints.get(name))


def elements(value: Any) -> Sequence[Any]:
    """Returns the elements of an iterable, perhaps as the iterable itself, and charges for one copy of them."""
    kind = type(value)
    if kind is list or kind is tuple:
        reserve(8 * len(value))
        return value  # type: ignore[no-any-return]
    if kind is dict:
        return keys_of(value)
    if kind is range:
        reserve(40 * len(value))
    listed = list(_iterable(value))
    reserve(8 * len(listed))
    return listed


def loop(value: object, cost: int, shape: Shape = None) -> Iterator[object]:
    """Feeds a `for`, paying `cost` steps a turn, so that `break` makes a loop over a huge range cheap.

    CPython closes a generator as soon as its loop is left in any way, and that releases the lock.
    """
    items = _iterable(value)
    thread = running.get()
    identity = id(value)
    readers[identity] = readers.get(identity, 0) + 1
    try:
        for item in items:
            thread.fuel -= cost
            if thread.fuel < 0:
                thread.refuel()
            yield item if shape is None else unpack(item, shape)
    finally:
        if others := readers.pop(identity) - 1:
            readers[identity] = others


def unpack(value: Any, shape: tuple[Shape, ...]) -> Sequence[object]:
    """Returns the value in a form that Python is sure to assign to a target of that shape."""
    items = value if type(value) is tuple else tuple(elements(value))
    if len(items) != len(shape):
        problem = "few" if len(items) < len(shape) else "many"
        raise EvalError(f"too {problem} values to unpack (got {len(items)}, want {len(shape)})")
    if shape.count(None) == len(shape):
        return items
    return [item if inner is None else unpack(item, inner) for item, inner in zip(items, shape, strict=True)]
