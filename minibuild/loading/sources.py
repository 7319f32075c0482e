"""The only way from loading to the file system, so that what a plan depends on is known."""

from __future__ import annotations

import os
from enum import Enum

from minibuild.cache.digest import hash_bytes, hash_value
from minibuild.cache.file_digests import NO_SIGNATURE, settled_signature, signature_of
from minibuild.errors import BuildError, Location
from minibuild.loading.root import BIN_LINK, BUILD_FILES, LOGS_LINK, ROOT_MARKS
from minibuild.text_files import decode_text, open_regular, read_bounded

Seen = dict[str, tuple[int, str]]
"""For each path, its settled signature and the digest of its content or its listing."""

_OWN_LINKS = (BIN_LINK, LOGS_LINK)
_DEFINING_FILES = (*BUILD_FILES, *ROOT_MARKS, ".bazelignore")


class FileKind(Enum):
    FILE = "file"
    FOLDER = "folder"
    LINKED_FOLDER = "link to a folder"


class Sources:
    """Reads each folder once a command, which gives all of loading one view of the tree."""

    def __init__(self) -> None:
        self.incomplete = False
        """Set when loading has depended on something that is not observed here, such as a failed download."""
        self._listings: dict[str, dict[str, FileKind]] = {}
        self._folders: Seen = {}
        self._files: Seen = {}

    def observations(self) -> tuple[Seen, Seen]:
        """Returns the folders and the files that were read."""
        return self._folders, self._files

    def confirm(self, observations: tuple[Seen, Seen]) -> tuple[Seen, Seen] | None:
        """Returns an earlier command's observations with today's signatures, or None if any content differs."""
        fresh = Sources()
        folders, files = observations
        try:
            for path in (path for path, known in folders.items() if signature_of(path) != known[0]):
                fresh.listing(path)
                if fresh._folders[path][1] != folders[path][1]:
                    return None
            for path in (path for path, known in files.items() if signature_of(path) != known[0]):
                fresh.read(path, path)
                if fresh._files[path][1] != files[path][1]:
                    return None
        except BuildError:
            return None
        return folders | fresh._folders, files | fresh._files

    def listing(self, folder: str) -> dict[str, FileKind]:
        """Returns a folder's entries, without dangling links and special files. A missing folder is empty."""
        listing = self._listings.get(folder)
        if listing is None:
            current, listing = _scan(folder)
            self._listings[folder] = listing
            self._folders[folder] = (current, hash_value(sorted((name, kind.value) for name, kind in listing.items())))
        return listing

    def kind(self, path: str) -> FileKind | None:
        folder, _, name = path.rpartition("/")
        return self.listing(folder or "/").get(name)

    def is_file(self, path: str) -> bool:
        return self.kind(path) is FileKind.FILE

    def read(self, path: str, shown_as: str, is_text: bool = False) -> bytes:
        """Only text has a limit on its size."""
        try:
            with open_regular(path) as file:
                current = settled_signature(os.fstat(file.fileno()))
                data = read_bounded(file) if is_text else file.read()
        except ValueError:
            raise BuildError(f"no file can have the name {shown_as!a}") from None
        except OSError as error:
            raise BuildError(f"cannot read this file: {error.strerror}", Location(shown_as)) from None
        digest = hash_bytes(data)
        self.incomplete |= self._files.setdefault(path, (current, digest))[1] != digest
        return data

    def read_text(self, path: str, shown_as: str) -> str:
        return decode_text(self.read(path, shown_as, is_text=True), shown_as, BuildError)


def _scan(folder: str) -> tuple[int, dict[str, FileKind]]:
    try:
        current = settled_signature(os.stat(folder))
        with os.scandir(folder) as scan:
            entries = [entry for entry in scan if not (entry.name in _OWN_LINKS and entry.is_symlink())]
        # What a link leads to can change without any change to its folder.
        if any(entry.is_symlink() for entry in entries):
            current = NO_SIGNATURE
        return current, {entry.name: kind for entry in entries if (kind := _kind(entry))}
    except (FileNotFoundError, NotADirectoryError, ValueError):  # The last is for a name that no folder can have.
        return NO_SIGNATURE, {}
    except OSError as error:
        hint = "list the folder in .bazelignore if it is no part of the build"
        raise BuildError(f"cannot list {folder}: {error.strerror}", hint=hint) from None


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
