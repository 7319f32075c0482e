"""Reading logs for display, whatever their size and bytes."""

from __future__ import annotations

import os
from collections.abc import Iterator

_TAIL_BYTES = 16 * 1024
_CHUNK_CHARACTERS = 1 << 16


def tail(path: str, count: int) -> list[str]:
    try:
        with open(path, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _TAIL_BYTES, 0))
            return file.read(_TAIL_BYTES).decode(errors="replace").rstrip().splitlines()[-count:]
    except OSError:
        return []  # Another command in this workspace has started the test again.


def chunks(path: str) -> Iterator[str]:
    """Yields all of a log, ending in a newline unless it is empty."""
    last = "\n"
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            while chunk := file.read(_CHUNK_CHARACTERS):
                yield (last := chunk)
    except FileNotFoundError:
        pass
    if not last.endswith("\n"):
        yield "\n"


def excerpt(path: str, most: int) -> str:
    """Returns a log, or about `most` bytes from its ends. Cuts fall between words, so none halves a secret."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size <= most:
                return file.read(most).decode(errors="replace")
            head = file.read(most // 4)
            file.seek(size - (most - len(head)))
            end = file.read(most)
    except OSError:
        return ""
    head = head.rpartition(b"\n" if b"\n" in head else b" ")[0]
    end = end.partition(b"\n" if b"\n" in end[:-1] else b" ")[2]
    gap = f"\n[... {size - len(head) - len(end):,} bytes are left out ...]\n"
    return head.decode(errors="replace") + gap + end.decode(errors="replace")
