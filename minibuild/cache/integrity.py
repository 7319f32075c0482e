"""Tells that a finished folder of the cache is as it was made, nearly always by `stat` alone.

A seal is three digests. The files' sizes and times must match, and these are long past, so any plain write shows. Their
ctimes, which nothing can set back, show a write that hid itself, but also change when CI restores a saved cache. Only
when those differ is the third digest needed, which is of the content.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence

from minibuild.cache.digest import hash_bytes, hash_file, hash_value

Entries = Sequence[tuple[str, os.stat_result]]
"""Relative paths in a fixed order, each with its `lstat`."""


def make(root: str, entries: Entries) -> bytes:
    return b" ".join((_looks(root, entries), _ctimes(entries), _contents(root, entries)))


def confirm(seal: bytes, root: str, entries: Entries) -> bytes | None:
    """Returns the seal to keep, which may be a newer one, or None if the folder is damaged."""
    parts = seal.split(b" ")
    if len(parts) != 3 or parts[0] != _looks(root, entries):
        return None
    ctimes = _ctimes(entries)
    return (
        b" ".join((parts[0], ctimes, parts[2])) if ctimes == parts[1] or _contents(root, entries) == parts[2] else None
    )


def _looks(root: str, entries: Entries) -> bytes:
    lines = (
        f"{name} {status.st_size} {status.st_mtime_ns} {status.st_mode & 0o500}"
        if stat.S_ISREG(status.st_mode)
        else f"{name} -> {os.readlink(f'{root}/{name}') if stat.S_ISLNK(status.st_mode) else ''}"
        for name, status in entries
    )
    return hash_bytes(os.fsencode("\0".join(lines))).encode()


def _ctimes(entries: Entries) -> bytes:
    return hash_value([status.st_ctime_ns for _, status in entries if stat.S_ISREG(status.st_mode)]).encode()


def _contents(root: str, entries: Entries) -> bytes:
    return hash_value(
        [hash_file(f"{root}/{name}") for name, status in entries if stat.S_ISREG(status.st_mode)]
    ).encode()
