"""Real interpreters, environments and runfiles trees for the tests of this folder."""

import glob
import os
import subprocess
import sys
import textwrap
import venv
from pathlib import Path

import pytest

from minibuild.cache.records import Records
from minibuild.python.installed import InstalledPackages, installed_packages
from minibuild.python.interpreter import find_interpreter
from minibuild.python.runtime import ensure_runtime
from minibuild.python.stub import program_file, stub_script
from minibuild.python.venvs import VenvRecipe, ensure_venv


def write(root, files):
    for name, text in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))


class Machine:
    """A workspace, a cache and any number of environments, in a folder whose name has a space."""

    write = staticmethod(write)

    def __init__(self, root, common):
        self.root = root
        self._common = common
        self.workspace = root / "workspace"
        self.workspace.mkdir(parents=True)
        self.records = Records(str(root / "records"))
        self.runfiles = root / "bin" / "t.runfiles"
        self.venv = self.runfiles / "_venvs/a/t"
        self.stub = root / "bin" / "t"

    def environment(self, name="env", files=(), symlinks=True):
        """Makes a virtual environment without pip, and returns its site-packages."""
        venv.create(self.root / name, symlinks=symlinks)
        site = Path(glob.glob(f"{glob.escape(str(self.root / name))}/lib/*/site-packages")[0])
        write(site, dict(files))
        return site

    def interpreter(self, requested=None, **environ):
        environ = {"HOME": str(self.root / "home"), "PATH": str(self.root / "path"), **environ}
        return find_interpreter(requested, str(self.workspace), environ, self.records)

    def installed(self, name="env"):
        return installed_packages(self.interpreter(str(self.root / name)), str(self.workspace), self.records)

    def runtime(self):
        """Returns the runtime of the environment "env". Tests that made none share one, as building takes time."""
        root = self.root if (self.root / "env").exists() else self._common
        return ensure_runtime(self.interpreter(str(root / "env")), str(root / "runtimes"), self.records)

    def program(self, files, *, module=None, roots=("", "ws"), own_packages=True):
        """Lays out a program whose main file is ws/a/t.py, and returns its runtime."""
        runtime = self.runtime()
        interpreter = self.interpreter(str((self.root if (self.root / "env").exists() else self._common) / "env"))
        own = installed_packages(interpreter, str(self.workspace), self.records)
        recipe = VenvRecipe(
            interpreter, runtime.path, [], own if own_packages else InstalledPackages(), f"{runtime.path}/lent"
        )
        ensure_venv(recipe, folder := f"{self.root}/venvs/{recipe.name()}")
        main = None if module else "ws/a/t.py"
        description = program_file("_venvs/a/t", main, module, roots, "ws", own_packages, harness=False)
        write(self.runfiles, {**files, "_venvs/a/t.json": description})
        self.venv.unlink(missing_ok=True)
        self.venv.symlink_to(folder)
        self.stub.write_text(stub_script("_venvs/a/t"))
        self.stub.chmod(0o755)
        return runtime

    def run(self, *command, env=(), cwd=None):
        """Runs a command, by default the program, with an empty environment."""
        command = [str(part) for part in command or [self.stub]]
        return subprocess.run(command, env=dict(env), cwd=cwd or self.root, capture_output=True, text=True, timeout=60)

    def output(self, *command, **options):
        done = self.run(*command, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout.strip()


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("common").resolve()
    venv.create(folder / "env", symlinks=True)
    return folder


@pytest.fixture
def machine(tmp_path, common_folder):
    return Machine(tmp_path.resolve() / "a machine", common_folder)


@pytest.fixture
def base_python():
    return os.path.realpath(sys._base_executable)
