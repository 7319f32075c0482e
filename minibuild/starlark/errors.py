"""The error that Starlark code fails with, and the words that its messages use for types."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from minibuild.errors import BuildError


class EvalError(BuildError):
    """A Starlark file is malformed, or failed while it ran."""


STARLARK_NAMES = {"str": "string"}
"""What Starlark calls each class that it names differently, by the name in Python's own messages."""


def class_name(cls: type) -> str:
    """Returns what Starlark calls the instances of a class."""
    name = getattr(cls, "type_name", None)
    return name if isinstance(name, str) else "string" if cls is str else cls.__name__


def type_name(value: object) -> str:
    """Returns what `type(value)` gives in Starlark."""
    return getattr(value, "type_name", None) or class_name(type(value))


def is_unknown(value: object) -> bool:
    """Whether it is the host's stand-in for a value that the host cannot work out."""
    return hasattr(value, "as_unsupported")


def refuse_unknown(values: Iterable[object]) -> None:
    """Call it before raising a type error. An unknown value may be of any type, so its own error is raised instead."""
    for value in values:
        if hasattr(value, "as_unsupported"):
            raise value.as_unsupported()


def unknown_result(error: BuildError, args: Iterable[object], kwargs: Mapping[str, object]) -> object:
    """If an unknown argument made a pure function fail, returns that argument. Otherwise raises the error."""
    unknown = getattr(error, "unknown", None)
    # A `key` is the user's function, and may have branched on the value.
    if unknown is not None and kwargs.get("key") is None:
        for argument in (*args, *kwargs.values()):
            inside = argument if isinstance(argument, (list, tuple)) else ()
            if any(value is unknown for value in (argument, *inside)):
                return unknown
    raise error


def counted(number: int, noun: str) -> str:
    """Returns "1 value" or "2 values"."""
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"
