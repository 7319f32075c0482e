"""Has uv install a copy of a project, with all that its tests need, into a new virtual environment."""

from __future__ import annotations

import csv
import glob
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from minibuild.cache import files
from minibuild.errors import BuildError
from minibuild.python.edits import header_values
from minibuild.python.indexes import uv_settings
from minibuild.python.installer import shortened, uv_program
from minibuild.python.interpreter import Interpreter
from minibuild.python.project.declarations import OTHER_LOCKS, TEST_NAMES, DeclaredPackages, lookup, table_of
from minibuild.python.project.other_tools import pins_in, requirements_for_tests
from minibuild.python.project.source_copy import SourceCopy, without_repository

_OWN_ENVIRONMENT = (
    "to use an environment of your own, make it in .venv (`uv sync`, or `python3 -m venv .venv` and pip),\n"
    "activate it, or name it with --python"
)
# These would change what is installed, or where, and the environment would not be made again when they change.
_STEERING = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON(PATH|HOME|DONTWRITEBYTECODE|PYCACHEPREFIX)"
    r"|UV_(PROJECT.*|WORKING_DIR.*|PYTHON|SYSTEM_PYTHON|FROZEN|LOCKED|ISOLATED"
    r"|(NO_)?(DEV|EDITABLE|GROUP|DEFAULT_GROUPS|SOURCES|SYNC|INSTALL_.*)|OVERRIDE|CONSTRAINT|EXCLUDE|COMPILE_BYTECODE)"
)


