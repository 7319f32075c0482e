"""Finds, measures, signals and reaps a program and all that it started."""

from __future__ import annotations

import os
import select
import signal
from collections.abc import Iterable
from contextlib import suppress

from . import linux

_EVERYONE_ELSE = -1
_PAGE_SIZE = os.sysconf("SC_PAGE_SIZE")
_KILL_INTERVAL = 0.01


def adopt_orphans() -> None:
    """Keeps every descendant below this process, even one that starts a session and loses its parent."""
    if linux.AVAILABLE:
        linux.prctl(linux.PR_SET_CHILD_SUBREAPER, 1)


class ProcessTree:
    """Every descendant of this process, whose only own child is `main`."""

    def __init__(self, main: int) -> None:
        self._main = main
        self.status: int | None = None
        """How `main` ended, once it is reaped: its exit code, or its signal negated."""
        self._deaths, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)

    def reap(self) -> bool:
        """Collects the dead. Returns whether any child is still alive."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if not pid:
                return True
            if pid == self._main:
                self.status = -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def wait(self, seconds: float | None, *others: int) -> bool:
        """Sleeps until a child dies, the time is up, or another descriptor is readable. Returns whether one is."""
        ready = select.select([self._deaths, *others], [], [], seconds)[0]
        if self._deaths in ready:
            os.read(self._deaths, 4096)
        return any(other in ready for other in others)

    def measure(self, enough: int) -> tuple[int, int]:
        """Returns the number of threads and the resident bytes. With `enough` threads, both may be too low."""
        # Among thousands of busy processes we get little CPU time, and listing /proc is far cheaper than reading each
        # entry.
        if _is_init() and (listed := sum(map(str.isdigit, os.listdir("/proc"))) - 1) >= enough:
            return listed, 0
        members = self._members().values()
        return sum(threads for threads, _ in members), sum(resident for _, resident in members)

    def pids(self) -> list[int]:
        """Parents come before their children."""
        return list(self._members())

    def send(self, number: int) -> bool:
        """Returns whether the signal reached anyone. One that sudo started is beyond us."""
        return _send(number, [_EVERYONE_ELSE] if _is_init() else self._members())

    def kill(self) -> None:
        """Returns when all are dead. Whoever is forked between a look and the signal is found in the next round."""
        if not linux.AVAILABLE:
            # Orphans are not ours here, so having no children proves nothing.
            self.send(signal.SIGKILL)
        elif self.reap() and not _is_init():
            self._freeze()
        while self.reap() and self.send(signal.SIGKILL):
            self.wait(_KILL_INTERVAL)

    def _freeze(self) -> None:
        """Stops all before any is killed, since a fork bomb would refill each process slot that a kill frees."""
        if self.status is None:  # So the number of its group is still its own.
            _send(signal.SIGSTOP, [-self._main])
        stopped: set[int] = set()
        while _send(signal.SIGSTOP, found := self._members().keys() - stopped):
            stopped |= found

    def _members(self) -> dict[int, tuple[int, int]]:
        """Maps each process to its number of threads and its resident bytes."""
        table = _read_proc() if linux.AVAILABLE else _ask_ps()
        children: dict[int, list[tuple[int, tuple[int, int]]]] = {}
        for pid, parent, group, threads, resident in table:
            children.setdefault(os.getpid() if group == self._main else parent, []).append((pid, (threads, resident)))
        members = children.pop(os.getpid(), [])
        for pid, _ in members:
            members += children.pop(pid, [])
        return dict(members)


def _is_init() -> bool:
    """A supervisor is always forked, so it is PID 1 only in a namespace that holds nothing but its own descendants."""
    return os.getpid() == 1


def _send(number: int, pids: Iterable[int]) -> bool:
    reached = False
    for pid in pids:
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)
            reached = True
    return reached


def _read_proc() -> list[tuple[int, int, int, int, int]]:
    """Lists each process with its parent, its group, its number of threads and its resident bytes."""
    table = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb", buffering=0) as file:
            # The name of the command comes first, in parentheses, and may hold anything.
            fields = file.read(4096).rpartition(b")")[2].split()
            table.append((int(name), int(fields[1]), int(fields[2]), int(fields[17]), int(fields[21]) * _PAGE_SIZE))
    return table


def _ask_ps() -> list[tuple[int, int, int, int, int]]:
    import subprocess

    with subprocess.Popen(["/bin/ps", "-A", "-o", "pid=,ppid=,pgid=,rss="], stdout=subprocess.PIPE) as ps:
        rows = [map(int, line.split()) for line in ps.communicate()[0].splitlines()]
    return [(pid, parent, group, 1, kibibytes * 1024) for pid, parent, group, kibibytes in rows if pid != ps.pid]
