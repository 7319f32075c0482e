"""Notices a program that takes so much memory, so many processes or so much disk that others would suffer."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import suppress

from .isolation import Isolation
from .process_tree import ProcessTree
from .protocol import Request

_MEBIBYTE = 1 << 20
_SHARE_OF_MEMORY_FOR_FILES = 1 / 4
_SHARE_OF_DISK_KEPT_FREE = 1 / 20
_MOST_KEPT_FREE = 512 * _MEBIBYTE
_CHECKS_BETWEEN_COUNTS = 20
_FILE_CLOCK_LAG = 0.02


class LimitChecker:
    """Each check is a few system calls, until one of them gives a reason to look closer."""

    def __init__(self, request: Request, isolation: Isolation, processes: ProcessTree, began: float) -> None:
        self._request = request
        self._processes = processes
        self._in_memory = isolation.folders_in_memory
        self._on_disk = isolation.folders_on_disk(request)
        self._began = began - _FILE_CLOCK_LAG
        self._checks = 0
        self._machine_tasks = 0
        self._free_at_last_look: dict[str, int] = {}
        self._filled: list[str] = []

    def overrun(self) -> str | None:
        """Says what the program has taken too much of, if anything."""
        return self._of_processes() or self._of_files_in_memory() or self._of_disk()

    def free_the_disk(self) -> None:
        """Removes what filled it, or minibuild could not even store the log. The program must be dead."""
        for path, _ in self._written(self._filled):
            with suppress(OSError):
                os.unlink(path)

    def _of_processes(self) -> str | None:
        most, memory = self._request.max_processes, self._request.memory_limit
        if not self._processes.reap() or (memory is None and not self._count_is_due()):
            return None
        tasks, resident = self._processes.measure(enough=most + 1)
        if tasks > most:
            return f"it had more than {most:,} processes and threads at once, which --max_processes forbids"
        return self._of_memory(resident)

    def _count_is_due(self) -> bool:
        """A count may read all of the machine's /proc, so it waits until the machine as a whole has grown."""
        self._checks += 1
        now = _tasks_of_machine()
        grown = now - self._machine_tasks > self._request.max_processes // 16
        self._machine_tasks = now if grown else min(now, self._machine_tasks)
        return grown or self._checks % _CHECKS_BETWEEN_COUNTS == 0

    def _of_memory(self, used: int) -> str | None:
        most = self._request.memory_limit
        if most is None or used <= most:
            return None
        return f"it used more than the {most / _MEBIBYTE:g} MiB of its requires-mem tag"

    def _of_files_in_memory(self) -> str | None:
        """These are not added to the resident memory, which already has those that are mapped."""
        used = sum((disk.f_blocks - disk.f_bfree) * disk.f_frsize for disk in map(os.statvfs, self._in_memory))
        if used < _MEBIBYTE:  # The sandbox's own files.
            return None
        where = "files in its working folder and /dev/shm"
        if problem := self._of_memory(used):
            return f"{problem}, for {where}"
        most = self._request.max_files_in_memory
        if most is None:
            most = int(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") * _SHARE_OF_MEMORY_FOR_FILES)
        if used <= most:
            return None
        return f"it kept more than {most / _MEBIBYTE:,.0f} MiB of {where}, which --max_files_in_memory forbids"

    def _of_disk(self) -> str | None:
        """A program is blamed for a disk that is nearly full only if it has itself written more than should be free."""
        for folder in self._on_disk:
            with suppress(OSError):  # The program may have removed its folder.
                disk = os.statvfs(folder)
                free = disk.f_bavail * disk.f_frsize
                reserve = min(disk.f_blocks * disk.f_frsize * _SHARE_OF_DISK_KEPT_FREE, _MOST_KEPT_FREE)
                if free >= min(reserve, self._free_at_last_look.get(folder, reserve)):
                    continue
                self._free_at_last_look[folder] = free * 3 // 4
                device = os.stat(folder).st_dev
                folders = [each for each in self._on_disk if os.path.isdir(each) and os.stat(each).st_dev == device]
                written = sum(size for _, size in self._written(folders))
                if written > reserve:
                    self._filled = folders
                    return f"it filled the disk with {written / _MEBIBYTE:,.0f} MiB of files, which were removed"
        return None

    def _written(self, folders: list[str]) -> Iterator[tuple[str, int]]:
        """Yields the files that are newer than the program, with their size on disk. Follows no link."""
        pending = [folder for folder in folders if not os.path.islink(folder)]
        while pending:
            with suppress(OSError):
                for entry in list(os.scandir(pending.pop())):
                    with suppress(OSError):
                        status = entry.stat(follow_symlinks=False)
                        if stat.S_ISDIR(status.st_mode):
                            pending.append(entry.path)
                        elif stat.S_ISREG(status.st_mode) and status.st_ctime >= self._began:
                            yield entry.path, status.st_blocks * 512


def _tasks_of_machine() -> int:
    """Returns 0 where the system does not tell."""
    try:
        with open("/proc/loadavg", "rb", buffering=0) as file:
            return int(file.read(256).partition(b"/")[2].split()[0])
    except (OSError, IndexError, ValueError):
        return 0
