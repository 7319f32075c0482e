"""The types of rules' attributes, and the conversion of Starlark values to them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any

from minibuild.errors import BuildError
from minibuild.loading.labels import PUBLIC, Label
from minibuild.loading.opaque import MARK, Opaque, opaque_in, require_known
from minibuild.loading.select import Choice, Select
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset, Value, to_repr, type_name
from minibuild.starlark.sets import Set

Resolve = Callable[[str], Label]
"""Reads a label as the package that is being loaded means it."""


class Role(Enum):
    """What the labels in an attribute are to the target."""

    NONE = "no labels"
    DEPENDENCY = "dependency"
    OUTPUT = "output"
    REFERENCE = "reference"


class AttrType:
    """Converted values are immutable: lists become tuples, and dictionaries are copied and never changed."""

    def __init__(self, name: str, empty: object, role: Role = Role.NONE) -> None:
        self.name = name
        self.empty = empty
        self.role = role

    def convert(self, value: object, resolve: Resolve) -> Any:
        """This base type takes any value, for attributes that minibuild never reads."""
        return value

    def labels(self, value: Any) -> Iterable[Label]:
        return ()

    def _mismatch(self, value: object) -> BuildError:
        if (unknown := opaque_in(value)) is not None:
            return unknown.as_unsupported()
        return BuildError(f"expected {self.name}, but got {to_repr(value)[:80]} ({type_name(value)})")


class _Scalar(AttrType):
    def convert(self, value: object, resolve: Resolve) -> Any:
        if type(value) is type(self.empty) and not (isinstance(value, str) and MARK in value):
            return value
        if self is BOOL and type(value) is int and value in (0, 1):
            return bool(value)
        if self is TRISTATE and type(value) is bool:
            return int(value)
        if self is STRING and isinstance(value, Label):
            return str(value)
        raise self._mismatch(value)


class _LabelType(AttrType):
    def convert(self, value: object, resolve: Resolve) -> Any:
        if isinstance(value, str) and MARK not in value:
            return resolve(value)
        if isinstance(value, Label):
            return value
        raise self._mismatch(value)

    def labels(self, value: Label | None) -> Iterable[Label]:
        return (value,) if value else ()


class _List(AttrType):
    def __init__(self, name: str, element: AttrType) -> None:
        super().__init__(name, (), element.role)
        self._element = element

    def convert(self, value: object, resolve: Resolve) -> Any:
        if isinstance(value, Depset):
            value = value.to_list()
        elif isinstance(value, (dict, Set, range)):
            value = list(value)
        if not isinstance(value, (list, tuple)):
            error = self._mismatch(value)
            if isinstance(value, str):
                error.hint = f"put it in brackets: [{to_repr(value)}]"
            raise error
        convert = self._element.convert
        return tuple([convert(element, resolve) for element in value])

    def labels(self, value: tuple[Label, ...]) -> Iterable[Label]:
        return () if self.role is Role.NONE else value


class _Visibility(_List):
    """An opaque entry becomes a label that is named by its text, since it matters only to a user that it may admit."""

    def convert(self, value: object, resolve: Resolve) -> Any:
        entries = [value] if isinstance(value, Opaque) else value
        if isinstance(entries, (list, tuple)):
            entries = [e if (found := opaque_in(e)) is None else Label(PUBLIC.package_id, repr(found)) for e in entries]
        return super().convert(entries, resolve)


class _Dict(AttrType):
    def __init__(self, name: str, key: AttrType, element: AttrType) -> None:
        super().__init__(name, {}, element.role if key.role is Role.NONE else key.role)
        self._key = key
        self._element = element

    def convert(self, value: object, resolve: Resolve) -> Any:
        if not isinstance(value, dict):
            raise self._mismatch(value)
        return {self._key.convert(k, resolve): self._element.convert(v, resolve) for k, v in value.items()}

    def labels(self, value: dict[object, object]) -> Iterator[Label]:
        for key, element in value.items():
            yield from self._key.labels(key)
            yield from self._element.labels(element)


ANY = AttrType("anything", None)
BOOL = _Scalar("True or False", False)
INT = _Scalar("an integer", 0)
TRISTATE = _Scalar("True, False or -1", 0)
STRING = _Scalar("a string", "")
LABEL = _LabelType("a label", None, Role.DEPENDENCY)
OUTPUT = _LabelType("a file's name", None, Role.OUTPUT)
REFERENCE = _LabelType("a label", None, Role.REFERENCE)
INT_LIST = _List("a list of integers", INT)
STRING_LIST = _List("a list of strings", STRING)
LABEL_LIST = _List("a list of labels", LABEL)
OUTPUT_LIST = _List("a list of file names", OUTPUT)
REFERENCE_LIST = _List("a list of labels", REFERENCE)
VISIBILITY = _Visibility("a list of labels", REFERENCE)
STRING_DICT = _Dict("a dictionary of strings", STRING, STRING)
STRING_LIST_DICT = _Dict("a dictionary of lists of strings", STRING, STRING_LIST)
LABEL_KEYED_STRING_DICT = _Dict("a dictionary from labels to strings", LABEL, STRING)
REFERENCE_KEYED_STRING_DICT = _Dict("a dictionary from labels to strings", REFERENCE, STRING)
LABEL_LIST_DICT = _Dict("a dictionary of lists of labels", STRING, LABEL_LIST)
OUTPUT_DICT = _Dict("a dictionary of file names", STRING, OUTPUT)
STRING_KEYED_LABEL_DICT = _Dict("a dictionary from strings to labels", STRING, LABEL)


@dataclass(frozen=True, eq=False, repr=False)
class Attribute(Value):
    """One attribute of a rule: its type, and what it demands of its values and dependencies."""

    type_name = "Attribute"

    type: AttrType
    default: object = None
    """Already converted. None stands for the type's empty value. In Starlark it may be a function, or opaque."""
    mandatory: bool = False
    configurable: bool = True
    values: tuple[object, ...] = ()
    """The only values that it may have, if there are any."""
    allow_empty: bool = True
    allow_files: bool | tuple[str, ...] = False
    """Whether its dependencies may be files, or the endings that their names must have."""
    single_file: bool = False
    executable: bool = False
    providers: tuple[tuple[object, ...], ...] = ()
    """A dependency that is a rule must have every provider of one of these groups."""
    aspects: tuple[object, ...] = ()
    transition: object = None
    """One of `analysis/transitions.py`, which says in which configurations its dependencies are analysed."""
    skip_validations: bool = False
    allow_rules: tuple[str, ...] = ()
    """If any, the kinds of rule that it takes whatever they provide."""
    analysed: bool = True
    """If false, the rule reads these dependencies as they were loaded."""

    @property
    def fallback(self) -> object:
        return self.type.empty if self.default is None else self.default

    def convert(self, value: object, resolve: Resolve) -> object:
        if not isinstance(value, Select):
            return self.checked(self.type.convert(value, resolve))
        if not self.configurable or self.type.role is Role.OUTPUT:
            raise BuildError("select() is not allowed here, since this attribute is read before any choice is made")
        if len(value.parts) > 1 and self.type in (BOOL, LABEL, REFERENCE):
            raise BuildError(f"selects cannot be joined where {self.type.name} is expected")
        return Select(tuple(self._convert_part(part, resolve) for part in value.parts))

    def checked(self, value: Any) -> object:
        """Returns a converted value that holds no select, if the attribute may have it."""
        if self.values and value not in self.values:
            raise BuildError(f"{to_repr(value)} is not one of {', '.join(map(to_repr, self.values))}")
        if not self.allow_empty and not value:
            raise BuildError("it must not be empty")
        if self.type is LABEL_LIST and len(set(value)) < len(value):
            repeated = next(label for label in value if value.count(label) > 1)
            raise BuildError(f"{repeated} is listed twice", hint="remove one of the two")
        return value

    def labels(self, value: object) -> Iterable[Label]:
        """Returns the labels in a converted value, from every branch of its selects."""
        if not isinstance(value, Select):
            return self.type.labels(value)
        known = (part for part in value.alternatives() if part is not None and not isinstance(part, Unsupported))
        return [label for part in known for label in self.type.labels(part)]

    def _convert_part(self, part: object, resolve: Resolve) -> object:
        if not isinstance(part, Choice):
            return self.type.convert(part, resolve)
        branches: dict[str | Label, object] = {}
        for condition, value in part.branches.items():
            require_known(condition)
            label = resolve(condition) if isinstance(condition, str) else condition
            try:
                branches[label] = None if value is None else self.type.convert(value, resolve)
            except Unsupported as unsupported:
                branches[label] = unsupported  # It matters only if this branch is chosen.
        return Choice(branches, part.no_match_error)


def thawed(
    value: object,
    replace: Callable[[Label], object] = lambda label: label,
    sequence: Callable[[Iterable[object]], object] = list,
) -> object:
    """Turns a converted value back into Starlark's, with something else for each label if asked."""

    def thaw(part: object) -> object:
        if isinstance(part, Label):
            return replace(part)
        if isinstance(part, Choice):
            return Choice({key: thaw(branch) for key, branch in part.branches.items()}, part.no_match_error)
        if isinstance(part, Select):
            return Select(tuple(map(thaw, part.parts)))
        if isinstance(part, dict):
            return {thaw(key): thaw(element) for key, element in part.items()}
        return sequence(map(thaw, part)) if isinstance(part, tuple) else part

    return thaw(value)
