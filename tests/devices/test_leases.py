"""Leases: their logic under virtual time with real lock files, and their end with real processes."""

import itertools
import signal
import tempfile
import time
from collections import Counter
from types import SimpleNamespace

import trio
import trio.testing
from hypothesis import given, settings
from hypothesis import strategies as st

from minibuild.execution.commands import Command, Job
from minibuild.execution.devices.inventory import DeviceSettings, Inventory
from minibuild.execution.devices.leases import Leases
from minibuild.execution.devices.locks import LockFolder
from minibuild.execution.requirements import requirements_of_test
from minibuild.execution.scheduler import Scheduler

ONE, TWO, ALL, CPU = ["gpu"], ["requires-gpu:2"], ["gpu", "multiaccelerator"], []


def simulate(commands, devices, slots, cores=8):
    """Runs a scheduler for each command, a list of tags and seconds. Returns when and where each job ran."""
    runs = []

    async def run_command(number, jobs, folder):
        environ = {"MINIBUILD_LEASES": folder, "PATH": ""}
        inventory = Inventory(DeviceSettings({"cuda": devices}, (), slots), environ, print)
        leases = Leases(inventory, LockFolder(environ), print)

        async def run(job, lease):
            tags, seconds = jobs[int(job.title)]
            start = trio.current_time()
            await trio.sleep(seconds)
            held = lease.devices if lease else ()
            runs.append(SimpleNamespace(command=number, tags=tags, start=start, end=trio.current_time(), held=held))

        queue = [
            Job(str(index), Command(None, (), {}, requirements_of_test(tags)), True, -index, lambda outcome: None)
            for index, (tags, _) in enumerate(jobs)
        ]
        source = SimpleNamespace(stopped=False, take_jobs=list)
        await trio.sleep(number * 0.01)
        await Scheduler({"jobs": cores, "test_jobs": cores, "cpu": cores}, source, run, leases).run(queue)

    async def main(folder):
        with trio.fail_after(100):
            async with trio.open_nursery() as nursery:
                for number, jobs in enumerate(commands):
                    nursery.start_soon(run_command, number, jobs, folder)

    with tempfile.TemporaryDirectory() as folder:
        trio.run(main, folder, clock=trio.testing.MockClock(autojump_threshold=0))
    return sorted(runs, key=lambda run: run.start)


JOBS = st.lists(st.tuples(st.sampled_from([ONE, ONE, TWO, ALL, CPU]), st.sampled_from([0.1, 0.3, 0.7])), max_size=6)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(JOBS, min_size=1, max_size=3), st.integers(2, 4), st.integers(1, 3), st.integers(1, 4))
def test_every_job_ends_and_no_device_is_overbooked(commands, devices, slots, cores):
    runs = simulate(commands, devices, slots, cores)
    assert len(runs) == sum(map(len, commands))
    for run in runs:
        assert len(run.held) == [0, 1, 2, devices][[CPU, ONE, TWO, ALL].index(run.tags)]
        for device in run.held:
            together = [other for other in runs if device in other.held and other.start <= run.start < other.end]
            assert len(together) <= (slots if all(other.tags == ONE for other in together) else 1)


def test_tests_spread_before_they_stack():
    runs = simulate([[(ONE, 1)] * 4], devices=3, slots=4)
    assert sorted(Counter(run.held for run in runs).values()) == [1, 1, 2]


def test_a_stream_of_small_tests_starves_neither_a_wide_test_nor_another_command():
    stream = [(ONE, seconds) for seconds in itertools.islice(itertools.cycle([0.5, 0.7]), 40)]
    runs = simulate([stream, [(ALL, 1)], [(ONE, 1)]], devices=2, slots=2)
    assert max(run.start for run in runs if run.command) < 4 < max(run.start for run in runs)


def test_cpu_tests_use_the_cores_while_others_wait_for_a_device():
    runs = simulate([[(ONE, 1), (ONE, 1), (ONE, 1), (CPU, 1), (CPU, 1)]], devices=1, slots=1, cores=2)
    assert [round(run.start) for run in runs if run.tags == CPU] == [0, 1]


def test_a_lease_is_shown_while_held_and_outlives_no_killed_holder(ws, host, tmp_path):
    host.tests(holder=["gpu", "local"], next=["gpu", "local"])
    # Whichever runs second fails if any process of the first is still there.
    source = f"""
        import fcntl, os, time
        mine = open("{tmp_path}/device", "w")
        fcntl.flock(mine, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.environ["TEST_TARGET"] == "//a:holder":
            os.fork() or os.setsid()
            open("{tmp_path}/started", "w").close()
            time.sleep(100)
    """
    ws.write({"a/t.py": source})
    with ws.start("test", "//a:holder", "--local_devices=cuda:1") as holder:
        try:
            while not (tmp_path / "started").exists():
                assert holder.poll() is None
                time.sleep(0.02)
            assert f"  held by //a:holder, process {holder.pid}\n" in ws.run("devices", "--local_devices=cuda:1").out
            waiter = ws.start("test", "//a:next", "--local_devices=cuda:1")
            assert any("Waiting for a cuda device" in line for line in waiter.stderr)
        finally:
            holder.send_signal(signal.SIGKILL)
    waiter.communicate()
    assert waiter.returncode == 0
    assert ", free\n" in ws.run("devices", "--local_devices=cuda:1").out
