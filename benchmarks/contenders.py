"""The programs that the benchmark times, each driven as its own users would drive it."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parent.parent
CORES = 2
# Some machines set variables that keep Python from caching bytecode, which would make every start look slow.
ENVIRON = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
ENVIRON["UV_PYTHON_DOWNLOADS"] = "never"
ENVIRON["MINIBUILD_REGISTRY"] = ""


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of the largest process that the command waited for."""
    output: str


def measure(
    argv: Sequence[str | Path], cwd: Path, env: Mapping[str, str] = {}, codes: Sequence[int] = (0,)
) -> Measurement:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.perf_counter()
        process = subprocess.Popen(
            argv, cwd=cwd, env={**ENVIRON, **env}, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        log.seek(0)
        output = log.read()
    if process.returncode not in codes:
        sys.exit(f"{' '.join(map(str, argv))} exited with {process.returncode}:\n{output[-3000:]}")
    return Measurement(seconds, usage.ru_maxrss / 1024, output)


def make_environment(folder: Path, *requirements: str | Path) -> Path:
    """Returns the interpreter of a new virtual environment."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    python = folder / "bin/python3"
    if requirements:
        measure([sys.executable, "-m", "pip", "--python", python, "install", *requirements], folder)
    return python


class Minibuild:
    name = "minibuild"

    def __init__(self, scratch: Path, python: Path, source: Path = PROJECT) -> None:
        self._program = make_environment(scratch / "minibuild", source).parent / "minibuild"
        self._cache = scratch / "home/.cache/minibuild"
        self._env = {"HOME": str(scratch / "home"), "VIRTUAL_ENV": str(python.parent.parent)}

    def run(self, workspace: Path, command: str, *args: str) -> Measurement:
        flags = [f"--jobs={CORES}", "--sandbox_level=namespaces"] if command == "test" else []
        return measure([self._program, command, *flags, *args], workspace, self._env)

    def forget(self, workspace: Path) -> None:
        shutil.rmtree(self._cache, ignore_errors=True)


class Bazel:
    name = "Bazel"
    WARM = "--noexperimental_merged_skyframe_analysis_execution"
    """Without this, its large no-op is ten times slower."""

    def __init__(self, program: Path, python: Path) -> None:
        self._program = program
        self._env = {"PATH": f"{python.parent}:{ENVIRON['PATH']}"}

    def run(self, workspace: Path, command: str, *args: str, codes: Sequence[int] = (0,)) -> Measurement:
        flags = [f"--jobs={CORES}", "--build_tests_only"] if command == "test" else []
        return measure([self._program, command, *flags, *args], workspace, self._env, codes)

    def forget(self, workspace: Path) -> None:
        """Also ends the server."""
        self.run(workspace, "clean", "--expunge")


def peak_of_servers(work: Callable[[], object]) -> float:
    """Returns the most megabytes that any preloading server held meanwhile."""
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(work)
        while not wait([running], timeout=0.2).done:
            for process in Path("/proc").glob("[0-9]*"):
                with suppress(OSError):
                    if re.search(rb"_minibuild.launcher\0\d+\0preload", (process / "cmdline").read_bytes()):
                        peak = max(peak, int((process / "statm").read_text().split()[1]))
        running.result()
    return peak * os.sysconf("SC_PAGESIZE") / 2**20


def run_bare(python: Path, workspace: Path, tests: Sequence[Path]) -> float:
    """A fresh interpreter for each test file, two at a time, with no isolation."""
    env = {**ENVIRON, "PYTHONPATH": str(workspace)}

    def run(test: Path) -> None:
        runner = () if "__main__" in test.read_text() else ("-m", "pytest")
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run([python, *runner, test], cwd=workspace, env=env, check=True, **quiet)

    started = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(run, tests))
    return time.perf_counter() - started


def run_pytest(python: Path, workspace: Path) -> float:
    return measure([python, "-m", "pytest", "-q", f"-n{CORES}", "-p", "no:cacheprovider"], workspace).seconds
