"""The action cache: the outputs of actions and of passing tests, stored under their keys."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from minibuild.cache import files
from minibuild.cache.digest import Blob, Digest
from minibuild.cache.pins import Pins
from minibuild.cache.records import Records
from minibuild.cache.store import Store


class Result(NamedTuple):
    files: dict[str, Blob]
    details: dict[str, Any]


class Results:
    """The results of one folder, with the store of their files."""

    def __init__(self, root: str) -> None:
        self.pins = Pins(root)
        self.store = Store(f"{root}/blobs", self.pins)
        self._records = Records(f"{root}/results", self.pins)
        self._withdrawn = Records(f"{root}/withdrawn")

    def get(self, key: Digest) -> Result | None:
        """Returns a result only if all of it is still there and sound."""
        result = self.named(key)
        return result if result and all(map(self.store.has, result.files.values())) else None

    def named(self, key: Digest) -> Result | None:
        """Returns a result without checking that its files are present and undamaged."""
        self.pins.pin(self._records.path(key))
        record = self._records.read_json(key)
        return record and Result({name: Blob(*blob) for name, blob in record.pop("files").items()}, record)

    def put(self, key: Digest, result: Result) -> None:
        """The result's files must be in the store already."""
        self.pins.pin(self._records.path(key))
        self._records.write_json(key, {"files": result.files, **result.details})

    def forget(self, key: Digest) -> None:
        self._records.forget(key)

    def withdraw(self, key: Digest) -> None:
        """Forgets a pass whose test has since failed, and marks it so that no remote or disk cache brings it back.

        The mark is an empty file: it takes no block, cannot be damaged, and is never evicted.
        """
        try:
            with suppress(FileExistsError):
                os.close(files.create(self._withdrawn.path(key)))
        finally:
            self.forget(key)

    def was_withdrawn(self, key: Digest) -> bool:
        return os.path.lexists(self._withdrawn.path(key))

    def paths(self, key: Digest) -> list[str]:
        """Returns the files whose presence shows that a result is stored."""
        return [self._records.path(key)]

    def close(self, limit: int) -> None:
        """Evicts if the cache may have outgrown the limit. This command's entries stay pinned until that is done."""
        with suppress(OSError):
            if self.pins.report_size(limit):
                from minibuild.cache.eviction import evict

                evict(self.pins.root, limit, wait=False)
        self.pins.release()


class MirroredResults(Results):
    """Also keeps every result in a second folder, which travels between machines, and takes what it lacks from there.

    A mirror that cannot be written is reported once, and is still read.
    """

    def __init__(self, root: str, mirror: str, warn: Callable[[str], None]) -> None:
        super().__init__(root)
        self._mirror = Results(mirror)
        self._warn = warn
        self._writable = True

    def get(self, key: Digest) -> Result | None:
        ours, theirs = super().get(key), self._mirror.named(key)
        if ours and not theirs:
            self._send(key, ours)
        elif theirs and not ours and not self.was_withdrawn(key) and self._fetch(theirs):
            super().put(key, ours := theirs)
        return ours

    def put(self, key: Digest, result: Result) -> None:
        super().put(key, result)
        self._send(key, result)

    def forget(self, key: Digest) -> None:
        super().forget(key)
        self._write(lambda: self._mirror.forget(key))

    def paths(self, key: Digest) -> list[str]:
        return super().paths(key) + self._mirror.paths(key)

    def close(self, limit: int) -> None:
        super().close(limit)
        self._mirror.close(limit)

    def _fetch(self, result: Result) -> bool:
        """Copies a result's files from the mirror. Checks only content, since an archive may have lost the modes."""
        for blob in result.files.values():
            self._mirror.pins.pin(path := self._mirror.store.path(blob))
            try:
                if not self.store.has(blob) and self.store.add_file(path, blob.executable) != blob:
                    return False
            except OSError:
                return False
        return True

    def _send(self, key: Digest, result: Result) -> None:
        def send() -> None:
            for blob in result.files.values():
                if not self._mirror.store.has(blob):
                    self._mirror.store.add_file(self.store.path(blob), blob.executable)
            self._mirror.put(key, result)

        self._write(send)

    def _write(self, change: Callable[[], None]) -> None:
        try:
            if self._writable:
                change()
        except OSError as error:
            self._writable = False
            self._warn(f"cannot write to the disk cache {self._mirror.pins.root}: {error.strerror}")
