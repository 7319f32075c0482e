"""Imports third-party modules in the server, inside a sandbox like that of its tests."""

from __future__ import annotations

import _thread
import os
import signal
import stat
import sys
import time
from contextlib import ExitStack, suppress

from ..imports import find_pytest, is_standard, switch_to
from ..launcher import linux, protocol
from ..launcher.fast_exit import spare
from ..launcher.isolation import Isolation
from ..launcher.protocol import Request, SetupError
from . import warm_pytest
from .recorder import ImportRecorder
from .replayer import Replayer
from .spies import Spy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

# A unit is a module's name, or one of these.
_PYTEST = "pytest"
_PLUGINS = "pytest's plugins"


def preload(connection: int, isolation: Isolation) -> Callable[[str], None]:
    """Answers one request, whose arguments name the units. Returns what a fork must call with its OUT folder.

    Ends the server if tests cannot be forked from it. If one unit is to blame, the error is its name and then a line.
    """
    try:
        # An import that hangs does not notice that minibuild has hung up.
        _die_with_parent(signal.SIGKILL)
        with isolation.visit(connection) as request:
            replayer = _import(request)
        _die_with_parent(0)
    except BaseException as error:
        protocol.reply(connection, error=protocol.explain(error))
        os._exit(0)
    spare(replayer.modules)
    protocol.reply(connection, status=0, timed_out=False, overrun=None, seconds=0.0)
    return replayer.take_up


def _die_with_parent(number: int) -> None:
    # PID 1 keeps the setting, since its parent is the process by which minibuild ends this server.
    if linux.AVAILABLE and os.getpid() != 1:
        linux.prctl(linux.PR_SET_PDEATHSIG, number)


def _import(request: Request) -> Replayer:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    assert request.venv
    switch_to(request.venv)
    units = [unit for unit in request.argv if unit != _PYTEST or find_pytest()]
    path, log = list(dict.fromkeys(sys.path)), os.dup(2)
    for stream in (1, 2):
        os.dup2(descriptor := os.open(name := f"{request.tmp}/output", os.O_RDWR | os.O_CREAT, 0o600), stream)
        os.close(descriptor)
        os.unlink(name)
    descriptors = _descriptors()
    sample = f"{request.tmp}/warm_up"
    private = (request.root, request.tmp, request.home, request.out, "/tmp", "/var/tmp")
    recorder = ImportRecorder(
        private, [*path, sample, *(target for _, target, writable in request.mounts if not writable)], (1, 2)
    )
    required: dict[str, str] = {}
    framework, config = {"_minibuild"}, None
    with recorder.recording(), ExitStack() as rewriting:
        __import__("sysconfig").get_config_vars()  # It reads HOME, for a path that tests do not use.
        collector = __import__("gc")
        for unit in units:
            try:
                if unit == _PYTEST:
                    config = warm_pytest.warm_up(sample)
                    framework |= {name.partition(".")[0] for name in recorder.modules if not is_standard(name)}
                elif unit == _PLUGINS:
                    plugins = rewriting.enter_context(warm_pytest.importing_plugins(config)) if config else ()
                    required.update(dict.fromkeys(plugins, unit))
                else:
                    __import__(unit)
                    required[unit] = unit
            except BaseException as error:
                first_line = str(error).strip().partition("\n")[0]
                raise SetupError(f"{unit}\nthe import raised {type(error).__name__}: {first_line}") from None
            if problem := _why_unforkable(recorder, descriptors):
                raise SetupError(f"{unit}\nthe import {problem}")
    # What is still in a buffer would appear in the log of every test.
    sys.stdout.flush()
    sys.stderr.flush()
    linux.flush_c_streams()
    for stream in (1, 2):
        os.dup2(log, stream)
    os.close(log)
    for name in ("get_objects", "get_referrers"):  # They leave out what the server has frozen.
        setattr(collector, name, Spy(getattr(collector, name), lambda *_, **__: collector.unfreeze()))
    snapshots = recorder.hide()
    required = {name: unit for name, unit in required.items() if name in recorder.modules}
    return Replayer(recorder.modules, snapshots, required, framework, path)


def _why_unforkable(recorder: ImportRecorder, descriptors: set[int]) -> str | None:
    if _threads_that_outlast_a_fork():
        return "starts a thread, which a fork would lack"
    if _has_children():
        return "starts a process, which all tests would share"
    if _descriptors() - descriptors:
        return "leaves a file open, which all tests would share"
    return None if recorder.read_new_files() else "writes files, which tests would lack"


def _threads_that_outlast_a_fork() -> bool:
    """OpenBLAS starts threads when it is loaded, but ends them before a fork and starts new ones on demand."""
    if _thread._count():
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
        time.sleep(0.005)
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
