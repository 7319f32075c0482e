"""Finds the environment that fits a project as it now is, or makes one.

    environments/<checkout and interpreter>-<random>/
        source/     the copy of the project that was built. The editable install points here
        venv/       the virtual environment
        receipt     what it came from. It is written last, so a folder without one is a killed build's

A folder is never changed or reused, since another command may be running tests in it.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from minibuild.cache import files
from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.layout import Cache
from minibuild.errors import MachineError
from minibuild.python.interpreter import Interpreter
from minibuild.python.project.declarations import (
    DECLARING_FILES,
    DeclaredPackages,
    lookup,
    packaging_tables,
    table_of,
    text_of,
)
from minibuild.python.project.inputs import EnvironmentInputs, ObservedBuild, inputs_of

_FORMAT = 1
_ASKS_GIT = re.compile(r"scm|vcs|\bgit\b|versioneer|versioningit|dynamic.versioning|\bpbr\b")


class ProjectEnvironment(NamedTuple):
    """It is stored as the receipt."""

    folder: str
    source: str
    """The root of the project's copy."""
    generated: list[str]
    """The files that the build made in the copy, such as `_version.py` and extensions."""
    warnings: list[str]
    inputs: EnvironmentInputs
    asks_git: bool
    state: str
    """The digest of the inputs when it was made."""

    @property
    def venv(self) -> str:
        return f"{self.folder}/venv"


def declares_packages(root: str, cache: Cache) -> bool:
    present = [path for path in DECLARING_FILES if os.path.isfile(f"{root}/{path}")]
    key = hash_value(("declares packages", present, text_of(root, "pyproject.toml"), text_of(root, "setup.cfg")))
    return bool(cache.memos.remember(key, lambda: not DeclaredPackages(root).are_empty))


class ProjectEnvironments:
    """Those of one checkout and one interpreter."""

    def __init__(
        self, root: str, listing: Sequence[str], python: Interpreter, cache: Cache, environ: Mapping[str, str]
    ) -> None:
        self._root = root
        self._listing = listing
        self._python = python
        self._cache = cache
        self._environ = environ
        # A virtual environment holds its own path, and that of its interpreter.
        self._name = hash_value((_FORMAT, root, cache.root, python.identity, python.base_executable))[:16]

    def ensure(self, inform: Callable[[str], None]) -> ProjectEnvironment:
        if found := self._find():
            return found
        try:
            with files.locked(f"{self._cache.environments}/{self._name}.lock"):
                return self._find() or self._make(inform)  # Another command may have made it while this one waited.
        except OSError as error:
            raise MachineError(
                f"cannot make an environment in {self._cache.environments}: {error.strerror or error}",
                hint="check that this folder can be written and that its disk has room",
            ) from error

    def _folders(self) -> list[str]:
        names = files.names_in(self._cache.environments)
        return [f"{self._cache.environments}/{name}" for name in names if name.startswith(f"{self._name}-")]

    def _find(self) -> ProjectEnvironment | None:
        states: dict[Digest, Digest] = {}
        for found in filter(None, map(_read_receipt, self._folders())):
            if (kind := hash_value((found.inputs, found.asks_git))) not in states:
                states[kind] = self._state(found.inputs, found.asks_git)
            if states[kind] == found.state:
                self._cache.pins.pin(found.folder)
                needed = [f"{found.venv}/bin/python", f"{found.venv}/pyvenv.cfg", found.source]
                if all(map(os.path.exists, [*needed, *(f"{found.source}/{path}" for path in found.generated)])):
                    return found
        return None

    def _state(self, inputs: EnvironmentInputs, asks_git: bool) -> Digest:
        return hash_value((inputs.digest(self._root, self._listing, self._cache.memos), asks_git and self._tag()))

    def _tag(self) -> str:
        """The distance from it is left out, or each commit would run every test again."""
        from minibuild.python.project.source_copy import git

        return git(self._root, self._environ, "describe", "--tags", "--abbrev=0")

    def _make(self, inform: Callable[[str], None]) -> ProjectEnvironment:
        for abandoned in (folder for folder in self._folders() if not os.path.exists(f"{folder}/receipt")):
            with suppress(OSError):  # A killed command's compiler may still be writing there.
                files.remove(abandoned)
        folder = f"{self._cache.environments}/{self._name}-{os.urandom(4).hex()}"
        self._cache.pins.pin(folder)
        inform("Making an environment for the project, with Python {}.{}.".format(*self._python.version))
        try:
            made = self._fill(folder, inform)
            files.write_atomically(f"{folder}/receipt", json.dumps(made).encode())
        except BaseException:
            with suppress(OSError):
                files.remove(folder)
            raise
        return made

    def _fill(self, folder: str, inform: Callable[[str], None]) -> ProjectEnvironment:
        from minibuild.python.project.installation import ProjectInstaller
        from minibuild.python.project.source_copy import SourceCopy

        asks_git = self._asks_git()
        tag = asks_git and self._tag()
        copy = SourceCopy(self._root, f"{folder}/source", asks_git, self._environ)
        copy.fill(self._listing)
        installer = ProjectInstaller(copy, self._root, f"{folder}/venv", self._python, self._environ)
        installer.run()
        for note in installer.notes:
            inform(note)

        generated = copy.generated()
        build = ObservedBuild(copy.read(), copy.helpers(), generated, list(installer.own_files()))
        inputs = inputs_of(build, bool(installer.own_metadata()))
        state: str = self._state(inputs, asks_git)
        if copy.differs_from_checkout(inputs.paths()) or tag != (asks_git and self._tag()):
            state = ""  # It serves this command, which began before the edit, and no later one.
        files.remove(f"{folder}/source/.git")
        return ProjectEnvironment(folder, copy.root, generated, installer.warnings, inputs, asks_git, state)

    def _asks_git(self) -> bool:
        texts = [text_of(self._root, name) for name in ("setup.py", "setup.cfg")]
        members = lookup(table_of(self._root, "pyproject.toml"), "tool", "uv", "workspace")
        for path in (path for path in self._listing if members and path.endswith("/pyproject.toml")):
            texts.append(os.fsdecode(files.read_if_possible(f"{self._root}/{path}")))
        tables = packaging_tables(self._root, "pyproject.toml")
        texts += [repr(each) for each in tables.items() if each[0] not in ("project", "dependency-groups")]
        return any(map(_ASKS_GIT.search, texts))


def _read_receipt(folder: str) -> ProjectEnvironment | None:
    try:
        found = ProjectEnvironment(*json.loads(files.read(f"{folder}/receipt")))
        return found._replace(inputs=EnvironmentInputs(*found.inputs)) if found.folder == folder else None
    except (OSError, ValueError, TypeError):
        return None
