"""One fixture drives the real program in a real workspace."""

import itertools
import os
import re
import shutil
import subprocess
import sys
import textwrap
import venv
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from minibuild.loading.repo_names import SPELLING
from tests.forks import TIMEOUT, Forks

os.environ["UV_PYTHON_DOWNLOADS"] = "never"  # For the tests that hand on their own environment.
os.environ["MINIBUILD_REGISTRY"] = ""

PROJECT = Path(__file__).resolve().parent.parent
VERDICT = re.compile(
    r"^(@?\S*//\S+) +(\(cached\) )?(?:\(\d+/\d+ cached\) )?"
    r"(PASSED|FAILED TO BUILD|FAILED|FLAKY|TIMEOUT|SKIPPED|NO STATUS)",
    re.M,
)
# The files with the longest tests. They start first, so that no worker is left alone with one at the end.
LONGEST = ("test_incremental.py", "test_against_pytest.py", "test_disks.py", "test_kills.py", "test_wheel.py")
SEED_BUILD = """
    load("@rules_python//python:defs.bzl", "py_test")
    py_test(name = "seed", srcs = ["seed.py"])
"""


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
    forks: Iterator[Forks] | None = None
    """Without these, `run` starts a fresh interpreter, as `start` always does."""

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
        """Runs a command, as a fork if its environment allows, and checks its exit code unless that is None."""
        whole_env = self.env | (env or {})
        if self.forks and (forks := next(self.forks)).can_run(whole_env):
            result = Result(*forks.run([*map(str, args)], self.root / cwd, whole_env))
        else:
            with self.start(*args, cwd=cwd, env=env) as process:
                out, err = process.communicate(timeout=TIMEOUT)
            result = Result(process.returncode, out, err)
        assert code in (None, result.code), f"exit code {result.code}\n{result.text}"
        return result

    def error(self, *args, code=1, **options):
        """Runs a command that must fail, and returns its first error whole."""
        text = self.run(*args, code=code, **options).err
        return re.search(r"^ERROR: (.*(?:\n  .*)*)", text, re.M)[1]


def pytest_addoption(parser):
    parser.addoption("--sandbox-level", choices=("landlock", "process"), help="run the workspaces' tests at this level")
    parser.addoption("--no-shortcuts", action="store_true", help="use only fresh interpreters and empty caches")


def pytest_configure(config):
    config.addinivalue_line("markers", "empty_cache: for a test that is also about what a first command sets up")
    # Or xdist would give all of the longest tests to one worker, in one batch.
    if getattr(config.option, "maxschedchunk", 1) is None:
        config.option.maxschedchunk = 1


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than there are cores, since at most times some test is only waiting for a timeout."""
    count = yield
    return count if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ else count + 1


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST)


def pytest_runtest_setup(item):
    level, marker = item.config.getoption("sandbox_level"), item.get_closest_marker("only_at")
    if level and marker and level not in marker.args:
        pytest.skip(f"it does not hold at the level {level}")


@pytest.fixture(autouse=True)
def own_spelling_of_labels():
    """A process spells labels as its first workspace does, and some tests load theirs in this one."""
    yield
    SPELLING.__init__()


@pytest.fixture(scope="session")
def empty_environment(tmp_path_factory):
    """The interpreter of the workspaces' tests. It has no packages, so nothing of ours is in their keys."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    return folder


@pytest.fixture(scope="session")
def common_env(tmp_path_factory, empty_environment):
    env = {
        "LANG": "C.UTF-8",
        "MINIBUILD_REGISTRY": "",
        "MINIBUILD_TRACEBACK": "1",
        "PATH": os.environ["PATH"],
        "PYTHONPATH": str(PROJECT),
        "UV_PYTHON_DOWNLOADS": "never",
        "VIRTUAL_ENV": str(empty_environment),
    }
    if not os.access(PROJECT, os.W_OK):  # Only then, since it has the standard library compiled again too.
        env["PYTHONPYCACHEPREFIX"] = str(tmp_path_factory.mktemp("bytecode"))
    return env


@pytest.fixture(scope="session")
def forks(common_env):
    """Two servers take turns. Each has its own hash seed, so a key that depends on the order of a set still shows."""
    with closing(Forks(common_env)) as one, closing(Forks(common_env)) as other:
        yield itertools.cycle([one, other])


def make_workspace(folder, common_env, forks, level):
    (folder / "home").mkdir()
    if level:
        (folder / "home/.bazelrc").write_text(f"build --sandbox_level={level}\n")
    env = common_env | {"HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "cache")}
    return Workspace(folder / "ws", env, forks).write({"WORKSPACE": 'workspace(name = "ws")\n'})


def runtime_of(cache):
    [lock] = cache.glob("minibuild/*/runtimes/*.lock")
    return lock.with_suffix("")


def contents(folder):
    return {os.path.relpath(f"{path}/{name}", folder) for path, _, names in os.walk(folder) for name in names}


@pytest.fixture(scope="session")
def seed_cache(tmp_path_factory, common_env, forks, pytestconfig):
    """A cache in which one test has run, so that it has a runtime and knows the interpreter and the sandbox.

    It comes with the names of that runtime's files.
    """
    folder = tmp_path_factory.mktemp("seed")
    ws = make_workspace(folder, common_env, forks, pytestconfig.getoption("sandbox_level"))
    ws.write({"BUILD": SEED_BUILD, "seed.py": ""}).run("test", ":seed")
    return folder / "cache", contents(runtime_of(folder / "cache"))


@contextmanager
def seeding(cache, seed, pristine):
    """Copies the seed's memos, and lends its runtime. Results, blobs, history and bytecode start empty.

    A runtime's seal names its inodes, so it can be moved but not copied. If a test damages it, the seal shows that,
    and the next command builds it again.
    """
    [memos] = seed.glob("minibuild/*/memos")
    shutil.copytree(memos, cache / memos.relative_to(seed))
    kept = runtime_of(seed)
    lent = cache / kept.relative_to(seed)
    lent.parent.mkdir()
    with suppress(FileNotFoundError):  # The last test changed it. This one builds another, and hands that back.
        kept.rename(lent)
    yield
    # Outside a sandbox, Python adds bytecode that the seal allows, but that would reach a remote action's digest.
    if not lent.is_symlink() and contents(lent) == pristine:
        lent.rename(kept)


@pytest.fixture
def ws(request, tmp_path, common_env, pytestconfig):
    """A workspace named `ws`, with a cache and a home folder of its own."""
    shortcuts = not pytestconfig.getoption("no_shortcuts")
    forks = request.getfixturevalue("forks") if shortcuts else None
    with ExitStack() as stack:
        if shortcuts and not request.node.get_closest_marker("empty_cache"):
            stack.enter_context(seeding(tmp_path / "cache", *request.getfixturevalue("seed_cache")))
        yield make_workspace(tmp_path, common_env, forks, pytestconfig.getoption("sandbox_level"))
