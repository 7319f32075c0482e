"""Finds the distributions that programs see, and installs those that the cache lacks.

What a distribution requires is known only once it is installed, so installing goes in waves: walk from every program
as far as the cache reaches, install all that the walks stopped at, and walk again.
"""

from __future__ import annotations

import os
import re
from collections import deque
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from minibuild.actions.installations import Hub, Packages, Requirement, WantedRuntime
from minibuild.cache.digest import hash_value
from minibuild.cache.files import walk
from minibuild.cache.layout import Cache
from minibuild.cache.signatures import stamp
from minibuild.errors import BuildError
from minibuild.execution.events import Emit, Notice, Severity
from minibuild.execution.host.pythons import Python, Pythons
from minibuild.python.distributions import Distribution, find_intact, folder_for
from minibuild.python.edits import Edits, WheelEditor, WheelPatch
from minibuild.python.locks import Lock, Pin, parse_pin

if TYPE_CHECKING:
    from minibuild.python.installer import Installer

Question = tuple[object, ...]
"""Names one fact about the machine."""

_PARTS = {
    "all": re.compile(r"(bin|data|site-packages)/(?!(.*/)?__pycache__/)"),
    "data": re.compile(r"(bin|data)/"),
    "dist_info": re.compile(r"site-packages/[^/]+\.dist-info/"),
    "pkg": re.compile(r"site-packages/(?!(.*/)?__pycache__/)"),
}
_NAMES_SHOWN = 5


class _Install(NamedTuple):
    """One distribution for one interpreter."""

    folder: str
    pin: Pin
    lock: Lock
    edits: Edits
    python: Python


