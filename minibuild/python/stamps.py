"""Tells from `stat` alone that a file has not changed."""

from __future__ import annotations

import os

_SECOND = 1_000_000_000


def stamp(path: str) -> str:
    """Returns a text that differs once the file is written, replaced, made or removed. Follows links."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_settled(ctime_ns: int, looked_at_ns: int) -> bool:
    """Says whether a write after `looked_at_ns` is sure to give the file a later ctime than this one.

    File times advance in ticks: of up to 10 ms on Linux, and up to 2 s where a file system keeps no fractions.
    """
    margin = _SECOND // 20 if ctime_ns % _SECOND else 3 * _SECOND
    return ctime_ns < looked_at_ns - margin


def all_settled(stamps: list[str], looked_at_ns: int) -> bool:
    return all(is_settled(int(text.rpartition(" ")[2]), looked_at_ns) for text in stamps if text)
