"""A workspace's optional settings: minibuild.toml, and the table [tool.minibuild] of pyproject.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from minibuild.cache.files import read_if_possible
from minibuild.cli.options import profiles, values
from minibuild.cli.options.toml_tables import Table, read_table
from minibuild.errors import BuildError, UsageError
from minibuild.loading.overrides import Prebuilt, RepositoryOverride, TestOptions, Wheel
from minibuild.regexes import compile_regex

FILE_NAME = "minibuild.toml"
PROJECT_FILE = "pyproject.toml"
FORMAT_VERSION = 1
_SETTINGS = {
    "version": int,
    "compile_cc": bool,
    **dict.fromkeys(("python", "local_devices"), str),
    **dict.fromkeys(("flags", "preload"), list),
    **dict.fromkeys(("repositories", "prebuilt", "replace", "import_aliases", "tests"), dict),
}
_HUB_OPTIONS = {"pins": dict, "use_lock_index": bool}
_SUPPLIES = {**_HUB_OPTIONS, "constants": dict, **dict.fromkeys(("path", "stand_in", "distribution", "lock"), str)}
_WHEEL = {
    "paths": dict,
    **dict.fromkeys(("devices", "undeclared"), list),
    **dict.fromkeys(("distribution", "hub", "stands_for", "version_file", "version_pattern"), str),
}
_TEST_OPTIONS = {
    **dict.fromkeys(("tags", "env_inherit", "data"), list),
    "env": dict,
    "timeout": int,
    "shard_count": int,
    "flaky": bool,
}
_MOST_SHARDS = 50
_ANY_VERSION = r"(\d+\.\d+(?:\.\d+)?)"


class Config(NamedTuple):
    python: str | None = None
    flags: tuple[str, ...] = ()
    repositories: Mapping[str, RepositoryOverride] = {}
    local_devices: Mapping[str, int] | None = None
    preload: tuple[str, ...] = ()
    paths: tuple[str, ...] = ()
    """The files that all this came from."""
    prebuilt: Prebuilt = Prebuilt()
    tests: tuple[TestOptions, ...] = ()


def read_config(workspace: str, profile: str | None = None, move: Callable[[str], str] = str) -> Config:
    """Lays a profile over minibuild.toml, and that over pyproject.toml. `move` maps the profile's path."""
    config, path = Config(), f"{workspace}/{PROJECT_FILE}"
    if os.path.isfile(path) and b"minibuild" in read_if_possible(path).replace(b"\0", b""):  # The NULs of UTF-16.
        config = _read(read_table(path, PROJECT_FILE, ("tool", "minibuild")), path, workspace)
    if os.path.lexists(path := f"{workspace}/{FILE_NAME}"):
        config = _laid_over(config, _read(read_table(path, FILE_NAME), path, workspace))
    if profile:
        path = profiles.locate(profile)
        is_ours = path.startswith(profiles.FOLDER)
        path = f"{path}/{FILE_NAME}" if os.path.isdir(path) else path
        path = path if is_ours else move(path)
        config = _laid_over(config, _read(read_table(path, path if is_ours else profile), path, workspace))
    return config


def _laid_over(own: Config, over: Config) -> Config:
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
        own.tests + over.tests,
    )


def _read(table: Table, path: str, workspace: str) -> Config:
    def absolute(written: str) -> str:
        written = os.path.expanduser(written.replace("%workspace%", workspace, 1))
        return os.path.normpath(os.path.join(os.path.dirname(path), written))

    given = table.values
    if type(version := given.get("version")) is int and version != FORMAT_VERSION:
        hint = f"this minibuild reads version {FORMAT_VERSION}: upgrade it"
        raise table.error("version", f"the file has format version {version}", hint)
    table.check(_SETTINGS)
    flags = tuple(given.get("flags", ()))
    if not all(isinstance(flag, str) for flag in flags):
        raise table.error("flags", "'flags' must be a list of strings")
    if "compile_cc" in given:
        flags = ("--compile_cc" if given["compile_cc"] else "--nocompile_cc", *flags)
    python = given.get("python")
    if python and ("/" in python or os.path.isdir(absolute(python))):
        python = absolute(python)
    overrides = {
        name.lstrip("@"): _supply(name, entry, absolute) for name, entry in table.table("repositories").tables()
    }
    try:
        devices = values.inventory(given["local_devices"]) if "local_devices" in given else None
    except ValueError as expected:
        raise table.error("local_devices", f"'local_devices' must be {expected}") from None
    preload = tuple(given.get("preload", ()))
    if not all(map(_is_module, preload)):
        hint = 'write the names that follow `import`, as in preload = ["jax", "scipy.linalg"]'
        raise table.error("preload", "'preload' must be a list of module names", hint)
    wheels = tuple(_wheel(name, entry) for name, entry in table.table("prebuilt").tables())
    prebuilt = Prebuilt(wheels, _replacements(table.table("replace")), _aliases(table.table("import_aliases")))
    tests = tuple(_test_options(pattern, table.table("tests")) for pattern in given.get("tests", ()))
    return Config(python, flags, overrides, devices, preload, (path,), prebuilt, tests)


