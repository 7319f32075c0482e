"""The steps that every level of isolation takes, and the weakest level: a plain process."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import linux, protocol
from .observing import Observer
from .protocol import Request


class Isolation:
    """A plain process. Stronger levels override the steps, which are listed in the order in which they happen."""

    dropped_capabilities = linux.CAP_DAC_OVERRIDE | linux.CAP_DAC_READ_SEARCH
    needs_founder = False
    """Whether the supervisors are forked by a copy of the server that serves this level alone."""
    folders_in_memory: tuple[str, ...] = ()
    """The file systems in memory that only the program writes to."""
    observer: Observer | None = None
    """Set by `set_up_files`, if the request asks for one and the level can give it."""

    def __init__(self, network: bool) -> None:
        """Runs once, in the server, so this is the place for what all launches can share."""
        self.network = network

    def found(self) -> None:
        """Runs once, in the founder, for what launches can share but the server cannot undo."""

    def fork(self) -> int:
        """Forks a supervisor."""
        return os.fork()

    def prepare(self) -> None:
        """Runs in the supervisor before its request arrives, while nobody waits for it."""

    def host_path(self, path: str) -> str:
        """Where the supervisor finds a file of the host, until `set_up_files`."""
        return path

    def limit_processes(self, request: Request) -> None:
        """Runs in the supervisor, and has the kernel bound the number of processes, if it can."""

    def set_up_files(self, request: Request) -> None:
        """Runs in the supervisor, which afterwards sees the files as the program will."""

    def folders_on_disk(self, request: Request) -> list[str]:
        """The other places that only the program writes to."""
        return [request.root, request.tmp, request.home, request.out]

    def confine(self, request: Request) -> None:
        """Runs in the program's process. Makes file modes bind root too, unless that shuts it out of its inputs."""
        held = linux.capabilities() if linux.AVAILABLE else 0
        if not held:
            return
        kept = held & ~self.dropped_capabilities
        linux.set_capabilities(effective=kept, permitted=held)
        try:
            for path in (request.root, request.out, *(source for source, _, _ in request.mounts)):
                os.stat(path)
        except PermissionError:
            kept |= held & linux.CAP_DAC_READ_SEARCH
        linux.set_capabilities(effective=kept, permitted=kept)
        # Otherwise root would get them all back from the next exec.
        linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)

    @contextmanager
    def visit(self, connection: int) -> Iterator[Request]:
        """Instead of the steps above: puts the server itself in the sandbox of one request, for the block."""
        request = protocol.receive(connection) or os._exit(0)
        os.chdir(os.path.join(request.root, request.cwd))
        yield request
        os.chdir("/")

    def close(self) -> None:
        """Runs in the program's process, for every level that the server has used: closes the server's descriptors."""
