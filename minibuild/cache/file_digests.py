"""The digests of the user's files, remembered by `stat` so that only changed files are read."""

from __future__ import annotations

import os
import stat
import time

from minibuild.cache.digest import Blob, Digest, hash_file
from minibuild.cache.records import Records

SETTLING_TIME_NS = 2 * 10**9
"""A file that changed more recently than this can change again within one tick of a coarse file system clock."""


def signature(status: os.stat_result) -> str:
    """Differs after any write, rename or change of mode. No program can set ctime back."""
    return f"{status.st_size} {status.st_ino} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_settled(status: os.stat_result) -> bool:
    """Whether every later change is sure to show in the signature."""
    return time.time_ns() - status.st_ctime_ns > SETTLING_TIME_NS


class FileDigests:
    def __init__(self, records: Records, key: Digest) -> None:
        self._records = records
        self._key = key
        self._known: dict[str, tuple[str, Digest]] = records.read_json(key) or {}
        self._changed = False

    def blob(self, path: str, status: os.stat_result) -> Blob:
        """Returns the content of the regular file at `path`, which has just given `status`."""
        current = signature(status)
        known = self._known.get(path)
        if known and known[0] == current:
            digest = known[1]
        else:
            settled = is_settled(status)
            digest = hash_file(path)
            if settled:
                self._known[path] = (current, digest)
                self._changed = True
        return Blob(digest, bool(status.st_mode & stat.S_IXUSR))

    def save(self) -> None:
        if self._changed:
            self._records.write_json(self._key, self._known)
            self._changed = False
