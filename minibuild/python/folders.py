"""Works out which folders a sandbox must mount, without opening more of the machine than is needed."""

from __future__ import annotations

import os
from collections.abc import Iterable

_MAX_LINKS = 40  # Where the kernel gives up too.


def contains(folder: str, path: str) -> bool:
    """Says whether `path` is `folder` or lies in it, by their spelling."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def private_folders(home: str | None, workspace: str | None) -> tuple[str, ...]:
    """Returns the folders that are never mounted whole, nor is any folder that holds one."""
    given = [folder for folder in (home, os.path.expanduser("~"), workspace) if folder]
    return ("/", *{spell(folder) for folder in given for spell in (os.path.abspath, os.path.realpath)})


def is_too_wide(folder: str, private: Iterable[str]) -> bool:
    return any(contains(folder, other) for other in private)


def folder_of(file: str, private: Iterable[str]) -> str:
    """Returns what to mount for a file: its folder if that may be shown, or else the file alone."""
    folder = os.path.dirname(file)
    return file if is_too_wide(folder, private) else folder


def link_chain(path: str) -> list[str]:
    """Returns `path` and each path that it leads to, the real one last."""
    hops = [path]
    while os.path.islink(hops[-1]) and len(hops) < _MAX_LINKS:
        folder = os.path.realpath(os.path.dirname(hops[-1]))
        hops.append(os.path.normpath(os.path.join(folder, os.readlink(hops[-1]))))
    return list(dict.fromkeys([*hops, os.path.realpath(path)]))


def outermost(folders: Iterable[str]) -> tuple[str, ...]:
    """Sorts folders, and drops those that lie in another."""
    kept: list[str] = []
    for folder in sorted(set(folders), key=lambda folder: folder.split("/")):
        if not kept or not contains(kept[-1], folder):
            kept.append(folder)
    return tuple(kept)
