"""The modules that come from outside the workspace: the standard library, installed packages and hubs."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Sequence
from typing import NamedTuple

from minibuild.actions.installations import Packages, Requirement, WantedRuntime
from minibuild.cache.files import names_in
from minibuild.check.provided_modules import folders_above, stem_of
from minibuild.errors import MachineError
from minibuild.execution.host.machine import Machine
from minibuild.execution.host.pythons import Python
from minibuild.python.distributions import SITE

# Before 3.10 an interpreter can only list what it has, which leaves out the modules of other systems.
_LIST_STANDARD_MODULES = """
import pkgutil, sys
print("__main__", *getattr(sys, "stdlib_module_names", ()), *sys.builtin_module_names)
print(*(module.name for module in pkgutil.iter_modules()))
"""


class _Listing(NamedTuple):
    modules: frozenset[str]
    folders: frozenset[str]


class ExternalModules:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._standard: dict[Python, frozenset[str]] = {}
        self._installed: dict[Python, frozenset[str]] = {}
        self._listings: dict[tuple[Requirement, WantedRuntime], _Listing] = {}

    def is_standard(self, name: str, runtime: WantedRuntime) -> bool:
        python = self._machine.pythons.serving(runtime)
        if python not in self._standard:
            command = [python.interpreter.executable, "-ISB", "-c", _LIST_STANDARD_MODULES]
            try:
                answer = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=True)
            except (OSError, subprocess.CalledProcessError):
                raise MachineError(f"{command[0]} cannot list its standard library") from None
            self._standard[python] = frozenset(answer.stdout.split())
        return name in self._standard[python]

    def is_installed(self, name: str, runtime: WantedRuntime) -> bool:
        """Whether a test can import a top-level name with no dep: from the interpreter, or from the fallback pytest."""
        if name in ("pytest", "_pytest"):
            return True
        if not runtime.own_packages:
            return False
        python = self._machine.pythons.serving(runtime)
        if python not in self._installed:
            own = python.own_packages
            # The other folders are the entries of editable installs.
            entries = [*(name for site in own.sites for name in names_in(site)), *map(os.path.basename, own.folders)]
            self._installed[python] = frozenset(stem_of(entry) or entry for entry in entries)
        return name in self._installed[python]

    def closure(self, requirements: Sequence[Requirement], runtime: WantedRuntime) -> list[Requirement]:
        """Returns these distributions with all that they require, and installs those that the cache lacks."""
        found = []
        for hub in dict.fromkeys(each.hub for each in requirements):
            packages = Packages(tuple(each for each in requirements if each.hub is hub), runtime)
            for distribution in self._machine.installer.distributions(packages).values():
                found.append(Requirement(hub, os.path.basename(distribution.folder).rpartition("-")[0]))
        return found

    def holders(self, path: str, requirements: Sequence[Requirement], runtime: WantedRuntime) -> list[Requirement]:
        """Returns the distributions that provide the longest prefix of a module's path. They may share a namespace."""
        listings = {each: self._listing(each, runtime) for each in requirements}
        for stem in (path, *folders_above(path)):
            found = [
                each
                for each, listing in listings.items()
                if stem in listing.modules or (stem == path and stem in listing.folders)
            ]
            if found:
                return found
        return []

    def _listing(self, requirement: Requirement, runtime: WantedRuntime) -> _Listing:
        if (requirement, runtime) not in self._listings:
            paths = self._machine.installer.unpack(requirement, runtime, "pkg")
            stems = frozenset(filter(None, (stem_of(path.removeprefix(f"{SITE}/")) for path in paths)))
            folders = frozenset(folder for stem in stems for folder in folders_above(stem))
            self._listings[requirement, runtime] = _Listing(stems, folders)
        return self._listings[requirement, runtime]
