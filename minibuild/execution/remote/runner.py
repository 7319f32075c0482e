"""Uses the remote cache, and runs commands on a remote executor."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache

import trio

from minibuild.cache import files
from minibuild.execution.commands import Command, Job, Lookup, Outcome
from minibuild.execution.events import LogGrew
from minibuild.execution.host.machine import Machine
from minibuild.execution.local.launch import Exit
from minibuild.execution.remote import shipping
from minibuild.execution.remote.shipping import Shipper
from minibuild.execution.work import Work
from minibuild.remote.cache import RemoteCache
from minibuild.remote.connection import Connection, without_credentials
from minibuild.remote.executor import Action, Ended, Executor
from minibuild.remote.settings import Endpoint
from minibuild.remote.storage import Storage
from minibuild.remote.transport import Absent, Corrupt, RemoteError

_SHARE_EVERY_SECONDS = 15
_SET_UP_SECONDS = 60
"""The worker keeps the test's own timeout. The server's is this much longer."""
_LONGEST_TIMEOUT = 2**31 - 1


class _StoredError(Exception):
    """The server answered with an earlier run that did not exit with 0."""


class Remotes:
    def __init__(self, work: Work, machine: Machine, warn: Callable[[str], None]) -> None:
        self._work = work
        self._machine = machine
        self._warn = warn
        self._connections = ExitStack()
        self._shared = 0
        """How many of the work's shareable results have been sent."""
        self._fell_back = False

        @cache
        def storage_at(endpoint: Endpoint) -> Storage:
            return Storage(self._connections.enter_context(closing(Connection(endpoint))), work.cache.store)

        caching, self._execution = work.settings.remote_cache, work.settings.remote_execution
        self._held_back: list[str] = []
        """The cache's warnings, if the same server is the executor. Dropped if the executor's failure is reported."""
        is_one = caching and self._execution and caching.endpoint.address == self._execution.endpoint.address
        warn_of_cache = self._held_back.append if is_one else warn
        self._cache = caching and RemoteCache(storage_at(caching.endpoint), work.cache.results, warn_of_cache)
        if execution := self._execution:
            self._storage = storage_at(execution.storage)
            self._executor = Executor(storage_at(execution.endpoint).connection, self._storage, execution.queue_timeout)
            self._shipper = Shipper(machine, work.contents, work.cache.store, execution.python)
            self._packer = trio.CapacityLimiter(1)

    def close(self) -> None:
        if not (self._fell_back or self._work.lost):
            for text in self._held_back:
                self._warn(text)
        self._connections.close()

    async def look_up(self, lookup: Lookup) -> None:
        assert self._cache
        await self._cache.fetch(lookup.keys)

    async def keep_sharing(self) -> None:
        while True:
            await trio.sleep(_SHARE_EVERY_SECONDS)
            await self.share()

    async def share(self) -> None:
        """Uploads new results, unless installed packages changed during the run. An upload cannot be taken back."""
        keys, end = self._work.shareable[self._shared :], len(self._work.shareable)
        if self._cache and keys and not self._machine.packages_changed():
            await self._cache.send(keys)
            self._shared = max(self._shared, end)

    async def run(self, job: Job) -> Outcome | None:
        """Returns None if the server failed. The job has then been handed to this machine, or has failed."""
        try:
            outcome = await self._recall_or_run(job)
        except RemoteError as error:
            endpoint = self._executor.connection.endpoint
            self._recover(job, f"the remote executor {endpoint}: {without_credentials(str(error), endpoint)}")
            return None
        if job.is_test and self._work.settings.stream_output and not outcome.cached:
            self._work.emit(LogGrew(files.read(self._work.cache.store.path(outcome.log))))
        return outcome

    async def _recall_or_run(self, job: Job) -> Outcome:
        assert self._execution
        requirements = job.command.requirements
        # A retry is kept out of the server's cache, or another checkout would take a flaky pass for a clean one.
        cacheable = requirements.cacheable and requirements.shares and requirements.uploads and not job.fresh
        # What a server has stored may be a failure, or name files that it has lost or damaged.
        with suppress(Absent, Corrupt, _StoredError):
            if cacheable and self._execution.accept_cached:
                outcome = await self._run(job.command, cacheable, fresh=False)
                if not outcome.cached or job.succeeded(outcome):
                    return outcome
        return await self._run(job.command, cacheable, fresh=True)

    async def _run(self, command: Command, cacheable: bool, fresh: bool) -> Outcome:
        assert command.requirements.platform is not None
        await self._executor.connection.transport()  # Nothing is packed for a server that is gone.
        order = self._shipper.order(command)
        packed = await trio.to_thread.run_sync(self._shipper.pack, order, abandon_on_cancel=True, limiter=self._packer)
        timeout = command.timeout and min(command.timeout + _SET_UP_SECONDS, _LONGEST_TIMEOUT)
        place = (shipping.FOLDER, shipping.OUTPUT, command.requirements.platform)
        ended = await self._executor.run(Action(packed.argv, packed.tree, *place, timeout, cacheable, fresh))
        if ended.cached and fresh:
            raise RemoteError("it answered from its cache, though it was told not to")
        if ended.cached and ended.exit_code:
            raise _StoredError
        exit = await self._exit_of(ended, packed.argv[0])
        wanted = {name: (sha, name.startswith("files/outputs/")) for name, sha in ended.files.items()}
        del wanted["exit.json"]
        blobs = await self._storage.fetch(wanted)
        left = {name.removeprefix("files/"): blobs[name] for name in sorted(blobs) if name.startswith("files/")}
        return Outcome(exit, blobs["log"], left, packed.inputs_unchanged, ended.cached, remote=True)

    async def _exit_of(self, ended: Ended, python: str) -> Exit:
        """Reads the worker's exit.json. The server's exit code does not show that the command ran, or how it ended."""
        if "exit.json" not in ended.files:
            said = ended.errors or f"it exited with status {ended.exit_code}"
            raise RemoteError(f"the worker could not run {python}: {said}\n  --remote_python names its interpreter")
        try:
            report = json.loads(await self._storage.read(ended.files["exit.json"]))
            if "error" in report:
                raise RemoteError(report["error"])
            exit = Exit(**report)
        except (ValueError, TypeError):
            raise RemoteError("the worker's report cannot be read") from None
        if "log" not in ended.files or (ended.exit_code and not (exit.status or exit.timed_out or exit.overrun)):
            raise RemoteError(f"the worker did not finish its report, and exited with status {ended.exit_code}")
        return exit

    def _recover(self, job: Job, problem: str) -> None:
        assert self._execution
        requirements, devices = job.command.requirements._replace(platform=None), self._machine.devices
        if not self._execution.fall_back:
            self._work.fail_remotely(job, f"{problem}\n  --remote_local_fallback would run such work here")
        elif reason := devices.why_unavailable(requirements.device):
            self._work.fail_remotely(job, f"{problem}\n  {job.title} cannot run here instead: {reason}")
        else:
            if not self._fell_back:
                self._fell_back = True
                self._warn(f"{problem}\n  what it cannot run is run here")
            command = replace(
                job.command,
                requirements=requirements,
                env={**devices.default_variables(requirements.device), **job.command.env},
            )
            # Its key says that it ran remotely, so its result is not to be stored.
            finish = job.finish
            self._work.submit(
                replace(job, command=command, finish=lambda done: finish(done._replace(inputs_unchanged=False)))
            )
