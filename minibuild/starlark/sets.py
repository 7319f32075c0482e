"""The `set` type of Bazel 8: mutable, and ordered by insertion."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from minibuild.starlark.equality import from_key, keys_of, to_key
from minibuild.starlark.errors import EvalError
from minibuild.starlark.iteration import elements
from minibuild.starlark.mutability import check_mutable
from minibuild.starlark.printing import to_repr
from minibuild.starlark.thread import spend
from minibuild.starlark.values import Value, method


def _keys(iterable: object) -> dict[object, None]:
    members = elements(iterable)
    spend(2 * len(members))
    return dict.fromkeys(map(to_key, members))


def _operators(update: Callable[..., None]) -> tuple[Callable[..., Set], Callable[..., Set]]:
    """Makes `a | b` and `a |= b`, or their like, of the method that changes `a`."""

    def binary(left: Set, right: object) -> Set:
        return in_place(Set(left), right) if isinstance(right, Set) else NotImplemented

    def in_place(left: Set, right: object) -> Set:
        update(left, right)
        return left

    return binary, in_place


class Set(Value):
    """A set of hashable values."""

    __slots__ = ("_keys",)
    type_name = "set"

    def __init__(self, members: object = ()) -> None:
        self._keys = _keys(members)

    def children(self) -> Iterable[object]:
        return self._keys

    def __iter__(self) -> Iterator[object]:
        return map(from_key, self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, element: object) -> bool:
        return to_key(element) in self._keys

    def __eq__(self, other: object) -> bool:
        spend(len(self))
        return isinstance(other, Set) and self._keys == other._keys

    def __repr__(self) -> str:
        return f"set({to_repr(keys_of(self._keys))})" if self._keys else "set()"

    @method
    def add(self, element: object, /) -> None:
        check_mutable(self)
        self._keys[to_key(element)] = None

    @method
    def clear(self, /) -> None:
        check_mutable(self)
        self._keys.clear()

    @method
    def discard(self, element: object, /) -> None:
        check_mutable(self)
        self._keys.pop(to_key(element), None)

    @method
    def remove(self, element: object, /) -> None:
        if element not in self:
            raise EvalError(f"element {to_repr(element)} not found in set")
        self.discard(element)

    @method
    def pop(self, /) -> object:
        if not self._keys:
            raise EvalError("set is empty")
        spend(len(self) >> 7)
        first = next(iter(self))
        self.discard(first)
        return first

    @method
    def isdisjoint(self, other: object, /) -> bool:
        return self._keys.keys().isdisjoint(_keys(other))

    @method
    def issubset(self, other: object, /) -> bool:
        return self._keys.keys() <= _keys(other).keys()

    @method
    def issuperset(self, other: object, /) -> bool:
        return self._keys.keys() >= _keys(other).keys()

    @method
    def update(self, /, *others: object) -> None:
        check_mutable(self)
        for other in others:
            self._keys.update(_keys(other))

    @method
    def intersection_update(self, /, *others: object) -> None:
        check_mutable(self)
        for kept in map(_keys, others):
            spend(len(self))
            self._keys = {key: None for key in self._keys if key in kept}

    @method
    def difference_update(self, /, *others: object) -> None:
        check_mutable(self)
        for other in others:
            for key in _keys(other):
                self._keys.pop(key, None)

    @method
    def symmetric_difference_update(self, other: object, /) -> None:
        check_mutable(self)
        for key in _keys(other):
            if key in self._keys:
                del self._keys[key]
            else:
                self._keys[key] = None

    @method
    def union(self, /, *others: object) -> Set:
        result = Set(self)
        result.update(*others)
        return result

    @method
    def intersection(self, /, *others: object) -> Set:
        result = Set(self)
        result.intersection_update(*others)
        return result

    @method
    def difference(self, /, *others: object) -> Set:
        result = Set(self)
        result.difference_update(*others)
        return result

    @method
    def symmetric_difference(self, other: object, /) -> Set:
        result = Set(self)
        result.symmetric_difference_update(other)
        return result

    __or__, __ior__ = _operators(update)
    __and__, __iand__ = _operators(intersection_update)
    __sub__, __isub__ = _operators(difference_update)
    __xor__, __ixor__ = _operators(symmetric_difference_update)
