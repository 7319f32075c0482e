"""One repository: a tree of folders, some of which are packages."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Mapping
from functools import cached_property

from minibuild.errors import BuildError, Location
from minibuild.loading.labels import MAIN, join
from minibuild.loading.sources import Kind, Sources

BUILD_FILES = ("BUILD.bazel", "BUILD")
_OUTPUT_LINKS = ("bazel-", "minibuild-")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


class Repository:
    def __init__(self, name: str, root: str, sources: Sources, mapping: Mapping[str, str]) -> None:
        self.name = name
        self.root = root
        self.sources = sources
        self.mapping = mapping
        """From the names that this repository's files give other repositories to their canonical names."""

    def absolute(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    def shown(self, path: str) -> str:
        """How messages name one of this repository's files."""
        return path if self.name == MAIN else f"@{self.name}//{path}"

    def listing(self, folder: str) -> dict[str, Kind]:
        return self.sources.listing(self.absolute(folder))

    def is_file(self, path: str) -> bool:
        return self.sources.is_file(self.absolute(path))

    def read(self, path: str) -> bytes:
        return self.sources.read(self.absolute(path), self.shown(path))

    def build_file(self, folder: str) -> str | None:
        """Returns the path of the file that makes `folder` a package, if one does."""
        listing = self.listing(folder)
        for name in BUILD_FILES:
            if listing.get(name) is Kind.FILE and not self.is_ignored(folder):
                return join(folder, name)
        return None

    def package_of(self, path: str) -> str | None:
        """Returns the innermost package that holds a file."""
        while path:
            path = path.rpartition("/")[0]
            if self.build_file(path):
                return path
        return None

    def is_ignored(self, folder: str) -> bool:
        return bool(self._ignored) and (folder + "/").startswith(self._ignored)

    def subfolders(self, folder: str) -> Iterator[str]:
        """Yields the folders in `folder` that a search may enter: no output links, ignored folders or link loops."""
        for name, kind in self.listing(folder).items():
            if kind is Kind.FILE:
                continue
            path = join(folder, name)
            if kind is Kind.LINKED_FOLDER and ((not folder and name.startswith(_OUTPUT_LINKS)) or self._loops(path)):
                continue
            if not self.is_ignored(path):
                yield path

    def walk(self, folder: str) -> Iterator[str]:
        """Yields `folder` and the folders beneath it in order, leaving out virtual environments and git's files."""
        pending = [folder]
        while pending:
            current = pending.pop()
            listing = self.listing(current)
            if current == folder or not any(mark in listing for mark in _ENVIRONMENT_MARKS):
                yield current
                pending += sorted((f for f in self.subfolders(current) if not f.endswith(".git")), reverse=True)

    def _loops(self, link: str) -> bool:
        """Whether following a link leads back to a folder on the way to it."""
        destination = os.path.realpath(self.absolute(link)).rstrip("/") + "/"
        while link:
            link = link.rpartition("/")[0]
            if (os.path.realpath(self.absolute(link)) + "/").startswith(destination):
                return True
        return False

    @cached_property
    def _ignored(self) -> tuple[str, ...]:
        if not self.is_file(".bazelignore"):
            return ()
        shown = self.shown(".bazelignore")
        folders = []
        for number, line in enumerate(self.sources.read_text(self.absolute(".bazelignore"), shown).split("\n"), 1):
            if (entry := line.strip()) and not entry.startswith("#"):
                if entry.startswith("/"):
                    hint = "write it relative to the folder of this file"
                    raise BuildError(f"'{entry}' is an absolute path", Location(shown, number, 1), hint)
                folders.append(posixpath.normpath(entry) + "/")
        return tuple(folders)
