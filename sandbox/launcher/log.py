"""Keeps a program's log within its limit, by dropping the middle.

The program writes straight to the file. A pipe would cost every test a copy, and block it while the supervisor is busy.
"""

from __future__ import annotations

import os
from contextlib import suppress

from . import linux

_LONGEST_LINE = 4096


class Log:
    def __init__(self, path: str, most: int | None) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o644)
        self._most = most
        self._size = 0

    def add(self, data: bytes) -> None:
        """Adds words of the supervisor's own, on a new line."""
        with suppress(OSError):  # The program may have filled the disk.
            size = os.fstat(self.descriptor).st_size
            in_a_line = size and os.pread(self.descriptor, 1, size - 1) != b"\n"
            os.write(self.descriptor, b"\n" + data if in_a_line else data)

    def release_middle(self) -> bool:
        """Gives the disk back what `cut` will drop, while the program writes. Returns whether that is still growing."""
        before, self._size = self._size, os.fstat(self.descriptor).st_size
        if self._most is None or self._size <= self._most or self._size == before:
            return False
        if linux.AVAILABLE:
            with suppress(OSError):  # This file system has no holes.
                linux.punch_hole(self.descriptor, self._most // 2, self._size - self._most)
        return True

    def cut(self) -> None:
        """The program must be dead. Cuts fall between lines where they can, so that none halves a secret."""
        size = os.fstat(self.descriptor).st_size
        if self._most is None or size <= self._most:
            return
        half, slack = self._most // 2, min(_LONGEST_LINE, self._most // 4)
        head = half - slack + (os.pread(self.descriptor, slack, half - slack).rfind(b"\n") + 1 or slack)
        tail = size - half + os.pread(self.descriptor, slack, size - half).find(b"\n") + 1
        note = b"\n[minibuild: %s bytes are left out here; --max_log_size keeps more]\n" % f"{tail - head:,}".encode()
        end = _read(self.descriptor, tail, size)
        os.ftruncate(self.descriptor, head)
        with open(self.descriptor, "ab", closefd=False) as file:
            file.writelines((note, *end))


def _read(descriptor: int, start: int, end: int) -> list[bytes]:
    step = 1 << 20
    return [os.pread(descriptor, step, offset) for offset in range(start, end, step)]
