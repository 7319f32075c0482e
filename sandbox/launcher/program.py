"""Turns a fork of the server into the program that was asked for."""

from __future__ import annotations

import errno
import os
import signal
import time

from . import linux
from .isolation import Isolation
from .protocol import Request

# Python ignores these, and exec would hand that on.
IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


def enter_sandbox(request: Request, isolation: Isolation, log: int) -> None:
    """Gives this process the program's group, output, folder and rights."""
    # A test that signals its whole group must not hit the supervisor.
    if request.has_terminal:
        _take_terminal(log)
    else:
        os.setpgid(0, 0)
    os.dup2(log, 1)
    os.dup2(log, 2)
    os.close(log)
    os.chdir(os.path.join(request.root, request.cwd))
    isolation.confine(request)
    if linux.AVAILABLE:
        linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)


def _take_terminal(terminal: int) -> None:
    import fcntl
    import termios

    os.setsid()
    fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
    os.dup2(terminal, 0)


def execute(request: Request) -> None:
    """Replaces this process, or ends it as a shell would that cannot."""
    for number in IGNORED_BY_PYTHON:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(request.argv[0], request.argv, request.env)
    except OSError as error:
        if error.errno == errno.ENOEXEC and "/" in request.argv[0]:  # To a shell, a script needs no #! line.
            shell = "/bin/bash" if os.path.exists("/bin/bash") else "/bin/sh"  # Bazel starts a test from Bash.
            os.execve(shell, [shell, *request.argv], request.env)
        os.write(2, os.fsencode(f"minibuild: cannot run {request.argv[0]}: {error.strerror}\n"))
        os._exit(127 if error.errno in (errno.ENOENT, errno.ENOTDIR) else 126)


def refresh_interpreter(request: Request) -> None:
    """Redoes what an interpreter takes from the environment when it starts, as far as that can differ here."""
    env = dict(request.env)
    # In the C locale Python sets this for itself (PEP 538). The locale is the server's, so the outcome is too.
    if "LC_CTYPE" in os.environ:
        env["LC_CTYPE"] = os.environ["LC_CTYPE"]
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    signal.signal(signal.SIGINT, signal.default_int_handler)
