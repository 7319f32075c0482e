"""The scheduler's invariants, on seeded random jobs in virtual time."""

import random
from types import SimpleNamespace

import pytest
import trio
from trio.testing import MockClock

from minibuild.execution.commands import Job
from minibuild.execution.devices.inventory import DeviceSettings, Inventory
from minibuild.execution.devices.leases import Leases
from minibuild.execution.devices.locks import LockFolder
from minibuild.execution.requirements import requirements_of
from minibuild.execution.scheduler import Scheduler

TAGS = ["exclusive", "cpu:0.1", "cpu:2", "cpu:99", "resources:db:1", "resources:unknown:3", "requires-mem:600"]


class Simulation:
    """A source in which each job that ends may bring up others."""

    stopped = False

    def __init__(self, seed):
        self.random = rng = random.Random(seed)
        self.capacity = {name: rng.randint(1, 6) for name in ("jobs", "test_jobs", "cpu", "db")} | {"memory": 1000}
        self.created, self.new, self.running, self.started, self.ended = [], [], [], [], []

    def add(self, tags, is_test=True):
        command = SimpleNamespace(requirements=requirements_of(tags))
        job = Job(str(len(self.created)), command, is_test, self.random.uniform(1, 9), self.ended.append)
        self.created.append(job)
        self.new.append(job)

    def add_random(self, count):
        for _ in range(count):
            self.add([tag for tag in TAGS if self.random.random() < 0.15], self.random.random() < 0.8)

    def take_jobs(self):
        jobs, self.new = self.new, []
        return jobs

    async def execute(self, job, lease):
        self.running.append(job)
        self.started.append((trio.current_time(), job))
        requirements = [other.command.requirements for other in self.running]
        assert len(requirements) == 1 or not any(need.exclusive for need in requirements)
        assert len(requirements) <= self.capacity["jobs"]
        assert sum(other.is_test for other in self.running) <= self.capacity["test_jobs"]
        for name in "cpu", "db", "memory", "unknown":
            limit = self.capacity.get(name, 1)
            assert sum(min(need.resources.get(name, 0), limit) for need in requirements) <= limit + 1e-6
        await trio.sleep(job.expected_seconds)
        self.running.remove(job)
        self.add_random(self.random.random() < self.fertility)
        return job

    def run(self, fertility=0):
        self.fertility = fertility
        leases = Leases(Inventory(DeviceSettings({}), {}, print), LockFolder({}), print)
        trio.run(Scheduler(self.capacity, self, self.execute, leases).run, self.take_jobs(), clock=MockClock(0, 0))


def test_every_job_ends_once_within_capacity_and_exclusive_ones_run_alone():
    for seed in range(60):
        simulation = Simulation(seed)
        simulation.add_random(25)
        simulation.run(fertility=0.4)
        assert sorted(simulation.ended, key=simulation.created.index) == simulation.created, seed


@pytest.mark.parametrize("seed", range(5))
def test_plain_jobs_fill_the_machine_longest_first(seed):
    simulation = Simulation(seed)
    for _ in range(20):
        simulation.add([])
    simulation.run()
    starts = [time for time, job in sorted(simulation.started, key=lambda start: -start[1].expected_seconds)]
    assert starts == sorted(starts)
    assert starts.count(0) == min(simulation.capacity[name] for name in ("jobs", "test_jobs", "cpu"))
