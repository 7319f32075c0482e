"""Decides when each job runs: the longest first, as far as cores, memory, counted resources and devices allow."""

from __future__ import annotations

import bisect
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple, Protocol

import trio

from minibuild.execution.commands import Job, Lookup, Outcome
from minibuild.execution.devices.kinds import CPU
from minibuild.execution.devices.leases import POLL_SECONDS, Lease, Leases

LOCAL_JOBS = "local jobs"
"""How many jobs this process has the open files for. The capacity need not name it."""

_EVERY_JOB_NEEDS = ("jobs", "cpu", LOCAL_JOBS)
_ROUNDING = 1e-9


class Batch(NamedTuple):
    """Jobs that run one after another, because they share a server. They take the place of the longest."""

    longest_seconds: float
    number: int


class JobSource(Protocol):
    stopped: bool

    def take_jobs(self) -> list[Job | Lookup]: ...


class Scheduler:
    """A job that does not fit reserves the resources that it lacks, so smaller jobs behind it cannot starve it."""

    def __init__(
        self,
        capacity: Mapping[str, float],
        source: JobSource,
        run: Callable[[Job, Lease | None], Awaitable[Outcome | None]],
        leases: Leases,
        look_up: Callable[[Lookup], Awaitable[None]] | None = None,
        batch: Callable[[list[Job]], Mapping[Job, Batch]] = lambda jobs: {},
    ) -> None:
        """`run` returns None for a job that it has dealt with in another way. `batch` sees each job as it arrives."""
        self._batch = batch
        self._batches: dict[Job, Batch] = {}
        self._look_up = look_up
        self._capacity = capacity
        self._free = dict(capacity)
        self._source = source
        self._run = run
        self._leases = leases
        self._polling = False
        self._queue: list[tuple[Job, dict[str, float]]] = []
        self._remote_queue: list[tuple[Job, dict[str, float]]] = []

    async def run(self, jobs: list[Job | Lookup]) -> None:
        """Returns when no job is left, or at once when the source has stopped."""
        try:
            async with trio.open_nursery() as nursery:
                self._dispatch(jobs, nursery)
        finally:
            self._leases.close()

    def _dispatch(self, jobs: list[Job | Lookup], nursery: trio.Nursery) -> None:
        if self._source.stopped:
            nursery.cancel_scope.cancel()
            return
        self._batches.update(self._batch([job for job in jobs if isinstance(job, Job)]))
        for job in jobs:
            if isinstance(job, Lookup):
                nursery.start_soon(self._run_lookup, job, nursery)
            elif job.command.requirements.platform is not None:
                bisect.insort(self._remote_queue, (job, self._demand(job)), key=self._rank)
            else:
                bisect.insort(self._queue, (job, self._demand(job)), key=self._rank)
        reserved: set[str] = set()
        awaited = set()
        index = 0
        while index < len(self._queue) and reserved.isdisjoint(_EVERY_JOB_NEEDS):
            job, demand = self._queue[index]
            lacking = {name for name, amount in demand.items() if amount > self._free[name] + _ROUNDING}
            need, lease = job.command.requirements.device, None
            if need.kind in awaited or lacking or not reserved.isdisjoint(demand):
                # A job behind one that waits for a device must not keep the cores from those that can run.
                reserved |= set() if need.kind in awaited else lacking
                index += 1
                continue
            if need.kind != CPU.name and not (
                lease := self._leases.try_to_lease(need, job, job.title, trio.current_time())
            ):
                awaited.add(need.kind)
                index += 1
                continue
            del self._queue[index]
            for name, amount in demand.items():
                self._free[name] -= amount
            nursery.start_soon(self._run_job, job, demand, lease, nursery)
        # This machine's own jobs come first, so that hundreds of remote ones never leave its cores idle.
        while self._remote_queue and self._free["jobs"] >= 1 and "jobs" not in reserved:
            self._free["jobs"] -= 1
            nursery.start_soon(self._run_job, *self._remote_queue.pop(0), None, nursery)
        if awaited and not self._polling:
            self._polling = True
            nursery.start_soon(self._poll, nursery)

    async def _poll(self, nursery: trio.Nursery) -> None:
        await trio.sleep(POLL_SECONDS)
        self._polling = False
        self._dispatch([], nursery)

    async def _run_lookup(self, lookup: Lookup, nursery: trio.Nursery) -> None:
        assert self._look_up
        await self._look_up(lookup)
        lookup.finish()
        self._dispatch(self._source.take_jobs(), nursery)

    async def _run_job(self, job: Job, demand: Mapping[str, float], lease: Lease | None, nursery: trio.Nursery) -> None:
        try:
            outcome = await self._run(job, lease)
        finally:
            if lease:
                self._leases.release(lease)
        if outcome:
            job.finish(outcome)
        for name, amount in demand.items():
            self._free[name] += amount
        self._dispatch(self._source.take_jobs(), nursery)

    def _demand(self, job: Job) -> dict[str, float]:
        """Returns the resources that a job takes, capped at the capacity. An undeclared resource has one unit."""
        requirements = job.command.requirements
        if requirements.platform is not None:
            return {"jobs": 1}
        asked = {**requirements.resources, "jobs": self._capacity["jobs"] if requirements.exclusive else 1}
        if job.is_test:
            asked["test_jobs"] = 1
        if LOCAL_JOBS in self._capacity:
            asked[LOCAL_JOBS] = 1
        for name in asked:
            self._free.setdefault(name, 1)
        return {name: min(amount, self._capacity.get(name, 1)) for name, amount in asked.items()}

    def _rank(self, entry: tuple[Job, object]) -> tuple[bool, bool, bool, float, int, float]:
        """Tests wait for build actions, so those go first. Exclusive tests go last, when waiting costs nothing."""
        job = entry[0]
        longest, number = self._batches.get(job) or (job.expected_seconds, 0)
        is_last = job.command.requirements.exclusive and job.is_test
        return job.is_test, not job.goes_first, is_last, -longest, number, -job.expected_seconds
