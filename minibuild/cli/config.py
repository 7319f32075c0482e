"""minibuild.toml, the optional file of a workspace's settings."""

from __future__ import annotations

import os
from typing import NamedTuple

from minibuild.errors import Location, UsageError, did_you_mean
from minibuild.loading.sources import decode_text

FILE_NAME = "minibuild.toml"
FORMAT_VERSION = 1
_TYPES = {"version": (int, "a number"), "python": (str, "a string")}


class Config(NamedTuple):
    python: str | None = None


def read_config(workspace: str) -> Config:
    path = f"{workspace}/{FILE_NAME}"
    if not os.path.isfile(path):
        return Config()
    import tomli

    with open(path, "rb") as file:
        text = decode_text(file.read())
    try:
        table = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise UsageError(error.msg, Location(FILE_NAME, error.lineno, error.colno)) from None
    for key, value in table.items():
        if key not in _TYPES:
            raise UsageError(f"there is no setting '{key}'", _locate(key, text), did_you_mean(key, _TYPES))
        if type(value) is not _TYPES[key][0]:
            raise UsageError(f"'{key}' must be {_TYPES[key][1]}", _locate(key, text))
    if table.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        hint = f"this minibuild reads version {FORMAT_VERSION}: upgrade it"
        raise UsageError(f"the file has format version {table['version']}", _locate("version", text), hint)
    return Config(table.get("python"))


def _locate(key: str, text: str) -> Location:
    lines = (number for number, line in enumerate(text.split("\n"), 1) if line.lstrip(" \t[\"'").startswith(key))
    return Location(FILE_NAME, next(lines, 1), 1)