class PackageInstaller:
    def __init__(self, pythons: Pythons, cache: Cache, environ: Mapping[str, str], emit: Emit) -> None:
        self._pythons = pythons
        self._cache = cache
        self._environ = environ
        self._emit = emit
        self._locks: dict[tuple[Hub, Python], Lock | BuildError] = {}
        self._orders: dict[tuple[Requirement, Python, bool], _Install | None] = {}
        self._found: dict[str, Distribution | BuildError | None] = {}
        """By folder. None stands for one that is yet to be installed."""
        self._closures: dict[Packages, dict[str, Distribution] | BuildError] = {}

    def provide(self, wanted: Iterable[Packages]) -> None:
        """Installs all that these need. A failure is kept for those who ask about the packages that it spoils."""
        pending, announced = list(wanted), False
        while pending := [packages for packages in pending if packages not in self._closures]:
            missing: dict[str, _Install] = {}
            for packages in pending:
                try:
                    closure, lacking = self._walk(packages)
                except BuildError as error:
                    self._closures[packages] = error
                    continue
                missing |= lacking
                if not lacking:
                    self._closures[packages] = closure
            if missing and not announced:
                announced = True
                self._announce(missing.values(), ", with dependencies")
            self._install(list(missing.values()))
            for python in {self._pythons.serving(packages.runtime) for packages in pending}:
                python.markers.save()

    def distributions(self, packages: Packages) -> dict[str, Distribution]:
        """Returns all that a program sees, by their links. Of two with one name, it sees the nearer."""
        self.provide([packages])
        closure = self._closures[packages]
        if isinstance(closure, BuildError):
            raise closure
        return closure

    def unpack(self, requirement: Requirement, runtime: WantedRuntime, part: str) -> dict[str, str]:
        # As in rules_python, exclusions are about the library alone.
        order = self._order(requirement, self._pythons.serving(runtime), whole=part != "pkg")
        if order is None:
            return {}
        if self._installed(order) is None:
            self._announce([order], "")
            self._install([order])
        distribution = self._installed(order)
        assert distribution
        if part == "whl":
            from minibuild.python.installer import repack

            wheel = repack(distribution)
            return {os.path.basename(wheel): wheel}
        return {path: entry.path for path, entry in sorted(walk(distribution.folder)) if _PARTS[part].match(path)}

    def facts(self) -> dict[Question, object]:
        """Returns what vouches for each distribution in use: its own files, and the local wheel that it came from."""
        facts: dict[Question, object] = {}
        for order in filter(None, self._orders.values()):
            if isinstance(found := self._found.get(order.folder), Distribution):
                facts["distribution", order.folder, order.python.interpreter.executable] = found.digest
            if wheel := order.pin.requirement.partition("file://")[2]:
                facts["wheel", wheel] = stamp(wheel)
        return facts

    def answer(self, question: Question) -> object:
        match question:
            case ("wheel", str(path)):
                return stamp(path)
            case ("distribution", str(folder), executable):
                self._cache.pins.pin(folder)
                pythons = [python for python in self._pythons if python.interpreter.executable == executable]
                found = find_intact(folder, pythons[0].interpreter) if pythons else None
                if found:
                    self._found[folder] = found
                    return found.digest
        return None

    def changed(self) -> bool:
        """Whether a distribution is no longer what this command's keys name."""
        orders = {order.folder: order for order in self._orders.values() if order}
        return any(
            isinstance(found := self._found.get(folder), Distribution)
            and find_intact(folder, order.python.interpreter) != found
            for folder, order in orders.items()
        )

    def _walk(self, packages: Packages) -> tuple[dict[str, Distribution], dict[str, _Install]]:
        """Returns what is installed of a program's distributions, and the orders for those that are not."""
        python = self._pythons.serving(packages.runtime)
        closure: dict[str, Distribution] = {}
        names = set()
        lacking = {}
        queue = deque((requirement, "") for requirement in packages.requirements)
        seen = set(queue)
        while queue:
            requirement, extra = queue.popleft()
            order = self._order(requirement, python)
            if order is None:
                continue
            distribution = self._installed(order)
            if distribution is None:
                lacking[order.folder] = order
                continue
            if requirement.name not in names:
                names.add(requirement.name)
                closure[_link_name(requirement, order.lock)] = distribution
            following = [(requirement, locked) for locked in order.pin.extras]
            for name, extras, marker in distribution.requires:
                if python.markers.hold(marker, extra, order.pin.location):
                    following += [(Requirement(requirement.hub, name), each) for each in ("", *extras)]
            queue.extend(step for step in dict.fromkeys(following) if step not in seen)
            seen.update(following)
        return closure, lacking

    def _order(self, requirement: Requirement, python: Python, whole: bool = False) -> _Install | None:
        """Returns None if the lock has no such distribution for this interpreter and platform."""
        key = (requirement, python, whole)
        if key not in self._orders:
            lock, order = self._lock(requirement.hub, python), None
            edits = lock.edits.get(requirement.name, Edits())
            edits = Edits(edits.patches) if whole else edits
            for pin in lock.pins.get(requirement.name, ()):
                if order is None and python.markers.hold(pin.marker, "", pin.location):
                    root = f"{self._cache.root}/distributions"
                    folder = folder_for(pin, lock.options, edits, python.interpreter, root)
                    order = _Install(folder, pin, lock, edits, python)
            self._orders[key] = order
        return self._orders[key]

    def _lock(self, hub: Hub, python: Python) -> Lock:
        if (hub, python) not in self._locks:
            nearest = min(hub.locks, key=lambda lock: _distance(lock.python, python.interpreter.version))
            try:
                self._locks[hub, python] = nearest if hub.resolved else self._resolve(nearest, python)
            except BuildError as error:
                self._locks[hub, python] = error
        lock = self._locks[hub, python]
        if isinstance(lock, BuildError):
            raise lock
        return lock

    def _resolve(self, partial: Lock, python: Python) -> Lock:
        wanted = [pins[0] for pins in partial.pins.values()]
        asked = [(pin.requirement, pin.extras) for pin in wanted]
        key = hash_value(("resolution", asked, partial.options, python.interpreter.identity))
        lines = self._cache.history.read_json(key)
        if lines is None:
            lines = self._installer.resolve(wanted, partial.options, python.interpreter).splitlines()
            self._cache.history.write_json(key, lines)
        lock = Lock(options=partial.options)
        pins = (parse_pin(line, wanted[0].location, self._cache.memos) for line in lines if line[:1].isalnum())
        lock.pins = {each.name: [each] for each in pins}
        return lock

    def _installed(self, order: _Install) -> Distribution | None:
        if order.folder not in self._found:
            self._cache.pins.pin(order.folder)
            self._found[order.folder] = find_intact(order.folder, order.python.interpreter)
        found = self._found[order.folder]
        if isinstance(found, BuildError):
            raise found
        return found

    def _install(self, orders: list[_Install]) -> None:
        def install(order: _Install) -> None:
            folder, pin, lock, edits, python = order
            try:
                self._found[folder] = installer.install(pin, lock.options, edits, python.interpreter, folder)
            except BuildError as error:
                self._found[folder] = error

        if orders:
            installer = self._installer
            installer.for_each(install, orders)

    def _announce(self, orders: Iterable[_Install], ending: str) -> None:
        names = sorted({order.pin.requirement.partition(" ")[0] for order in orders})
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        self._emit(Notice(Severity.INFO, f"Installing {', '.join(names[:_NAMES_SHOWN])}{more}{ending}."))

    @cached_property
    def _installer(self) -> Installer:
        from minibuild.loading.globs import matches
        from minibuild.python.installer import Installer

        return Installer(self._environ, WheelEditor(self._patch, matches))

    def _patch(self, patch: WheelPatch, folder: str) -> None:
        from minibuild.loading.fetching.patches import apply_patch
        from minibuild.loading.fetching.recipes import Patch

        apply_patch(Patch(patch.name, patch.for_installed_files()), folder, [f"-p{patch.strip}"], self._environ)


def _link_name(requirement: Requirement, lock: Lock) -> str:
    """As rules_python names a distribution's repository, such as "pypi_312_six". Some code looks for that in paths."""
    version = "".join((lock.python or "").split(".")[:2])
    return "_".join(filter(None, (requirement.hub.name, version, requirement.name)))


def _distance(locked: str | None, version: tuple[int, int, int]) -> tuple[int, int, bool]:
    """Of two locks that are as near, the older wins: its distributions are the likelier to support the interpreter."""
    if locked is None:
        return 0, 0, True
    step = int(locked.split(".")[1]) - version[1]
    return abs(step), step, locked != ".".join(map(str, version))
