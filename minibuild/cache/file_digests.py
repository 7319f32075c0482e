"""The digests of the user's files, remembered by `stat` so that only changed files are read."""

from __future__ import annotations

import os
import stat
import time

from minibuild.cache.digest import Blob, Digest, hash_file
from minibuild.cache.records import Records

SETTLING_TIME_NS = 2 * 10**9
"""A file that changed more recently than this can change again within one tick of a coarse file system clock."""

NO_SIGNATURE = 0
"""Equals no file's signature, so whoever holds it must look at the content."""
ABSENT = 1


def signature(status: os.stat_result) -> int:
    """Differs after any write, rename or change of mode. No program can set ctime back."""
    return hash((status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns))


def signature_of(path: str) -> int:
    try:
        return signature(os.stat(path))
    except OSError:
        return ABSENT


def is_settled(status: os.stat_result) -> bool:
    """Whether every later change is sure to show in the signature."""
    return time.time_ns() - status.st_ctime_ns > SETTLING_TIME_NS


def settled_signature(status: os.stat_result) -> int:
    """Take it before reading the content that it is to vouch for."""
    return signature(status) if is_settled(status) else NO_SIGNATURE


def blob_of(path: str, status: os.stat_result) -> Blob:
    return Blob(hash_file(path), bool(status.st_mode & stat.S_IXUSR))


class FileDigests:
    def __init__(self, records: Records, key: Digest) -> None:
        self.seen: dict[str, tuple[int, Blob]] = {}
        """Each file that this command asked about, with its settled signature and its content."""
        self._records = records
        self._key = key
        self._known: dict[str, tuple[int, Digest, bool]] = records.read_marshalled(key) or {}
        self._changed = False

    def blob(self, path: str, status: os.stat_result) -> Blob:
        """Returns the content of the regular file at `path`, which has just given `status`."""
        known = self._known.get(path)
        if known and known[0] == signature(status):
            current, blob = known[0], Blob(known[1], known[2])
        else:
            current, blob = settled_signature(status), blob_of(path, status)
            if current != NO_SIGNATURE:
                self._known[path] = (current, *blob)
                self._changed = True
        self.seen[path] = (current, blob)
        return blob

    def save(self) -> None:
        if self._changed:
            self._records.write_marshalled(self._key, self._known)
            self._changed = False
