"""`glob` and `subpackages`: the paths in a package that match patterns."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterator, Sequence, Set
from enum import Enum, auto
from functools import cache

from minibuild.errors import BuildError
from minibuild.loading.labels import join
from minibuild.loading.repository import Repository
from minibuild.loading.sources import FileKind


class Found(Enum):
    FILE = auto()
    FOLDER = auto()
    SUBPACKAGE = auto()
    """As in Bazel 7, any package that the search runs into, even before the pattern's end."""


def find(repository: Repository, package: str, pattern: str, wanted: Set[Found]) -> set[str]:
    """Returns the paths that match, relative to the package. What lies in other packages never does."""
    if "?" in pattern:  # Bazel takes it only in an exclusion.
        raise BuildError(f"invalid glob pattern '{pattern}'", hint="the only wildcards are '*' and '**'")
    walked = _walk(repository, package, _segments(pattern), wanted, set())
    found = {path for path, what in walked if what in wanted} - {package}
    return {path[len(package) + 1 :] for path in found} if package else found


def without(paths: set[str], exclude: Sequence[str]) -> set[str]:
    paths = paths - set(exclude)
    for pattern in exclude:
        head, stars, tail = pattern.partition("**/*")
        if stars and not _has_wildcard(head + tail):
            # Bazel compares only the ends of such a pattern, so it excludes hidden files too.
            paths = {path for path in paths if not (path.startswith(head) and path.endswith(tail))}
        elif _has_wildcard(pattern):
            _segments(pattern)  # A bad pattern is an error even when nothing is left to exclude.
            paths = {path for path in paths if not matches(path, pattern)}
    return paths


def matches(path: str, pattern: str) -> bool:
    names = path.split("/")
    reached = [0]
    for segment in _segments(pattern):
        if segment == "**":
            reached = list(range(reached[0], len(names) + 1))
        else:
            fits = _name_expression(segment).fullmatch
            reached = [count + 1 for count in reached if count < len(names) and fits(names[count])]
        if not reached:
            return False
    return reached[-1] == len(names)


def _has_wildcard(text: str) -> bool:
    return "*" in text or "?" in text


def _walk(
    repository: Repository, folder: str, segments: Sequence[str], wanted: Set[Found], seen: set[tuple[str, int]]
) -> Iterator[tuple[str, Found]]:
    # With several `**` there are exponentially many ways to the same place.
    if (folder, len(segments)) in seen:
        return
    seen.add((folder, len(segments)))
    if not segments:
        yield folder, Found.FOLDER
        return
    first, rest = segments[0], segments[1:]
    if first == "**":
        yield from _walk(repository, folder, rest, wanted, seen)
    fits = _name_expression(first).fullmatch
    if not rest:
        listing = repository.listing(folder, first).items()
        yield from ((join(folder, name), Found.FILE) for name, kind in listing if kind is FileKind.FILE and fits(name))
        if first != "**" and wanted == {Found.FILE}:
            return  # Listing the subfolders would make the package depend on them for nothing.
    for subfolder in repository.subfolders(folder):
        if fits(subfolder.rpartition("/")[2]):
            if repository.build_file(subfolder):
                yield subfolder, Found.SUBPACKAGE
            else:
                yield from _walk(repository, subfolder, segments if first == "**" else rest, wanted, seen)


@cache
def _segments(pattern: str) -> list[str]:
    segments: list[str] = []
    for segment in pattern.split("/"):
        if segment in ("", ".", ".."):
            hint = "write a path inside the package, without a leading or doubled '/', '.' or '..'"
            raise BuildError(f"invalid glob pattern '{pattern}'", hint=hint)
        if "**" in segment and segment != "**":
            hint = "'**' stands alone between slashes, as in '**/*.py'"
            raise BuildError(f"invalid glob pattern '{pattern}'", hint=hint)
        if segment != "**" or segments[-1:] != ["**"]:
            segments.append(segment)
    return segments


@cache
def _name_expression(segment: str) -> re.Pattern[str]:
    """A hidden name matches `*` and `**` alone, or a segment that spells its leading dot."""
    # What `fnmatch` makes never backtracks, however many stars there are.
    body = fnmatch.translate(segment.replace("[", "[[]"))
    return re.compile(r"(?!\.)" + body if segment.startswith(("*", "?")) and segment not in ("*", "**") else body)
