"""Examines each thing that tests need of a machine. A part that fails does not keep the others from being examined."""

from __future__ import annotations

import fcntl
import glob
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import NamedTuple

from minibuild import __version__
from minibuild.cache import eviction, files, layout
from minibuild.cache.disk_space import is_full
from minibuild.errors import MinibuildError, UsageError
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.devices.kinds import ACCELERATORS
from minibuild.execution.devices.leases import describe
from minibuild.execution.devices.locks import LockFolder
from minibuild.execution.host.levels import Level, how_to_strengthen
from minibuild.execution.host.machine import Machine
from minibuild.execution.settings import MachineSettings
from minibuild.loading.labels import MAIN
from minibuild.loading.repository import Repository
from minibuild.loading.sources import Sources
from minibuild.python.interpreter import find_interpreter
from minibuild.report.summary import counted, in_units

_LITTLE_ROOM = 2**30
_MOVE_THE_CACHE = "set MINIBUILD_CACHE to a folder of yours on a local disk"
_LEFT_OPEN = {
    Level.LANDLOCK: "tests share the machine's network and /dev/shm, and see its other processes",
    Level.PROCESS: "tests can use undeclared files and the network, so a cached pass may be stale",
}


class Health(Enum):
    OK = "ok"
    DEGRADED = "degraded"
    """Tests run, but more slowly, less well guarded or not all of them."""
    BROKEN = "BROKEN"


class Diagnosis(NamedTuple):
    health: Health
    text: str
    fix: str | None = None


class DoctorSettings(NamedTuple):
    root: str | None
    machine: MachineSettings
    disk_cache: str
    cache_limit: int
    cores: int
    memory: int
    """In bytes."""
    files: Sequence[str] | UsageError
    """The settings files that were read, or what is wrong with one."""


