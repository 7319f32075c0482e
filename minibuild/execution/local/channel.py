"""Talks to one fork server from trio."""

from __future__ import annotations

import errno
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress

import trio

from minibuild.execution.host.levels import Level
from minibuild.execution.local.forkserver import ForkServer
from minibuild.execution.local.interruption import Interruption
from minibuild.execution.local.launch import Exit, Launch


class Channel:
    """Serves any number of launches at once."""

    def __init__(self, server: ForkServer) -> None:
        self.server = server
        self._ordering = trio.Lock()
        self._spares: dict[tuple[Level, bool], socket.socket] = {}

    async def run(self, level: Level, launch: Launch, request: bytes, interruption: Interruption) -> Exit | str:
        """Returns how the process ended, or why it did not run."""
        try:
            with trio.socket.from_stdlib_socket(await self._take_supervisor(level, launch.network)) as connection:
                return self.server.decode(await _exchange(connection, request, launch.descriptors, interruption))
        except OSError as error:
            if error.errno == errno.EMFILE:  # That is no fault of the sandbox.
                raise
            return error.strerror or str(error)

    async def preload(self, level: Level, network: bool, request: bytes) -> Exit | str:
        """The first request to a preloading server. After a cancellation the server must be killed."""
        with trio.socket.from_stdlib_socket(self.server.connect(level, network)) as connection:
            await _send(connection, request, ())
            return self.server.decode(await _read_to_end(connection))

    async def close(self) -> None:
        """Returns when no process of the server is left."""
        while self._spares:
            self._spares.popitem()[1].close()
        self.server.hang_up()
        with trio.CancelScope(shield=True):
            await trio.to_thread.run_sync(self.server.process.wait)

    async def _take_supervisor(self, level: Level, network: bool) -> socket.socket:
        """Connects to a supervisor. Also starts a spare, which sets up its sandbox while this program runs."""
        kind = (level, network)
        async with self._ordering:
            while kind not in self._spares:
                try:
                    self._spares[kind] = self.server.connect(*kind)
                except BlockingIOError:
                    await trio.lowlevel.wait_writable(self.server.fileno())
            connection = self._spares.pop(kind)
            # A spare only saves time. If starting one fails, the launch that needs it will meet the error and report
            # it.
            with suppress(OSError):
                self._spares[kind] = self.server.connect(*kind)
            return connection


async def _exchange(
    connection: trio.socket.SocketType, request: bytes, locks: Sequence[int], interruption: Interruption
) -> bytes:
    """Sends the request, and returns all that the supervisor says before it hangs up."""
    started = False
    try:
        await _send(connection, request, locks)
        started = True
        return await _read_to_end(connection)
    except BaseException:
        if started and interruption.signal:
            # The supervisor passes the signal on. However the program then ends, that is no result.
            with interruption.grace(), suppress(OSError):
                await connection.send(bytes([interruption.signal]))
                await _read_to_end(connection)
        # On this the supervisor kills everything, and only then closes its end.
        with suppress(OSError):
            connection.shutdown(socket.SHUT_WR)
        with trio.CancelScope(shield=True):
            await _read_to_end(connection)
        raise


async def _send(connection: trio.socket.SocketType, request: bytes, locks: Sequence[int]) -> None:
    # A supervisor that fails early replies without reading.
    with suppress(ConnectionError):
        unsent = memoryview(request)
        if locks:
            attached = (socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack(f"{len(locks)}i", *locks))
            unsent = unsent[await connection.sendmsg([unsent], [attached]) :]
        while unsent:
            unsent = unsent[await connection.send(unsent) :]


async def _read_to_end(connection: trio.socket.SocketType) -> bytes:
    data = b""
    with suppress(ConnectionError):
        while chunk := await connection.recv(4096):
            data += chunk
    return data
