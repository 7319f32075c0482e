"""Everything that compiled code can call besides its own values.

This table replaces Python's builtins. Its names begin with `$`, which no Starlark name can.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NoReturn

from minibuild.starlark import operators
from minibuild.starlark.attributes import attribute
from minibuild.starlark.equality import compare, equal, to_key
from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.iteration import elements, loop, unpack
from minibuild.starlark.printing import to_repr
from minibuild.starlark.thread import spend
from minibuild.starlark.values import Function, plain

ASSIGNED = "$assigned"
"""The global that compiled code calls after each top-level assignment of a .bzl file."""


def _dict_literal(*keys_and_values: object) -> dict[object, object]:
    entries = {}
    for key, value in zip(keys_and_values[::2], keys_and_values[1::2], strict=True):
        stored = to_key(key)
        if stored in entries:
            raise EvalError(f"dictionary expression has duplicate key: {to_repr(key)}")
        entries[stored] = value
    return entries


def _chain(result: object, *symbols_and_operands: Any) -> object:
    for symbol, operand in zip(symbols_and_operands[::2], symbols_and_operands[1::2], strict=True):
        result = operators.BINARY[symbol](result, operand)
    return result


def _star_args(value: object) -> object:
    if type(value) is str or not hasattr(value, "__iter__"):
        raise EvalError(f"argument after * must be an iterable, not {type_name(value)}")
    arguments = elements(value)
    spend(len(arguments))
    return arguments


def _star_kwargs(value: object) -> object:
    if type(value := plain(value)) is not dict:
        raise EvalError(f"argument after ** must be a dict, not {type_name(value)}")
    spend(2 * len(value))
    for key in value:
        if type(key) is not str:
            raise EvalError(f"keywords must be strings, not {type_name(key)}")
    return value


def _set_field(value: object, name: str) -> NoReturn:
    raise EvalError(f"cannot set .{name} field of {type_name(value)} value")


RUNTIME: dict[str, object] = {
    **{f"${symbol}": function for symbol, function in operators.BINARY.items()},
    "$==": equal,
    "$assignable": operators.Assignable,
    "$attribute": attribute,
    "$augment": operators.augment,
    "$chain": _chain,
    "$compare": compare,
    "$dict": _dict_literal,
    "$function": lambda cost: partial(Function, cost),
    "$in": operators.is_in,
    "$index": operators.index,
    "$key": to_key,
    "$loop": loop,
    "$set_field": _set_field,
    "$slice": operators.slice_of,
    "$star_args": _star_args,
    "$star_kwargs": _star_kwargs,
    "$unary": operators.unary,
    "$unpack": unpack,
}


def global_name(name: str) -> str:
    """Returns the key of a Starlark global, kept apart from those that Python gives a meaning, like `__builtins__`."""
    return "$" + name if name.startswith("__") else name
