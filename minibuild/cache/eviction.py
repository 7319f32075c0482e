"""Keeps a cache within its size limit, by removing the least recently used entries. `pins.py` records each use."""

from __future__ import annotations

import fcntl
import glob
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from minibuild.cache import files
from minibuild.cache.digest import Blob, Digest, hash_value
from minibuild.cache.pins import Pins
from minibuild.cache.records import Records
from minibuild.cache.store import name_of

KINDS = {
    "results": ("results/*/*",),
    "blobs": ("blobs/*/*",),
    "bytecode": ("bytecode/*/*",),
    "memos": ("memos/*/*",),
    "distributions": ("distributions/*",),
    "repositories": ("repositories/trees/*", "repositories/downloads/*", "repositories/scratch/*"),
    "runtimes": ("runtimes/*", "venvs/*", "environments/*"),
    "workspaces": ("workspaces/*",),
}
"""The paths of each kind of entry. History and withdrawals cannot be made again, and so are never evicted."""

_READ_WITHOUT_PIN = ("bytecode", "memos")
"""Losing one of these during a command only costs time. Their access times tell when they were last used."""
_FILLED_SHARE = 0.9
"""Eviction shrinks the cache to this share of its limit, so that the next commands need not measure it again."""
_TEMPORARIES = ("*/.tmp-*", "*/*/.tmp-*", "repositories/seals/*/.tmp-*")
_ABANDONED_SECONDS = 24 * 3600
_TRASH = "trash"
"""The prefix of folders that await deletion. A separate trash folder could not be created on a full disk."""
_BATCH = 500
"""How many entries are removed each time that eviction takes the lock, which blocks other commands."""
_LAST_USES = hash_value("last uses")


class CacheEntry(NamedTuple):
    used: float
    name: str
    kind: str
    size: int


class Eviction(NamedTuple):
    removed: list[CacheEntry]
    size: int
    """The bytes that remain in the cache."""


def survey(root: str) -> list[CacheEntry]:
    """Returns the entries, each with the time that the file system gives it."""
    entries = []
    for kind, patterns in KINDS.items():
        for name in (name for pattern in patterns for name in glob.glob(pattern, root_dir=root)):
            with suppress(OSError):
                status = os.lstat(f"{root}/{name}")
                used = max(status.st_atime, status.st_mtime) if kind in _READ_WITHOUT_PIN else status.st_ctime
                if not name.endswith((".lock", "/lock")):  # Two commands would otherwise lock different files.
                    size = files.size_of(f"{root}/{name}", status, owns_links=kind == "distributions")
                    entries.append(CacheEntry(used, name, kind, size))
    return entries


def evict(root: str, limit: int, wait: bool = True) -> Eviction | None:
    """Returns None if another command is evicting, and we are not to wait for it."""
    pins = Pins(root)
    os.makedirs(pins.folder, exist_ok=True)
    with suppress(BlockingIOError), files.flocked(root, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB):
        _remove_abandoned(pins)
        files.remove(pins.tally)  # What commands add from now on is counted, at worst twice.
        entries = survey(root)
        last_uses = _fold_journals(pins, {entry.name for entry in entries})
        size = sum(entry.size for entry in entries)
        removed = []
        if size > limit:
            ranked = sorted(_dated(entries, last_uses, Records(f"{root}/results")))
            removed = _remove(pins, ranked, size - int(limit * _FILLED_SHARE))
        size -= sum(entry.size for entry in removed)
        with suppress(OSError), open(pins.tally, "ab") as tally:
            tally.write(b"%d\n" % size)
        return Eviction(removed, size)
    return None


def _fold_journals(pins: Pins, present: set[str]) -> dict[str, float]:
    """Replaces the journals of finished commands with one record of when each entry was last used."""
    records = Records(pins.folder)
    last_uses: dict[str, float] = records.read_json(_LAST_USES) or {}
    with files.flocked(pins.folder, fcntl.LOCK_EX):
        finished = sorted((os.stat(each.path).st_mtime, each) for each in pins.journals() if not each.is_running)
    for when, journal in finished:
        last_uses |= dict.fromkeys(journal.pinned, when)
    last_uses = {name: when for name, when in last_uses.items() if name in present}
    with suppress(OSError):  # A full disk is one reason to be here.
        records.write_json(_LAST_USES, last_uses)
    for _, journal in finished:
        files.remove(journal.path)
    return last_uses


def _dated(entries: list[CacheEntry], last_uses: dict[str, float], results: Records) -> Iterator[CacheEntry]:
    """A result is of no use without its files, so they count as used whenever it was."""
    for entry in entries:
        if entry.kind == "results":
            result = results.read_json(Digest("".join(entry.name.split("/")[1:])))
            for blob in result["files"].values() if result else ():
                name = f"blobs/{name_of(Blob(*blob))}"
                last_uses[name] = max(last_uses.get(name, 0), last_uses.get(entry.name, entry.used))
    return (entry._replace(used=last_uses.get(entry.name, entry.used)) for entry in entries)


def _remove(pins: Pins, ranked: list[CacheEntry], excess: int) -> list[CacheEntry]:
    removed: list[CacheEntry] = []
    for start in range(0, len(ranked), _BATCH):
        if excess <= 0:
            break
        with files.flocked(pins.folder, fcntl.LOCK_EX):
            journals = [journal for journal in pins.journals() if journal.is_running]
            if any(journal.pins_everything for journal in journals):
                break
            pinned = {name for journal in journals for name in journal.pinned}
            for entry in ranked[start : start + _BATCH]:
                if excess > 0 and pinned.isdisjoint(_covering(entry.name)):
                    with suppress(FileNotFoundError):
                        _take_out(f"{pins.root}/{entry.name}", f"{pins.folder}/{_TRASH}{len(removed)}")
                        removed.append(entry)
                        excess -= entry.size
        _empty_trash(pins)
    return removed


def _take_out(path: str, trash: str) -> None:
    """A folder must vanish at once, so it is only renamed. It is deleted after the lock is released."""
    if os.path.isdir(path) and not os.path.islink(path):
        os.rename(path, trash)
    else:
        os.unlink(path)


def _covering(name: str) -> Iterator[str]:
    """Yields the pins that would protect an entry. One that is being built has its final name plus a suffix."""
    yield os.path.splitext(name)[0] if name.startswith(("distributions/", "runtimes/", "venvs/")) else name
    while name:
        yield name
        name = name.rpartition("/")[0]


def _remove_abandoned(pins: Pins) -> None:
    """Removes killed commands' temporary files. While any command runs, only old ones are sure to be abandoned."""
    _empty_trash(pins)
    names = [name for pattern in _TEMPORARIES for name in glob.glob(pattern, root_dir=pins.root)]
    with files.flocked(pins.folder, fcntl.LOCK_EX):
        idle = not any(journal.is_running for journal in pins.journals())
    for name in names:
        with suppress(OSError):
            if idle or time.time() - os.lstat(f"{pins.root}/{name}").st_ctime > _ABANDONED_SECONDS:
                files.remove(f"{pins.root}/{name}")


def _empty_trash(pins: Pins) -> None:
    for name in glob.glob(f"{_TRASH}*", root_dir=pins.folder):
        files.remove(f"{pins.folder}/{name}")
