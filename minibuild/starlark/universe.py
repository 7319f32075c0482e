"""The functions that every Starlark file can use."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from minibuild.errors import Location
from minibuild.starlark.attributes import attribute, attribute_names, find_attribute
from minibuild.starlark.containers import update
from minibuild.starlark.equality import sort_keys
from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.iteration import elements, loop
from minibuild.starlark.operators import MAX_INT_BITS, bounded, check_int32
from minibuild.starlark.printing import join, to_display, to_repr, to_str
from minibuild.starlark.sets import Set
from minibuild.starlark.signature import AnyFunction
from minibuild.starlark.thread import current_thread, reserve, spend
from minibuild.starlark.values import MISSING, Builtin, Value, builtin, pure

UNIVERSE: dict[str, Builtin] = {}
_PURE = ("abs", "dict", "enumerate", "float", "hash", "int", "list", "reversed", "set", "sorted", "tuple", "zip")
"""These pass an unknown argument on. `len`, `bool` and `any` do not: code branches on them, so they fail at once."""
_PREFIX_BASES = {"0b": 2, "0o": 8, "0x": 16}
_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_MAX_DIGITS = MAX_INT_BITS // 3
_FLOAT = r"[+-]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?|(inf|infinity|nan))"


def _universal(function: AnyFunction) -> None:
    made = builtin(function)
    UNIVERSE[made.name] = pure(made) if made.name in _PURE else made


@_universal
def _abs(x: int | float, /) -> float:
    return abs(x)


@_universal
def _all(elements: object, /) -> bool:
    return all(loop(elements, 1))


@_universal
def _any(elements: object, /) -> bool:
    return any(loop(elements, 1))


@_universal
def _bool(x: object = False, /) -> bool:
    return bool(x)


@_universal
def _dict(pairs: object = (), /, **kwargs: object) -> dict[object, object]:
    entries: dict[object, object] = {}
    update(entries, pairs, **kwargs)
    return entries


@_universal
def _dir(x: object, /) -> list[str]:
    names = attribute_names(x)
    spend(len(names))
    return names


@_universal
def _enumerate(list: object, start: int = 0) -> Sequence[tuple[int, object]]:
    items = elements(list)
    reserve(96 * len(items))
    check_int32("start", start)
    return [*enumerate(items, start)]


@_universal
def _fail(*args: object, msg: object = None, attr: str | None = None, sep: str = " ") -> None:
    message = join(sep, [to_display(part) for part in (args if msg is None else (msg, *args))])
    raise EvalError(message if attr is None else f"attribute {attr}: {message}")


@_universal
def _float(x: str | bool | int | float = 0.0, /) -> float:
    if not isinstance(x, str):
        try:
            return float(x)
        except OverflowError:
            raise EvalError("int too large to convert to float") from None
    spend(len(x) >> 2)
    literal = re.fullmatch(_FLOAT, x, re.IGNORECASE | re.ASCII)
    if not literal:
        raise EvalError(f"invalid float literal: {to_repr(x)}")
    if math.isinf(float(x)) and not literal[1]:
        raise EvalError("floating-point number too large")
    return float(x)


@_universal
def _getattr(x: object, name: str, default: object = MISSING, /) -> object:
    if default is MISSING:
        return attribute(x, name)
    found = find_attribute(x, name)
    return default if found is MISSING else found


@_universal
def _hasattr(x: object, name: str, /) -> bool:
    return find_attribute(x, name) is not MISSING


@_universal
def _hash(value: str, /) -> int:
    """Java's hash of the string's bytes, which is what Bazel gives: macros put it in the names of targets."""
    spend(len(value))
    result = 0
    for byte in value.encode("utf-8", "surrogatepass"):
        result = (31 * result + byte) & 0xFFFFFFFF
    return result - (1 << 32) if result >> 31 else result


@_universal
def _int(x: str | bool | int | float, /, base: int = MISSING) -> int:
    if isinstance(x, str):
        return _parse_int(x, 10 if base is MISSING else base)
    if base is not MISSING:
        raise EvalError("can't convert non-string with explicit base")
    if isinstance(x, float) and not math.isfinite(x):
        raise EvalError(f"can't convert float {to_repr(x)} to int")
    return int(x)


def _parse_int(text: str, base: int) -> int:
    if base != 0 and not 2 <= base <= 36:
        raise EvalError(f"invalid base {base} (want 2 <= base <= 36)")
    if len(text) > _MAX_DIGITS:
        raise EvalError(f"integer has more than the limit of {_MAX_DIGITS} digits")
    spend(len(text) >> 1)
    digits = text[text.startswith(("+", "-")) :].lower()
    prefix_base = _PREFIX_BASES.get(digits[:2])
    if prefix_base and base in (0, prefix_base):
        base, digits = prefix_base, digits[2:]
    elif base == 0:
        if len(digits) > 1 and digits[0] == "0":
            raise EvalError(f"cannot infer base when string begins with a 0: {to_repr(text)}")
        base = 10
    # Python would also take spaces, underscores and the digits of other scripts.
    if not digits or not text.isascii() or digits.strip(_DIGITS[:base]):
        raise EvalError(f"invalid base-{base} literal: {to_repr(text)}")
    return bounded(int(digits, base) * (-1 if text[0] == "-" else 1))


@_universal
def _len(x: Any, /) -> int:
    if type(x) in (str, list, dict, tuple, range) or (isinstance(x, Value) and hasattr(x, "__len__")):
        return len(x)
    kind = type_name(x)
    raise EvalError(f"{kind} has no len", hint="call .to_list() for its elements" if kind == "depset" else None)


@_universal
def _list(x: object = (), /) -> list[object]:
    return list(elements(x))


def _ranked(iterable: object, key: Callable[..., object] | None) -> tuple[list[object], Callable[[int], Any]]:
    """Returns the elements, and a function from an element's position to what it is ordered by."""
    items = list(elements(iterable))
    if key is not None:
        spend(8 * len(items))
    return items, sort_keys(items if key is None else [key(item) for item in items]).__getitem__


