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
from minibuild.python.local_wheels import archives_in, folder_by_content
from minibuild.python.locks import Lock, Option, Pin, local_path, parse_pin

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
    is_local: bool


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
        self._places: dict[tuple[Option, ...], tuple[list[str], list[str]]] = {}
        self._searched: dict[Question, object] = {}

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
        facts = dict(self._searched)
        for order in filter(None, self._orders.values()):
            if isinstance(found := self._found.get(order.folder), Distribution):
                facts["distribution", order.folder, order.python.interpreter.executable] = found.digest
            if wheel := order.pin.path:
                facts["wheel", wheel] = stamp(wheel)
        return facts

    def answer(self, question: Question) -> object:
        match question:
            case ("wheel", str(path)):
                return stamp(path)
            case ("archives", str(folder), str(requirement)):
                return hash_value([(path, stamp(path)) for path in archives_in(folder, requirement)])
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
            pins = (
                pin for pin in lock.pins.get(requirement.name, ()) if python.markers.hold(pin.marker, "", pin.location)
            )
            if pin := next(pins, None):
                if not lock.first_wins and (other := next(pins, None)):
                    hint = "export the extras and groups that you want with `uv export`, and use that as the lock"
                    raise BuildError(
                        f"the lock has both {pin.requirement} and {other.requirement}", other.location, hint
                    )
                options, archives = lock.options_for(pin), []
                folder = folder_for(pin, options, edits, python.interpreter, f"{self._cache.root}/distributions")
                if not pin.hashes and "@" not in pin.requirement:
                    archives = self._archives(pin, tuple(options))
                    folder = folder_by_content(folder, archives, self._cache.memos)
                order = _Install(folder, pin, lock, edits, python, bool(archives))
            self._orders[key] = order
        return self._orders[key]

    def _archives(self, pin: Pin, options: tuple[Option, ...]) -> list[str]:
        """Returns the files on this machine that a pin may be installed from."""
        if pin.files:
            folders = [os.path.dirname(path) for url, _ in pin.files if (path := local_path(url))]
        else:
            if options not in self._places:
                from minibuild.python.indexes import local_places

                self._places[options] = local_places(options, dict(self._environ.items()))
            flat, indexes = self._places[options]
            folders = flat + [f"{index}/{pin.name.replace('_', '-')}" for index in indexes]
        for question in {("archives", folder, pin.requirement) for folder in folders} - self._searched.keys():
            self._searched[question] = self.answer(question)
        return [path for folder in dict.fromkeys(folders) for path in archives_in(folder, pin.requirement)]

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
            folder, pin, lock, edits, python, is_local = order
            try:
                self._found[folder] = installer.install(
                    pin, lock.options_for(pin), edits, python.interpreter, folder, is_local
                )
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
