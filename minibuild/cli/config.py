"""minibuild.toml, the optional file of a workspace's settings."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from minibuild.cli import values
from minibuild.errors import Location, UsageError, did_you_mean
from minibuild.loading.sources import decode_text
from minibuild.loading.supplies import Supply

FILE_NAME = "minibuild.toml"
FORMAT_VERSION = 1
_SETTINGS = {"version": int, "python": str, "flags": list, "local_devices": str, "repositories": dict, "preload": list}
_SUPPLIES = {"path": str, "distribution": str, "constants": dict}
_TYPE_NAMES = {int: "a number", str: "a string", list: "a list", dict: "a table"}


class Config(NamedTuple):
    python: str | None = None
    flags: tuple[str, ...] = ()
    repositories: Mapping[str, Supply] = {}
    local_devices: Mapping[str, int] | None = None
    preload: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    """The files that all this came from."""


def read_config(workspace: str, profile: str | None = None) -> Config:
    """A profile is laid over the workspace's own file."""
    path = f"{workspace}/{FILE_NAME}"
    own = _ConfigFile(path, FILE_NAME).read() if os.path.isfile(path) else Config()
    if not profile:
        return own
    path = os.path.abspath(os.path.expanduser(profile))
    over = _ConfigFile(f"{path}/{FILE_NAME}" if os.path.isdir(path) else path, profile).read()
    return Config(
        over.python or own.python,
        own.flags + over.flags,
        {**own.repositories, **over.repositories},
        own.local_devices if over.local_devices is None else over.local_devices,
        tuple(dict.fromkeys(own.preload + over.preload)),
        own.paths + over.paths,
    )


class _ConfigFile:
    def __init__(self, path: str, shown: str) -> None:
        self._folder = os.path.dirname(path)
        self._path = path
        self._shown = shown
        try:
            with open(path, "rb") as file:
                self._text = decode_text(file.read())
        except OSError as error:
            raise UsageError(f"cannot read {shown}: {error.strerror}") from None

    def read(self) -> Config:
        import tomli

        try:
            table = tomli.loads(self._text)
        except tomli.TOMLDecodeError as error:
            pasted = re.search("[\u2018\u2019\u201c\u201d\xa0]", self._text)
            hint = "use straight quotes and plain spaces" if pasted else None
            raise UsageError(error.msg, Location(self._shown, error.lineno, error.colno), hint) from None
        if type(version := table.get("version")) is int and version != FORMAT_VERSION:
            hint = f"this minibuild reads version {FORMAT_VERSION}: upgrade it"
            raise UsageError(f"the file has format version {version}", self._locate("version"), hint)
        self._check(table, _SETTINGS)
        flags = tuple(table.get("flags", ()))
        if not all(isinstance(flag, str) for flag in flags):
            raise UsageError("'flags' must be a list of strings", self._locate("flags"))
        python = table.get("python")
        if python and ("/" in python or os.path.isdir(self._absolute(python))):
            python = self._absolute(python)
        supplies = {
            name.lstrip("@"): self._supply(name, entry) for name, entry in table.get("repositories", {}).items()
        }
        try:
            devices = values.inventory(table["local_devices"]) if "local_devices" in table else None
        except ValueError as expected:
            raise UsageError(f"'local_devices' must be {expected}", self._locate("local_devices")) from None
        preload = tuple(table.get("preload", ()))
        if not all(isinstance(name, str) and all(map(str.isidentifier, name.split("."))) for name in preload):
            hint = 'write the names that follow `import`, as in preload = ["jax", "scipy.linalg"]'
            raise UsageError("'preload' must be a list of module names", self._locate("preload"), hint)
        return Config(python, flags, supplies, devices, preload, (self._path,))

    def _supply(self, name: str, entry: object) -> Supply:
        location = self._locate(name)
        if isinstance(entry, dict):
            self._check(entry, _SUPPLIES)
        if not isinstance(entry, dict) or len(entry) != 1:
            hint = f'write {name} = {{ path = "..." }}, or use distribution or constants instead of path'
            raise UsageError(f"the repository '{name}' needs exactly one source", location, hint)
        path = self._absolute(entry["path"]) if "path" in entry else None
        return Supply(location, path, entry.get("distribution"), entry.get("constants"))

    def _check(self, table: Mapping[str, Any], types: Mapping[str, type]) -> None:
        for key, value in table.items():
            if key not in types:
                raise UsageError(f"there is no setting '{key}'", self._locate(key), did_you_mean(key, types))
            if type(value) is not types[key]:
                raise UsageError(f"'{key}' must be {_TYPE_NAMES[types[key]]}", self._locate(key))

    def _absolute(self, path: str) -> str:
        return os.path.normpath(os.path.join(self._folder, os.path.expanduser(path)))

    def _locate(self, key: str) -> Location:
        """tomli keeps no places, so this finds the first line that uses the word as a key."""
        as_key = re.compile(rf"""^[^#]*?(?<![\w-]){re.escape(key)}["']?\s*[=.\]]""")
        lines = (number for number, line in enumerate(self._text.split("\n"), 1) if as_key.match(line))
        return Location(self._shown, next(lines, 1), 1)
