"""`glob`: the files of a package that match patterns."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache

from minibuild.errors import BuildError
from minibuild.loading.labels import join
from minibuild.loading.repository import Repository
from minibuild.loading.sources import Kind


def find_files(repository: Repository, package: str, pattern: str, folders_too: bool) -> set[str]:
    """Returns the paths that match, relative to the package. Other packages' files never do."""
    found = set(_walk(repository, package, _segments(pattern), folders_too)) - {package}
    return {path[len(package) + 1 :] for path in found} if package else found


def find_subpackages(repository: Repository, package: str) -> Iterator[str]:
    """Yields the packages that lie directly beneath one, relative to it."""
    pending = [package]
    while pending:
        for folder in repository.subfolders(pending.pop()):
            if repository.build_file(folder):
                yield folder[len(package) :].lstrip("/")
            else:
                pending.append(folder)


def matches(path: str, pattern: str) -> bool:
    return _path_expression(pattern).fullmatch(path + "/") is not None


def _walk(repository: Repository, folder: str, segments: Sequence[str], folders_too: bool) -> Iterator[str]:
    if not segments:
        if folders_too:
            yield folder
        return
    first, rest = segments[0], segments[1:]
    if first == "**":
        yield from _walk(repository, folder, rest, folders_too)
    fits = _name_expression(first).fullmatch
    if not rest:
        listing = repository.listing(folder)
        yield from (join(folder, name) for name, kind in listing.items() if kind is Kind.FILE and fits(name))
    if rest or folders_too or first == "**":
        for subfolder in repository.subfolders(folder):
            if fits(subfolder.rpartition("/")[2]) and not repository.build_file(subfolder):
                yield from _walk(repository, subfolder, segments if first == "**" else rest, folders_too)


def _segments(pattern: str) -> list[str]:
    segments: list[str] = []
    for segment in pattern.split("/"):
        if segment in ("", ".", ".."):
            hint = "write a path inside the package, without a leading or doubled '/', '.' or '..'"
            raise BuildError(f"invalid glob pattern '{pattern}'", hint=hint)
        if "?" in segment:
            raise BuildError(f"invalid glob pattern '{pattern}'", hint="the only wildcards are '*' and '**'")
        if "**" in segment and segment != "**":
            hint = "'**' stands alone between slashes, as in '**/*.py'"
            raise BuildError(f"invalid glob pattern '{pattern}'", hint=hint)
        if segment != "**" or segments[-1:] != ["**"]:
            segments.append(segment)
    return segments


@cache
def _name_expression(segment: str) -> re.Pattern[str]:
    return re.compile(_translate(segment))


@cache
def _path_expression(pattern: str) -> re.Pattern[str]:
    return re.compile("".join("(?:[^/]+/)*" if s == "**" else _translate(s) + "/" for s in _segments(pattern)))


def _translate(segment: str) -> str:
    """A hidden name matches `*` and `**` alone, or a segment that spells its leading dot."""
    if segment in ("*", "**"):
        return "[^/]+"
    body = "[^/]*".join(re.escape(part) for part in segment.split("*"))
    return r"(?!\.)" + body if segment.startswith("*") else body
