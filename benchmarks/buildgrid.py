"""Runs 200 tests on BuildGrid with two workers, kills one on the way, and then tries the queue's other troubles.

Run it with an interpreter that has minibuild's extra `remote`. It needs PostgreSQL, bubblewrap and Python 3.13.
"""

from __future__ import annotations

import argparse
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import venv
from contextlib import ExitStack
from pathlib import Path

from buildgrid_cluster import Cluster, Worker, install, wait_until
from contenders import ENVIRON, PROJECT

EXPECTED = {f"//:t{number}": "FAILED" if number % 20 == 7 else "PASSED" for number in range(200)}
FILES = {
    "WORKSPACE": "",
    "BUILD": """
[py_test(name = "t%d" % n, srcs = ["t.py"], main = "t.py", env = {"N": str(n)}) for n in range(200)]
py_test(name = "slow", srcs = ["slow.py"], shard_count = 3, tags = ["manual"])
""",
    "t.py": """
import os, unittest
class Case(unittest.TestCase):
    def test_number(self):
        self.assertNotEqual(int(os.environ["N"]) % 20, 7)
""",
    "slow.py": "import time; time.sleep(250)",
}


class Client:
    def __init__(self, folder: Path, cluster: Cluster, cleanup: ExitStack) -> None:
        self._folder = folder
        self._cleanup = cleanup
        self._flags = (f"--remote_executor=grpc://{cluster.address}", "--jobs=200", "--json_report=../report.json")
        venv.create(folder / "empty", symlinks=True)
        (folder / "workspace").mkdir()
        for name, text in FILES.items():
            (folder / "workspace" / name).write_text(text)

    def start(self, *arguments: str, cache: str = "cache") -> subprocess.Popen[bytes]:
        folder = self._folder
        places = {"HOME": folder, "PYTHONPATH": PROJECT, "VIRTUAL_ENV": folder / "empty"}
        env = {**ENVIRON, **places, "XDG_CACHE_HOME": folder / cache}
        command = [sys.executable, "-m", "minibuild", "test", *self._flags, *arguments]
        with (folder / "client.log").open("w") as log:
            process = subprocess.Popen(command, cwd=folder / "workspace", env=env, stdout=log, stderr=log)
        self._cleanup.callback(process.kill)
        return process

    def finish(self, process: subprocess.Popen[bytes], code: int, words: str) -> None:
        ended, output = process.wait(1200), (self._folder / "client.log").read_text()
        require(ended == code and words in output, f"wanted exit code {code} and '{words}', got {ended}:\n{output}")

    def check_verdicts(self) -> None:
        tests = json.loads((self._folder / "report.json").read_text())["tests"]
        require({test["label"]: test["verdict"] for test in tests} == EXPECTED, "the verdicts are wrong")


def require(condition: object, problem: str) -> None:
    if not condition:
        sys.exit(problem)


def kill_at_work(worker: Worker) -> set[str]:
    """Returns the jobs that it held. It is frozen for each look, so that none can end between the look and the kill."""

    def caught() -> bool:
        worker.send(signal.SIGSTOP)
        worker.send(signal.SIGKILL if (held := worker.held()) else signal.SIGCONT)
        return bool(held)

    wait_until(lambda: len(worker.jobs("ended")) >= 20, "the worker has run 20 tests")
    wait_until(caught, "the worker holds a test")
    return worker.held()


def lose_a_worker(client: Client, victim: Worker, survivor: Worker) -> None:
    started, process = time.monotonic(), client.start("//...")
    held = kill_at_work(victim)
    client.finish(process, 3, "Executed 200 out of 200")
    client.check_verdicts()
    require(held and held <= survivor.jobs("ended"), "the killed worker's test did not go to the other")
    first, second = victim.jobs("ended"), survivor.jobs("ended")
    require(len(first | second) == len(EXPECTED), "the workers did not run every test")
    print(f"200 right verdicts in {time.monotonic() - started:.0f} s.")
    print(f"The killed worker ran {len(first)} and held {len(held)}. The other ran {len(second)}, with what it held.")

    started = time.monotonic()
    client.finish(client.start("//...", cache="second cache"), 3, "Executed 10 out of 200")
    client.check_verdicts()
    print(f"With an empty local cache, only the 10 failures ran again, in {time.monotonic() - started:.0f} s.")


def ask_for_the_impossible(client: Client) -> None:
    flags = ("//:t0", "--remote_queue_timeout=3")
    unmatched, unknown = (f"--remote_default_exec_properties={each}" for each in ("pool=large", "colour=red"))
    client.finish(client.start(*flags, unmatched), 34, "no worker took it in 3 s. It asks for pool=large")
    client.finish(client.start(*flags, unknown), 34, "colour")
    print("A property that no worker has, and one that the server does not know, each end with exit code 34.")


def interrupt(client: Client, worker: Worker) -> None:
    before, process = worker.jobs("took"), client.start("//:slow")
    wait_until(worker.held, "the worker holds a shard")
    time.sleep(2)  # The other two reach the queue.
    process.send_signal(signal.SIGINT)
    client.finish(process, 8, "NO STATUS")
    wait_until(lambda: worker.jobs("cancelled"), "the running shard is cancelled")
    # The queue is in order of age, so this test would wait behind any shard that was left in it.
    client.finish(client.start("//:t0", "--nocache_test_results", "--remote_queue_timeout=20"), 0, "PASSED")
    require(len(worker.jobs("took") - before) == 2, "a queued shard was not cancelled")
    print("Ctrl-C cancelled one running and two queued shards.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", default=shutil.which("python3.13"), help="a Python 3.13, for BuildGrid")
    parser.add_argument("--tools", type=Path, help="install into this folder, and keep it")
    options = parser.parse_args()
    if not options.python:
        parser.error("python3.13 is not on PATH: name one with --python")
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        tools = (options.tools or folder / "tools").resolve()
        install(tools, options.python)
        cluster = Cluster(folder, tools, cleanup)
        victim, survivor = map(cluster.add_worker, ("first", "second"))
        client = Client(folder, cluster, cleanup)
        lose_a_worker(client, victim, survivor)
        ask_for_the_impossible(client)
        interrupt(client, survivor)


if __name__ == "__main__":
    main()
