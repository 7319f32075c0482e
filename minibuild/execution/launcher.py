"""Runs processes in sandboxes from trio, through one fork server."""

from __future__ import annotations

import os
import socket
import struct
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass

import trio

from minibuild.errors import MachineError
from minibuild.execution.forkserver import ForkServer, make_places
from minibuild.execution.launch import Exit, Launch, Mount, Places
from minibuild.execution.levels import Level

__all__ = ["Box", "Exit", "Launch", "Launcher", "Level", "Mount", "Places", "open_launcher"]


@asynccontextmanager
async def open_launcher(python: str, env: Mapping[str, str]) -> AsyncIterator[Launcher]:
    """Starts a server in the runtime whose interpreter is `python`. No process of it outlives the block."""
    server = ForkServer(python, env)
    launcher = Launcher(server)
    try:
        yield launcher
    finally:
        launcher._dismiss_spares()
        server.hang_up()
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(server.process.wait)


class Launcher:
    """Serves any number of launches at once."""

    def __init__(self, server: ForkServer) -> None:
        self._server = server
        self._ordering = trio.Lock()
        self._spares: dict[tuple[Level, bool], socket.socket] = {}

    @contextmanager
    def prepare(self, level: Level, tree: str, scratch: str) -> Iterator[Box]:
        """Makes the folders for one run in `scratch`, an empty folder, and leaves it empty again.

        Namespaces never change `tree`. The weaker levels work in it, so it must share no files with the store.
        """
        tree, scratch = os.path.realpath(tree), os.path.realpath(scratch)
        with make_places(level, tree, scratch) as places:
            yield Box(self, level, tree, scratch, places)

    async def _run(self, box: Box, launch: Launch) -> Exit:
        request = self._server.encode(box.level, box.tree, box.scratch, box.places, launch)
        try:
            with trio.socket.from_stdlib_socket(await self._take_supervisor(box.level, launch.network)) as connection:
                outcome = self._server.decode(await _exchange(connection, request, launch.locks))
        except OSError as error:
            outcome = error.strerror or str(error)
        if isinstance(outcome, str):
            raise MachineError(f"cannot run a process at sandbox level '{box.level.value}': {outcome}")
        return outcome

    async def _take_supervisor(self, level: Level, network: bool) -> socket.socket:
        """Also orders the next, which makes its namespaces and most of its root while this one's program runs."""
        kind = (level, network)
        async with self._ordering:
            while kind not in self._spares:
                try:
                    self._spares[kind] = self._server.connect(*kind)
                except BlockingIOError:
                    await trio.lowlevel.wait_writable(self._server.fileno())
            connection = self._spares.pop(kind)
            # A spare only saves time. What keeps us from one now is reported to the launch that needs it.
            with suppress(OSError):
                self._spares[kind] = self._server.connect(*kind)
            return connection

    def _dismiss_spares(self) -> None:
        while self._spares:
            self._spares.popitem()[1].close()


@dataclass(frozen=True)
class Box:
    """The sandbox of one run."""

    _launcher: Launcher
    level: Level
    tree: str
    scratch: str
    places: Places

    async def run(self, launch: Launch) -> Exit:
        """However this ends, by cancellation too, the process and its descendants are dead by then."""
        return await self._launcher._run(self, launch)


async def _exchange(connection: trio.socket.SocketType, request: bytes, locks: Sequence[int]) -> bytes:
    """Sends the request, and returns all that the supervisor says before it hangs up."""
    try:
        # A supervisor that fails early replies without reading.
        with suppress(ConnectionError):
            unsent = memoryview(request)
            if locks:
                attached = (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack(f"{len(locks)}i", *locks))
                unsent = unsent[await connection.sendmsg([unsent], [attached]) :]
            while unsent:
                unsent = unsent[await connection.send(unsent) :]
        return await _read_to_end(connection)
    except BaseException:
        # On this the supervisor kills everything, and only then closes its end.
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        with trio.CancelScope(shield=True):
            await _read_to_end(connection)
        raise


async def _read_to_end(connection: trio.socket.SocketType) -> bytes:
    data = b""
    with suppress(ConnectionError):
        while chunk := await connection.recv(4096):
            data += chunk
    return data
