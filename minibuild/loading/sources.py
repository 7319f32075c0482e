"""The one way to the user's files, for loading and for execution, so that a command has one view of them."""

from __future__ import annotations

import os
import stat
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from minibuild.cache.digest import Blob, Digest, hash_bytes, hash_file
from minibuild.cache.records import Records
from minibuild.cache.signatures import NO_SIGNATURE, settled_signature, signature, signature_of
from minibuild.errors import BuildError, Location
from minibuild.loading.dependencies import ANY_NAME, Dependencies, names_in, text_of
from minibuild.loading.probes import FOLDER, PROBES
from minibuild.loading.root import BIN_LINK, BUILD_FILES, LOGS_LINK, ROOT_MARKS
from minibuild.text_files import decode_text, open_regular, read_bounded

_OWN_LINKS = (BIN_LINK, LOGS_LINK)
_DEFINING_FILES = (*BUILD_FILES, *ROOT_MARKS, ".bazelignore")

_FileRow = tuple[int, Digest, bool]
"""A settled signature, the digest of the content, and whether the file is executable."""


class FileKind(Enum):
    FILE = "f"
    FOLDER = "d"
    LINKED_FOLDER = "l"


class FileTable(NamedTuple):
    """What some files and folders held. It is made of plain values, so that it loads quickly."""

    files: dict[str, _FileRow]
    folders: dict[str, tuple[int, str]]
    """A settled signature, and the kind and name of each entry, with slashes between entries."""
    links: dict[str, dict[str, str]]
    """For the folders whose symbolic links count as such: the target of each, by its name."""
    probes: dict[tuple[str, str], str]
    """The answer to each question of `probes.py` about a path."""

    def merged(self, newer: FileTable) -> FileTable:
        files, folders = self.files | newer.files, self.folders | newer.folders
        return FileTable(files, folders, self.links | newer.links, self.probes | newer.probes)


class FileChanges(NamedTuple):
    contents: list[str]
    """The files whose content or mode differs, and the paths of which a probe now says something else."""
    entries: dict[str, bool]
    """The paths that have appeared, gone or changed their kind, each with whether it is or was a folder."""


