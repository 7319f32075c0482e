"""Equality, order and hashing, in which Starlark differs from Python: True is not 1, and NaN equals itself."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cmp_to_key
from typing import Any

from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.thread import spend
from minibuild.starlark.values import MISSING, Value

NUMBERS = (int, float)
_LONG_STRING = 1024
_NAN = float("nan")


def equal(left: Any, right: Any) -> bool:
    """Returns `left == right`."""
    if left is right:
        return True
    kind = type(left)
    if kind is not type(right):
        return kind is not bool and type(right) is not bool and bool(left == right)
    if kind is str:
        if len(left) > _LONG_STRING:
            spend(len(left) >> 9)
    elif kind is list or kind is tuple:
        if len(left) != len(right):
            return False
        spend(2 * len(left) + 4)
        return all(map(equal, left, right))
    elif kind is dict:
        if len(left) != len(right):
            return False
        spend(3 * len(left) + 8)
        return all(equal(value, right.get(key, MISSING)) for key, value in left.items())
    elif kind is float and left != left:
        return bool(right != right)
    return bool(left == right)


def compare(left: Any, right: Any) -> int:
    """Returns a negative number, zero or a positive number as `left` is below, equal to or above `right`."""
    kind = type(left)
    if kind in NUMBERS and type(right) in NUMBERS:
        if left != left or right != right:
            return int(left != left) - int(right != right)  # NaN is above every other number.
        return int(left > right) - int(left < right)
    if kind is type(right):
        if kind is str or kind is bool:
            if kind is str and len(left) > _LONG_STRING:
                spend(len(left) >> 8)
            return int(left > right) - int(left < right)
        if kind is list or kind is tuple:
            spend(2 * min(len(left), len(right)) + 4)
            for mine, theirs in zip(left, right, strict=False):
                if not equal(mine, theirs):
                    return compare(mine, theirs)
            return len(left) - len(right)
        if isinstance(left, Value) and (below := kind.__lt__(left, right)) is not NotImplemented:
            return -1 if below else int(right < left)
    raise EvalError(f"unsupported comparison: {type_name(left)} <=> {type_name(right)}")


def sort_keys(values: list[Any]) -> list[Any]:
    """Returns stand-ins for the values that Python orders as Starlark orders the values."""
    comparisons = len(values) * len(values).bit_length()
    kinds = set(map(type, values))
    if kinds == {str}:
        spend(comparisons * (1 + sum(map(len, values)) // (len(values) * 256)) >> 1)
        return values
    if kinds == {int}:
        spend(comparisons >> 1)
        return values
    spend(comparisons * 4)
    return list(map(cmp_to_key(compare), values))


class _BoolKey:
    """Stands for a bool among the keys of a dict, where Python would take it for 0 or 1."""

    __slots__ = ("value",)
    type_name = "bool"

    def __init__(self, value: bool) -> None:
        self.value = value

    def __repr__(self) -> str:
        return repr(self.value)


_BOOL_KEYS = (_BoolKey(False), _BoolKey(True))


def to_key(value: Any) -> Any:
    """Returns what a dict or set stores for a key, which is the key itself unless it holds a bool."""
    kind = type(value)
    if kind is str:
        if len(value) > _LONG_STRING:
            spend(len(value) >> 9)
    elif kind is bool:
        return _BOOL_KEYS[value]
    elif kind is tuple:
        # Python hashes a tuple with no bound on depth or time. This walk meets both limits first.
        spend(2 * len(value) + 4)
        return tuple([to_key(element) for element in value])
    elif kind is list or kind is dict or kind is range:
        raise EvalError(f"unhashable type: '{type_name(value)}'")
    elif kind is float and value != value:
        return _NAN  # Python finds a NaN by identity.
    elif isinstance(value, Value):
        value.check_hashable()
    return value


def from_key(key: Any) -> Any:
    """Undoes `to_key`."""
    kind = type(key)
    if kind is tuple:
        spend(2 * len(key) + 4)
        return tuple([from_key(element) for element in key])
    return key.value if kind is _BoolKey else key


def keys_of(stored: Iterable[object]) -> list[Any]:
    """Returns the keys of a dict or set as Starlark sees them."""
    keys = [key if type(key) is str else from_key(key) for key in stored]
    spend(len(keys) >> 1)
    return keys