def _test_options(pattern: str, tests: Table) -> TestOptions:
    if not isinstance(tests.values[pattern], dict):
        raise tests.error(pattern, f"'{pattern}' must be a table", 'name the files first, as in tests."tests/slow/**"')
    table = tests.table(pattern)
    table.check(_TEST_OPTIONS)
    given = dict(table.values)
    for key in given.keys() & {"tags", "env_inherit", "data"}:
        if not all(isinstance(word, str) and word for word in given[key]):
            raise table.error(key, f"'{key}' must be a list of strings")
        given[key] = tuple(given[key])
    for name, value in given.get("env", {}).items():
        if not isinstance(value, str) or "=" in name or not name:
            raise table.table("env").error(name, f"the variable '{name}' needs a name without '=', and a string")
    if given.get("timeout", 1) < 1:
        raise table.error("timeout", "'timeout' must be a positive number of seconds")
    if not 1 <= given.get("shard_count", 1) <= _MOST_SHARDS:
        raise table.error("shard_count", f"'shard_count' must be from 1 to {_MOST_SHARDS}")
    given["data"] = tuple(_glob(each, table, "data") for each in given.get("data", ()))
    return TestOptions(table.location, _glob(pattern, tests, pattern), **given)


def _glob(written: str, table: Table, key: str) -> str:
    pattern = written.removeprefix("./").removesuffix("/")
    if any(part in ("", ".", "..") or "?" in part or ("**" in part and part != "**") for part in pattern.split("/")):
        hint = "write a path inside the project, with * for part of a name and ** for any folders"
        raise table.error(key, f"invalid glob '{written}'", hint)
    return pattern


def _supply(name: str, table: Table, absolute: Callable[[str], str]) -> RepositoryOverride:
    table.check(_SUPPLIES)
    given = table.values
    if len(given.keys() - _HUB_OPTIONS.keys()) != 1:
        hint = f'write {name} = {{ path = "..." }}, or use stand_in, distribution, lock or constants instead of path'
        raise UsageError(f"the repository '{name}' needs exactly one source", table.location, hint)
    if (stray := given.keys() & _HUB_OPTIONS.keys()) and "lock" not in given:
        raise UsageError(f"the repository '{name}' has {min(stray)}, but no lock", table.location)
    if "lock" in given:
        _check_label(table, "lock", given["lock"])
    path, stand_in = (absolute(given[key]) if key in given else None for key in ("path", "stand_in"))
    return RepositoryOverride(
        table.location,
        path,
        given.get("distribution"),
        given.get("constants"),
        given.get("lock"),
        table.table("pins").texts(),
        stand_in,
        given.get("use_lock_index", True),
    )


def _wheel(name: str, table: Table) -> Wheel:
    table.check(_WHEEL)
    given = table.values
    if not given.get("distribution") or not re.fullmatch("[a-z0-9_]+", name):
        hint = 'write [prebuilt.my_wheel], and beneath it distribution = "my-wheel==1.0"'
        raise UsageError(f"the wheel '{name}' needs a distribution, and a name of a-z, 0-9 and _", table.location, hint)
    pattern = given.get("version_pattern", _ANY_VERSION)
    try:
        if compile_regex(pattern).groups != 1:
            raise ValueError("it needs exactly one group")
    except ValueError as error:
        raise table.error("version_pattern", f"cannot use 'version_pattern': {error}") from None
    try:
        devices = values.device_kinds(",".join(map(str, given["devices"]))) if "devices" in given else ()
    except ValueError as expected:
        raise table.error("devices", f"'devices' must be {expected}") from None
    return Wheel(
        table.location,
        name,
        given["distribution"],
        _served_paths(table.table("paths")),
        given.get("hub", "").lstrip("@") or None,
        given.get("version_file"),
        pattern,
        devices,
        given.get("stands_for", "compiled and generated code"),
        tuple(map(str, given.get("undeclared", ("*_pb2.py", "*_pb2_grpc.py")))),
    )


def _served_paths(table: Table) -> dict[str, str]:
    """A path that is spelt in another way would match no file, and leave the wheel's copies of the sources in use."""
    paths = {}
    for prefix, folder in table.texts().items():
        repository, slashes, path = prefix.rpartition("//")
        path, folder = path.removesuffix("/"), folder.strip("/")
        if not _is_folder(folder) or (path and not _is_folder(path)):
            hint = 'write each like "src/pkg" = "pkg", or "@repository//pkg" = "pkg"'
            raise table.error(prefix, f"'{prefix}' must be a folder of the checkout, and name one of the wheel", hint)
        paths[repository + slashes + path] = folder
    return paths


def _replacements(table: Table) -> Mapping[str, list[str]]:
    for pattern, labels in table.values.items():
        if not isinstance(labels, list) or not all(isinstance(label, str) for label in labels):
            raise table.error(pattern, f"'{pattern}' must be a list of labels")
        for label in labels:
            _check_label(table, pattern, label)
    return table.values


def _aliases(table: Table) -> dict[str, str]:
    aliases = table.texts()
    for alias, real in aliases.items():
        if not (_is_module(alias) and _is_module(real)) or any(f"{real}.".startswith(f"{each}.") for each in aliases):
            raise table.error(alias, f"'{alias}' must be the name of a module, and lead to one that is no alias")
    return aliases


def _check_label(table: Table, key: str, text: str) -> None:
    from minibuild.loading.labels import MAIN, PackageId, parse_label

    try:
        parse_label(text, PackageId(MAIN, ""), {})
    except BuildError as error:
        raise table.error(key, error.message, error.hint) from None


def _is_folder(path: str) -> bool:
    return not re.search("[:@*]", path) and {"", ".", ".."}.isdisjoint(path.split("/"))


def _is_module(name: object) -> bool:
    return isinstance(name, str) and all(map(str.isidentifier, name.split(".")))
