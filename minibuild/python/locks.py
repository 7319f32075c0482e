"""Reads requirements files into pins."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from minibuild.cache.digest import hash_value
from minibuild.cache.records import Records
from minibuild.errors import BuildError, Location
from minibuild.python.edits import Edits

Option = tuple[str, str]
"""One of pip's options by its long name, such as ("index-url", "https://..."). A switch has an empty value."""

MAX_INCLUDES = 200
"""Counted over the whole lock, which bounds both their depth and their growth."""

_PLAIN_PIN = re.compile(r"([a-z\d]+(?:[._-][a-z\d]+)*) ?== ?(\d[\w.+!]*) ?", re.ASCII | re.IGNORECASE)
"""Nearly every line of a lock is `name==version`. Reading those without `packaging` keeps a long lock quick."""
_TYPOGRAPHIC = re.compile("[\u2013\u2014\u2018\u2019\u201c\u201d]")
_HASH = re.compile(r"\w+:[0-9a-fA-F]+")
_SHORT_OPTIONS = {"-c": "constraint", "-e": "editable", "-f": "find-links", "-i": "index-url", "-r": "requirement"}
_OTHER_NAMES = {"extra-index": "extra-index-url", **dict.fromkeys(("default-index", "index", "pypi-url"), "index-url")}
ARCHIVE = re.compile(r"([\w.-]+?)-(\d[\w.+!]*)(?:-[^-]+-[^-]+-[^/]+\.whl|\.tar\.gz|\.zip)")
"""The file name of a wheel or a source distribution, with the name and the version as its groups."""
_PLACE = re.compile(r"(-e ?|--editable[ =])?(?:([\w.-]+)(\[[^]]*])? ?@ ?)?([^\s\[;]+)(\[[^]]*])?(.*)")
_SWITCHES = ("no-index", "pre", "prefer-binary", "require-hashes")
INDEX_OPTIONS = ("extra-index-url", "find-links", "index-url", "no-binary", "no-index", "only-binary", "trusted-host")
ONLY_INDEX = "only-index"
"""An option of our own, which sets aside every other place to look."""
_OPTIONS_WITHOUT_EFFECT = ("pre", "prefer-binary", "require-hashes", "use-feature")


class Pin(NamedTuple):
    """One line of a lock."""

    name: str
    """Normalised."""
    requirement: str
    """What to install, such as "six==1.16.0", without extras or marker."""
    extras: tuple[str, ...]
    marker: str
    hashes: tuple[str, ...]
    files: tuple[tuple[str, str], ...]
    """If the lock says where its files lie, the URL of each, and its hash or nothing. Then no index is asked."""
    location: Location

    @property
    def path(self) -> str:
        """The file on this machine that the requirement names, or nothing."""
        return unquote(self.requirement.partition("file://")[2].partition("#")[0])


class LockFile(NamedTuple):
    text: str
    shown: str
    folder: str
    """What its relative paths start from."""


class Lock:
    def __init__(self, python: str | None = None, options: Iterable[Option] = (), memos: Records | None = None) -> None:
        self.python = python
        """The version that it was made for, if that is known."""
        self.options = list(options)
        self.pins: dict[str, list[Pin]] = {}
        """A name has several where markers choose among them."""
        self.edits: dict[str, Edits] = {}
        """What the workspace changes about some of them."""
        self.indexes: dict[str, str] = {}
        """For some of them, the one index that they may come from."""
        self.first_wins = True
        """If false, it is an error that the markers of two pins of one name hold."""
        self._includes = 0
        self._memos = memos

    def options_for(self, pin: Pin) -> list[Option]:
        own = self.indexes.get(pin.name)
        return [*self.options, (ONLY_INDEX, own)] if own else self.options

    def add(self, file: LockFile, include: Callable[[str], LockFile], within: tuple[LockFile, ...] = ()) -> None:
        """`include` is given the absolute path of each file that a `-r` names."""
        for number, line in _logical_lines(file.text):
            location = Location(file.shown, number, 1)
            try:
                if typographic := _TYPOGRAPHIC.search(line):
                    hint = "use straight quotes and plain hyphens"
                    raise BuildError(f"'{typographic[0]}' is a typographic character", hint=hint)
                if not (line := _without_path(line, file.folder)):
                    continue
                if not line.startswith("-"):
                    pin = parse_pin(line, location, self._memos)
                    self.pins.setdefault(pin.name, []).append(pin)
                    continue
                for name, value in parse_options(_split(line), file.folder):
                    if name == "requirement":
                        self._includes += 1
                        if self._includes > MAX_INCLUDES:
                            raise BuildError(f"the lock includes more than the limit of {MAX_INCLUDES} files")
                        included = include(os.path.normpath(os.path.join(file.folder, value)))
                        if included in (*within, file):
                            raise BuildError(f"{included.shown} includes itself")
                        self.add(included, include, (*within, file))
                    elif name == "constraint":
                        self.options += _index_options(os.path.normpath(os.path.join(file.folder, value)), include)
                    elif name in INDEX_OPTIONS:
                        self.options.append((name, value))
                    elif name not in _OPTIONS_WITHOUT_EFFECT:
                        raise BuildError(f"a lock cannot have the option --{name}")
            except BuildError as error:
                error.location = error.location or location
                raise


