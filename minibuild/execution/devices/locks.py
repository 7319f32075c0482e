"""The lock files that every minibuild process on a host shares. The kernel frees a lock when its holder dies."""

from __future__ import annotations

import fcntl
import os
from collections.abc import Mapping
from contextlib import suppress

from minibuild.cache.files import names_in
from minibuild.errors import MachineError

_FOLDER = "/tmp/minibuild-devices-v1"
"""Not under TMPDIR, which differs between users and jobs."""


class LockFolder:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._folder = environ.get("MINIBUILD_LEASES") or _FOLDER

    def lock(self, name: str, shared: bool = False) -> int | None:
        """Returns a descriptor that holds the lock, or None at once if it is taken."""
        descriptor = self._open(name)
        try:
            fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(descriptor)
            return None
        return descriptor

    def is_held(self, name: str) -> bool:
        """Whether someone holds it exclusively."""
        descriptor = self.lock(name, shared=True)
        if descriptor is not None:
            os.close(descriptor)
        return descriptor is None

    def holders(self, prefix: str) -> list[str]:
        """Returns the notes in the held locks whose names start with `prefix`."""
        notes = []
        for name in names_in(self._folder):
            if name.startswith(prefix) and self.is_held(name):
                with open(self._open(name), errors="replace") as file:
                    notes.append(file.read(1000))
        return notes

    def _open(self, name: str) -> int:
        path, flags = f"{self._folder}/{name}", os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            # In a folder that all may write to, Linux refuses O_CREAT on another user's file.
            with suppress(FileNotFoundError):
                return os.open(path, flags)
            self._create(path)
            return os.open(path, flags)
        except OSError as error:
            hint = "set MINIBUILD_LEASES, for every user of these devices, to a folder that they can all write to"
            raise MachineError(f"cannot use the device lock {path}: {error.strerror}", hint=hint) from None

    def _create(self, path: str) -> None:
        """Other users must be able to open it from its first moment, whatever this user's umask."""
        umask = os.umask(0)
        try:
            os.makedirs(self._folder, 0o1777, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o666))
        finally:
            os.umask(umask)


def write_note(descriptor: int, note: str) -> None:
    """Says who holds a lock, for `minibuild devices`. Nothing depends on it, so a full disk does not matter."""
    with suppress(OSError):
        if os.fstat(descriptor).st_nlink == 1:  # Anyone can put a link to another file in the folder.
            os.ftruncate(descriptor, 0)
            os.pwrite(descriptor, note.encode(errors="replace"), 0)


def unlock(descriptor: int) -> None:
    """Also frees the copies that were handed to other processes."""
    fcntl.flock(descriptor, fcntl.LOCK_UN)
    os.close(descriptor)
