"""The operators, indexing and slicing, with Starlark's exact types and within the budget."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from minibuild.errors import did_you_mean
from minibuild.starlark.equality import NUMBERS, equal, to_key
from minibuild.starlark.errors import EvalError, counted, is_unknown, refuse_unknown, type_name
from minibuild.starlark.mutability import check_mutable
from minibuild.starlark.printing import percent, to_repr
from minibuild.starlark.thread import reserve, spend
from minibuild.starlark.values import MISSING, Value, plain

MAX_INT_BITS = 8192
"""Keeps one multiplication quick, and every int within the digits that Python agrees to print."""
_MAX_SHIFT = 512
_SEQUENCES = (list, str, tuple, range)

Binary = Callable[[Any, Any], object]


def bounded(number: int) -> int:
    """Returns an int that is within the limit."""
    if number.bit_length() > 64:
        if number.bit_length() > MAX_INT_BITS:
            raise EvalError(f"integer has more than the limit of {MAX_INT_BITS} bits")
        spend(number.bit_length() >> 5)
    return number


def _overloaded(symbol: str, name: str, left: object, right: object) -> object:
    """Tries the operator methods of operands that are `Value`s. Python's own types are skipped: they allow too much."""
    for receiver, attribute, other in ((left, f"__{name}__", right), (right, f"__r{name}__", left)):
        if isinstance(receiver, Value) and (implementation := getattr(receiver, attribute, None)):
            spend(8)
            result = implementation(other)
            if result is not NotImplemented:
                return result
    raise EvalError(f"unsupported binary operation: {type_name(left)} {symbol} {type_name(right)}")


def _arithmetic(symbol: str, name: str, kinds: tuple[type, ...] = NUMBERS, native: Binary | None = None) -> Binary:
    """Returns an operator that applies to numbers of the given kinds and to host values."""
    compute = native or getattr(operator, f"__{name}__")

    def apply(left: Any, right: Any) -> object:
        if type(left) not in kinds or type(right) not in kinds:
            return _overloaded(symbol, name, left, right)
        if name.endswith("shift"):
            if right < 0:
                raise EvalError(f"negative shift count: {right}")
            check_int32("shift count", right)
            if right >= _MAX_SHIFT and symbol == "<<":
                raise EvalError(f"shift count too large: {right}; the limit is {_MAX_SHIFT - 1}")
        try:
            result = compute(left, right)
        except ZeroDivisionError:
            kind = "integer" if type(left) is type(right) is int and symbol != "/" else "floating-point"
            raise EvalError(f"{kind} {'modulo' if symbol == '%' else 'division'} by zero") from None
        except OverflowError:
            raise EvalError("int too large to convert to float") from None
        return bounded(result) if type(result) is int else result

    return apply


def _floor_divide(left: float, right: float) -> float:
    """Bazel floors the rounded quotient, and Python the exact one: `1 // 0.1` is 10 in one, and 9 in the other."""
    if type(left) is type(right) is int:
        return left // right
    quotient = left / right
    return quotient // 1 if math.isfinite(quotient) else quotient


def _remainder(left: float, right: float) -> float:
    """A zero has the sign of the dividend in Bazel, and of the divisor in Python."""
    result = left % right
    return math.copysign(0.0, left) if type(result) is float and not result else result


_add_numbers = _arithmetic("+", "add")
_multiply_numbers = _arithmetic("*", "mul")
_modulo_numbers = _arithmetic("%", "mod", native=_remainder)
_or_numbers = _arithmetic("|", "or", (int,))


def add(left: Any, right: Any) -> object:
    kind = type(left)
    if kind is type(right) and (kind is str or kind is list or kind is tuple):
        size = len(left) + len(right)
        if size > 127:
            reserve(size if kind is str else 8 * size)
        return left + right
    return _add_numbers(left, right)


def multiply(left: Any, right: Any) -> object:
    sequence, times = (right, left) if type(left) is int else (left, right)
    if type(times) is not int or type(sequence) not in (str, list, tuple):
        return _multiply_numbers(left, right)
    times = max(times, 0) if sequence else 0
    reserve(len(sequence) * times * (1 if type(sequence) is str else 8))
    return sequence * times


def modulo(left: Any, right: Any) -> object:
    return percent(left, right) if type(left) is str else _modulo_numbers(left, right)


def union(left: Any, right: Any) -> object:
    left, right = plain(left), plain(right)
    if type(left) is dict and type(right) is dict:
        reserve(64 * (len(left) + len(right)))
        return left | right
    return _or_numbers(left, right)


BINARY: dict[str, Binary] = {
    "+": add,
    "-": _arithmetic("-", "sub"),
    "*": multiply,
    "/": _arithmetic("/", "truediv"),
    "//": _arithmetic("//", "floordiv", native=_floor_divide),
    "%": modulo,
    "|": union,
    "&": _arithmetic("&", "and", (int,)),
    "^": _arithmetic("^", "xor", (int,)),
    "<<": _arithmetic("<<", "lshift", (int,)),
    ">>": _arithmetic(">>", "rshift", (int,)),
}
_IN_PLACE = {"+": "__iadd__", "-": "__isub__", "|": "__ior__", "&": "__iand__", "^": "__ixor__"}