def normalise(name: str) -> str:
    """Spells the name of a distribution or an extra as rules_python's labels do."""
    return re.sub(r"[-_.]+", "_", name.strip()).lower()


def as_url(place: str, folder: str) -> str:
    """A path is taken from `folder`."""
    if "://" in place:
        return place
    return "file://" + quote(os.path.normpath(os.path.join(folder, place.removeprefix("file:"))), safe="/+")


def local_path(place: str) -> str | None:
    """Returns the path that a file URL or a path names, and None for a place on the network."""
    if place.startswith("file:"):
        return unquote(urlsplit(place).path)
    return None if "://" in place else place


def _without_path(line: str, folder: str) -> str:
    """Spells an archive's place as `name @ URL`. Returns nothing for a project's folder, whose code `deps` supply."""
    if not (parts := _PLACE.fullmatch(line)):
        return line
    editable, name, extras, place, late_extras, rest = parts.groups("")
    if place.startswith("-") or (name and "://" in place and not editable):
        return line
    if archive := ARCHIVE.fullmatch(unquote(place.partition("#")[0].rpartition("/")[2])):
        return f"{name or archive[1]}{extras or late_extras} @ {as_url(place, folder)} {rest}"
    is_folder = local_path(place) is not None if editable else place.startswith((".", "/", "file:"))
    return "" if is_folder and not place.endswith((".whl", ".tar.gz", ".zip")) else line


def _index_options(path: str, include: Callable[[str], LockFile]) -> Iterator[Option]:
    """Of a file of constraints only these count, since the lock has settled the versions."""
    with suppress(BuildError):
        file = include(path)
        for _, line in _logical_lines(file.text):
            if line.startswith("-"):
                yield from (each for each in parse_options(_split(line), file.folder) if each[0] in INDEX_OPTIONS)


def parse_pin(line: str, location: Location, memos: Records | None = None) -> Pin:
    """`memos` stores what `packaging` makes of a requirement, so that a later command need not import it."""
    text, *rest = re.split(" (?=--)", " ".join(line.split()), maxsplit=1)
    # The marker is parsed only if the pin is used. A semicolon inside a URL does not start one.
    head, *marker = re.split(" ;|; " if re.match(r"[^;]*@", text) else ";", text, maxsplit=1)
    try:
        if plain := _PLAIN_PIN.fullmatch(head):
            name, source, extras = plain[1], f"=={plain[2]}", list[str]()
        elif memos:
            name, source, extras = memos.remember(hash_value(("requirement", head)), lambda: _parse_requirement(head))
        else:
            name, source, extras = _parse_requirement(head)
    except ValueError:
        raise BuildError(f"'{text}' is not a requirement", location, "write it like name==1.0, or name @ URL") from None
    hashes = sorted(value for name, value in parse_options(_split("".join(rest)), "") if name == "hash")
    for value in hashes:
        if not _HASH.fullmatch(value):
            raise BuildError(f"'{value}' is not a hash", location, "write it like --hash=sha256:HEX")
    return Pin(normalise(name), name + source, tuple(extras), "".join(marker).strip(), tuple(hashes), (), location)


def _parse_requirement(text: str) -> tuple[str, str, list[str]]:
    """Returns the name, the versions or the URL, and the extras. Raises ValueError."""
    from packaging.requirements import Requirement

    parsed = Requirement(text)
    # Cache keys hold the versions and extras in the order in which they were written, which `packaging` forgets.
    extras, _, versions = "".join(text.split()).removeprefix(parsed.name).rpartition("]")
    source = f" {text[text.index('@') :].rstrip()}" if parsed.url else versions
    return parsed.name, source, [normalise(extra) for extra in sorted(parsed.extras, key=extras.find)]


def parse_options(words: list[str], folder: str) -> Iterator[Option]:
    """Reads a command line of pip's. A local `find-links` is taken from `folder`."""
    pending = words[::-1]
    while pending:
        word = pending.pop()
        if word[:2] in _SHORT_OPTIONS:
            name, value = _SHORT_OPTIONS[word[:2]], word[2:].removeprefix("=")
        else:
            name, _, value = word.lstrip("-").partition("=")
            name = _OTHER_NAMES.get(name, name)
        if not value and name not in _SWITCHES and pending and not pending[-1].startswith("-"):
            value = pending.pop()
        yield (
            name,
            os.path.normpath(os.path.join(folder, value)) if name == "find-links" and ":" not in value else value,
        )


def _split(text: str) -> list[str]:
    if not re.search(r"""["'\\]""", text):
        return text.split()  # `shlex` would take most of a cached command's time over a lock's hashes.
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BuildError(f"cannot read these options: {str(error).lower()}") from None


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joins continued lines and drops comments. Yields each result with the number of its first line."""
    first, parts = 0, []
    for number, line in enumerate([*text.splitlines(), ""], 1):
        if "#" in line:
            line = re.sub(r"(^|\s)#.*", "", line)
        first = first or number
        parts.append(line.rstrip().removesuffix("\\"))
        if not line.rstrip().endswith("\\"):
            if joined := "".join(parts).strip():
                yield first, joined
            first, parts = 0, []
