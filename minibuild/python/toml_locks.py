"""Reads uv.lock and pylock.toml into pins."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar
from urllib.parse import parse_qs, urljoin, urlsplit

from minibuild.cache.digest import hash_value
from minibuild.cache.records import Records
from minibuild.errors import BuildError, Location
from minibuild.python.indexes import is_default_index
from minibuild.python.locks import LockFile, Pin, as_url, normalise, parse_pin
from minibuild.python.uv_graph import Edge, LockedPackage, LockedProject, reach

Value = TypeVar("Value", str, list[Any], dict[str, Any])
Table = dict[str, Any]

_FORMAT = 1
_TYPE_NAMES: dict[type, str] = {str: "a string", list: "a list", dict: "a table"}
_FOLDER_SOURCES = ("directory", "editable", "virtual")
_CHOICE = re.compile(r"""["'][^"']*["']\s+(not\s+)?in\s+(extras|dependency_groups)\b""")
"""A hub has all the extras and groups of a pylock.toml, so such a test always holds."""


class _PackageTable(NamedTuple):
    table: Table
    location: Location


def is_toml(file: LockFile) -> bool:
    """By its content, since a requirements file may be called requirements.lock."""
    return re.search(r"""^\s*(\[\[packages?]]|(lock-)?version\s*=\s*["'\d])""", file.text, re.MULTILINE) is not None


def read_pins(file: LockFile, group: str | None, memos: Records) -> list[Pin]:
    """Returns all pins, or those that one dependency group of a uv.lock reaches."""

    def read() -> list[Pin]:
        document = _parse(file)
        with _at(Location(file.shown, 1, 1)):
            is_pylock = "lock-version" in document
            if (version := str(document.get("lock-version", document.get("version", "missing")))).partition(".")[
                0
            ] != "1":
                raise BuildError(f"the lock's version is {version}, and minibuild reads version 1")
            entries = _entries(document, "packages" if is_pylock else "package", file)
            return list(_pylock(entries, file.folder) if is_pylock else _uv_lock(document, entries, file.folder, group))

    return [
        Pin(name, requirement, tuple(extras), marker, tuple(hashes), tuple(map(tuple, files)), Location(*location))
        for name, requirement, extras, marker, hashes, files, location in memos.remember(
            hash_value(("toml lock", _FORMAT, *file, group)), read
        )
    ]


def dependency_groups(pyproject: LockFile, memos: Records) -> list[str]:
    """A project that declares none has one of its own name."""

    def read() -> list[str]:
        document = _parse(pyproject)
        with _at(Location(pyproject.shown, 1, 1)):
            return list(_get(document, "dependency-groups", {})) or [_get(_get(document, "project", {}), "name", "")]

    return list(filter(None, memos.remember(hash_value(("dependency groups", pyproject.text)), read)))


def _pylock(entries: list[_PackageTable], folder: str) -> Iterator[Pin]:
    for table, location in entries:
        with _at(location):
            if "directory" in table:
                continue
            archive, vcs = _get(table, "archive", {}), _get(table, "vcs", {})
            url = _place(archive, folder) if archive else ""
            if vcs:
                url = f"{_required(vcs, 'type')}+{_place(vcs, folder)}@{_required(vcs, 'commit-id')}"
            url = _inside(url, _get(archive or vcs, "subdirectory", ""))
            pin = _pin(table, url, _get(table, "index", ""), folder, location)
            yield pin._replace(marker=_CHOICE.sub("python_version != '0'", _get(table, "marker", "")))


def _uv_lock(document: Table, entries: list[_PackageTable], folder: str, group: str | None) -> Iterator[Pin]:
    nodes = []
    for table, location in entries:
        with _at(location):
            nodes.append(_node(table))
    manifest = _get(document, "manifest", {})
    project = LockedProject(nodes, _edge_lists(manifest, "dependency-groups"), _list(manifest, "members", str))
    for index, (marker, extras) in reach(project, group).items():
        table, location = entries[index]
        if not nodes[index].is_folder:
            with _at(location):
                yield _uv_pin(table, folder, location)._replace(marker=marker, extras=extras)


def _node(table: Table) -> LockedPackage:
    source = _get(table, "source", {})
    return LockedPackage(
        _required(table, "name"),
        _get(table, "version", ""),
        source,
        any(kind in source for kind in _FOLDER_SOURCES),
        " or ".join(_list(table, "resolution-markers", str)),
        {"": _edges(table, "dependencies"), **_edge_lists(table, "optional-dependencies")},
        _edge_lists(table, "dev-dependencies"),
    )


def _edge_lists(table: Table, key: str) -> dict[str, list[Edge]]:
    lists = _get(table, key, {})
    return {normalise(name): _edges(lists, name) for name in lists}


def _edges(table: Table, key: str) -> list[Edge]:
    return [
        Edge(
            _required(each, "name"),
            _get(each, "version", ""),
            _get(each, "source", {}),
            tuple(map(normalise, _list(each, "extra", str) + _list(each, "extras", str))),
            _get(each, "marker", ""),
        )
        for each in _list(table, key, dict)
    ]


def _uv_pin(table: Table, folder: str, location: Location) -> Pin:
    source = _get(table, "source", {})
    if registry := _get(source, "registry", ""):
        return _pin(table, "", registry, as_url(registry, folder), location)
    if git := _get(source, "git", ""):
        parts = urlsplit(git)
        url = f"git+{git.partition('#')[0].partition('?')[0]}@{parts.fragment}"
        subdirectory = parse_qs(parts.query).get("subdirectory", [""])[0]
    elif source.keys() & {"url", "path"}:
        url, subdirectory = _place(source, folder), _get(source, "subdirectory", "")
    else:
        raise BuildError(f"{table['name']} has no source that minibuild knows")
    return _pin(table, _inside(url, subdirectory), "", folder, location)


def _pin(table: Table, url: str, index: str, base: str, location: Location) -> Pin:
    """`url` is set for a package that no index has. The paths of files start from `base`."""
    name = _required(table, "name")
    listed = [*_list(table, "wheels", dict), *filter(None, (_get(table, key, {}) for key in ("sdist", "archive")))]
    hashes = [_hash(file) for file in listed]
    words = [f"{name} @ {url}" if url else f"{name}=={_required(table, 'version')}"]
    pin = parse_pin(" ".join(words + [f"--hash={each}" for each in hashes if all(hashes)]), location)
    # The default index stands for the user's mirror of it, whose files lie elsewhere.
    if url or is_default_index(index):
        return pin
    if not listed:
        raise BuildError(f"the lock lists no file of {name}")
    return pin._replace(files=tuple(zip((_place(file, base) for file in listed), hashes, strict=True)))


def _hash(file: Table) -> str:
    hashes = _get(file, "hashes", {})
    kind = "sha256" if "sha256" in hashes else next(iter(hashes), None)
    return f"{kind}:{_required(hashes, kind)}" if kind else _get(file, "hash", "")


def _place(table: Table, base: str) -> str:
    place = _get(table, "url", "") or _get(table, "path", "")
    if not place:
        raise BuildError("a file of this package has neither 'url' nor 'path'")
    return urljoin(f"{base.rstrip('/')}/", place) if "://" in base else as_url(place, base)


def _inside(url: str, subdirectory: str) -> str:
    return f"{url}#subdirectory={subdirectory}" if subdirectory else url


def _parse(file: LockFile) -> Table:
    import tomli

    try:
        return tomli.loads(file.text)
    except tomli.TOMLDecodeError as error:
        raise BuildError(f"this is not TOML: {error.msg}", Location(file.shown, error.lineno, error.colno)) from None
    except (RecursionError, ValueError):
        raise BuildError("a value is too large, or nested too deeply", Location(file.shown)) from None


def _entries(document: Table, key: str, file: LockFile) -> list[_PackageTable]:
    """tomli keeps no places, so each table is matched with a header by their order."""
    lines = (number for number, line in enumerate(file.text.split("\n"), 1) if line.strip().startswith(f"[[{key}]]"))
    return [_PackageTable(table, Location(file.shown, next(lines, 1), 1)) for table in _list(document, key, dict)]


def _get(table: Table, key: str, default: Value) -> Value:
    value = table.get(key, default)
    if not isinstance(value, type(default)):
        raise BuildError(f"'{key}' must be {_TYPE_NAMES[type(default)]}")
    return value


def _list(table: Table, key: str, kind: type) -> list[Any]:
    values: list[Any] = _get(table, key, [])
    if not all(isinstance(each, kind) for each in values):
        raise BuildError(f"each element of '{key}' must be {_TYPE_NAMES[kind]}")
    return values


def _required(table: Table, key: str) -> str:
    if not (value := _get(table, key, "")):
        raise BuildError(f"'{key}' is missing")
    return value


@contextmanager
def _at(location: Location) -> Iterator[None]:
    try:
        yield
    except BuildError as error:
        error.location = error.location or location
        raise
    except ValueError as error:
        raise BuildError(f"cannot read a URL or a path: {error}", location) from None
