"""The tables of a TOML file, whose values are checked as they are read, with errors that point at the key."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from minibuild.errors import Location, UsageError, did_you_mean
from minibuild.text_files import read_text

MAX_VALUES = 10_000
DEEPEST_NESTING = 50

_TYPE_NAMES = {bool: "true or false", int: "a number", str: "a string", list: "a list", dict: "a table"}
_HINTS = {
    "\u2018\u2019\u201c\u201d\xa0\u202f": "use straight quotes and plain spaces",
    "\udc91\udc92\udc93\udc94\udca0": "save the file as UTF-8, with straight quotes and plain spaces",
    "\\": "write a path with forward slashes, and a regular expression in single quotes",
}


class Table:
    def __init__(self, values: Mapping[str, Any], lines: list[str], location: Location) -> None:
        self.values = values
        self.location = location
        self._lines = lines

    def check(self, types: Mapping[str, type]) -> None:
        for key, value in self.values.items():
            if key not in types:
                raise self.error(key, f"there is no setting '{key}'", did_you_mean(key, types))
            if type(value) is not types[key]:
                raise self.error(key, f"'{key}' must be {_TYPE_NAMES[types[key]]}")

    def table(self, key: str) -> Table:
        """Is empty if the key has no table."""
        value = self.values.get(key)
        return Table(value if isinstance(value, dict) else {}, self._lines, self.locate(key))

    def tables(self) -> Iterator[tuple[str, Table]]:
        return ((key, self.table(key)) for key in self.values)

    def texts(self) -> dict[str, str]:
        """Returns the values, which must all be strings."""
        for key, value in self.values.items():
            if not (isinstance(value, str) and value):
                hint = "quote a key that has dots" if isinstance(value, dict) else None
                raise self.error(key, f"'{key}' must be a string that is not empty", hint)
        return dict(self.values)

    def error(self, key: str, message: str, hint: str | None = None) -> UsageError:
        return UsageError(message, self.locate(key), hint)

    def locate(self, key: str) -> Location:
        """tomli keeps no places, so this finds the first line, from the table's own, that uses the word as a key."""
        as_key = re.compile(rf"""^[^#]*?(?<![\w/-]){re.escape(key)}["']?\s*[=.\]]""")
        numbers = range(self.location.line, len(self._lines) + 1)
        candidates = (number for number in numbers if key in self._lines[number - 1])
        line = next((number for number in candidates if as_key.match(self._lines[number - 1])), self.location.line)
        return self.location._replace(line=line)


def read_table(path: str, shown: str, keys: Iterable[str] = ()) -> Table:
    """`keys` lead to the table that is ours, in a file that is shared."""
    import tomli

    try:
        text = read_text(path, shown, UsageError)
    except OSError as error:
        raise UsageError(f"cannot read {shown}: {error.strerror}") from None
    try:
        table = Table(tomli.loads(text), text.split("\n"), Location(shown, 1, 1))
    except tomli.TOMLDecodeError as error:
        line = "".join(text.split("\n")[error.lineno - 1 : error.lineno])
        hint = next((hint for characters, hint in _HINTS.items() if set(characters) & set(line)), None)
        raise UsageError(error.msg, Location(shown, error.lineno, error.colno), hint) from None
    except RecursionError:
        raise UsageError(f"values are nested more than {DEEPEST_NESTING} deep", Location(shown)) from None
    except ValueError:
        raise UsageError("a number is too large", Location(shown)) from None
    for key in keys:
        if not isinstance(table.values.get(key, {}), dict):
            raise table.error(key, f"'{key}' must be a table")
        table = table.table(key)
    _check_values(table)
    return table


def _check_values(table: Table) -> None:
    """Values become paths, flags and Starlark's constants, none of which can hold all that TOML can."""
    pending = [(key, value, 0) for key, value in table.values.items()]
    for count, (key, value, depth) in enumerate(pending):
        if count >= MAX_VALUES:
            raise table.error(key, f"the file has more than the limit of {MAX_VALUES:,} values")
        if depth > DEEPEST_NESTING:
            raise table.error(key, f"values are nested more than {DEEPEST_NESTING} deep")
        if "\0" in key or (isinstance(value, str) and "\0" in value):
            raise table.error(key, "a string cannot have the character U+0000")
        if isinstance(value, dict):
            pending += ((name, element, depth + 1) for name, element in value.items())
        elif isinstance(value, list):
            pending += ((key, element, depth + 1) for element in value)
        elif isinstance(value, int) and value.bit_length() > 64:
            raise table.error(key, "a number is too large")
        elif not isinstance(value, str | int | float):
            raise table.error(key, f"'{key}' cannot be a date or a time", "put it in quotes")
