"""The methods of lists and dicts."""

from __future__ import annotations

from typing import Any

from minibuild.starlark.equality import from_key, keys_of, to_key
from minibuild.starlark.errors import EvalError, is_unknown, type_name
from minibuild.starlark.iteration import elements
from minibuild.starlark.mutability import check_mutable
from minibuild.starlark.operators import check_int32, checked_position, find, missing_key, reserve_growth
from minibuild.starlark.printing import to_repr
from minibuild.starlark.strings import bounds
from minibuild.starlark.thread import reserve, spend
from minibuild.starlark.values import MISSING, MethodTable, plain

LIST_METHODS = MethodTable()
DICT_METHODS = MethodTable()


@LIST_METHODS.add
@DICT_METHODS.add
def _clear(container: list[object] | dict[object, object], /) -> None:
    check_mutable(container)
    container.clear()


@LIST_METHODS.add
def _append(items: list[object], item: object, /) -> None:
    check_mutable(items)
    items.append(item)


@LIST_METHODS.add
def _extend(items: list[object], iterable: object, /) -> None:
    extra = elements(iterable)
    check_mutable(items)
    reserve_growth(items, len(extra))
    items.extend(extra)


@LIST_METHODS.add
def _index(items: list[object], x: object, /, start: int | None = None, end: int | None = None) -> int:
    position = find(items, x, *bounds(len(items), start, end))
    if position < 0:
        raise EvalError(f"item {to_repr(x)} not found in list")
    return position


@LIST_METHODS.add
def _insert(items: list[object], index: int, item: object, /) -> None:
    check_int32("index", index)
    check_mutable(items)
    spend(len(items) >> 7)
    items.insert(index, item)


def _pop_item(items: list[object], i: int | None = -1, /) -> object:
    position = checked_position(items, -1 if i is None else i) % len(items)
    check_mutable(items)
    spend((len(items) - position) >> 7)
    return items.pop(position)


LIST_METHODS.add(_pop_item, name="pop")


@LIST_METHODS.add
def _remove(items: list[object], x: object, /) -> None:
    _pop_item(items, _index(items, x))


@DICT_METHODS.add
def _get(entries: dict[object, object], key: object, /, default: object = None) -> object:
    if entries and type(key) is not str and is_unknown(key):
        return entries.get(key, key)  # It may equal any key, so the default would be a guess.
    return entries.get(to_key(key), default)


@DICT_METHODS.add
def _items(entries: dict[object, object], /) -> list[tuple[object, object]]:
    reserve(64 * len(entries))
    return list(zip(keys_of(entries), entries.values(), strict=True))


@DICT_METHODS.add
def _keys(entries: dict[object, object], /) -> list[object]:
    return keys_of(entries)


@DICT_METHODS.add
def _values(entries: dict[object, object], /) -> list[object]:
    reserve(16 * len(entries))
    return list(entries.values())


@DICT_METHODS.add
def _pop(entries: dict[object, object], key: object, /, default: object = MISSING) -> object:
    check_mutable(entries)
    value = entries.pop(to_key(key), default)
    if value is MISSING:
        raise missing_key(entries, key)
    return value


@DICT_METHODS.add
def _popitem(entries: dict[object, object], /) -> tuple[object, object]:
    check_mutable(entries)
    if not entries:
        raise EvalError("popitem: empty dictionary")
    spend(len(entries) >> 7)  # Python steps over the entries already taken from the front.
    first = next(iter(entries))
    return from_key(first), entries.pop(first)


@DICT_METHODS.add
def _setdefault(entries: dict[object, object], key: object, /, default: object = None) -> object:
    check_mutable(entries)
    return entries.setdefault(to_key(key), default)


@DICT_METHODS.add
def update(entries: dict[Any, object], pairs: object = (), /, **kwargs: object) -> None:
    check_mutable(entries)
    if type(pairs := plain(pairs)) is dict:
        reserve(64 * len(pairs))
        entries.update(pairs)
    else:
        for position, pair in enumerate(elements(pairs)):
            spend(4)
            if type(pair) is str or not hasattr(pair, "__iter__"):
                raise EvalError(f"dictionary update element #{position} is not iterable (got {type_name(pair)})")
            parts = elements(pair)
            if len(parts) != 2:
                raise EvalError(f"dictionary update element #{position} has length {len(parts)}, want 2")
            entries[to_key(parts[0])] = parts[1]
    entries.update(kwargs)
