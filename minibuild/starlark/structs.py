"""`struct`: an immutable record, and the base of the instances of providers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from minibuild.starlark.equality import equal
from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.mutability import is_frozen
from minibuild.starlark.printing import join, to_repr
from minibuild.starlark.serialization import StructBase
from minibuild.starlark.sets import Set
from minibuild.starlark.thread import spend
from minibuild.starlark.values import MISSING, Value, builtin


class Struct(StructBase):
    """An immutable set of named values."""

    __slots__ = ()

    def attribute(self, name: str) -> object:
        found = self.values.get(name, MISSING)
        return super().attribute(name) if found is MISSING else found

    def attribute_names(self) -> list[str]:
        return sorted({*self.values, *super().attribute_names()})

    def children(self) -> Iterable[object]:
        return self.values.values()

    def check_hashable(self) -> None:
        super().check_hashable()
        for part in _parts(self):
            if type(part) in (list, dict, Set) and not is_frozen(part):
                raise EvalError(f"unhashable type: '{self.type_name}' that holds a mutable {type_name(part)}")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Struct) and type(self) is type(other) and equal(self.values, other.values)

    def __hash__(self) -> int:
        # A set of the leaves, because equal structs and dicts may hold their entries in different orders.
        return hash(frozenset(part for part in _parts(self) if _is_hashed_leaf(part)))

    def __add__(self, other: object) -> Struct:
        if not isinstance(other, Struct) or type(self) is not type(other):
            return NotImplemented
        spend(len(self.values) + len(other.values))
        if common := self.values.keys() & other.values.keys():
            raise EvalError(f"cannot add struct instances with common field '{min(common)}'")
        import copy

        total = copy.copy(self)  # A subclass keeps what else it holds, such as its provider.
        total.values = self.values | other.values
        return total

    def __repr__(self) -> str:
        spend(8 * len(self.values) + 16)
        return f"struct({join(', ', [f'{name} = {to_repr(self.values[name])}' for name in sorted(self.values)])})"


def _parts(root: Struct) -> Iterator[Any]:
    """Yields all that a struct holds, at any depth, going into each container once."""
    pending: list[Any] = [root]
    seen = set()
    while pending:
        part = pending.pop()
        yield part
        if isinstance(part, (Struct, dict, list, tuple)) and id(part) not in seen:
            seen.add(id(part))
            inside = part.children() if isinstance(part, Struct) else part.values() if isinstance(part, dict) else part
            before = len(pending)
            pending += inside
            spend(4 * (len(pending) - before + 1))


def _is_hashed_leaf(part: Any) -> bool:
    if isinstance(part, Value):
        return not isinstance(part, Struct) and type(part).__hash__ is not None
    return type(part) in (str, int) or (type(part) is float and part == part)


@builtin
def struct(**kwargs: object) -> Struct:
    return Struct(kwargs)
