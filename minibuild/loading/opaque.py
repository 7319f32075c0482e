"""Stand-ins for the symbols of files that minibuild lacks, so that the rest of a package still loads."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NoReturn, Protocol, runtime_checkable

from minibuild.errors import Location
from minibuild.loading.unsupported import LEAVE_TO_BAZEL, Unsupported
from minibuild.starlark import Value, current_thread

MARK = "\ufff9"
"""Opens the text of an opaque value. A string that was formatted from one is as unknown as the value itself."""
_MARKED = re.compile(f"{MARK}(.*?)\ufffb")


@runtime_checkable
class Declarer(Protocol):
    """The context of a file in which a call with a name declares something."""

    def declare_opaque(self, function: Opaque, name: str | None, arguments: Mapping[str, object]) -> None: ...


class Opaque(Value):
    """It can be stored, passed, called, indexed and concatenated. Whatever must know its value is unsupported."""

    __slots__ = ("advice", "description", "location", "reason")
    type_name = "opaque"
    _by_text: ClassVar[dict[str, Opaque]] = {}

    def __init__(
        self,
        description: str,
        location: Location | None = None,
        reason: str | None = None,
        advice: str = LEAVE_TO_BAZEL,
    ) -> None:
        self.advice = advice
        self.description = description
        self.location = location
        """Where it was loaded."""
        self.reason = reason or f"minibuild lacks {description}"
        """The same for all symbols of a repository, so that a summary can group the tests that it keeps out."""

    def as_unsupported(self) -> Unsupported:
        loaded = f", which {self.location} loads," if self.location else ""
        hint = f"the value of {self.description}{loaded} is needed\n{self.advice}"
        unsupported = Unsupported(self.reason, hint=hint)
        unsupported.unknown = self
        return unsupported

    def __call__(self, /, *positional: object, **named: object) -> Opaque:
        context, name = current_thread().context, named.get("name")
        if isinstance(context, Declarer):
            context.declare_opaque(self, name if isinstance(name, str) and MARK not in name else None, named)
        return self

    def attribute(self, name: str) -> Opaque:
        return Opaque(f"{self.description}.{name}", self.location, self.reason, self.advice)

    def __repr__(self) -> str:
        self._by_text.setdefault(self.description, self)
        return f"{MARK}{self.description}\ufffb"

    def __eq__(self, other: object) -> bool:
        return other is self or (other is not None and self._unknown())

    def __hash__(self) -> int:
        return id(self)

    def _absorb(self, other: object) -> Opaque:
        return self

    __add__ = __radd__ = __or__ = __ror__ = __mod__ = __rmod__ = __mul__ = __rmul__ = __getitem__ = _absorb
    __sub__ = __rsub__ = __floordiv__ = __rfloordiv__ = __truediv__ = __rtruediv__ = __and__ = __rand__ = _absorb

    def _unknown(self, *operands: object) -> NoReturn:
        raise self.as_unsupported()

    __bool__ = __contains__ = __iter__ = __len__ = __lt__ = _unknown


def opaque_in(value: object) -> Opaque | None:
    """Returns an opaque value that `value` is, holds, or was formatted from."""
    if isinstance(value, str):
        match = _MARKED.search(value)
        return Opaque._by_text.get(match[1], Opaque(match[1])) if match else None
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, (list, tuple)):
        return next((found for element in value if (found := opaque_in(element)) is not None), None)
    return value if isinstance(value, Opaque) else None


def require_known(value: object) -> None:
    if (unknown := opaque_in(value)) is not None:
        raise unknown.as_unsupported()


@dataclass(frozen=True, eq=False)
class PartialModule(Mapping[str, object]):
    """A .bzl file of which we have only some symbols, or none. Each of the others is opaque."""

    known: Mapping[str, object]
    reason: str | None
    file: str
    advice: str = LEAVE_TO_BAZEL
    loaded_at: Location | None = None

    def __getitem__(self, name: str) -> object:
        if name in self.known:
            return self.known[name]
        reason = self.reason or f"minibuild's {self.file.partition('//')[0]} has no {name}"
        return Opaque(name, self.loaded_at, reason, self.advice)

    def __iter__(self) -> Iterator[str]:
        return iter(self.known)

    def __len__(self) -> int:
        return len(self.known)
