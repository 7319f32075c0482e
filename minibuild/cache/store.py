"""The content store: every input and output, once, under its digest."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Callable
from contextlib import suppress

from minibuild.cache import files
from minibuild.cache.digest import Blob, Digest, hash_bytes, hash_file
from minibuild.cache.pins import Pins

FIXED_TIME_NS = 1_262_304_000 * 10**9
"""The start of 2010. Zip refuses years before 1980."""
_SECONDS_IN_A_YEAR = 365 * 24 * 3600

_SMALL = 1 << 16
"""A shorter file is hashed in memory first, so that nothing is written for content that the store has."""


class Store:
    """Holds copies, never links to the user's files. A blob is hashed before a command first trusts it."""

    def __init__(self, folder: str, pins: Pins) -> None:
        self._folder = folder
        self._pins = pins
        self._sound: set[Blob] = set()

    def path(self, blob: Blob) -> str:
        return f"{self._folder}/{name_of(blob)}"

    def has(self, blob: Blob) -> bool:
        """Whether the blob is there and undamaged."""
        if blob not in self._sound:
            self._pins.pin(path := self.path(blob))
            try:
                status = os.stat(path)
                if stat.S_IMODE(status.st_mode) != mode_of(blob.executable) or hash_file(path) != blob.digest:
                    return False
                if status.st_mtime_ns != time_of(blob):  # Release 0.1.0 gave all blobs one time.
                    with suppress(OSError):
                        os.utime(path, ns=(time_of(blob), time_of(blob)))
            except OSError:
                return False
            self._sound.add(blob)
        return True

    def add_bytes(self, data: bytes, executable: bool = False) -> Blob:
        blob = Blob(hash_bytes(data), executable)
        if self.has(blob):
            return blob

        def write(descriptor: int) -> Digest:
            files.write_all(descriptor, data)
            return blob.digest

        return self._add(write, executable, known_missing=True)

    def add_file(self, path: str, executable: bool = False) -> Blob:
        """Copies a file in. The result names the bytes that were copied, even if the file changed meanwhile."""
        with open(path, "rb", buffering=0) as file:
            start = file.read(_SMALL)
            is_whole = not file.read(1)
        if is_whole:
            return self.add_bytes(start, executable)
        return self._add(lambda descriptor: hash_file(path, copy_to=descriptor), executable)

    def link(self, blob: Blob, destination: str) -> None:
        """Gives a stored blob a second name. Nothing may write through it."""
        try:
            os.link(self.path(blob), destination)
        except OSError as error:
            if error.errno not in (errno.EMLINK, errno.EXDEV, errno.EPERM, errno.EOPNOTSUPP):
                raise
            self.copy(blob, destination)

    def copy(self, blob: Blob, destination: str) -> None:
        """Makes a new file with the blob's content that shares nothing with the store."""
        descriptor = files.create(destination)
        try:
            hash_file(self.path(blob), copy_to=descriptor)
            _set_mode_and_time(descriptor, blob)
        finally:
            os.close(descriptor)

    def temporary(self) -> str:
        """Returns an unused name on the store's own disk. Eviction removes what is left under one."""
        return files.temporary_beside(self._folder + "/")

    def _add(self, write: Callable[[int], Digest], executable: bool, known_missing: bool = False) -> Blob:
        temporary = self.temporary()
        descriptor = files.create(temporary)
        try:
            blob = Blob(write(descriptor), executable)
            _set_mode_and_time(descriptor, blob)
            if not known_missing and self.has(blob):
                os.unlink(temporary)
            else:
                files.replace(temporary, self.path(blob))
                # Most blobs come again as a log, an output or bytecode.
                self._pins.count(2 * os.fstat(descriptor).st_size)
        except BaseException:
            files.remove(temporary)
            raise
        finally:
            os.close(descriptor)
        self._sound.add(blob)
        return blob


def name_of(blob: Blob) -> str:
    """Hard links share their mode, so the executable form of some content is a file of its own."""
    return f"{blob.digest[:2]}/{blob.digest[2:]}{'.x' if blob.executable else ''}"


def mode_of(executable: bool) -> int:
    """Writable, as sources are: tests copy their fixtures with the modes, and then edit the copies."""
    return 0o755 if executable else 0o644


def time_of(blob: Blob) -> int:
    """Returns a blob's mtime: a second in 2010 that is derived from its digest.

    So no test sees when its inputs were written, and yet a cache that goes by size and time, such as Python's or
    pytest's bytecode, notices an edit.
    """
    return FIXED_TIME_NS + int(blob.digest, 16) % _SECONDS_IN_A_YEAR * 10**9


def _set_mode_and_time(descriptor: int, blob: Blob) -> None:
    os.fchmod(descriptor, mode_of(blob.executable))
    os.utime(descriptor, ns=(time_of(blob), time_of(blob)))
