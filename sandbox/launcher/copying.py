"""Copies trees and outputs. `shutil` is slow to load, and could not be loaded at all once the host is out of sight."""

from __future__ import annotations

import os

_CHUNK_SIZE = 1 << 20

AS_LINK = "\0link"
"""Ends the path of an output that must be a link. It comes back as a plain file that holds the link's target."""


def copy_tree(source: str, target: str, resolve_file_links: bool = False) -> None:
    """Copies a folder with its links and file modes. Sockets and pipes are left out."""
    os.makedirs(target, exist_ok=True)
    for entry in list(os.scandir(source)):
        copy = f"{target}/{entry.name}"
        if entry.is_symlink() and not (resolve_file_links and os.path.isfile(entry.path)):
            os.symlink(os.readlink(entry.path), copy)
        elif entry.is_dir():
            copy_tree(entry.path, copy, resolve_file_links)
        elif entry.is_file():
            _copy_file(entry.path, copy)


def copy_output(source: str, target: str) -> None:
    """Copies a file or a folder, if there is one. A link may lead to what only this sandbox has, so it is followed."""
    if source.endswith(AS_LINK):
        if os.path.islink(link := source[: -len(AS_LINK)]):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            with open(target[: -len(AS_LINK)], "wb") as file:
                file.write(os.fsencode(os.readlink(link)))
    elif os.path.isdir(source):
        copy_tree(source, target, resolve_file_links=True)
    elif os.path.isfile(source):
        os.makedirs(os.path.dirname(target), exist_ok=True)
        _copy_file(source, target)


def _copy_file(source: str, target: str) -> None:
    with open(source, "rb", buffering=0) as reader, open(target, "wb") as writer:
        while chunk := reader.read(_CHUNK_SIZE):
            writer.write(chunk)
        os.fchmod(writer.fileno(), os.fstat(reader.fileno()).st_mode & 0o777 | 0o400)
