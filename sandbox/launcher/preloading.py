"""Imports third-party modules in the server, inside a sandbox that it then leaves to fork tests."""

from __future__ import annotations

import os
import signal
import stat
import sys
import threading
from contextlib import suppress

from ..imports import switch_to
from . import linux, protocol
from .isolation import Isolation
from .preload_guard import PreloadGuard
from .protocol import Request, SetupError


def preload(connection: int, isolation: Isolation) -> PreloadGuard:
    """Answers one request, whose arguments name the modules. Ends the server if tests cannot be forked after that."""
    try:
        # An import that hangs does not notice that minibuild has hung up.
        _die_with_parent(signal.SIGKILL)
        with isolation.visit(connection) as request:
            guard = _import(request)
        _die_with_parent(0)
    except BaseException as error:
        protocol.reply(connection, error=protocol.explain(error))
        os._exit(0)
    protocol.reply(connection, status=0, timed_out=False, overrun=None, seconds=0.0)
    return guard


def _die_with_parent(number: int) -> None:
    # PID 1 keeps the setting, since its parent is the process by which minibuild ends this server.
    if linux.AVAILABLE and os.getpid() != 1:
        linux.prctl(linux.PR_SET_PDEATHSIG, number)


def _import(request: Request) -> PreloadGuard:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    descriptors = _descriptors()
    assert request.venv
    switch_to(request.venv)
    path = list(sys.path)
    guard = PreloadGuard(request.argv)
    with guard.recording():
        for name in request.argv:
            try:
                __import__(name)
            except BaseException as error:
                first_line = str(error).strip().partition("\n")[0]
                raise SetupError(f"importing {name} raised {type(error).__name__}: {first_line}") from None
    # What is still in a buffer would appear in the log of every test.
    sys.stdout.flush()
    sys.stderr.flush()
    linux.flush_c_streams()

    if _threads_that_outlast_a_fork():
        raise SetupError("the import starts a thread, which a fork would lack")
    if _has_children():
        raise SetupError("the import starts a process, which all tests would share")
    if _descriptors() - descriptors:
        raise SetupError("the import leaves a file open, which all tests would share")
    if sys.path != path:
        raise SetupError("the import changes sys.path")
    return guard


def _threads_that_outlast_a_fork() -> bool:
    """OpenBLAS starts threads when it is loaded, but ends them before a fork and starts new ones on demand."""
    if threading.active_count() > 1:
        return True
    child = os.fork()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    if not linux.AVAILABLE:
        return False
    # A thread that has been joined stays in /proc for a moment.
    for _ in range(50):
        if len(os.listdir("/proc/self/task")) == 1:
            return False
        threading.Event().wait(0.005)
    return True


def _has_children() -> bool:
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return True
    return False


def _descriptors() -> set[int]:
    """Leaves out devices without a position or a state, such as /dev/urandom."""
    harmless = {os.stat(path).st_rdev for path in ("/dev/null", "/dev/random", "/dev/urandom")}
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):  # The listing had one of its own.
            status = os.fstat(descriptor)
            if not (stat.S_ISCHR(status.st_mode) and status.st_rdev in harmless):
                found.add(descriptor)
    return found
