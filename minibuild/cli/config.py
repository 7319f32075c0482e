"""minibuild.toml, the optional file of a workspace's settings."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from minibuild.cli import profiles, values
from minibuild.errors import Location, UsageError, did_you_mean
from minibuild.loading.sources import decode_text
from minibuild.loading.supplies import Prebuilt, Supply, Wheel

FILE_NAME = "minibuild.toml"
FORMAT_VERSION = 1
_SETTINGS = {
    "version": int,
    **dict.fromkeys(("python", "local_devices"), str),
    **dict.fromkeys(("flags", "preload"), list),
    **dict.fromkeys(("repositories", "prebuilt", "replace", "import_aliases"), dict),
}
_HUB_OPTIONS = {"pins": dict, "use_lock_index": bool}
_SUPPLIES = {**_HUB_OPTIONS, "constants": dict, **dict.fromkeys(("path", "stand_in", "distribution", "lock"), str)}
_WHEEL = {
    "paths": dict,
    "devices": list,
    **dict.fromkeys(("distribution", "hub", "stands_for", "version_file", "version_pattern"), str),
}
_ANY_VERSION = r"(\d+\.\d+(?:\.\d+)?)"
_TYPE_NAMES = {bool: "true or false", int: "a number", str: "a string", list: "a list", dict: "a table"}


class Config(NamedTuple):
    python: str | None = None
    flags: tuple[str, ...] = ()
    repositories: Mapping[str, Supply] = {}
    local_devices: Mapping[str, int] | None = None
    preload: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    """The files that all this came from."""
    prebuilt: Prebuilt = Prebuilt()


def read_config(workspace: str, profile: str | None = None, move: Callable[[str], str] = str) -> Config:
    """A profile is laid over the workspace's own file. `move` maps its path, as it has that of the workspace."""
    path = f"{workspace}/{FILE_NAME}"
    own = _ConfigFile(path, FILE_NAME, workspace).read() if os.path.isfile(path) else Config()
    if not profile:
        return own
    path = profiles.locate(profile)
    is_ours = path.startswith(profiles.FOLDER)
    path = f"{path}/{FILE_NAME}" if os.path.isdir(path) else path
    over = _ConfigFile(path if is_ours else move(path), path if is_ours else profile, workspace).read()
    wheels = {wheel.name: wheel for wheel in (*own.prebuilt.wheels, *over.prebuilt.wheels)}
    replace = {**own.prebuilt.replace, **over.prebuilt.replace}
    return Config(
        over.python or own.python,
        own.flags + over.flags,
        {**own.repositories, **over.repositories},
        own.local_devices if over.local_devices is None else over.local_devices,
        tuple(dict.fromkeys(own.preload + over.preload)),
        own.paths + over.paths,
        Prebuilt(tuple(wheels.values()), replace, {**own.prebuilt.aliases, **over.prebuilt.aliases}),
    )


