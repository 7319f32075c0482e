"""Finds the target of the workspace that would supply a Python module, for a failed import and for `check`."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

from minibuild.analysis.edges import Edges
from minibuild.errors import BuildError
from minibuild.loading.labels import MAIN, PackageId, join
from minibuild.loading.loader import Loader
from minibuild.loading.select import Select
from minibuild.loading.targets import OutputFile, Package, Rule, Target


class OwnedModule(NamedTuple):
    """A module's file, and the targets that make it importable."""

    path: str
    owners: tuple[Target, ...]


class ModuleOwners:
    """Reads only the packages that could hold a file of the module's name."""

    def __init__(self, loader: Loader) -> None:
        self._loader = loader
        self._repository = loader.workspace.main
        self._edges = Edges(loader, True, lambda location, text: None)
        self.at = cache(self._at)

    def find(self, module: str) -> OwnedModule | None:
        """Looks from every folder. A file that no target lists counts only as seen from the workspace's root."""
        unlisted = None
        for root in self._folders_with.get(module.partition(".")[0], ()):
            home = self.at(join(root, module.replace(".", "/")), root)
            if home and home.owners:
                return home
            if not root:
                unlisted = home
        return unlisted

    def _at(self, stem: str, root: str = "") -> OwnedModule | None:
        """`stem` is the module's path without an ending. Its owners must have `root` among their `imports`."""
        homes = (self._home(path, root) for path in (join(stem, "__init__.py"), f"{stem}.py"))
        return next(filter(None, homes), None)

    def is_visible(self, target: Target, user: PackageId) -> bool:
        with suppress(BuildError):
            return self._edges.is_visible(target, user)
        return False

    def best(self, owners: Iterable[Target], user: PackageId | None = None) -> Target:
        """Prefers what the user may depend on, and a library to a program."""

        def rank(owner: Target) -> tuple[bool, ...]:
            hidden = user is not None and not self.is_visible(owner, user)
            if not isinstance(owner, Rule):
                return hidden, True, True
            return hidden, owner.rule_class.executable, owner.get("testonly")

        return min(owners, key=lambda owner: (rank(owner), owner.label))

    def _home(self, path: str, root: str) -> OwnedModule | None:
        package = self._repository.package_of(path)
        if package is None or not self._repository.listing(posixpath.dirname(path)):
            return None
        with suppress(BuildError):
            loaded = self._loader.package(PackageId(MAIN, package))
            generated = isinstance(loaded.targets.get(path[len(package) :].lstrip("/")), OutputFile)
            if generated or self._repository.is_file(path):
                owners = tuple(rule for rule in loaded.rules if _supplies(rule, path, root))
                return OwnedModule(path, owners or self._owners_elsewhere(loaded, path, root))
        return None

    def _owners_elsewhere(self, package: Package, path: str, root: str) -> tuple[Rule, ...]:
        """Follows a package's aliases, which lead to the library of a cycle that spans several packages."""
        aliases = (rule for rule in package.rules if rule.kind == "alias")
        local = (rule for rule in aliases if not any(label.repo_name for label in rule.labels()))
        found = []
        for alias in local:
            with suppress(BuildError):
                found.append(self._loader.actual(alias.label))
        return tuple(each for each in found if isinstance(each, Rule) and _supplies(each, path, root))

    @cached_property
    def _folders_with(self) -> dict[str, list[str]]:
        """For each top-level name, the folders from which it could be imported. The workspace's root is first."""
        folders: dict[str, list[str]] = {}
        with suppress(BuildError):
            for folder in self._repository.walk(""):
                for name in self._repository.listing(folder):
                    folders.setdefault(name.removesuffix(".py"), []).append(folder)
        return folders


def _supplies(rule: Rule, path: str, root: str) -> bool:
    attributes = rule.rule_class.attributes
    if rule.rule_class.test or rule.unsupported or not {"imports", "srcs"} <= attributes.keys():
        return False
    imports = rule.get("imports")
    entries = () if isinstance(imports, Select) else imports
    roots = {"", *(posixpath.normpath(join(rule.label.package, entry)) for entry in entries)}
    return root in roots and any(source.path == path for source in attributes["srcs"].labels(rule.get("srcs")))
