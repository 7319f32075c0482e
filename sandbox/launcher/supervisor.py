"""Supervises one launch: sets the sandbox up, forks the program, enforces its limits, and reports how it ended."""

from __future__ import annotations

import os
import signal
import time

from . import leftovers, process_tree, program, protocol, timeouts
from .isolation import Isolation
from .limits import LimitChecker
from .log import Log
from .observing import Incomplete
from .protocol import Request, SetupError

_CHECK_SECONDS = 0.1
_CHECK_SECONDS_IN_A_FLOOD = 0.01


def supervise(connection: int, isolation: Isolation) -> Request:
    """Returns only in the process of the program, with the sandbox around it."""
    try:
        isolation.prepare()
        process_tree.adopt_orphans()
        request = protocol.receive(connection)
        if request is None:
            os._exit(0)
        log = Log(isolation.host_path(request.log), request.max_log_size)
        isolation.limit_processes(request)
        isolation.set_up_files(request)
        for output in request.outputs:
            os.makedirs(os.path.dirname(os.path.join(request.root, output)), exist_ok=True)

        failures, report_failure = os.pipe()
        started, began = time.monotonic(), time.time()
        main = os.fork()
        if not main:
            if request.has_terminal:
                os.dup2(request.locks[-1], log.descriptor)
            for descriptor in (connection, failures, *request.locks):
                os.close(descriptor)
            if isolation.observer:
                isolation.observer.close()
            _start_program(request, isolation, log.descriptor, report_failure)
            return request
        os.close(report_failure)
        processes = process_tree.ProcessTree(main)
        limits = LimitChecker(request, isolation, processes, began)
        try:
            cause, overrun = _watch(connection, request, processes, limits, log, started)
            seconds = time.monotonic() - started
        finally:
            processes.kill()
        limits.free_the_disk()
        log.cut()
        if cause != "hung up":
            if failure := os.read(failures, 4096):
                raise SetupError(os.fsdecode(failure))
            if note := leftovers.trim_undeclared(request.out):
                os.write(log.descriptor, note)
            overrun = overrun or leftovers.copy_declared(request)
            status = -int(signal.SIGKILL) if processes.status is None else processes.status
            ending = {"status": status, "timed_out": cause == "timed out", "overrun": overrun, "seconds": seconds}
            protocol.reply(connection, **ending, **(_observed(isolation) if request.observe and not status else {}))
    except BaseException as error:
        protocol.reply(connection, error=protocol.explain(error))
    os._exit(0)


def _observed(isolation: Isolation) -> dict[str, object]:
    if not isolation.observer:
        return {"unobserved": "that takes the sandbox level 'namespaces', and its overlay"}
    try:
        return {"reads": os.fsencode("\0".join(isolation.observer.reads()))}
    except (Incomplete, OSError) as error:
        return {"unobserved": str(error)}


def _start_program(request: Request, isolation: Isolation, log: int, report_failure: int) -> None:
    try:
        program.enter_sandbox(request, isolation, log)
        if request.venv is None:
            program.execute(request)
        program.refresh_interpreter(request)
    except BaseException as error:
        # Not by exit status: a failure of ours must never be taken for a result of the program.
        os.write(report_failure, os.fsencode(protocol.explain(error)))
        os._exit(1)
    os.close(report_failure)


def _watch(
    connection: int,
    request: Request,
    processes: process_tree.ProcessTree,
    limits: LimitChecker,
    log: Log,
    started: float,
) -> tuple[str, str | None]:
    """Waits for the program's end or for a reason to end it. Returns which it was, and any limit that it passed."""
    deadline = float("inf") if request.timeout is None else started + request.timeout
    next_check = started + _CHECK_SECONDS
    cause, interrupted, steps = "exited", False, timeouts.wind_down(processes, log)
    while processes.reap() and processes.status is None:
        now = time.monotonic()
        if now >= deadline:
            if (pause := next(steps, None)) is None:
                break
            now = time.monotonic()
            cause, deadline = "timed out", now + pause
        if now >= next_check:
            next_check = now + (_CHECK_SECONDS_IN_A_FLOOD if log.release_middle() else _CHECK_SECONDS)
            if overrun := limits.overrun():
                return cause, overrun
        if processes.wait(min(deadline, next_check) - now, connection):
            if (number := protocol.receive_signal(connection)) is None:
                return "hung up", None
            interrupted = True
            processes.send(number)
    if interrupted:  # A program that catches the signal may exit with 0.
        return "hung up", None
    # A program that is refused a fork or a write usually dies of it before the next check.
    return cause, limits.overrun()
