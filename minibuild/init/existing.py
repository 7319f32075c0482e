"""What the BUILD files that a project already has take for themselves, and what they offer to new ones."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from minibuild.check.module_owners import ModuleOwners
from minibuild.check.provided_modules import folders_above
from minibuild.errors import BuildError
from minibuild.init.code import folder_of
from minibuild.loading.labels import MAIN, Label, PackageId
from minibuild.loading.loader import Loader
from minibuild.loading.root import BUILD_FILES
from minibuild.loading.targets import Target

_ANY_PACKAGE = PackageId(MAIN, "any other package")


class ExistingPackages:
    def __init__(self, loader: Loader, folders: Iterable[str]) -> None:
        self._loader = loader
        self._main = loader.workspace.main
        self._owners = ModuleOwners(loader)
        self.folders = set(filter(self._main.build_file, folders))
        self._claimed = set(self.folders)
        """A BUILD file in one of these would take files from the package above it."""
        for folder in self.folders:
            for target in loader.package(PackageId(MAIN, folder)).targets.values():
                self._claimed.update(each for each in folders_above(target.label.path) if len(each) > len(folder))

    def is_free(self, file: str) -> bool:
        folder = folder_of(file)
        is_blocked = self._main.has_folder(f"{folder}/{BUILD_FILES[0]}".lstrip("/"))
        return not (folder in self._claimed or self._main.is_ignored(folder) or is_blocked)

    def exported(self, file: str) -> Label | None:
        package = self._main.package_of(file) or ""
        with suppress(BuildError):
            return self._if_visible(
                self._loader.target(Label(PackageId(MAIN, package), file[len(package) :].lstrip("/")))
            )
        return None

    def library(self, file: str) -> Label | None:
        home = self._owners.at(file.removesuffix(".py").removesuffix("/__init__"))
        return self._if_visible(self._owners.best(home.owners)) if home and home.owners else None

    def _if_visible(self, target: Target) -> Label | None:
        return target.label if self._owners.is_visible(target, _ANY_PACKAGE) else None
