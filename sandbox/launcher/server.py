"""The fork server: forks a supervisor for each connection that minibuild hands it, and never waits for one."""

from __future__ import annotations

import _socket
import gc
import os
import signal
import sys
from contextlib import suppress

from . import program, protocol
from .isolation import Isolation
from .landlock import Landlock
from .namespaces import Namespaces
from .supervisor import supervise

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

# An order is one byte, sent with the connection: the level's initial, in capitals if the network stays open.
_LEVELS = {b"n": Namespaces, b"l": Landlock, b"p": Isolation}
_DESCRIPTOR_SIZE = 4


def serve(descriptor: int, preload: Callable[[int, Isolation], Callable[[str], None]] | None) -> tuple[str, list[str]]:
    """Serves until minibuild hangs up. Returns only in a forked program, with its environment and arguments."""
    _reset_process_state()
    os.set_inheritable(descriptor, False)
    control = _socket.socket(fileno=descriptor)
    isolations: dict[bytes, Isolation] = {}
    take_up = None
    if preload:
        order, connection = _next_order(control)
        isolations[order] = _LEVELS[order.lower()](network=order.isupper())
        take_up = preload(connection, isolations[order])
        _take_signals()
    # The collector writes to every object that it visits, which would copy the server's pages into each fork.
    gc.freeze()
    isolation, connection = _fork_supervisors(control, isolations)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    request = supervise(connection, isolation)
    for used in isolations.values():
        used.close()
    if take_up:
        take_up(request.out)
    assert request.venv is not None
    return request.venv, request.argv


def _fork_supervisors(control: _socket.socket, isolations: dict[bytes, Isolation]) -> tuple[Isolation, int]:
    """Returns only in a supervisor, with its level and its connection."""
    founders: dict[bytes, _socket.socket] = {}
    while True:
        order, connection = _next_order(control, founders.values())
        try:
            if order not in isolations:
                isolations[order] = _LEVELS[order.lower()](network=order.isupper())
            isolation = isolations[order]
            if isolation.needs_founder and order not in founders:
                ours, theirs = _socket.socketpair()
                if not os.fork():
                    _close(control, ours, *founders.values())
                    os.close(connection)
                    return isolation, _serve_as_founder(theirs, isolation)
                theirs.close()
                founders[order] = ours
            if isolation.needs_founder:
                attached = connection.to_bytes(_DESCRIPTOR_SIZE, sys.byteorder)
                founders[order].sendmsg([order], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, attached)])
            elif not isolation.fork():
                _close(control, *founders.values())
                return isolation, connection
        except (OSError, protocol.SetupError) as error:
            protocol.reply(connection, error=protocol.explain(error))
        else:
            os.close(connection)


def _serve_as_founder(control: _socket.socket, isolation: Isolation) -> int:
    """Returns only in a supervisor, with its connection."""
    failure = None
    try:
        isolation.found()
    except (OSError, protocol.SetupError) as error:
        failure = protocol.explain(error)
    while True:
        _, connection = _next_order(control)
        try:
            if failure:
                raise protocol.SetupError(failure)
            if not isolation.fork():
                control.close()
                return connection
        except (OSError, protocol.SetupError) as error:
            protocol.reply(connection, error=protocol.explain(error))
        else:
            os.close(connection)


def _close(*sockets: _socket.socket) -> None:
    for each in sockets:
        each.close()


def _next_order(control: _socket.socket, founders: Iterable[_socket.socket] = ()) -> tuple[bytes, int]:
    order, attachments, _, _ = control.recvmsg(1, _socket.CMSG_SPACE(_DESCRIPTOR_SIZE))
    if not order:
        _close(*founders)
        # With SIGCHLD ignored, this returns when the last supervisor is gone.
        with suppress(ChildProcessError):
            os.wait()
        os._exit(0)
    connection = int.from_bytes(attachments[0][2][:_DESCRIPTOR_SIZE], sys.byteorder)
    os.set_inheritable(connection, False)
    return order, connection


def _reset_process_state() -> None:
    """Makes tests independent of how minibuild was started: by nohup, in the background, with a strict umask."""
    os.umask(0o022)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals():
        if signal.getsignal(number) == signal.SIG_IGN and number not in program.IGNORED_BY_PYTHON:
            signal.signal(number, signal.SIG_DFL)
    _take_signals()


def _take_signals() -> None:
    # PID 1 gets only the signals that it handles, so without a handler no test can interrupt its supervisor.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