class Doctor:
    def __init__(self, settings: DoctorSettings, environ: Mapping[str, str], scratch: str) -> None:
        self._given = settings
        self._environ = environ
        self._root = settings.root
        self._folder = self._root or os.getcwd()
        # Each stands in until its part is found to work, so that the later parts can be examined anyway.
        self._cache = layout.Cache(scratch, self._folder, "", lambda problem: None)
        self._python_to_use: str | None = sys.executable

    def findings(self) -> Iterator[tuple[str, Diagnosis]]:
        parts: dict[str, Callable[[], Iterator[Diagnosis]]] = {
            "minibuild": self._program,
            "workspace": self._workspace,
            "settings": self._settings,
            "cache": self._own_cache,
            "disk cache": self._disk_cache,
            "python": self._python,
            "sandbox": self._sandbox,
            "devices": self._devices,
        }
        for part, examine in parts.items():
            try:
                yield from ((part, finding) for finding in examine())
            except MinibuildError as error:
                place = f"{error.location}: " if error.location else ""
                yield part, Diagnosis(Health.BROKEN, place + error.message, error.hint)
            except OSError as error:
                yield part, Diagnosis(Health.BROKEN, str(error))

    def _program(self) -> Iterator[Diagnosis]:
        yield Diagnosis(Health.OK, f"{__version__}, on {os.uname().sysname} {os.uname().release}")

    def _workspace(self) -> Iterator[Diagnosis]:
        yield Diagnosis(Health.OK, self._root or "none here; an empty MODULE.bazel at the top of a project makes one")

    def _settings(self) -> Iterator[Diagnosis]:
        if isinstance(paths := self._given.files, UsageError):
            paths.message += "\nwhat follows was checked without some of your settings"
            paths.hint = paths.hint or "correct the file"
            raise paths
        shown = ", ".join(path.removeprefix(f"{self._folder}/") for path in paths)
        yield Diagnosis(Health.OK, shown or "no .bazelrc or minibuild.toml")

    def _own_cache(self) -> Iterator[Diagnosis]:
        folder = layout.default_folder(self._environ)
        findings = list(self._storage(layout.versioned(folder), _MOVE_THE_CACHE, Health.BROKEN, needs_links=True))
        if all(finding.health is not Health.BROKEN for finding in findings):
            self._cache = layout.Cache(folder, self._folder, "", lambda problem: None)
        yield from findings

    def _disk_cache(self) -> Iterator[Diagnosis]:
        if not self._given.disk_cache:
            return
        root = layout.disk_cache_root(self._given.disk_cache, self._folder)
        yield from self._storage(root, "give --disk_cache another folder", Health.DEGRADED, needs_links=False)
        if self._root and root.startswith(f"{self._root}/"):
            inside = os.path.relpath(root, self._root)
            if not Repository(MAIN, self._root, Sources(), {}).is_ignored(inside):
                line = inside.rsplit("/", 2)[0]
                yield Diagnosis(Health.DEGRADED, "//... searches it for BUILD files", f"add {line} to .bazelignore")

    def _storage(self, root: str, move_it: str, unusable: Health, needs_links: bool) -> Iterator[Diagnosis]:
        """Tries what the cache will do, since neither modes nor the kind of a file system tell."""
        make_room = f"make room, for example with `minibuild cache gc --cache_size=0`,\nor {move_it}"
        attempt = "write to"
        try:
            os.makedirs(root, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".tmp-", dir=root) as trial:
                files.write_atomically(f"{trial}/file", b"trial")
                attempt = "lock folders in"
                with files.flocked(trial, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    lacks_links = needs_links and not _can_link(f"{trial}/file")
        except OSError as error:
            fix = make_room if is_full(error) else move_it
            yield Diagnosis(unusable, f"cannot {attempt} {root}: {error.strerror}", fix)
            return
        # One command under sudo leaves folders that the cache's owner cannot write to.
        if closed := next((path for path in glob.iglob(f"{glob.escape(root)}/*/") if not os.access(path, os.W_OK)), ""):
            yield Diagnosis(unusable, f"cannot write to {closed}", f"make all of {root} yours again,\nor {move_it}")
            return
        size, free = sum(entry.size for entry in eviction.survey(root)), shutil.disk_usage(root).free
        limit = self._given.cache_limit
        yield Diagnosis(
            Health.OK, f"{root}\nholds {in_units(size)} of at most {in_units(limit)}; {in_units(free)} free"
        )
        if free < _LITTLE_ROOM:
            yield Diagnosis(Health.DEGRADED, f"its disk is nearly full: {in_units(free)} free", make_room)
        if lacks_links:
            yield Diagnosis(Health.DEGRADED, "its file system has no hard links, so every input is copied", move_it)

    def _python(self) -> Iterator[Diagnosis]:
        found = find_interpreter(self._given.machine.python, self._folder, self._environ, self._cache.memos)
        self._python_to_use = self._given.machine.python
        yield Diagnosis(Health.OK, f"{'.'.join(map(str, found.version))}, {found.executable} ({found.origin})")

    def _sandbox(self) -> Iterator[Diagnosis]:
        settings = self._given.machine._replace(python=self._python_to_use, is_project=False)
        machine = Machine(settings, self._folder, self._cache, self._environ, lambda event: None, lambda problem: None)
        refusals = {level: machine.refusal(level, afresh=True) for level in Level}
        level = machine.level
        if level is Level.NAMESPACES:
            yield Diagnosis(Health.OK, f"{level.value}, the strongest level")
        elif refusal := refusals[Level.NAMESPACES]:
            reasons = "".join(f"\nno {each.value}: {reason}" for each, reason in refusals.items() if reason)
            yield Diagnosis(Health.DEGRADED, f"{level.value}: {_LEFT_OPEN[level]}{reasons}", how_to_strengthen(refusal))
        else:
            fix = "namespaces work here, and only your flags turn them off: pass --sandbox_level=auto"
            yield Diagnosis(Health.DEGRADED, f"{level.value}: {_LEFT_OPEN[level]}", fix)

    def _devices(self) -> Iterator[Diagnosis]:
        yield Diagnosis(Health.OK, f"cpu: {counted(self._given.cores, 'core')}, {in_units(self._given.memory)}")
        problems: list[str] = []
        inventory = Inventory(self._given.machine.devices, self._environ, problems.append)
        for kind in ACCELERATORS:
            text = "\n".join(describe(kind.name, inventory, LockFolder(self._environ)))
            if problems:
                fix = f"repair the driver, or declare the devices with --local_devices={kind.name}:N"
                yield Diagnosis(Health.DEGRADED, f"{text}\ntests that need {kind.name} are skipped", fix)
                problems.clear()
            else:
                yield Diagnosis(Health.OK, text)
        inventory.check_selection()


def _can_link(path: str) -> bool:
    try:
        os.link(path, f"{path}.link")
    except OSError:
        return False
    return True
