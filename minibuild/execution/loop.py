"""The one entry into trio: owns the launchers, the scheduler and the signals, so that no process outlives it."""

from __future__ import annotations

import os
import resource
import signal
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack, ExitStack
from functools import cache

import trio

from minibuild.errors import BuildError
from minibuild.execution.commands import Command, Job, Lookup, Outcome
from minibuild.execution.devices.leases import Lease, Leases
from minibuild.execution.devices.locks import LockFolder
from minibuild.execution.events import JobEnded, JobStarted, Notice, Severity
from minibuild.execution.host.machine import Machine
from minibuild.execution.host.pythons import Python, Pythons
from minibuild.execution.local.compilers import Compilers
from minibuild.execution.local.interruption import GRACE_SECONDS, Interruption
from minibuild.execution.local.launcher import open_launcher
from minibuild.execution.local.preloads import Preloads
from minibuild.execution.local.programs import main_environment
from minibuild.execution.local.runner import LocalRunner
from minibuild.execution.local.slots import Slots
from minibuild.execution.scheduler import LOCAL_JOBS, Scheduler
from minibuild.execution.settings import ExecutionSettings
from minibuild.execution.test_command import server_variables
from minibuild.execution.work import Work

# A job has its slot, its supervisor, two pipes to a compiler, a device, and a folder that is being removed.
_FILES_OF_A_JOB = 6
_FILES_OF_A_PRELOADING_SERVER = 3
_SPARE_FILES = 16
_SILENT_GRACE_SECONDS = 0.3


def run_jobs(jobs: list[Job | Lookup], work: Work, machine: Machine, compilers: Compilers) -> bool:
    """Runs these jobs and all that follow from them. Returns False if a signal ended that early."""
    try:
        with ExitStack() as cleanup:
            return trio.run(_run, jobs, work, machine, Slots(work.cache, work.contents.stored, cleanup), compilers)
    except BaseException as error:
        # Nurseries wrap what their tasks raise. The first error is the cause, and any others followed from it.
        while causes := getattr(error, "exceptions", None):
            error = causes[0]
        raise error from error.__cause__


async def _run(jobs: list[Job | Lookup], work: Work, machine: Machine, slots: Slots, compilers: Compilers) -> bool:
    interruption = Interruption()

    @cache  # Each is said once.
    def warn(text: str) -> None:
        work.emit(Notice(Severity.WARNING, text))

    preloads = Preloads(machine, work, warn)
    with trio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with trio.open_nursery() as listening, AsyncExitStack() as servers, trio.open_nursery() as nursery:
            servers.callback(listening.cancel_scope.cancel)
            remotes = None
            if work.settings.remote_cache:
                from minibuild.execution.remote.runner import Remotes

                servers.callback((remotes := Remotes(work, machine, warn)).close)
                nursery.start_soon(remotes.keep_sharing)
            runners: dict[Python, LocalRunner] = {}

            async def runner_for(command: Command) -> LocalRunner:
                python = _python_of(command, machine.pythons)
                if python not in runners:  # Opening a launcher never yields, so no two tasks open the same one.
                    variables = server_variables(work.settings)
                    opening = open_launcher(python.runtime.python, variables, work.cache.slots, interruption)
                    launcher = await servers.enter_async_context(opening)
                    runners[python] = LocalRunner(launcher, slots, compilers, machine, work.contents, work.cache)
                return runners[python]

            async def run(job: Job, lease: Lease | None) -> Outcome | None:
                devices = tuple(f"{lease.kind} {device}" for device in lease.devices) if lease else ()
                work.emit(JobStarted(job.title, job.is_test, devices))
                ran = True
                try:
                    if remotes and job.command.requirements.platform is not None:
                        ran = (outcome := await remotes.run(job)) is not None
                        return outcome
                    runner = await runner_for(job.command)
                    stream_to = work.emit if job.is_test and work.settings.stream_output else None
                    return await preloads.run(job, lambda command: runner.run(command, lease, stream_to))
                except BuildError as error:  # An input has gone since it was hashed.
                    work.fail(error)
                    job.give_up()
                    return None
                finally:
                    work.emit(JobEnded(job.title, ran))

            def inform(text: str) -> None:
                work.emit(Notice(Severity.INFO, text))

            async def stop_on_signal() -> None:
                interruption.receive(await anext(signals))
                nursery.cancel_scope.cancel()
                listening.start_soon(explain_the_wait)
                async for number in signals:
                    interruption.receive(number)

            async def explain_the_wait() -> None:
                await trio.sleep(_SILENT_GRACE_SECONDS)
                if interruption.is_waiting:
                    inform(f"Giving what still runs {GRACE_SECONDS} s to clean up. Another Ctrl-C ends it at once.")

            listening.start_soon(stop_on_signal)
            leases = Leases(machine.devices, LockFolder(work.settings.client_env), inform)
            look_up = remotes.look_up if remotes else None
            await Scheduler(_capacity(work.settings, warn), work, run, leases, look_up, preloads.batch).run(jobs)
            preloads.save()
            if remotes:
                await remotes.share()
            nursery.cancel_scope.cancel()
    return interruption.signal is None


def _capacity(settings: ExecutionSettings, warn: Callable[[str], None]) -> Mapping[str, float]:
    """Fits the jobs to the limit on open files. Raising that limit instead would raise it for the tests too."""
    resources, limit = settings.resources, resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    each = _FILES_OF_A_JOB + _FILES_OF_A_PRELOADING_SERVER * settings.testing.may_preload
    taken = len(os.listdir("/dev/fd")) + _SPARE_FILES
    if limit == resource.RLIM_INFINITY or (most := max((limit - taken) // each, 1)) >= resources["jobs"]:
        return resources
    if most < (wanted := int(min(resources["jobs"], resources["cpu"]))):
        problem = f"the limit of {limit} open files leaves room for {most} of {wanted} jobs at a time"
        warn(f"{problem}\n  raise it with: ulimit -n {taken + each * wanted}")
    return {**resources, LOCAL_JOBS: most}


def _python_of(command: Command, pythons: Pythons) -> Python:
    """Returns the interpreter whose fork server runs a command. A program can be forked only from its own."""
    main = main_environment(command) if len(pythons) > 1 else None
    return pythons.serving(main.wanted.runtime) if main else pythons.default
