"""Which containers may change: not the frozen ones, nor those that a loop is reading.

Lists and dicts are Python's own and have no room for a flag, so both facts are kept by identity.
"""

from __future__ import annotations

from typing import Any, TypeVar

from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.values import Value

_T = TypeVar("_T")

_frozen: dict[int, object] = {}
"""Holds on to each frozen value, so that its identity never passes to a new one."""
readers: dict[int, int] = {}
"""How many loops are reading each container."""


def freeze(value: _T) -> _T:
    """Makes a value, and all that it reaches, immutable for good."""
    pending: list[Any] = [value]
    seen_tuples: dict[int, object] = {}
    while pending:
        item = pending.pop()
        kind = type(item)
        if kind is str or id(item) in _frozen:
            continue
        if kind is list:
            _frozen[id(item)] = item
            pending += item
        elif kind is dict:
            _frozen[id(item)] = item
            pending += item
            pending += item.values()
        elif kind is tuple:
            if id(item) not in seen_tuples:
                seen_tuples[id(item)] = item
                pending += item
        elif isinstance(item, Value) and kind.children is not Value.children:
            _frozen[id(item)] = item
            pending += item.children()
    return value


def forget_frozen_values() -> None:
    """Lets all frozen values go. Call it only when no file's values are in use any more."""
    _frozen.clear()


def is_frozen(container: object) -> bool:
    return id(container) in _frozen


def check_mutable(container: object) -> None:
    """Raises unless a list, dict or set may change now."""
    identity = id(container)
    if identity in _frozen:
        kind = type_name(container)
        raise EvalError(
            f"trying to mutate a frozen {kind} value",
            hint=f"a value freezes when the file or rule that made it ends: change a copy, made with {kind}(...)",
        )
    if identity in readers:
        kind = type_name(container)
        raise EvalError(
            f"{kind} value is temporarily immutable due to active for-loop iteration",
            hint="loop over a copy, made with list(...)",
        )
