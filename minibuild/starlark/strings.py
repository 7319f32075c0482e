"""The methods of strings."""

from __future__ import annotations

import re
from collections.abc import Callable

from minibuild.starlark.errors import EvalError, refuse_unknown, type_name
from minibuild.starlark.iteration import elements
from minibuild.starlark.operators import check_int32
from minibuild.starlark.printing import format_braces, join
from minibuild.starlark.thread import reserve, spend
from minibuild.starlark.values import MethodTable

STRING_METHODS = MethodTable(pure=True)
_WHITESPACE = " \t\n\v\f\r\x1c\x1d\x1e\x1f\x85"
_BYTES_A_PIECE = 64
_LINE = re.compile(r"(?!\Z)([^\r\n]*)(?:\r\n|\r|\n|\Z)")


def _on_ascii(name: str, operation: Callable[[bytes], bytes | bool]) -> None:
    """Adds a method about case or kind of character. Bazel's know only ASCII, as those of Python's bytes do."""

    def apply(text: str, /) -> str | bool:
        spend(len(text) >> 4)
        result = operation(text.encode("utf-8", "surrogatepass"))
        return result if isinstance(result, bool) else result.decode("utf-8", "surrogatepass")

    STRING_METHODS.add(apply, name)


for _name in ("capitalize", "lower", "title", "upper"):
    _on_ascii(_name, getattr(bytes, _name))
for _name in ("isalnum", "isalpha", "isdigit", "islower", "isspace", "istitle", "isupper"):
    _on_ascii(_name, getattr(bytes, _name))


def bounds(length: int, start: int | None, end: int | None) -> tuple[int, int]:
    """Returns the positions that optional, perhaps negative, bounds stand for. The end is never before the start."""
    if start is None and end is None:
        return 0, length
    check_int32("start", start or 0)
    check_int32("end", end or 0)
    first, last, _ = slice(start, end).indices(length)
    return first, max(first, last)


@STRING_METHODS.add
def _count(text: str, sub: str, start: int | None = None, end: int | None = None, /) -> int:
    start, end = bounds(len(text), start, end)
    spend((end - start) >> 5)
    return text.count(sub, start, end)


@STRING_METHODS.add
def _elems(text: str, /) -> list[str]:
    reserve(16 * len(text))
    return list(text)


@STRING_METHODS.add
def _find(text: str, sub: str, start: int | None = None, end: int | None = None, /) -> int:
    start, end = bounds(len(text), start, end)
    position = text.find(sub, start, end)
    spend(((end if position < 0 else position + len(sub)) - start) >> 6)
    return position


@STRING_METHODS.add
def _rfind(text: str, sub: str, start: int | None = None, end: int | None = None, /) -> int:
    start, end = bounds(len(text), start, end)
    position = text.rfind(sub, start, end)
    spend((end - max(position, start)) >> 6)
    return position


def _found(position: int) -> int:
    if position < 0:
        raise EvalError("substring not found")
    return position


@STRING_METHODS.add
def _index(text: str, sub: str, start: int | None = None, end: int | None = None, /) -> int:
    return _found(_find(text, sub, start, end))


@STRING_METHODS.add
def _rindex(text: str, sub: str, start: int | None = None, end: int | None = None, /) -> int:
    return _found(_rfind(text, sub, start, end))


def _charge_affixes(sub: str | tuple[str, ...]) -> None:
    spend((len(sub) if isinstance(sub, str) else sum(map(len, sub))) >> 7)


@STRING_METHODS.add
def _startswith(text: str, sub: str | tuple[str, ...], start: int | None = None, end: int | None = None, /) -> bool:
    _charge_affixes(sub)
    return text.startswith(sub, *bounds(len(text), start, end))


@STRING_METHODS.add
def _endswith(text: str, sub: str | tuple[str, ...], start: int | None = None, end: int | None = None, /) -> bool:
    _charge_affixes(sub)
    return text.endswith(sub, *bounds(len(text), start, end))


@STRING_METHODS.add
def _format(text: str, /, *args: object, **kwargs: object) -> str:
    return format_braces(text, args, kwargs)


@STRING_METHODS.add
def _join(separator: str, iterable: object, /) -> str:
    parts = elements(iterable)
    for position, part in enumerate(parts):
        if type(part) is not str:
            refuse_unknown((part,))
            raise EvalError(f"expected string for sequence element {position}, got '{type_name(part)}'")
    return join(separator, parts)


def _strippable(text: str, chars: str | None) -> str:
    chars = _WHITESPACE if chars is None else chars
    spend(len(text) * (1 + (len(chars) >> 6)) >> 5)
    return chars


@STRING_METHODS.add
def _strip(text: str, chars: str | None = None, /) -> str:
    return text.strip(_strippable(text, chars))


@STRING_METHODS.add
def _lstrip(text: str, chars: str | None = None, /) -> str:
    return text.lstrip(_strippable(text, chars))


@STRING_METHODS.add
def _rstrip(text: str, chars: str | None = None, /) -> str:
    return text.rstrip(_strippable(text, chars))


@STRING_METHODS.add
def _removeprefix(text: str, prefix: str, /) -> str:
    reserve(len(text))
    return text.removeprefix(prefix)


@STRING_METHODS.add
def _removesuffix(text: str, suffix: str, /) -> str:
    reserve(len(text))
    return text.removesuffix(suffix)


@STRING_METHODS.add
def _replace(text: str, old: str, new: str, count: int = -1, /) -> str:
    check_int32("count", count)
    matches = text.count(old) if count < 0 else min(count, text.count(old))
    spend((len(text) >> 5) + (matches >> 2))
    reserve(len(text) + matches * (len(new) - len(old)))
    return text.replace(old, new, count)


def _prepare_split(text: str, separator: str, limit: int | None) -> int:
    """Returns the most splits to make, in Python's terms."""
    if not separator:
        raise EvalError("empty separator")
    limit = -1 if limit is None else limit
    check_int32("maxsplit", limit)
    spend(len(text) >> 6)
    reserve(len(text) + _BYTES_A_PIECE * (limit if 0 <= limit < 2 else text.count(separator)))
    return limit


@STRING_METHODS.add
def _partition(text: str, sep: str, /) -> tuple[str, str, str]:
    _prepare_split(text, sep, 1)
    return text.partition(sep)


@STRING_METHODS.add
def _rpartition(text: str, sep: str, /) -> tuple[str, str, str]:
    _prepare_split(text, sep, 1)
    return text.rpartition(sep)


@STRING_METHODS.add
def _split(text: str, /, sep: str, maxsplit: int | None = None) -> list[str]:
    return text.split(sep, _prepare_split(text, sep, maxsplit))


@STRING_METHODS.add
def _rsplit(text: str, /, sep: str, maxsplit: int | None = None) -> list[str]:
    return text.rsplit(sep, _prepare_split(text, sep, maxsplit))


@STRING_METHODS.add
def _splitlines(text: str, keepends: bool = False, /) -> list[str]:
    # Python's own also splits at form feeds and at several Unicode characters.
    lines = text.count("\n") + text.count("\r")
    reserve(len(text) + _BYTES_A_PIECE * lines)
    spend((len(text) >> 3) + 4 * lines)
    return [line[0 if keepends else 1] for line in _LINE.finditer(text)]