class _ConfigFile:
    def __init__(self, path: str, shown: str, workspace: str) -> None:
        self._workspace = workspace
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
        if not all(map(_is_module, preload)):
            hint = 'write the names that follow `import`, as in preload = ["jax", "scipy.linalg"]'
            raise UsageError("'preload' must be a list of module names", self._locate("preload"), hint)
        return Config(python, flags, supplies, devices, preload, (self._path,), self._prebuilt(table))

    def _supply(self, name: str, entry: object) -> Supply:
        location, table = self._locate(name), entry if isinstance(entry, dict) else {}
        self._check(table, _SUPPLIES)
        if len(table.keys() - _HUB_OPTIONS.keys()) != 1:
            hint = (
                f'write {name} = {{ path = "..." }}, or use stand_in, distribution, lock or constants instead of path'
            )
            raise UsageError(f"the repository '{name}' needs exactly one source", location, hint)
        if (stray := table.keys() & _HUB_OPTIONS.keys()) and "lock" not in table:
            raise UsageError(f"the repository '{name}' has {min(stray)}, but no lock", location)
        path, stand_in = (self._absolute(table[key]) if key in table else None for key in ("path", "stand_in"))
        pins = self._texts(table, "pins")
        return Supply(
            location,
            path,
            table.get("distribution"),
            table.get("constants"),
            table.get("lock"),
            pins,
            stand_in,
            table.get("use_lock_index", True),
        )

    def _prebuilt(self, table: Mapping[str, Any]) -> Prebuilt:
        replace, aliases = table.get("replace", {}), self._texts(table, "import_aliases")
        for pattern, labels in replace.items():
            if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
                raise UsageError(f"'{pattern}' must be a list of labels", self._locate(pattern))
        for alias, real in aliases.items():
            if not (_is_module(alias) and _is_module(real)) or any(f"{real}.".startswith(f"{a}.") for a in aliases):
                raise UsageError(
                    f"'{alias}' must be the name of a module, and lead to one that is no alias", self._locate(alias)
                )
        return Prebuilt(tuple(self._wheel(*item) for item in table.get("prebuilt", {}).items()), replace, aliases)

    def _wheel(self, name: str, entry: object) -> Wheel:
        location, table = self._locate(name), entry if isinstance(entry, dict) else {}
        self._check(table, _WHEEL)
        if "distribution" not in table or not re.fullmatch("[a-z0-9_]+", name):
            hint = 'write [prebuilt.my_wheel], and beneath it distribution = "my-wheel==1.0"'
            raise UsageError(f"the wheel '{name}' needs a distribution, and a name of a-z, 0-9 and _", location, hint)
        pattern = table.get("version_pattern", _ANY_VERSION)
        try:
            if re.compile(pattern).groups != 1:
                raise re.error("it needs exactly one group")
        except re.error as error:
            raise UsageError(f"cannot use 'version_pattern': {error.msg}", self._locate("version_pattern")) from None
        try:
            devices = values.device_kinds(",".join(map(str, table["devices"]))) if "devices" in table else ()
        except ValueError as expected:
            raise UsageError(f"'devices' must be {expected}", self._locate("devices")) from None
        paths = {prefix.removesuffix("/"): folder.strip("/") for prefix, folder in self._texts(table, "paths").items()}
        return Wheel(
            location,
            name,
            table["distribution"],
            paths,
            table.get("hub"),
            table.get("version_file"),
            pattern,
            devices,
            table.get("stands_for", "compiled and generated code"),
        )

    def _texts(self, table: Mapping[str, Any], key: str) -> dict[str, str]:
        texts: dict[str, str] = table.get(key, {})
        if not all(isinstance(text, str) and text for text in texts.values()):
            raise UsageError(f"'{key}' must be a table of strings", self._locate(key), "quote a key that has dots")
        return texts

    def _check(self, table: Mapping[str, Any], types: Mapping[str, type]) -> None:
        for key, value in table.items():
            if key not in types:
                raise UsageError(f"there is no setting '{key}'", self._locate(key), did_you_mean(key, types))
            if type(value) is not types[key]:
                raise UsageError(f"'{key}' must be {_TYPE_NAMES[types[key]]}", self._locate(key))

    def _absolute(self, path: str) -> str:
        path = path.replace("%workspace%", self._workspace, 1)
        return os.path.normpath(os.path.join(self._folder, os.path.expanduser(path)))

    def _locate(self, key: str) -> Location:
        """tomli keeps no places, so this finds the first line that uses the word as a key."""
        as_key = re.compile(rf"""^[^#]*?(?<![\w-]){re.escape(key)}["']?\s*[=.\]]""")
        lines = (number for number, line in enumerate(self._text.split("\n"), 1) if as_key.match(line))
        return Location(self._shown, next(lines, 1), 1)


def _is_module(name: object) -> bool:
    return isinstance(name, str) and all(map(str.isidentifier, name.split(".")))
