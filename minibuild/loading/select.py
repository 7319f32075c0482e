"""The value of `select()`: a choice that analysis makes later, and sums that hold such choices."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from minibuild.errors import BuildError
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque
from minibuild.starlark import Value, builtin, equal, pure, reserve, to_repr, type_name


class Choice(NamedTuple):
    branches: dict[str | Label, object]
    """Conditions stay as written until the choice becomes an attribute, which makes labels of them."""
    no_match_error: str


class Select(Value):
    """Choices and plain values, joined by `+` or, for dictionaries, by `|`."""

    __slots__ = ("parts",)
    type_name = "select"

    def __init__(self, parts: tuple[object, ...]) -> None:
        reserve(8 * len(parts))
        self.parts = parts

    def __add__(self, other: object) -> Select:
        return Select(self.parts + _parts(other))

    def __radd__(self, other: object) -> Select:
        return Select(_parts(other) + self.parts)

    __or__ = __add__
    __ror__ = __radd__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Select) and equal(self._as_lists(), other._as_lists())

    def __hash__(self) -> int:
        return len(self.parts)

    def __repr__(self) -> str:
        return " + ".join(f"select({to_repr(p.branches)})" if isinstance(p, Choice) else to_repr(p) for p in self.parts)

    def children(self) -> Iterable[object]:
        return self.alternatives()

    def alternatives(self) -> Iterator[object]:
        """Yields every value that may become part of the result."""
        for part in self.parts:
            if isinstance(part, Choice):
                yield from part.branches.values()
            else:
                yield part

    def conditions(self) -> Iterator[str | Label]:
        for part in self.parts:
            if isinstance(part, Choice):
                yield from part.branches

    def _as_lists(self) -> list[object]:
        return [[part.branches] if isinstance(part, Choice) else part for part in self.parts]


def _parts(operand: object) -> tuple[object, ...]:
    if isinstance(operand, Select):
        return operand.parts
    if operand is None or isinstance(operand, (bool, float)):
        raise BuildError(f"cannot join a select and a value of type {type_name(operand)}")
    return (operand.copy() if isinstance(operand, (list, dict)) else operand,)


@pure
@builtin
def select(x: dict[object, object], no_match_error: str = "") -> Select:
    if not x:
        raise BuildError("select() has no conditions, so it can never match")
    branches: dict[str | Label, object] = {}
    for condition, value in x.items():
        if isinstance(condition, Opaque):
            condition = repr(condition)
        if not isinstance(condition, (str, Label)):
            raise BuildError(f"a condition of select() is a label, not a value of type {type_name(condition)}")
        branches[condition] = value
    return Select((Choice(branches, no_match_error),))
