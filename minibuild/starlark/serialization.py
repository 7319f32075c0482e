"""The `json` and `proto` modules."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from typing import Any

from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.iteration import elements
from minibuild.starlark.operators import bounded
from minibuild.starlark.printing import join, to_repr
from minibuild.starlark.sets import Set
from minibuild.starlark.thread import reserve, spend
from minibuild.starlark.values import MISSING, Builtin, Namespace, Value, method, plain

_JSON_ESCAPES = {code: f"\\u{code:04x}" for code in range(32)} | str.maketrans(
    {'"': '\\"', "\\": "\\\\", "\b": "\\b", "\f": "\\f", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)
_JSON_ESCAPE = r"\\(?i:ud[89ab]\w\w\\ud[c-f]\w\w|(?P<half>ud[89a-f][\da-f]{2})|.)"
_PROTO_ESCAPES = str.maketrans({'"': '\\"', "\\": "\\\\", "\n": "\\n"})
_JSON_TOKEN = r'"[^"\\]*(?:\\.[^"\\]*)*"|\[\s*\]|\{\s*\}|[\[\]{},:]|[^\s\[\]{},:"]+'


class StructBase(Value):
    """The part of a struct that the encoders need: its fields. It takes ownership of the dict that it is given."""

    __slots__ = ("values",)
    type_name = "struct"

    def __init__(self, fields: dict[str, object]) -> None:
        self.values = fields

    @method
    def to_json(self) -> str:
        return encode_json(self)

    @method
    def to_proto(self) -> str:
        return encode_proto(self)


def encode_json(x: Any, /) -> str:
    spend(8)
    kind = type(x := plain(x))
    if x is None or kind is bool:
        return "null" if x is None else "true" if x else "false"
    if kind is str:
        reserve(6 * len(x))
        return f'"{x.translate(_JSON_ESCAPES)}"'
    if kind is float and not math.isfinite(x):
        raise EvalError(f"cannot encode non-finite float {to_repr(x)}")
    if kind is int or kind is float:
        return to_repr(x)
    if kind in (list, tuple, range, Set):
        return "[" + join(",", [encode_json(element) for element in elements(x)]) + "]"
    if kind is not dict and not isinstance(x, StructBase):
        raise EvalError(f"cannot encode {type_name(x)} as JSON")
    entries = x if kind is dict else x.values
    for key in entries:
        if type(key) is not str:
            raise EvalError(f"dict has {type_name(key)} key, want string")
    return "{" + join(",", [f"{encode_json(key)}:{encode_json(entries[key])}" for key in sorted(entries)]) + "}"


def _decode(x: str, /, default: object = MISSING) -> object:
    import json

    def refuse(word: str) -> None:
        raise ValueError(f"unexpected {word}")

    reserve(24 * len(x))
    spend(len(x))
    # Half of a surrogate pair could never be written to a file or a command line.
    x = re.sub(_JSON_ESCAPE, lambda escape: "\ufffd" if escape["half"] else escape[0], x)
    try:
        return json.loads(x, parse_constant=refuse, parse_int=lambda digits: bounded(int(digits)))
    except ValueError as error:
        if default is MISSING:
            raise EvalError(f"invalid JSON: {error}") from None
        return default


def _indent(s: str, /, *, prefix: str = "", indent: str = "\t") -> str:
    _decode(s)
    parts = []
    depth = 0
    for token in re.findall(_JSON_TOKEN, s):
        spend(4)
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token in ("[", "{", ",", "]", "}"):
            reserve(len(prefix) + len(indent) * depth)
            line_break = f"\n{prefix}{indent * depth}"
            parts.append(line_break + token if token in "]}" else token + line_break)
        elif token[0] in "[{":
            parts.append(token[0] + token[-1])
        else:
            parts.append(": " if token == ":" else token)
    return join("", parts)


def _encode_indent(x: object, /, *, prefix: str = "", indent: str = "\t") -> str:
    return _indent(encode_json(x), prefix=prefix, indent=indent)


def encode_proto(x: StructBase, /) -> str:
    return join("", list(_proto_message(x.values, "")))


def _proto_message(fields: dict[str, object], margin: str) -> Iterator[str]:
    for name in sorted(fields):
        value = fields[name]
        if type(value) is dict:
            for key, item in value.items():
                if type(item) in (list, tuple, range, dict):
                    raise _not_a_field(name, item)
                yield from _proto_field(name, StructBase({"key": key, "value": item}), margin)
        elif type(value) in (list, tuple, range):
            for item in elements(value):
                yield from _proto_field(name, item, margin)
        elif value is not None:
            yield from _proto_field(name, value, margin)


def _proto_field(name: str, value: Any, margin: str) -> Iterator[str]:
    spend(8 + len(margin) + (len(name) >> 6))
    if isinstance(value, StructBase):
        yield f"{margin}{name} {{\n"
        yield from _proto_message(value.values, margin + "  ")
        yield f"{margin}}}\n"
    elif type(value) is str:
        reserve(2 * len(value))
        yield f'{margin}{name}: "{value.translate(_PROTO_ESCAPES)}"\n'
    elif type(value) in (bool, int, float):
        yield f"{margin}{name}: {to_repr(value).lower().removeprefix('+')}\n"
    else:
        raise _not_a_field(name, value)


def _not_a_field(name: str, value: object) -> EvalError:
    return EvalError(f"in field .{name}: got {type_name(value)}, want string, int, float, bool, or struct")


_JSON_FUNCTIONS: dict[str, Any] = {
    "decode": _decode,
    "encode": encode_json,
    "encode_indent": _encode_indent,
    "indent": _indent,
}
json = Namespace("json", {name: Builtin(name, function) for name, function in _JSON_FUNCTIONS.items()})
proto = Namespace("proto", {"encode_text": Builtin("encode_text", encode_proto)})
