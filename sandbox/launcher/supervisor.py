"""Sees one launch through: sets the sandbox up, forks the program, enforces its limits, and reports how it ended."""

from __future__ import annotations

import os
import signal
import time

from . import copying, family, program, protocol
from .isolation import Isolation
from .protocol import Request, SetupError

_GRACE_SECONDS = 2.0
_MEMORY_POLL_SECONDS = 0.1
# `select` cannot take any timeout that a user can type.
_LONGEST_SLEEP = 3600.0


def supervise(connection: int, isolation: Isolation) -> Request:
    """Returns only in the process of the program, with the sandbox around it."""
    try:
        isolation.prepare()
        family.adopt_orphans()
        request = protocol.receive(connection)
        if request is None:
            os._exit(0)
        log = os.open(isolation.host_path(request.log), os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND, 0o644)
        isolation.furnish(request)
        for output in request.outputs:
            os.makedirs(os.path.dirname(os.path.join(request.root, output)), exist_ok=True)

        failures, report_failure = os.pipe()
        started = time.monotonic()
        main = os.fork()
        if not main:
            if request.has_terminal:
                os.dup2(request.locks[-1], log)
            for descriptor in (connection, failures, *request.locks):
                os.close(descriptor)
            _settle_program(request, isolation, log, report_failure)
            return request
        os.close(report_failure)
        _see_through(connection, request, family.Family(main), started, failures)
    except BaseException as error:
        protocol.reply(connection, error=protocol.explain(error))
    os._exit(0)


def _settle_program(request: Request, isolation: Isolation, log: int, report_failure: int) -> None:
    try:
        program.settle(request, isolation, log)
        if request.venv is None:
            program.execute(request)
        program.refresh_interpreter(request)
    except BaseException as error:
        # Not by exit status: a failure of ours must never be taken for a result of the program.
        os.write(report_failure, os.fsencode(protocol.explain(error)))
        os._exit(1)
    os.close(report_failure)


def _see_through(connection: int, request: Request, processes: family.Family, started: float, failures: int) -> None:
    try:
        ending = _watch(connection, request, processes, started)
        seconds = time.monotonic() - started
    finally:
        processes.kill()
    if ending == "hung up":
        return
    if failure := os.read(failures, 4096):
        raise SetupError(os.fsdecode(failure))
    for output in request.outputs:
        copying.copy_output(os.path.join(request.root, output), os.path.join(request.out, "outputs", output))
    protocol.reply(
        connection,
        status=-int(signal.SIGKILL) if processes.status is None else processes.status,
        timed_out=ending == "timed out",
        out_of_memory=ending == "out of memory",
        seconds=seconds,
    )


def _watch(connection: int, request: Request, processes: family.Family, started: float) -> str:
    """Waits for the program's end or for a reason to end it, and returns which it was."""
    never = float("inf")
    deadline = never if request.timeout is None else started + request.timeout
    next_poll = never if request.memory_limit is None else started + _MEMORY_POLL_SECONDS
    ending = "exited"
    while processes.reap() and processes.status is None:
        now = time.monotonic()
        if now >= deadline:
            if ending == "timed out":
                break
            processes.send(signal.SIGTERM)
            ending, deadline, next_poll = "timed out", now + _GRACE_SECONDS, never
        if request.memory_limit is not None and now >= next_poll:
            if processes.memory() > request.memory_limit:
                return "out of memory"
            next_poll = now + _MEMORY_POLL_SECONDS
        # Nothing follows the request, so a readable connection is a closed one.
        if processes.wait(min(deadline - now, next_poll - now, _LONGEST_SLEEP), connection):
            return "hung up"
    return ending
