"""Values as text: `repr`, `str`, the `%` operator and `format`.

Python's own formatting is never given a user's template, because `{0.__class__}` would be a way into Python.
"""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.thread import reserve, spend
from minibuild.starlark.values import Value

_ESCAPES = {code: f"\\x{code:02x}" for code in range(32)} | str.maketrans(
    {'"': '\\"', "\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
)


def join(separator: str, parts: Sequence[str]) -> str:
    """Joins strings within the budget."""
    reserve(sum(map(len, parts)) + len(separator) * len(parts))
    spend(len(parts) >> 1)
    return separator.join(parts)


def to_str(value: object) -> str:
    """Returns `str(value)`."""
    if type(value) is str:
        return value
    return value.as_string() if isinstance(value, Value) else to_repr(value)


def to_display(value: object) -> str:
    """Returns what `print` and `fail` show."""
    return str(value) if isinstance(value, Value) else to_str(value)


def to_repr(value: Any) -> str:
    """Returns `repr(value)`."""
    kind = type(value)
    if kind is str:
        reserve(4 * len(value))
        return f'"{value.translate(_ESCAPES)}"'
    if kind is list or kind is tuple:
        spend(4 * len(value) + 16)
        inside = join(", ", [to_repr(element) for element in value])
        return f"[{inside}]" if kind is list else f"({inside},)" if len(value) == 1 else f"({inside})"
    if kind is dict:
        spend(8 * len(value) + 16)
        return "{" + join(", ", [f"{to_repr(key)}: {to_repr(item)}" for key, item in value.items()]) + "}"
    if kind is float:
        return _float_repr(value)
    if kind is int and value.bit_length() > 64:
        spend(value.bit_length() >> 3)
    return repr(value)


def _float_repr(value: float) -> str:
    if value == math.inf:
        return "+inf"
    # Bazel turns to an exponent one digit later than Python does.
    return _rounded(value, ".1f") if 1e16 <= abs(value) < 1e17 else repr(value)


def _rounded(number: float, specification: str) -> str:
    """Formats as Java does, which starts from the shortest digits, not the exact ones, and rounds halves up."""
    import decimal

    if not number:
        return format(number, specification)
    with decimal.localcontext(decimal.Context(rounding=decimal.ROUND_HALF_UP)):
        text = format(decimal.Decimal(repr(number)), specification)
    return re.sub(r"(?<=[eE][+-])(?=\d$)", "0", text)


_CONVERSION = re.compile(r"%(.?)", re.DOTALL)


def percent(template: str, operand: object) -> str:
    """Returns `template % operand`."""
    arguments = operand if type(operand) is tuple else (operand,)
    spend(4 + (len(template) >> 5) + 4 * template.count("%"))
    parts = _CONVERSION.split(template)
    used = 0
    for position in range(1, len(parts), 2):
        conversion = parts[position]
        if conversion == "%":
            continue
        if not conversion:
            raise EvalError("incomplete format pattern ends with %")
        if conversion not in "srdoxXeEfFgG":
            raise EvalError(
                f"unsupported format character {to_repr(conversion)} in {to_repr(template)}",
                hint="Starlark has no widths, flags or names in % formats; write %% for a percent sign",
            )
        if used == len(arguments):
            raise EvalError(f"not enough arguments for format pattern {to_repr(template)}")
        parts[position] = _convert(conversion, arguments[used])
        used += 1
    if used < len(arguments):
        raise EvalError("not all arguments converted during string formatting")
    return join("", parts)


def _convert(conversion: str, value: Any) -> str:
    if conversion == "s":
        return to_str(value)
    if conversion == "r":
        return to_repr(value)
    if type(value) not in (int, float):
        raise EvalError(f"got {type_name(value)} for '%{conversion}' format, want int or float")
    try:
        if conversion in "doxX":
            return to_repr(int(value)) if conversion == "d" else format(int(value), conversion)
        number = float(value)
    except (OverflowError, ValueError):
        raise EvalError(f"got {to_repr(value)} for '%{conversion}' format, want a finite number") from None
    if not math.isfinite(number) or conversion == "g":
        return _float_repr(number)
    return _float_repr(number).upper() if conversion == "G" else _rounded(number, ".6" + conversion)


_REPLACEMENT = re.compile(r"(\{\{|\}\}|\{[^{}]*\}|[{}])")
_FIELD_SYNTAX = re.compile(r"[.,\[\]]")


def format_braces(template: str, args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    """Returns `template.format(*args, **kwargs)`."""
    spend(4 + (len(template) >> 4) + 4 * (template.count("{") + template.count("}")))
    parts = _REPLACEMENT.split(template)
    automatic = 0
    manual = False
    for position in range(1, len(parts), 2):
        part = parts[position]
        if part in ("{{", "}}"):
            parts[position] = part[0]
            continue
        if len(part) == 1:
            raise EvalError(f"found unmatched '{part}' in format string", hint=f"write {part * 2} for a brace")
        field = part[1:-1]
        if field and not (field.isascii() and field.isdigit() and len(field) < 100):
            parts[position] = to_str(_named_field(field, kwargs))
            continue
        index = int(field) if field else automatic
        automatic += not field
        manual = manual or bool(field)
        if manual and automatic:
            raise EvalError("cannot mix manual and automatic numbering of positional fields")
        if index >= len(args):
            raise EvalError(f"no replacement found for index {index}")
        parts[position] = to_str(args[index])
    return join("", parts)


def _named_field(field: str, kwargs: Mapping[str, object]) -> object:
    if found := _FIELD_SYNTAX.search(field):
        raise EvalError(f"invalid character '{found[0]}' inside replacement field")
    if field not in kwargs:
        is_python = ":" in field or "!" in field
        hint = "Starlark has no conversions or format specifications in braces" if is_python else None
        raise EvalError(f"missing argument '{field}' for format string", hint=hint)
    return kwargs[field]