def _extreme(choose: AnyFunction, args: tuple[object, ...], key: Callable[..., object] | None) -> object:
    items, rank = _ranked(args[0] if len(args) == 1 else args, key)
    if not items:
        raise EvalError(f"{choose.__name__}() expected at least one item")
    return items[choose(range(len(items)), key=rank)]


@_universal
def _max(*args: object, key: Callable[..., object] | None = None) -> object:
    return _extreme(max, args, key)


@_universal
def _min(*args: object, key: Callable[..., object] | None = None) -> object:
    return _extreme(min, args, key)


@_universal
def _print(*args: object, sep: str = " ") -> None:
    thread = current_thread()
    message = join(sep, [to_display(part) for part in args])
    spend(500 + len(message))  # Output is slow, and it fills somebody's terminal or disk.
    stack = thread.stack()
    location = stack[-1].location if stack else Location("<builtin>")
    if thread.on_print is None:
        print(f"DEBUG: {location}: {message}", file=sys.stderr)
    else:
        thread.on_print(location, message)


@_universal
def _range(start_or_stop: int, stop: int | None = None, step: int = 1, /) -> range:
    start, stop = (0, start_or_stop) if stop is None else (start_or_stop, stop)
    for name, number in (("start", start), ("stop", stop), ("step", step)):
        check_int32(name, number)
    if step == 0:
        raise EvalError("step cannot be 0")
    return range(start, stop, step)


@_universal
def _repr(x: object, /) -> str:
    return to_repr(x)


@_universal
def _reversed(sequence: object, /) -> list[object]:
    return list(reversed(elements(sequence)))


@_universal
def _set(elements: object = (), /) -> Set:
    return Set(elements)


@_universal
def _sorted(iterable: object, /, key: Callable[..., object] | None = None, *, reverse: bool = False) -> list[object]:
    items, rank = _ranked(iterable, key)
    return [items[position] for position in sorted(range(len(items)), key=rank, reverse=reverse)]


@_universal
def _str(x: object, /) -> str:
    return to_str(x)


@_universal
def _tuple(x: object = (), /) -> tuple[object, ...]:
    return tuple(elements(x))


@_universal
def _type(x: object, /) -> str:
    return type_name(x)


@_universal
def _zip(*args: object) -> list[tuple[object, ...]]:
    columns = [column if type(column) is range else elements(column) for column in args]
    reserve(min(map(len, columns), default=0) * (56 + 40 * len(columns)))
    return list(zip(*columns, strict=False))
