"""Reads the attributes of rules_python's tags and repository rules, which nothing else has checked."""

from __future__ import annotations

import re
from typing import TypeVar

from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Call
from minibuild.loading.opaque import opaque_in
from minibuild.starlark import type_name

Value = TypeVar("Value", str, list[object], dict[object, object])


def attribute(call: Call, name: str, default: Value) -> Value:
    """Returns a value of the type of `default`."""
    value = call.attrs.get(name)
    if value is None:
        return default
    if (unknown := opaque_in(value)) is not None:
        raise unknown.as_unsupported()
    value = list(value) if isinstance(value, tuple) else value
    if not isinstance(value, type(default)):
        problem = f"in attribute '{name}' of {call.kind}: expected a {type_name(default)}, but got {type_name(value)}"
        raise BuildError(problem, call.location)
    return value


def checked_version(text: str, location: Location | None = None) -> str:
    """Returns "3.12" or "3.12.1", without the ending of a pre-release or a variant."""
    match = re.match(r"[0-9]+\.[0-9]+(\.[0-9]+)?", text)
    if match is None:
        raise BuildError(f"'{text}' is not a version of Python", location, 'write it like "3.12"')
    return match[0]
