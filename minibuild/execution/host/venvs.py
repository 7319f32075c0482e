"""The virtual environments of one command: what each holds, and where it lies."""

from __future__ import annotations

import os
from typing import NamedTuple

from minibuild.actions.installations import Venv
from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.layout import Cache
from minibuild.errors import BuildError, MachineError
from minibuild.execution.events import Emit, Notice, Severity
from minibuild.execution.host.package_installer import PackageInstaller
from minibuild.execution.host.pythons import Pythons
from minibuild.python.distributions import Distribution
from minibuild.python.installed import InstalledPackages
from minibuild.python.venvs import VenvRecipe, ensure_venv

_LONGEST_LABEL = 100


class BuiltVenv(NamedTuple):
    path: str
    folders: tuple[str, ...]
    """What a sandbox must show for it to work."""
    sites: tuple[str, ...]
    """Its folders of packages, in the order of `sys.path`."""
    fallback_pytest: str | None
    editable_roots: tuple[str, ...]
    """The folders of the workspace, relative to its root, from which the interpreter's editable installs import."""


class Venvs:
    def __init__(self, pythons: Pythons, installer: PackageInstaller, cache: Cache, emit: Emit) -> None:
        self._pythons = pythons
        self._installer = installer
        self._cache = cache
        self._emit = emit
        self._built: dict[Venv, BuiltVenv] = {}
        self._verified: set[str] = set()
        self._warned: set[str] = set()

    def packages_digest(self, venv: Venv) -> Digest:
        pytest = self._locked_pytest(venv)
        in_place_of_ours = [each.digest for each in self._distributions(pytest)] if pytest else bool(venv.pytest)
        return hash_value(([each.digest for each in self._distributions(venv)], in_place_of_ours))

    def build(self, venv: Venv) -> BuiltVenv:
        if venv not in self._built:
            python = self._pythons.serving(venv.runtime)
            own = python.own_packages if venv.runtime.own_packages else InstalledPackages()
            folders = (*python.runtime.folders, *own.folders)
            fallback = None if venv.pytest else f"{python.runtime.path}/lent"
            if pytest := self._locked_pytest(venv):
                fallback, folders = self.build(pytest).sites[0], (*folders, self.build(pytest).path)
            recipe = VenvRecipe(python.interpreter, python.runtime.path, self._distributions(venv), own, fallback)
            # As in rules_python, a module's path tells its hub and its distribution, as far as there is room.
            names = sorted(self._installer.distributions(venv.packages)) if venv.requirements else []
            label = "".join(f"{name}+" for name in names).replace(".", "_")[:_LONGEST_LABEL]
            path = f"{self._cache.venvs}/{label}{recipe.name()}"
            if path not in self._verified:
                self._cache.pins.pin(path)
                self._ensure(recipe, path)
                self._verified.add(path)
            sites = (f"{path}/{recipe.site}", *own.sites)
            self._built[venv] = BuiltVenv(path, (path, *folders), sites, fallback, own.editable_roots)
        return self._built[venv]

    def _ensure(self, recipe: VenvRecipe, path: str) -> None:
        try:
            ensure_venv(recipe, path)
        except OSError as error:
            raise MachineError(
                f"cannot set up Python in {self._cache.venvs}: {error.strerror or error}",
                hint="check that this folder can be written and that its disk has room",
            ) from error

    def _distributions(self, venv: Venv) -> list[Distribution]:
        """Sorted, so that programs share an environment whatever the order of their deps."""
        found = self._installer.distributions(venv.packages).values() if venv.requirements else ()
        return sorted(found, key=lambda each: os.path.basename(each.folder))

    def _locked_pytest(self, venv: Venv) -> Venv | None:
        """A pytest that cannot be installed fails only the tests that turn out to need it."""
        if not venv.pytest:
            return None
        pytest = Venv(venv.runtime._replace(own_packages=False), (venv.pytest,))
        try:
            self._distributions(pytest)
        except BuildError as error:
            if error.message not in self._warned:
                self._warned.add(error.message)
                self._emit(Notice(Severity.WARNING, f"tests without a dep on pytest get none: {error}"))
            return None
        return pytest
