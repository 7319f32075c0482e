"""Builds finished folders of the cache, and later verifies that they are unchanged, nearly always by `stat` alone.

A folder's fingerprint is three digests:

1. The names, sizes and mtimes. These must match. The mtimes are set far back, so any ordinary write changes them.
2. The ctimes. No program can set them back, so they reveal a write that restored the mtime. But they also change when
   CI restores a saved cache.
3. The content. It is read only if the ctimes differ, to tell those two cases apart.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from minibuild.cache import files
from minibuild.cache.digest import hash_bytes, hash_file, hash_value
from minibuild.cache.disk_space import require_space

LONG_AGO_NS = 10**18

Entries = Sequence[tuple[str, os.stat_result]]
"""Relative paths in a fixed order, each with its `lstat`."""


@contextmanager
def building(path: str) -> Iterator[str]:
    """Yields an empty folder, which replaces `path` if the block succeeds. The caller holds the lock `<path>.lock`."""
    # The lock makes fixed names safe, and so the next attempt clears whatever a killed one left.
    draft, damaged = path + ".new", path + ".old"
    files.remove(draft)
    files.remove(damaged)
    try:
        os.mkdir(draft)
        try:
            yield draft
        finally:
            # A full disk explains any other failure, and Python keeps bytecode that it wrote only a part of.
            require_space(os.path.dirname(path))
        if os.path.lexists(path):
            os.rename(path, damaged)
        os.rename(draft, path)
    finally:
        files.remove(draft)
        files.remove(damaged)


def entries_of(root: str, wanted: Callable[[str], bool] = bool, with_folders: bool = False) -> Entries:
    found = files.walk(root, with_folders)
    return sorted((name, entry.stat(follow_symlinks=False)) for name, entry in found if wanted(name))


def backdate(root: str, time_ns: int = LONG_AGO_NS) -> None:
    """Dates every file in the past, so that even a write within this tick of the clock changes its mtime."""
    for _, entry in files.walk(root):
        os.utime(entry.path, ns=(time_ns, time_ns), follow_symlinks=False)


def fingerprint(root: str, entries: Entries) -> bytes:
    return b" ".join((_metadata(root, entries), _ctimes(entries), _contents(root, entries)))


def verify(stored: bytes, root: str, entries: Entries, store: Callable[[bytes], None]) -> bool:
    """Whether the folder is unchanged. If only its ctimes have changed, `store` is given the new fingerprint."""
    parts = stored.split(b" ")
    if len(parts) != 3 or parts[0] != _metadata(root, entries):
        return False
    if _ctimes(entries) != parts[1]:
        if _contents(root, entries) != parts[2]:
            return False
        with suppress(OSError):
            store(with_new_ctimes(stored, entries))
    return True


def with_new_ctimes(stored: bytes, entries: Entries) -> bytes:
    metadata, _, contents = stored.split(b" ")
    return b" ".join((metadata, _ctimes(entries), contents))


def _metadata(root: str, entries: Entries) -> bytes:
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