def augment(symbol: str, left: Any, right: Any) -> object:
    """Returns the value that `left op= right` assigns. Lists, dicts and sets change in place."""
    kind = type(left)
    if kind is type(right):
        if kind is list and symbol == "+":
            check_mutable(left)
            reserve_growth(left, len(right))
            left += right
            return left
        if kind is dict and symbol == "|":
            check_mutable(left)
            reserve(64 * len(right))
            left |= right
            return left
        if isinstance(left, Value) and (in_place := getattr(left, _IN_PLACE.get(symbol, ""), None)):
            return in_place(right)
    return BINARY[symbol](left, right)


def reserve_growth(growing: list[object], extra: int) -> None:
    """Charges for extending a list. A small extension pays only for itself, or building a list would be quadratic."""
    reserve(8 * (extra + len(growing) if 4 * extra > len(growing) else extra))


def unary(symbol: str, operand: Any) -> object:
    if symbol == "~" and type(operand) is int:
        return ~operand
    if symbol != "~" and type(operand) in NUMBERS:
        return -operand if symbol == "-" else operand
    if is_unknown(operand):
        return operand
    raise EvalError(f"unsupported unary operation: {symbol}{type_name(operand)}")


def find(sequence: Sequence[object], wanted: object, start: int, end: int) -> int:
    """Returns the first position of a value within the bounds, or -1."""
    if type(wanted) is str:
        try:
            position = sequence.index(wanted, start, end)
        except ValueError:
            position = -1
        spend(max((end if position < 0 else position) - start, 0) * (32 + (len(wanted) >> 2)) >> 7)
        return position
    for position in range(start, end):
        if equal(sequence[position], wanted):
            spend(2 * (position - start))
            return position
    spend(2 * max(end - start, 0))
    return -1


def is_in(wanted: Any, container: Any) -> bool:
    kind = type(container)
    if kind is dict:
        found = to_key(wanted) in container
        if not found and container and type(wanted) is not str:
            refuse_unknown((wanted,))
        return found
    if kind is list or kind is tuple:
        return find(container, wanted, 0, len(container)) >= 0
    if kind is str:
        if type(wanted) is not str:
            refuse_unknown((wanted,))
            raise EvalError(f"'in <string>' requires string as left operand, not '{type_name(wanted)}'")
        spend(len(container) >> 6)
        return wanted in container
    if kind is range:
        return type(wanted) is int and wanted in container
    if isinstance(container, Value) and hasattr(container, "__contains__"):
        return bool(container.__contains__(wanted))
    raise EvalError(f"unsupported binary operation: {type_name(wanted)} in {type_name(container)}")


def checked_position(sequence: Sequence[object], position: object) -> int:
    """Returns an index that is valid for the sequence."""
    if type(position) is not int:
        refuse_unknown((position,))
        raise EvalError(f"got {type_name(position)} for {type_name(sequence)} index, want int")
    if not -len(sequence) <= position < len(sequence):
        size = counted(len(sequence), "element")
        raise EvalError(f"index out of range (index is {position}, but sequence has {size})")
    return position


def missing_key(container: dict[Any, object], key: object) -> EvalError:
    comparable = type(key) is str and len(key) < 200 and len(container) < 1000
    hint = did_you_mean(str(key), [known for known in container if type(known) is str]) if comparable else None
    return EvalError(f"key {to_repr(key)} not found in dictionary", hint=hint)


def index(container: Any, key: Any) -> object:
    kind = type(container)
    if kind is dict:
        found = container.get(to_key(key), MISSING)
        if found is MISSING:
            if is_unknown(key):
                return key
            raise missing_key(container, key)
        return found
    if kind in _SEQUENCES:
        return container[checked_position(container, key)]
    if isinstance(container, Value) and hasattr(container, "__getitem__"):
        try:
            return container[key]
        except LookupError:
            raise EvalError(f"key {to_repr(key)} not found in {type_name(container)}") from None
    raise EvalError(f"type '{type_name(container)}' has no operator []({type_name(key)})")


def slice_of(sequence: Any, start: Any, stop: Any, step: Any) -> object:
    kind = type(sequence)
    if kind not in _SEQUENCES:
        raise EvalError(f"invalid slice operand: {type_name(sequence)}")
    for name, bound in (("start index", start), ("end index", stop), ("slice step", step)):
        if bound is not None:
            if type(bound) is not int:
                raise EvalError(f"got {type_name(bound)} for {name}, want int")
            check_int32(name, bound)
    if step == 0:
        raise EvalError("slice step cannot be zero")
    result = sequence[start:stop:step]
    if kind is range:
        bounded(result.step)
    else:
        reserve(len(result) * (1 if kind is str else 8))
    return result


def check_int32(name: str, number: int) -> None:
    """Bazel holds positions and counts in 32 bits. Python would overflow a little later."""
    if not -(1 << 31) <= number < 1 << 31:
        raise EvalError(f"got {number} for {name}, want value in signed 32-bit range")


class Assignable:
    """Wraps the `x` of a target `x[k]`, so that Python can assign to it anywhere, even inside a tuple of targets."""

    __slots__ = ("_container",)

    def __init__(self, container: Any) -> None:
        self._container = container

    def __setitem__(self, key: object, value: object) -> None:
        container = self._container
        if type(container) is dict:
            key = to_key(key)
        elif type(container) is list:
            key = checked_position(container, key)
        else:
            raise EvalError(f"can only assign an element in a dictionary or a list, not in a '{type_name(container)}'")
        check_mutable(container)
        container[key] = value
