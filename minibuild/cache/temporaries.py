"""Temporary folders outside the cache. Each is locked while in use, so a later command can clear a killed one's."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from minibuild.cache import files

_PREFIX = "minibuild."
_DIGITS = 10
_OPEN_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def parent() -> str:
    """Returns a short path, since a socket's is limited to about 100 bytes. /tmp is second: it is often in memory."""
    usable = (folder for folder in ("/var/tmp", "/tmp") if os.access(folder, os.W_OK))
    return os.path.realpath(next(usable, None) or os.environ.get("TMPDIR") or "/tmp")


@contextmanager
def temporary_folder(place: str | None = None) -> Iterator[str]:
    """Yields an empty folder inside the locked one, so that nothing done to it can affect the lock."""
    lock = None
    while lock is None:  # Until it is locked, another command may take it for abandoned.
        os.mkdir(path := f"{place or parent()}/{_PREFIX}{os.urandom(_DIGITS // 2).hex()}", 0o700)
        lock = _take(path, is_new=True)
    try:
        os.mkdir(f"{path}/t", 0o700)
        yield f"{path}/t"
    finally:
        _remove(path, lock)


def remove_abandoned() -> None:
    for name in files.names_in(place := parent()):
        with suppress(OSError):
            if _is_ours(name, path := f"{place}/{name}") and (lock := _take(path)) is not None:
                _remove(path, lock)


def _remove(path: str, lock: int) -> None:
    try:
        files.remove(path)
    finally:
        os.close(lock)


def _is_ours(name: str, path: str) -> bool:
    digits = name.removeprefix(_PREFIX)
    is_generated = digits != name and len(digits) == _DIGITS and not digits.strip("0123456789abcdef")
    return is_generated and os.lstat(path).st_uid == os.geteuid() and os.listdir(path) in ([], ["t"])


def _take(path: str, is_new: bool = False) -> int | None:
    """Returns a descriptor that holds a folder's lock, or None if another has it or has removed the folder."""
    try:
        lock = os.open(path, _OPEN_FOLDER)
    except FileNotFoundError:
        return None
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        is_ours = True
    except BlockingIOError:
        is_ours = False
    except OSError:  # On a file system without locks, no folder can be shown to be abandoned.
        is_ours = is_new
    if is_ours and os.path.isdir(path):
        return lock
    os.close(lock)
    return None
