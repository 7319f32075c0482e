"""The folders that jobs run in. They outlast the command, so that the next one only patches their trees."""

from __future__ import annotations

import fcntl
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

from minibuild.cache import files
from minibuild.cache.digest import Blob
from minibuild.cache.layout import Cache
from minibuild.execution.inputs.trees import StagedTree


class Slot:
    def __init__(self, folder: str, cache: Cache, stored: Callable[[Blob], Blob]) -> None:
        self.linked_tree = StagedTree(f"{folder}/links", cache.store, stored, linked=True)
        self.copied_tree = StagedTree(f"{folder}/copies", cache.store, stored, linked=False)
        self.log = f"{folder}/log"
        self.scratch = f"{folder}/scratch"
        self._trash = f"{folder}/trash"
        self._remover = ThreadPoolExecutor(1)
        self._removal: Future[None] | None = None
        for leftover in (self.scratch, self._trash):  # A killed command may have left them full.
            files.remove(leftover)
        os.mkdir(self.scratch)

    def clear(self) -> None:
        """Moves aside what a job left. Deleting waits for the disk, so a thread does that during the next job."""
        if self._removal:
            self._removal.result()
        files.remove(self.log)  # Emptying it instead would make ext4 write each log to disk at once.
        os.chmod(self.scratch, 0o755)
        os.rename(self.scratch, self._trash)
        os.mkdir(self.scratch)
        self._removal = self._remover.submit(files.remove, self._trash)

    def close(self) -> None:
        self._remover.shutdown()


class Slots:
    """Each slot is locked from its first use to the end of the command, since other commands share the folder."""

    def __init__(self, cache: Cache, stored: Callable[[Blob], Blob], cleanup: ExitStack) -> None:
        self._cache = cache
        self._stored = stored
        self._cleanup = cleanup
        self._idle: list[Slot] = []
        self._numbers = itertools.count()

    @contextmanager
    def take(self) -> Iterator[Slot]:
        slot = self._idle.pop() if self._idle else self._lock_next_free()
        try:
            yield slot
        finally:
            self._idle.append(slot)

    def _lock_next_free(self) -> Slot:
        while True:
            folder = f"{self._cache.slots}/{next(self._numbers)}"
            os.makedirs(folder, exist_ok=True)
            with suppress(BlockingIOError):
                self._cleanup.enter_context(files.flocked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB))
                slot = Slot(folder, self._cache, self._stored)
                return self._cleanup.enter_context(closing(slot))
