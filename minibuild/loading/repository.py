"""One repository: a tree of folders, some of which are packages."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING

from minibuild.errors import BuildError, Location
from minibuild.loading.dependencies import ANY_NAME, EVERYTHING, SUBFOLDERS
from minibuild.loading.labels import MAIN, Label, PackageId, join, parse_label
from minibuild.loading.root import BUILD_FILES, ENVIRONMENT_MARKS, OUTPUT_LINK_PREFIXES
from minibuild.loading.sources import FileKind, Sources

if TYPE_CHECKING:
    from minibuild.loading.repo_file import RepoFile


class Provenance(Enum):
    LOCAL = "the user's own files"
    FETCHED = "someone else's files"
    BUNDLED = "our stand-in for a repository, which may have only part of it"


class Repository:
    def __init__(
        self,
        name: str,
        root: str,
        sources: Sources,
        mapping: dict[str, str],
        provenance: Provenance = Provenance.LOCAL,
    ) -> None:
        self.provenance = provenance
        self.deleted_packages: frozenset[str] = frozenset()
        self.overlay: Mapping[str, str] = {}
        """BUILD and .bzl files that are not on the disk, by their paths."""
        self.constants: Mapping[str, object] | None = None
        """If set, what every .bzl file of it defines."""
        self.sole_target: str | None = None
        """If set, the target of its root package that every label of it means."""
        self.module: tuple[str | None, str | None] = (None, None)
        """The name and version that its MODULE.bazel gives."""
        self.name = name
        self.root = root
        self.sources = sources
        self.mapping = mapping
        """From the names that this repository's files give other repositories to their canonical names."""

    def label(self, text: str) -> Label:
        """Reads a label that is written at its root, as those of the command line are in the main repository."""
        return parse_label(text, PackageId(self.name, ""), self.mapping)

    def absolute(self, path: str) -> str:
        return f"{self.root}/{path}" if path else self.root

    def shown(self, path: str) -> str:
        """How messages name one of this repository's files."""
        return path if self.name == MAIN else str(PackageId(self.name, path))

    def listing(self, folder: str, pattern: str = ANY_NAME) -> dict[str, FileKind]:
        """The caller depends only on the names that match `pattern`."""
        listing = self.sources.listing(self.absolute(folder), pattern)
        return listing | self._overlay_listings.get(folder, {}) if self.overlay else listing

    def is_file(self, path: str) -> bool:
        return path in self.overlay or self.sources.is_file(self.absolute(path))

    def has_folder(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        return not path or self.listing(parent, name).get(name) not in (None, FileKind.FILE)

    def read(self, path: str) -> bytes:
        if path in self.overlay:
            return self.overlay[path].encode(errors="surrogateescape")
        return self.sources.read(self.absolute(path), self.shown(path), is_text=True)

    def build_file(self, folder: str) -> str | None:
        """Returns the path of the file that makes `folder` a package, if one does."""
        for name in BUILD_FILES:
            if self.is_file(join(folder, name)) and not self.is_ignored(folder) and folder not in self.deleted_packages:
                return join(folder, name)
        return None

    def package_of(self, path: str) -> str | None:
        """Returns the innermost package that holds a file."""
        while path:
            path = path.rpartition("/")[0]
            if self.build_file(path):
                return path
        return None

    def check_border(self, label: Label, location: Location | None = None) -> None:
        """Checks that the file which a label names does not belong to a package further down."""
        owner = self.package_of(label.path) if "/" in label.name else None
        if owner is not None and owner != label.package:
            meant = Label(PackageId(self.name, owner), label.path[len(owner) + 1 :])
            raise BuildError(f"{label} reaches into the package {meant.package_id}", location, f"write {meant}")

    def is_ignored(self, folder: str) -> bool:
        if self._ignored and (folder + "/").startswith(self._ignored):
            return True
        return self.repo_file is not None and self.repo_file.ignores(folder)

    @cached_property
    def repo_file(self) -> RepoFile | None:
        with self.sources.dependencies.scope(EVERYTHING):
            if not self.is_file("REPO.bazel"):
                return None
            from minibuild.loading.repo_file import RepoFile

            return RepoFile(self.read("REPO.bazel"), self.shown("REPO.bazel"))

    def subfolders(self, folder: str) -> Iterator[str]:
        """Yields the folders in `folder` that a search may enter: no output links, ignored folders or link loops."""
        for name, kind in self.listing(folder, SUBFOLDERS).items():
            if kind is FileKind.FILE:
                continue
            path = join(folder, name)
            if kind is FileKind.LINKED_FOLDER and (
                (not folder and name.startswith(OUTPUT_LINK_PREFIXES)) or self._loops(path)
            ):
                continue
            if not self.is_ignored(path):
                yield path

    def walk(self, folder: str) -> Iterator[str]:
        """Yields `folder` and the folders beneath it in order, leaving out virtual environments and git's files."""
        pending = [folder]
        while pending:
            current = pending.pop()
            listing = self.listing(current)
            if current == folder or not any(mark in listing for mark in ENVIRONMENT_MARKS):
                yield current
                pending += sorted(set(self.subfolders(current)) - {join(current, ".git")}, reverse=True)

    def packages_beneath(self, folder: str) -> list[str]:
        """Nobody depends on the many listings that this takes: the build state asks again if a folder changes."""
        with self.sources.dependencies.scope(None):
            return [path for path in self.walk(folder) if self.build_file(path)]

    def _loops(self, link: str) -> bool:
        """Whether following a link leads back to a folder on the way to it."""
        destination = os.path.realpath(self.absolute(link)).rstrip("/") + "/"
        while link:
            link = link.rpartition("/")[0]
            if (os.path.realpath(self.absolute(link)) + "/").startswith(destination):
                return True
        return False

    @cached_property
    def _overlay_listings(self) -> dict[str, dict[str, FileKind]]:
        listings: dict[str, dict[str, FileKind]] = {}
        for path in self.overlay:
            kind = FileKind.FILE
            while path:
                path, _, name = path.rpartition("/")
                listings.setdefault(path, {})[name] = kind
                kind = FileKind.FOLDER
        return listings

    @cached_property
    def _ignored(self) -> tuple[str, ...]:
        shown = self.shown(".bazelignore")
        with self.sources.dependencies.scope(EVERYTHING):
            text = self.sources.read_text(self.absolute(".bazelignore"), shown) if self.is_file(".bazelignore") else ""
        folders = []
        for number, line in enumerate(text.split("\n"), 1):
            if (entry := line.strip()) and not entry.startswith("#"):
                if entry.startswith("/"):
                    hint = "write it relative to the folder of this file"
                    raise BuildError(f"'{entry}' is an absolute path", Location(shown, number, 1), hint)
                folders.append(posixpath.normpath(entry) + "/")
        return tuple(folders)
