"""The interpreters of one command: which one serves each requested version, and what goes with it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

from minibuild.actions.installations import WantedRuntime
from minibuild.cache.digest import Digest
from minibuild.cache.files import names_in
from minibuild.cache.layout import Cache
from minibuild.execution.events import Emit, Notice, Severity
from minibuild.python import runtime
from minibuild.python.downloads import PythonDownloads
from minibuild.python.installed import InstalledPackages, installed_packages
from minibuild.python.interpreter import Interpreter, find_version
from minibuild.python.markers import Markers

_NEARBY = (1, -1, 2, -2)
_SEEDS = ("pip-", "setuptools-", "wheel-")


class Python:
    """One interpreter. Each part is looked at when it is first needed."""

    def __init__(self, interpreter: Interpreter, workspace: str, cache: Cache, emit: Emit) -> None:
        self.interpreter = interpreter
        self._emit = emit
        self._workspace = workspace
        self._cache = cache

    @cached_property
    def runtime(self) -> runtime.Runtime:
        self._cache.pins.pin(self._cache.runtimes)  # Which of them is ours is not known yet.
        found = runtime.ensure_runtime(self.interpreter, self._cache.runtimes, self._cache.memos)
        self._cache.pins.pin(found.path)
        return found

    @cached_property
    def digest(self) -> Digest:
        return runtime.runtime_digest(self.interpreter, self._cache.memos)

    @cached_property
    def own_packages(self) -> InstalledPackages:
        found = installed_packages(self.interpreter, self._workspace, self._cache.memos)
        for name in found.copies:
            problem = f"a copy of {name} is installed, and a test whose deps do not supply its modules tests that copy"
            self._emit(Notice(Severity.WARNING, f"{problem}\n  uninstall it, or install it with `pip install -e`"))
        return found

    @cached_property
    def markers(self) -> Markers:
        return Markers(self.interpreter, self._cache.memos)

    def own_packages_changed(self) -> bool:
        if "own_packages" not in vars(self):
            return False
        now = installed_packages(self.interpreter, self._workspace, self._cache.memos)
        return now.digest != self.own_packages.digest


class Pythons:
    def __init__(
        self,
        default: Interpreter,
        pinned: bool,
        workspace: str,
        cache: Cache,
        environ: Mapping[str, str],
        emit: Emit,
        downloads: PythonDownloads,
    ) -> None:
        self.default = Python(default, workspace, cache, emit)
        self._pinned = pinned
        self._workspace = workspace
        self._cache = cache
        self._environ = environ
        self._emit = emit
        self._downloads = downloads
        self._by_executable = {default.executable: self.default}
        self._chosen: dict[WantedRuntime, Python] = {}
        self._said: set[str] = set()

    def __iter__(self) -> Iterator[Python]:
        return iter(self._by_executable.values())

    def __len__(self) -> int:
        return len(self._by_executable)

    @property
    def requested(self) -> list[WantedRuntime]:
        return list(self._chosen)

    def serving(self, wanted: WantedRuntime) -> Python:
        if wanted not in self._chosen:
            found = self._choose(wanted)
            python = Python(found, self._workspace, self._cache, self._emit)
            self._chosen[wanted] = self._by_executable.setdefault(found.executable, python)
        return self._chosen[wanted]

    def _choose(self, wanted: WantedRuntime) -> Interpreter:
        default = self.default.interpreter
        if wanted.python is None:
            return default
        own_packages = wanted.own_packages if wanted.chosen_like is None else wanted.chosen_like
        major, minor = map(int, wanted.python.split(".")[:2])
        versions = [wanted.python, f"{major}.{minor}"]
        problem = ""
        # A new interpreter would lack the packages that a program without a hub takes from the default one.
        if not (self._pinned or self._first_of(versions) or (own_packages and _has_packages(default))):
            problem = self._downloads.fetch(wanted.python)
        if not own_packages:  # Then the default has nothing that a closer version lacks.
            versions += [f"{major}.{minor + step}" for step in _NEARBY]
        found = (None if self._pinned else self._first_of(versions)) or default
        if found.version[:2] != (major, minor):
            why = "" if self._pinned else ", which this machine lacks"
            text = f"Using Python {_version_of(found)} ({found.executable}) instead of {major}.{minor}{why}."
            text += problem and f"\n  {problem}"
            if text not in self._said:
                self._said.add(text)
                self._emit(Notice(Severity.INFO if self._pinned else Severity.WARNING, text))
        return found

    def _first_of(self, versions: Iterable[str]) -> Interpreter | None:
        default = self.default.interpreter
        for version in dict.fromkeys(versions):
            if f"{_version_of(default)}.".startswith(f"{version}."):
                return default
            if found := find_version(version, self._environ, self._cache.memos):
                return found
        return None


def _has_packages(interpreter: Interpreter) -> bool:
    names = (name for folder in interpreter.site_dirs for name in names_in(folder))
    return any(name.endswith(".dist-info") and not name.startswith(_SEEDS) for name in names)


def _version_of(interpreter: Interpreter) -> str:
    return ".".join(map(str, interpreter.version))
