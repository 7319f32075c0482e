"""Notices a disk that is full or cannot be written, and says what to do about it."""

from __future__ import annotations

import errno
import os

from minibuild.cache import files

_NEARLY_FULL = 1 << 20
_FEW_FILES = 16
_TRIAL_SIZE = 1 << 16
_CLOSED = (errno.EROFS, errno.EACCES, errno.EPERM)


def is_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def require_space(folder: str) -> None:
    """Raises OSError if the disk is full. A process that wrote there may have lost output without noticing."""
    disk = os.statvfs(folder)
    if disk.f_bavail * disk.f_frsize < _NEARLY_FULL or (disk.f_files and disk.f_favail < _FEW_FILES):
        # Only a write can tell: root has a reserve, and some file systems report no sizes.
        trial = files.temporary_beside(f"{folder}/")
        try:
            files.write_atomically(trial, os.urandom(_TRIAL_SIZE))
        except OSError as error:
            if is_full(error):
                raise OSError(error.errno, error.strerror, folder) from None
        finally:
            files.remove(trial)


def is_writable(folder: str) -> bool:
    """Whether one can write in a folder, or make it."""
    while not os.path.lexists(folder):
        folder = os.path.dirname(folder)
    return os.access(folder, os.W_OK | os.X_OK) and os.path.isdir(folder)


def advice(error: BaseException | None, cache: str) -> str | None:
    """Returns a hint for the user if a full or read-only disk caused the error."""
    while error and not isinstance(error, OSError):
        error = error.__cause__ or error.__context__
    if not isinstance(error, OSError):
        return None
    move = "or set MINIBUILD_CACHE to another folder"
    if is_full(error):
        return f"free some room there. `minibuild cache gc --cache_size=0` empties the cache in {cache},\n{move}"
    if error.errno in _CLOSED and f"{error.filename2 or error.filename}/".startswith(f"{os.path.realpath(cache)}/"):
        return f"make all of {cache} writable for this user, {move}"
    return None
