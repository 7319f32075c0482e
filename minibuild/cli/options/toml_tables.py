"""The tables of a TOML file, whose values are checked as they are read, with errors that point at the key."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from minibuild.errors import Location, UsageError, did_you_mean
from minibuild.loading.sources import decode_text

_TYPE_NAMES = {bool: "true or false", int: "a number", str: "a string", list: "a list", dict: "a table"}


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
        line = next((number for number in numbers if as_key.match(self._lines[number - 1])), self.location.line)
        return self.location._replace(line=line)


def read_table(path: str, shown: str) -> Table:
    import tomli

    try:
        with open(path, "rb") as file:
            text = decode_text(file.read())
    except OSError as error:
        raise UsageError(f"cannot read {shown}: {error.strerror}") from None
    try:
        return Table(tomli.loads(text), text.split("\n"), Location(shown, 1, 1))
    except tomli.TOMLDecodeError as error:
        hint = "use straight quotes and plain spaces" if re.search("[\u2018\u2019\u201c\u201d\xa0]", text) else None
        raise UsageError(error.msg, Location(shown, error.lineno, error.colno), hint) from None
