"""A folder of the checkout beside the folder of a wheel that serves it."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase
from functools import cached_property

from minibuild.actions.artifacts import File, Placement, Text
from minibuild.actions.installations import DistributionPart, Packages, Requirement, WantedRuntime
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.builtins.pip.rules import requested_version
from minibuild.loading.labels import MAIN, Label, PackageId, join
from minibuild.loading.overrides import Wheel

_MODULE = re.compile(r"((?:.*/)?[^./]+)\.(?:py|(?:[^./]+\.)?so)")


class Served:
    """One path of one repository, and the wheel's folder that stands for it."""

    def __init__(self, environment: AnalysisEnvironment, wheel: Wheel, prefix: str, folder: str) -> None:
        repository, _, self.path = prefix.lstrip("@").rpartition("//")
        self.repository = environment.loader.workspace.main.mapping.get(repository, repository)
        self.wheel = wheel
        self.folder = folder
        self._environment = environment

    def inside(self, repository: str, path: str) -> str | None:
        """Returns the wheel's path for one that is served."""
        if repository == self.repository and (not self.path or f"{path}/".startswith(f"{self.path}/")):
            return join(self.folder, path[len(self.path) :].lstrip("/"))
        return None

    def checkout_has(self, module: str) -> bool:
        """Whether it has the source of one of the wheel's modules, which is given as a path without an ending."""
        if f"/{self.path}".endswith(f"/{self.folder}"):  # The two are laid out alike, outside the served path too.
            stem = self.path.removesuffix(self.folder) + module
        elif f"{module}/".startswith(f"{self.folder}/"):
            stem = join(self.path, module[len(self.folder) + 1 :])
        else:
            return False
        repository = self._environment.loader.workspace.repository(self.repository)
        return repository.is_file(f"{stem}.py") or repository.is_file(join(stem, "__init__.py"))

    def _may_be_deleted(self, module: str) -> bool:
        """A source that was deleted or renamed looks just like a generated one, except that no target declares it."""
        path = f"{module}.py"
        if path not in self.files or not path.startswith(f"{self.folder}/"):
            return False
        folder = join(self.path, path[len(self.folder) + 1 :]).rpartition("/")[0]
        in_checkout = self._environment.loader.workspace.repository(self.repository).has_folder(folder)
        return in_checkout and not any(fnmatchcase(path, pattern) for pattern in self.wheel.undeclared)

    @cached_property
    def packages(self) -> Packages:
        wheel = self.wheel
        hub = hubs_of(self._environment.loader).find(wheel.hub or wheel.name)
        assert hub
        name = wheel.name if wheel.hub else next(iter(hub.locks[0].pins))
        return Packages(
            (Requirement(hub, name),), WantedRuntime(not hub.resolved, requested_version(self._environment))
        )

    @cached_property
    def files(self) -> set[str]:
        [requirement], runtime = self.packages
        return {
            path.partition("/")[2]
            for path in self._environment.installed_files(DistributionPart(requirement, runtime, "pkg"))
        }

    @cached_property
    def outdated(self) -> Placement:
        """Lists the wheel's copies of the checkout's modules. Were one imported, an edit would not be under test."""
        modules = {found[1].removesuffix("/__init__") for found in map(_MODULE.fullmatch, self.files) if found}
        copies = {module for module in modules if self.checkout_has(module) or self._may_be_deleted(module)}
        # A package with a final slash is only emptied, since it leads to modules that the wheel alone has.
        ways = {module[: slash.end()] for module in modules - copies for slash in re.finditer("/", module)}
        text = "\n".join(sorted(f"{copy}/" if f"{copy}/" in ways else copy for copy in copies))
        path = f"_venvs/{self.folder.replace('/', '.')}.outdated"
        return Placement(
            path, File(Label(PackageId(MAIN, ""), "prebuilt"), path, "", self._environment.workspace_name, Text(text))
        )
