"""Limits, and that nothing outlives its launch."""

import os
import signal
import subprocess
import sys
import time
import uuid
from contextlib import suppress

import pytest
import trio

from minibuild.execution.local.launcher import Level, open_launcher


@pytest.fixture
def mark() -> str:
    """A number of seconds by which this test's `sleep` can be told from any other."""
    return f"60.{uuid.uuid4().int % 10**12}"


def command_lines() -> list[list[str]]:
    listing = subprocess.run(["ps", "-Aww", "-o", "args="], capture_output=True, text=True, check=True).stdout
    return [line.split() for line in listing.splitlines()]


def sleepers(mark: str) -> int:
    return command_lines().count(["sleep", mark])


def until(condition) -> None:
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_descendants_are_dead_when_the_run_returns(rig, mark):
    rig.stage(f"import subprocess; subprocess.Popen(['sleep', '{mark}'], start_new_session=True)")

    async def main():
        async with open_launcher(rig.python, rig.env) as launcher:
            assert (await rig.launch(launcher)).exit.status == 0
            assert not sleepers(mark)

    trio.run(main)


def test_a_timeout_asks_first_and_counts_whatever_the_status(rig):
    result = rig.run(["sh", "-c", "trap 'echo asked; exit 0' TERM; while :; do sleep 60 & wait; done"], timeout=0.5)
    assert (result.exit.status, result.exit.timed_out, result.log) == (0, True, "[minibuild: the time is up]\nasked\n")


def test_a_program_that_ignores_the_timeout_is_killed(make_rig):
    result = make_rig().run(["sh", "-c", "trap '' TERM; sleep 60"], timeout=0.5)
    assert (result.exit.status, result.exit.timed_out) == (-signal.SIGKILL, True)


def test_memory_is_summed_over_descendants(rig):
    rig.stage("""
        import os, time
        os.fork()
        ballast = b"x" * (40 << 20)
        time.sleep(60)
    """)
    exit = rig.run(memory_limit=80 << 20, timeout=20).exit
    assert (exit.status, exit.timed_out) == (-signal.SIGKILL, False)
    assert exit.overrun == "it used more than the 80 MiB of its requires-mem tag"


def test_a_program_within_its_limits_is_left_alone(make_rig):
    exit = make_rig().run(["sleep", "0.25"], memory_limit=80 << 20, timeout=1e12).exit
    assert (exit.status, exit.overrun, exit.timed_out) == (0, None, False)


def test_a_program_that_signals_its_group_hits_only_itself(rig):
    assert rig.run(["sh", "-c", "kill -TERM 0"]).exit.status == -signal.SIGTERM


def test_cancellation_kills_and_waits(rig, mark):
    async def main():
        async with open_launcher(rig.python, rig.env) as launcher:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(rig.launch, launcher, ["sh", "-c", f"setsid sleep {mark} & sleep {mark}"])
                await trio.to_thread.run_sync(until, lambda: sleepers(mark) == 2)
                nursery.cancel_scope.cancel()
            assert not sleepers(mark)
            assert (await rig.launch(launcher, ["true"])).exit.status == 0

    trio.run(main)


CLIENT = """
import signal, sys, trio
from minibuild.execution.local.launcher import Launch, Level, open_launcher
python, level, tree, scratch, script = sys.argv[1:]
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
async def main():
    async with open_launcher(python, {}) as launcher:
        with launcher.prepare(Level(level), tree, scratch) as box:
            print(box.places.tmp, flush=True)
            await box.run(Launch(["/bin/sh", "-c", script], {}, ".", scratch + ".log"))
trio.run(main)
"""


def test_programs_survive_ctrl_c_but_not_the_death_of_minibuild(rig, mark):
    python = rig.folder / "runtime/bin/python3"
    python.parent.parent.symlink_to(rig.runtime)
    scratch = rig.folder / "scratch"
    scratch.mkdir()
    argv = [sys.executable, "-c", CLIENT, python, rig.level.value, rig.tree, scratch]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    script = f"setsid sleep {mark} & sleep {mark}"

    def launchers() -> list[list[str]]:
        return [words for words in command_lines() if words[0] == str(python)]

    with subprocess.Popen(
        [*argv, script], env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as client:
        try:
            tmp = client.stdout.readline().strip()
            until(lambda: sleepers(mark) == 2)
            os.killpg(client.pid, signal.SIGINT)
            assert client.stdout.readline() == "interrupted\n"
            assert sleepers(mark) == 2
            assert launchers()
        finally:
            client.kill()
    until(lambda: not sleepers(mark) and not launchers())
    if rig.level is not Level.NAMESPACES:
        with suppress(FileNotFoundError):  # Any command that runs meanwhile clears it away.
            os.rmdir(tmp)