class ProjectInstaller:
    def __init__(self, copy: SourceCopy, root: str, venv: str, python: Interpreter, environ: Mapping[str, str]) -> None:
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._copy = copy
        self._root = root
        self._venv = venv
        self._python = python
        self._site = f"{venv}/lib/{python.library_name}/site-packages"
        self._declared = DeclaredPackages(copy.root)
        self._options, env = uv_settings((), environ)
        if self._declared.uv("index"):  # Then uv's rules for choosing among indexes apply, and not pip's.
            given = dict(environ.items())
            env = {name: value for name, value in env.items() if name in given or not name.startswith("UV_INDEX")}
        self._env = {name: value for name, value in without_repository(env).items() if not _STEERING.fullmatch(name)}
        self._env |= {"UV_PROJECT_ENVIRONMENT": venv, "GIT_CEILING_DIRECTORIES": os.path.dirname(venv)}

    def run(self) -> None:
        self._uv("venv", "--no-project", f"--python={self._python.base_executable}", self._venv)
        if self._declared.lock == "uv.lock":
            self._sync()
        else:
            self._resolve()

    def own_metadata(self) -> list[str]:
        """Returns the .dist-info folders of what was built from the copy."""
        prefix = f"file://{self._copy.root}"
        return [
            folder
            for folder in glob.glob(f"{glob.escape(self._site)}/*.dist-info")
            if prefix in unquote(files.read_if_possible(f"{folder}/direct_url.json").decode(errors="replace"))
        ]

    def own_files(self) -> Iterator[str]:
        """Yields what those have installed besides their metadata and the means of an editable install."""
        for folder in self.own_metadata():
            for row in csv.reader(os.fsdecode(files.read_if_possible(f"{folder}/RECORD")).splitlines()):
                if row and not re.search(r"\.dist-info/|\.pth$|editable[^/]*$", row[0]):
                    yield row[0]

    def _sync(self) -> None:
        before = _locked(self._copy.root)
        command = ["sync", *self._installing(self._python.base_executable)]
        # The root of a workspace often depends on none of its members.
        command += ["--all-packages"] if self._declared.uv("workspace") else []
        self._uv(*command)
        if group_or_extra := self._for_tests():
            self._uv(*command, "--{}={}".format(*group_or_extra))
        if _locked(self._copy.root) != before:
            self._warn_of_lock("run `uv lock`")

    def _resolve(self) -> None:
        declared = self._declared
        command = ["pip", "install", *self._installing(f"{self._venv}/bin/python")]
        if declared.lock:
            self._uv(*command, "-r", declared.lock)
        locked = self._third_party()
        wanted = [f"--group={name}" for name in declared.default_groups if name in declared.groups or name != "dev"]
        wanted += [f"--requirements={path}" for path in declared.requirement_files]
        wanted += requirements_for_tests(declared.pyproject)
        if declared.lock is None and (others := declared.present(*OTHER_LOCKS)):
            command += self._constraints(command, others[0], wanted)
        project = self._install_project(command, [] if declared.lock else wanted)
        if declared.lock and self._third_party() != locked:
            self._warn_of_lock("write it again with the tool that made it")
        if declared.lock and wanted:  # A lock need not have the groups. What it does have stays.
            self._uv(*command, *project, *wanted)
        match self._for_tests():
            case ("group", name):
                self._uv(*command, *project, *wanted, f"--group={name}")
            case ("extra", name) if project == ["--editable=."]:
                self._uv(*command, f"--editable=.[{name}]", *wanted)
            case ("extra", name):
                self._uv(*command, *project, *wanted, f"--extra={name}")

    def _constraints(self, command: list[str], lock: str, wanted: list[str]) -> list[str]:
        """Returns the arguments that keep to another tool's lock, unless the project no longer fits it."""
        files.write_atomically(path := f"{self._venv}.pins", "\n".join(pins_in(self._copy.root, lock)).encode())
        try:
            self._install_project([*command, f"--constraints={path}"], wanted)
        except BuildError:
            self.warnings.append(f"{lock} is not used, since its versions do not fit the project or this Python")
            return []
        return [f"--constraints={path}"]

    def _install_project(self, command: list[str], wanted: list[str]) -> list[str]:
        """Returns the arguments that name the project."""
        declared, editable = self._declared, ["--editable=."]
        if declared.has_backend:
            self._uv(*command, *editable, *wanted)
            return editable
        # Without a backend, pip tries setuptools and uv installs only the dependencies. Projects expect either.
        if declared.has_metadata and declared.may_be_built:
            try:
                self._uv(*command, *editable, *wanted)
            except BuildError:
                pass
            else:
                return editable
        project = ["--requirements=pyproject.toml"] if declared.has_metadata else []
        if project or wanted:
            self._uv(*command, *project, *wanted)
        return project

    def _for_tests(self) -> tuple[str, str] | None:
        """Returns a group or an extra to add, if there is no pytest so far."""
        if os.path.isdir(f"{self._site}/_pytest"):
            return None
        extras = [*(lookup(self._declared.pyproject, "project", "optional-dependencies") or ())]
        for folder in () if self._declared.lock == "uv.lock" else self.own_metadata():
            extras += header_values(f"{folder}/METADATA", "Provides-Extra")
        groups = [name for name in self._declared.groups if name not in self._declared.default_groups]
        choices = [(kind, name) for kind in ("group", "extra") for name in TEST_NAMES] + [("extra", "dev")]
        for kind, name in choices:
            if name in (groups if kind == "group" else extras):
                self.notes.append(f"The project's default packages have no pytest, so its {kind} '{name}' is added.")
                return kind, name
        return None

    def _third_party(self) -> set[str]:
        return set(glob.glob(f"{glob.escape(self._site)}/*.dist-info")) - set(self.own_metadata())

    def _warn_of_lock(self, fix: str) -> None:
        problem = f"{self._declared.lock} is out of date with what the project declares"
        self.warnings.append(f"{problem}, so its versions are kept only where they still fit\n  {fix}")

    def _installing(self, python: str) -> list[str]:
        # Links to uv's own cache would let damage to one copy spread to the others.
        return [f"--python={python}", "--link-mode=copy", *self._options]

    def _uv(self, *arguments: str) -> None:
        done = subprocess.run(
            [uv_program(), "--quiet", "--color=never", "--no-python-downloads", *arguments],
            cwd=self._copy.root,
            env=self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        if done.returncode:
            said = shortened(done.stderr.replace(self._copy.root, self._root)) or f"uv's status was {done.returncode}"
            problem = "cannot make an environment for this project with Python {}.{}".format(*self._python.version)
            raise BuildError(problem, hint=f"{said}\n{_OWN_ENVIRONMENT}")


def _locked(root: str) -> list[str]:
    """What a uv.lock says, without where it finds files: a mirror changes that, and the lock is still current."""
    packages = table_of(root, "uv.lock").get("package", [])
    return sorted({repr([lookup(each, key) for key in ("name", "version", "metadata")]) for each in packages})