class Sources:
    """Looks at each file and folder once a command, and tells `dependencies` who asked."""

    def __init__(self, memos: Records | None = None, key: Digest | None = None) -> None:
        """The record under `key` spares hashing the files that another command line has hashed."""
        self.dependencies = Dependencies()
        self.seen = FileTable({}, {}, {}, {})
        """What this command has asked for."""
        self.confirmed = FileTable({}, {}, {}, {})
        """What an earlier command asked for, as `compare` has found it now."""
        self.incomplete = False
        """Set if `seen` does not account for the plan: a file changed meanwhile, or a download failed."""
        self.rechecked: dict[str, str] = {}
        """The folder of each repository that only its own rule can vouch for, which every command must ask."""
        self.system_paths: set[str] = set()
        """No graph says who uses these, so a change to one has everything planned again."""
        self._listings: dict[str, dict[str, FileKind]] = {}
        self._memo = (memos, key) if memos and key else None
        self._has_hashed = False

    def table(self) -> FileTable:
        return self.confirmed.merged(self.seen)

    def compare(self, earlier: FileTable) -> FileChanges:
        """Reads only what `stat` cannot vouch for. From now on, the files count as they were found here."""
        changes = FileChanges([], {})
        files, folders, links, probes = self.confirmed = earlier.merged(earlier)
        for path, known in earlier.folders.items():
            if signature_of(path) != known[0]:
                try:
                    folders[path] = _scan(path)
                except BuildError:
                    del folders[path]  # Whoever asks for it gets the error.
                differing = set(known[1].split("/")) ^ set(folders.get(path, (0, ""))[1].split("/"))
                for entry in filter(None, differing):
                    name = f"{path}/{entry[1:]}"
                    changes.entries[name] = changes.entries.get(name) or entry[0] != FileKind.FILE.value
                if path in links:
                    links[path] = _links_in(path)
                    for name, _ in links[path].items() ^ earlier.links[path].items():
                        changes.entries.setdefault(f"{path}/{name}", False)
        for path, row in earlier.files.items():
            if signature_of(path) != row[0]:
                try:
                    files[path] = _hashed(path, os.stat(path))
                except OSError:
                    del files[path]
                if path not in files or files[path][1:] != row[1:]:
                    changes.contents.append(path)
        for (question, path), answer in earlier.probes.items():
            probes[question, path] = PROBES[question](path)
            if probes[question, path] != answer:
                changes.contents.append(path)
        return changes

    @property
    def is_as_compared(self) -> bool:
        """False once a probe contradicts `compare`, as when a repository has been made anew since."""
        return all(
            self.confirmed.probes.get(question, answer) == answer for question, answer in self.seen.probes.items()
        )

    def forget_beneath(self, folder: str) -> None:
        """For a folder that this command has replaced, so that what `compare` found in it no longer counts."""
        for table in (self.confirmed.files, self.confirmed.folders, self.confirmed.links):
            for path in [path for path in table if f"{path}/".startswith(f"{folder}/")]:
                del table[path]

    def probe(self, question: str, path: str) -> str:
        """For paths anywhere on the machine, whose folders may be large or closed. It looks anew each time."""
        self.dependencies.add(text_of(path))
        answer = PROBES[question](path)
        self.seen.probes.setdefault((question, path), answer)
        return answer

    def listing(self, folder: str, pattern: str | None = ANY_NAME) -> dict[str, FileKind]:
        """Returns a folder's entries, without dangling links and special files. A missing folder is empty.

        The caller depends only on the names that match `pattern`.
        """
        if pattern:
            self.dependencies.add(names_in(folder, pattern))
        listing = self._listings.get(folder)
        if listing is None:
            row = self.seen.folders[folder] = self.confirmed.folders.get(folder) or _scan(folder)
            listing = self._listings[folder] = {each[1:]: _KINDS[each[0]] for each in row[1].split("/") if each}
        return listing

    def links(self, folder: str) -> dict[str, str]:
        """Returns the target of each symbolic link in a folder, the dangling ones too."""
        self.listing(folder)
        if folder not in self.seen.links:
            known = self.confirmed.links.get(folder)
            self.seen.links[folder] = _links_in(folder) if known is None else known
        return self.seen.links[folder]

    def kind(self, path: str) -> FileKind | None:
        self.dependencies.add(path)
        folder, _, name = path.rpartition("/")
        return self.listing(folder or "/", None).get(name)

    def is_file(self, path: str) -> bool:
        return self.kind(path) is FileKind.FILE

    def read(self, path: str, shown_as: str, is_text: bool = False) -> bytes:
        """Only text has a limit on its size."""
        self.dependencies.add(text_of(path))
        try:
            with open_regular(path) as file:
                status = os.fstat(file.fileno())
                current = settled_signature(status)
                data = read_bounded(file) if is_text else file.read()
        except ValueError:
            raise BuildError(f"no file can have the name {shown_as!a}") from None
        except OSError as error:
            self.seen.files.setdefault(path, (signature_of(path), Digest(""), False))
            raise BuildError(f"cannot read this file: {error.strerror}", Location(shown_as)) from None
        row = (current, hash_bytes(data), bool(status.st_mode & stat.S_IXUSR))
        self.incomplete |= self.seen.files.setdefault(path, self.confirmed.files.get(path, row))[1] != row[1]
        return data

    def read_text(self, path: str, shown_as: str) -> str:
        return decode_text(self.read(path, shown_as, is_text=True), shown_as, BuildError)

    def blob(self, path: str) -> Blob:
        """Names the content of an input. Raises OSError."""
        row = self.seen.files.get(path) or self.confirmed.files.get(path)
        if row is None:
            row, status = self._hashed_earlier.get(path), os.stat(path)
            if row is None or row[0] != signature(status):
                row = self._hashed_earlier[path] = _hashed(path, status)
                self._has_hashed = True
        self.seen.files[path] = row
        return Blob(*row[1:])

    def system_digest(self, path: str) -> str:
        """For a file of the machine that an action uses, such as a header. Empty if there is none to read."""
        folder = os.path.dirname(path)
        self.system_paths.update((folder, path))
        with self.dependencies.scope(None):
            # Most headers are looked for in folders that do not exist, and then one probe stands for them all.
            if (self.seen.probes.get(("kind", folder)) or self.probe("kind", folder)) != FOLDER:
                return ""
            try:
                return self.blob(path).digest
            except OSError:
                self.probe("kind", path)  # So that it is noticed if one appears.
                return ""

    def save_digests(self) -> None:
        if self._memo and self._has_hashed:
            self._memo[0].write_marshalled(self._memo[1], self._hashed_earlier)
            self._has_hashed = False

    @cached_property
    def _hashed_earlier(self) -> dict[str, _FileRow]:
        return (self._memo and self._memo[0].read_marshalled(self._memo[1])) or {}


_KINDS = {kind.value: kind for kind in FileKind}


def _hashed(path: str, status: os.stat_result) -> _FileRow:
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "it is not a regular file", path)
    return settled_signature(status), hash_file(path), bool(status.st_mode & stat.S_IXUSR)


def _scan(folder: str) -> tuple[int, str]:
    try:
        current = settled_signature(os.stat(folder))
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not (entry.name in _OWN_LINKS and entry.is_symlink())]
        # What a link leads to can change without any change to its folder.
        if any(entry.is_symlink() for entry in entries):
            current = NO_SIGNATURE
        return current, "/".join(kind.value + entry.name for entry in entries if (kind := _kind(entry)))
    except (FileNotFoundError, NotADirectoryError, ValueError):  # The last is for a name that no folder can have.
        return NO_SIGNATURE, ""
    except OSError as error:
        hint = "list the folder in .bazelignore if it is no part of the build"
        raise BuildError(f"cannot list {folder}: {error.strerror}", hint=hint) from None


def _links_in(folder: str) -> dict[str, str]:
    try:
        with os.scandir(folder) as scan:
            return {each.name: os.readlink(each) for each in scan if each.is_symlink() and each.name not in _OWN_LINKS}
    except OSError:
        return {}


def _kind(entry: os.DirEntry[str]) -> FileKind | None:
    """A pipe or a loop of links in place of a file that defines targets is kept, so that reading it says why not."""
    try:
        if entry.is_file():
            return FileKind.FILE
        if entry.is_dir():
            return FileKind.LINKED_FOLDER if entry.is_symlink() else FileKind.FOLDER
        entry.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError:
        pass
    return FileKind.FILE if entry.name in _DEFINING_FILES or entry.name.endswith(".bzl") else None
