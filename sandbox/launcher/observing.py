"""Finds out which files and folders of its tree a program has looked up, at no cost while it runs.

Each run has an overlay of its own, so the kernel's cache of names holds exactly those that the run looked up, by any
system call and in any process. RESOLVE_CACHED asks for a name without adding it. Names that were changed or removed
leave that cache, and show in the overlay's upper layer instead.
"""

from __future__ import annotations

import errno
import os
import struct

from . import linux

_SYS_OPENAT2 = 437
_RESOLVE_CACHED = 0x20
_ONLY_IF_CACHED = struct.pack("3Q", getattr(os, "O_PATH", 0) | os.O_NOFOLLOW | os.O_CLOEXEC, 0, _RESOLVE_CACHED)
_CANARY = ".minibuild-canary"

# The kernel also answers "not cached" if any mount on the machine changes during the microsecond of the call.
_ROUNDS = 3


class Incomplete(Exception):
    """The program may have read more than can be seen. The message is for the user."""


class Observer:
    def __init__(self, lower: str, upper: str) -> None:
        """Opens the two layers, which the overlay is about to cover."""
        self._descriptors = [os.open(layer, os.O_PATH) for layer in (lower, upper)]
        self._lower, self._upper = (f"/proc/self/fd/{each}/" for each in self._descriptors)

    def start(self, overlay: str) -> None:
        self._root = os.open(overlay, os.O_PATH)
        self._descriptors.append(self._root)
        self._evictions = _count_evictions()
        os.access(_CANARY, os.F_OK, dir_fd=self._root)

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)

    def reads(self) -> list[str]:
        """Returns paths in the tree. Those of folders end in a slash, except the empty one of the top."""
        found, pending = [], [("", False)]
        while pending:
            folder, is_replaced = pending.pop()
            found.append(folder)
            entries = {entry.name: entry.is_dir(follow_symlinks=False) for entry in os.scandir(self._lower + folder)}
            changed = dict.fromkeys(entries, True) if is_replaced else self._changed_in(folder)
            unseen = self._not_looked_up(folder, [name for name in entries if name not in changed])
            for name in entries.keys() - unseen:
                if entries[name]:
                    pending.append((f"{folder}{name}/", changed.get(name, False)))
                else:
                    found.append(folder + name)
        if self._may_have_forgotten():
            raise Incomplete("the kernel ran short of memory, and dropped the names that it had cached")
        return found

    def _changed_in(self, folder: str) -> dict[str, bool]:
        """Returns the names in the upper layer, each with whether it hides all that lies beneath it."""
        try:
            entries = list(os.scandir(self._upper + folder))
        except FileNotFoundError:
            return {}
        return {entry.name: not entry.is_dir(follow_symlinks=False) or _is_opaque(entry.path) for entry in entries}

    def _not_looked_up(self, folder: str, names: list[str]) -> list[str]:
        for _ in range(_ROUNDS):
            names = [name for name in names if not self._is_cached(folder + name)]
        if names:
            # Some file systems and security modules never answer from the cache. Then this name stays unseen too.
            os.stat(folder + names[0], dir_fd=self._root, follow_symlinks=False)
            if not any(self._is_cached(folder + names[0]) for _ in range(_ROUNDS)):
                raise Incomplete("the file system of the cache does not show which names were looked up")
        return names

    def _is_cached(self, path: str) -> bool:
        try:
            os.close(linux.syscall("look up", _SYS_OPENAT2, self._root, path, _ONLY_IF_CACHED, len(_ONLY_IF_CACHED)))
        except OSError as error:
            if error.errno not in (errno.EAGAIN, errno.ENOENT):
                raise Incomplete(f"it takes openat2 of Linux 5.12, which fails here: {error.strerror}") from None
            return error.errno == errno.ENOENT
        return True

    def _may_have_forgotten(self) -> bool:
        """The oldest name goes first, which is the canary. But each node of memory has a queue of its own."""
        if self._evictions is not None and self._evictions == _count_evictions():
            return False
        has_nodes = _read("/sys/devices/system/node/online") != b"0\n"
        return has_nodes or not any(self._is_cached(_CANARY) for _ in range(_ROUNDS))


def _is_opaque(folder: str) -> bool:
    """Whether it was removed and made again."""
    return "user.overlay.opaque" in os.listxattr(folder)


def _count_evictions() -> bytes | None:
    return _read("/proc/vmstat").partition(b"\nslabs_scanned ")[2].partition(b"\n")[0] or None


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""
