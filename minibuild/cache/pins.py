"""Pins the cache entries that a command uses, by listing them in the command's journal.

While the command runs, its journal keeps those entries from being evicted. Afterwards it says when they were last used.
A command pins an entry before it reads it, and does so under a lock that eviction takes too. So eviction either sees
the pin, or has removed the entry before the command looks for it.
"""

from __future__ import annotations

import fcntl
import os
import time
from _thread import allocate_lock
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from minibuild.cache import files

_JOURNAL_SUFFIX = ".journal"
_MOST_JOURNALS = 500
_BLOCK_SIZE = 4096
_EVERYTHING = 0o444
"""A journal with this mode pins everything. It is set when a full disk refuses a pin, since chmod needs no space."""
_PROGRAM = "(program)"
"""Pinned by a command that has become the program of `minibuild run`. No entry has this name."""


class PinJournal(NamedTuple):
    path: str
    is_running: bool

    @property
    def pinned(self) -> list[str]:
        return os.fsdecode(files.read(self.path)).split("\n")

    @property
    def pins_everything(self) -> bool:
        return os.stat(self.path).st_mode & 0o777 == _EVERYTHING

    @property
    def is_of_program(self) -> bool:
        return _PROGRAM in self.pinned

    @property
    def process(self) -> str | None:
        """The id of its command. Release 0.1.0 did not note it."""
        number, separator, _ = os.path.basename(self.path).partition("_")
        return number if separator else None


class Pins:
    def __init__(self, root: str) -> None:
        self.root = root
        self.folder = f"{root}/uses"
        """Holds the journals. Pinning takes a shared lock on this folder, and eviction an exclusive one."""
        self.tally = f"{self.folder}/tally"
        """Holds the size that was last measured, and then what each command has added."""
        self.pinned: set[str] = set()
        """Relative to the root. Pinning a folder pins all that is in it."""
        self.added = 0
        """The bytes of the files that this command has stored."""
        self.started = time.time()
        self._descriptors: tuple[int, int] | None = None
        self._one_thread = allocate_lock()

    def pin(self, path: str) -> None:
        name = path[len(self.root) + 1 :]
        if name not in self.pinned:
            self.pin_all([name])

    def pin_all(self, names: list[str]) -> None:
        # If the journal cannot be created, the cache is read-only, and so nobody can evict from it either.
        with self._one_thread, suppress(OSError):
            lock, journal = self._descriptors = self._descriptors or self._open()
            fcntl.flock(lock, fcntl.LOCK_SH)
            try:
                files.write_all(journal, text := os.fsencode("\n".join([*names, ""])))
                self.added += len(text)
            except OSError:
                os.fchmod(journal, _EVERYTHING)
            finally:
                fcntl.flock(lock, fcntl.LOCK_UN)
        self.pinned.update(names)

    def count(self, size: int) -> None:
        self.added += size + _BLOCK_SIZE

    def hand_on(self) -> None:
        """Keeps the entries pinned after this process is replaced by exec."""
        self.pin_all([_PROGRAM])
        if self._descriptors:
            os.set_inheritable(self._descriptors[1], True)

    def report_size(self, limit: int) -> bool:
        """Adds what this command stored to the tally. Returns whether it is time to evict."""
        if not self._descriptors:
            return False
        with open(self.tally, "a+b") as file:
            file.write(b"%d\n" % (self.added + self._new_folders_size()))
            file.seek(0)
            estimate = sum(int(line) for line in file.read().split() if line.isdigit())
        return estimate > limit or len(os.listdir(self.folder)) > _MOST_JOURNALS

    def journals(self) -> Iterator[PinJournal]:
        """Yields those of all commands. The caller must hold the exclusive lock."""
        for name in os.listdir(self.folder):
            if name.endswith(_JOURNAL_SUFFIX):
                path = f"{self.folder}/{name}"
                try:
                    with files.flocked(path, fcntl.LOCK_SH | fcntl.LOCK_NB):
                        is_running = False
                except BlockingIOError:
                    is_running = True
                yield PinJournal(path, is_running)

    def release(self) -> None:
        for descriptor in self._descriptors or ():
            os.close(descriptor)
        self._descriptors = None

    def _open(self) -> tuple[int, int]:
        os.makedirs(self.folder, exist_ok=True)
        lock = os.open(self.folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_SH)  # Until it is locked, a journal looks like that of a finished command.
            journal = files.create(f"{self.folder}/{os.getpid()}_{os.urandom(8).hex()}{_JOURNAL_SUFFIX}")
            fcntl.flock(journal, fcntl.LOCK_EX)
        except OSError:
            os.close(lock)
            raise
        return lock, journal

    def _new_folders_size(self) -> int:
        size = 0
        for name in self.pinned:
            if name.startswith(("distributions/", "environments/", "repositories/", "runtimes/")):
                with suppress(OSError):
                    if os.lstat(path := f"{self.root}/{name}").st_ctime >= self.started - 1:
                        size += files.size_of(path)
        return size
