"""The only way from loading to the file system, so that what a plan depends on is known."""

from __future__ import annotations

import os
from enum import Enum

from minibuild.errors import BuildError, Location


class Kind(Enum):
    FILE = "file"
    FOLDER = "folder"
    LINKED_FOLDER = "link to a folder"


class Sources:
    """Reads each folder once a command, which gives all of loading one view of the tree."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, Kind]] = {}

    def listing(self, folder: str) -> dict[str, Kind]:
        """Returns a folder's entries, without dangling links and special files. A missing folder is empty."""
        listing = self._listings.get(folder)
        if listing is None:
            listing = self._listings[folder] = _scan(folder)
        return listing

    def kind(self, path: str) -> Kind | None:
        folder, _, name = path.rpartition("/")
        return self.listing(folder or "/").get(name)

    def is_file(self, path: str) -> bool:
        return self.kind(path) is Kind.FILE

    def read(self, path: str, shown_as: str) -> bytes:
        try:
            with open(path, "rb") as file:
                return file.read()
        except OSError as error:
            raise BuildError(f"cannot read this file: {error.strerror}", Location(shown_as)) from None

    def read_text(self, path: str, shown_as: str) -> str:
        """Reads a text file as any common editor saves it, and ends its lines with a bare newline."""
        return decode_text(self.read(path, shown_as))


def decode_text(data: bytes) -> str:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        text = data.decode("utf-16", "replace")
    else:
        text = data.decode("utf-8-sig", "surrogateescape")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _scan(folder: str) -> dict[str, Kind]:
    try:
        with os.scandir(folder) as entries:
            return {entry.name: kind for entry in entries if (kind := _kind(entry))}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        hint = "list the folder in .bazelignore if it is no part of the build"
        raise BuildError(f"cannot list {folder}: {error.strerror}", hint=hint) from None


def _kind(entry: os.DirEntry[str]) -> Kind | None:
    try:
        if entry.is_file():
            return Kind.FILE
        if entry.is_dir():
            return Kind.LINKED_FOLDER if entry.is_symlink() else Kind.FOLDER
    except OSError:
        pass  # A link that leads back to itself stands for nothing, like a dangling one.
    return None
