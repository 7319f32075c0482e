"""One fixture drives the real program in a real workspace."""

import os
import re
import subprocess
import sys
import textwrap
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest

os.environ["UV_PYTHON_DOWNLOADS"] = "never"  # For the tests that hand on their own environment.

PROJECT = Path(__file__).resolve().parent.parent
VERDICT = re.compile(
    r"^(@?\S*//\S+) +(\(cached\) )?(?:\(\d+/\d+ cached\) )?"
    r"(PASSED|FAILED TO BUILD|FAILED|FLAKY|TIMEOUT|SKIPPED|NO STATUS)",
    re.M,
)


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.err + self.out

    @property
    def verdicts(self):
        """Maps each label of the summary to its verdict, such as "PASSED" or "cached PASSED"."""
        return {label: ("cached " if cached else "") + word for label, cached, word in VERDICT.findall(self.out)}

    @property
    def seen(self):
        """What tests and BUILD files printed after the word SEEN, sorted."""
        return sorted(re.findall(r"^(?:DEBUG: \S+ )?SEEN (.*)$", self.text, re.M))


@dataclass
class Workspace:
    root: Path
    env: dict

    def write(self, files):
        """Takes texts, which are dedented, or bytes. A file that starts with #! is executable."""
        for name, content in files.items():
            data = content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode()
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(data)
            if data.startswith(b"#!"):
                path.chmod(0o755)
        return self

    def start(self, *args, cwd=".", env=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        command = [sys.executable, "-m", "minibuild", *map(str, args)]
        return subprocess.Popen(command, cwd=self.root / cwd, env=self.env | (env or {}), text=True, **options)

    def run(self, *args, code=0, cwd=".", env=None):
        """Runs a command, and checks its exit code unless that is None."""
        with self.start(*args, cwd=cwd, env=env) as process:
            out, err = process.communicate(timeout=300)
        result = Result(process.returncode, out, err)
        assert code in (None, result.code), f"exit code {result.code}\n{result.text}"
        return result

    def error(self, *args, code=1, **options):
        """Runs a command that must fail, and returns its first error whole."""
        text = self.run(*args, code=code, **options).err
        return re.search(r"^ERROR: (.*(?:\n  .*)*)", text, re.M)[1]


def pytest_addoption(parser):
    parser.addoption("--sandbox-level", choices=("landlock", "process"), help="run the workspaces' tests at this level")


def pytest_runtest_setup(item):
    level, marker = item.config.getoption("sandbox_level"), item.get_closest_marker("only_at")
    if level and marker and level not in marker.args:
        pytest.skip(f"it does not hold at the level {level}")


@pytest.fixture(scope="session")
def empty_environment(tmp_path_factory):
    """The interpreter of the workspaces' tests. It has no packages, so nothing of ours is in their keys."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    return folder


@pytest.fixture(scope="session")
def bytecode(tmp_path_factory):
    """Where the program keeps its own bytecode, so that it starts quickly even if the checkout is read-only."""
    return tmp_path_factory.mktemp("bytecode")


@pytest.fixture
def ws(tmp_path, empty_environment, bytecode, pytestconfig):
    """A workspace named `ws`, with a cache and a home folder of its own."""
    (tmp_path / "home").mkdir()
    if level := pytestconfig.getoption("sandbox_level"):
        (tmp_path / "home/.bazelrc").write_text(f"build --sandbox_level={level}\n")
    env = {
        "HOME": str(tmp_path / "home"),
        "LANG": "C.UTF-8",
        "MINIBUILD_TRACEBACK": "1",
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(PROJECT),
        "PYTHONPYCACHEPREFIX": str(bytecode),
        "UV_PYTHON_DOWNLOADS": "never",
        "VIRTUAL_ENV": str(empty_environment),
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
    }
    return Workspace(tmp_path / "ws", env).write({"WORKSPACE": 'workspace(name = "ws")\n'})
