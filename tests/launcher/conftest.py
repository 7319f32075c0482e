"""A rig that launches real processes through a real server."""

from __future__ import annotations

import functools
import json
import shutil
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
import trio

from minibuild.cache.records import Records
from minibuild.execution.local.launcher import Exit, Launch, Level, Mount, Places, open_launcher
from minibuild.python.interpreter import find_interpreter
from minibuild.python.runtime import Runtime
from tests.runtimes import runtime_with_own_packages


@dataclass(frozen=True)
class Result:
    exit: Exit
    log: str
    places: Places
    out: dict[str, str]


class Rig:
    """A tree, whose `main.py` is the program, and all else that a launch needs."""

    def __init__(self, folder: Path, runtime: Runtime, level: Level) -> None:
        self.folder, self.runtime, self.python, self.level = folder, runtime.path, runtime.python, level
        self.env = {"PATH": "/usr/bin:/bin"}
        self.mounts = [Mount(path, path) for path in runtime.folders]
        self.tree = folder / "tree"
        self.tree.mkdir()
        (self.tree / "venv").symlink_to(runtime.path)
        program = {"runfiles": ".", "main": "main.py", "main_module": None, "roots": [], "workspace": ""}
        program["other_sources"] = []
        (self.tree / "venv.json").write_text(
            json.dumps(
                {
                    **program,
                    "own_packages": False,
                    "harness": False,
                    "overlays": [],
                    "aliases": {},
                }
            )
        )
        self.stage("")

    def stage(self, source: str) -> None:
        (self.tree / "main.py").write_text(textwrap.dedent(source))

    async def launch(self, launcher, argv=None, *, env=None, mounts=(), cwd=".", args=(), **options) -> Result:
        """Without `argv`, forks `main.py`."""
        scratch = Path(tempfile.mkdtemp(dir=self.folder))
        log = Path(f"{scratch}.log")
        with launcher.prepare(self.level, str(self.tree), str(scratch)) as box:
            places = box.places
            env = {**self.env, "HOME": places.home, "TEST_TMPDIR": places.tmp, "OUT": places.out, **(env or {})}
            venv = None if argv else f"{places.root}/venv"
            argv = argv or ["python3", *args]
            exit = await box.run(Launch(argv, env, cwd, str(log), mounts=[*self.mounts, *mounts], venv=venv, **options))
            out = Path(places.host_out)
            made = {str(path.relative_to(out)): path.read_text() for path in out.rglob("*") if path.is_file()}
        assert not list(scratch.iterdir())
        return Result(exit, log.read_text(), places, made)

    def run(self, argv=None, **options) -> Result:
        async def main() -> Result:
            async with open_launcher(self.python, self.env) as launcher:
                return await self.launch(launcher, argv, **options)

        return trio.run(main)

    def output(self, source: str, **options) -> str:
        """Forks a program that must succeed."""
        self.stage(source)
        result = self.run(**options)
        assert result.exit.status == 0, result.log
        return result.log


@pytest.fixture(scope="session")
def make_runtime(tmp_path_factory):
    cache, workspace = str(tmp_path_factory.mktemp("cache")), str(tmp_path_factory.mktemp("workspace"))
    records = Records(f"{cache}/records")

    @functools.cache
    def make(python: str) -> Runtime:
        interpreter = find_interpreter(python, workspace, {}, records)
        return runtime_with_own_packages(interpreter, workspace, cache, records)

    return make


@functools.cache
def kernel_has(level: Level) -> bool:
    """Asks without the launcher, or a bug in it would skip its own tests."""
    if level is Level.PROCESS:
        return True
    if sys.platform != "linux":
        return False
    if level is Level.LANDLOCK:
        import ctypes

        return ctypes.CDLL(None).syscall(444, None, ctypes.c_long(0), 1) >= 2
    command = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "true"]
    return bool(shutil.which("unshare")) and subprocess.run(command, capture_output=True).returncode == 0


@pytest.fixture
def make_rig(tmp_path, make_runtime):
    def make(level: Level | None = None, python: str = sys.executable) -> Rig:
        level = level or next(filter(kernel_has, Level))
        if not kernel_has(level):
            pytest.skip(f"this kernel refuses {level.value}")
        return Rig(tmp_path, make_runtime(python), level)

    return make


@pytest.fixture(params=Level, ids=lambda level: level.value)
def rig(request, make_rig) -> Rig:
    return make_rig(request.param)


@pytest.fixture(params=[Level.NAMESPACES, Level.LANDLOCK], ids=lambda level: level.value)
def guarded(request, make_rig) -> Rig:
    return make_rig(request.param)


@pytest.fixture
def namespaces(make_rig) -> Rig:
    return make_rig(Level.NAMESPACES)
