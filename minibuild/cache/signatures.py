"""Tells from `stat` alone that a file has not changed."""

from __future__ import annotations

import os
import time

_SECOND = 10**9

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


def stamp(path: str) -> str:
    """A signature as text, for the records that outlive a version of Python. It is empty if there is no file."""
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


def settled_signature(status: os.stat_result) -> int:
    """Take it before reading the content that it is to vouch for."""
    return signature(status) if is_settled(status.st_ctime_ns, time.time_ns()) else NO_SIGNATURE
