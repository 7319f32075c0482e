"""Decides what one import of one target means, and who supplies it.

The places are tried in this order: the target's own files and its direct deps, the standard library, distributions
that are direct deps, and the interpreter's packages unless something deeper in the deps would hide them. What is
left is a lack, and its owner is sought in the analysed graph, in the hubs, and last among the workspace's files.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from minibuild.actions.artifacts import File
from minibuild.actions.installations import Requirement, Venv, WantedRuntime
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, PyInfo
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.builtins.pip.rules import requested_version
from minibuild.check.external_modules import ExternalModules
from minibuild.check.module_owners import ModuleOwners, OwnedModule
from minibuild.check.provided_modules import ProvidedByTargets, ProvidedModules, folders_above, stem_of
from minibuild.loading.labels import join
from minibuild.python.imports import Import, Necessity
from minibuild.python.locks import normalise


@dataclass(frozen=True)
class World:
    """What all targets of a command share."""

    offers: ProvidedByTargets
    surroundings: ExternalModules
    suppliers: ModuleOwners
    names_in: Callable[[File], frozenset[str]]


class Lack(NamedTuple):
    module: str
    remedy: OwnedModule | Requirement | None


class Resolver:
    def __init__(self, world: World, target: AnalysedTarget, context: RuleContext, offered: ProvidedModules) -> None:
        self.used: set[str | Requirement] = set()
        """The stems and the distributions that imports have led to."""
        self._world = world
        self._target = target
        self._context = context
        self._offered = offered

    def resolve(self, wanted: Import, importer: str) -> Lack | None:
        """`importer` is the path in the runfiles of the file that has the import."""
        stems = self._stems(wanted, importer, self._target)
        if self._is_offered(wanted, stems, importer):
            return None
        if not wanted.level and self._comes_from_outside(wanted, stems):
            return None
        if wanted.name and (home := self._home(wanted, importer, wanted.name)):
            if home.owners or not self._is_implicit(stems, wanted.name):
                return Lack(wanted.spelt(True), home)
            return None
        if wanted.name and (self._is_implicit(stems, wanted.name) or not self.used.isdisjoint(self._direct(stems))):
            return None  # A package without `__init__.py`, or a name that one makes by `*` or `__getattr__`.
        if self._is_in_tree(wanted, importer):
            return None
        home = self._home(wanted, importer, "")
        if not (wanted.name or (home and home.owners)) and self._is_implicit(stems, ""):
            return None
        settled = wanted.level or wanted.need is Necessity.OPTIONAL or (home and home.owners)
        if not settled and (requirement := self._distribution(wanted)):
            return Lack(wanted.module, requirement)
        return Lack(wanted.spelt(home is None and self._is_implicit(stems, "")), home)

    def _stems(self, wanted: Import, importer: str, user: AnalysedTarget | None) -> list[str]:
        """Returns the places where the module could be."""
        if wanted.level:
            roots = list(folders_above(importer))[wanted.level - 1 : wanted.level]
        else:
            roots = self._world.offers.roots_for(wanted.module, user)
        return [join(root, wanted.module.replace(".", "/")) for root in roots]

    def _direct(self, stems: list[str]) -> list[str]:
        return [stem for stem in stems if stem in self._offered.modules]

    def _is_offered(self, wanted: Import, stems: list[str], importer: str) -> bool:
        modules, names_in = self._offered.modules, self._world.names_in
        for stem in stems:
            # Python runs the `__init__.py` of each package on the way, so those are used, though not demanded.
            way = [each for each in (stem, *folders_above(stem)) if each in modules]
            self.used.update(way)
            if wanted.name and (inner := join(stem, wanted.name)) in modules:
                self.used.add(inner)
                return True
            if way and not modules[way[0]].basename.startswith("__init__."):
                return True  # Whatever lies beneath a plain module is its own doing, as with `six.moves`.
            file = modules.get(stem)
            if file and (not wanted.name or (file.runfiles_path != importer and wanted.name in names_in(file))):
                return True
        return False

    def _comes_from_outside(self, wanted: Import, stems: list[str]) -> bool:
        surroundings, first = self._world.surroundings, wanted.module.partition(".")[0]
        if surroundings.is_standard(first, self._runtime):
            return True
        found = surroundings.holders(_path(wanted), list(self._distributions_offered), self._runtime)
        if found:
            self.used.update(self._distributions_offered[each] for each in found)
            return True
        if not surroundings.is_installed(first, self._runtime):
            return False
        hidden = any({stem, join(stem, wanted.name or "")} & self._beneath for stem in stems)
        return not hidden and not surroundings.holders(_path(wanted), self._distributions_beneath, self._runtime)

    def _is_implicit(self, stems: list[str], name: str) -> bool:
        """Whether this is a folder that leads to an offered module, which makes it a package."""
        folders = tuple(f"{join(stem, name)}/" for stem in stems)
        inside = [stem for stem in self._offered.modules if stem.startswith(folders)]
        if name:
            self.used.update(inside)
        return bool(inside)

    def _is_in_tree(self, wanted: Import, importer: str) -> bool:
        if not self._offered.trees:
            return False
        roots = (self._context.environment.workspace_name, *self._world.offers.imports_of(self._target))
        stems = self._stems(wanted, importer, None) if wanted.level else [join(root, _path(wanted)) for root in roots]
        return any(f"{stem}/".startswith(f"{tree}/") for stem in stems for tree in self._offered.trees)

    def _home(self, wanted: Import, importer: str, name: str) -> OwnedModule | None:
        """Finds the file of the module, or of a name in it, wherever it is."""
        world = self._world
        for user in (self._target, None):
            for stem in (join(each, name) for each in self._stems(wanted, importer, user)):
                if owners := world.offers.owners(stem):
                    return OwnedModule(stem, tuple(owners))
        if not wanted.level:
            return world.suppliers.find(".".join(filter(None, (wanted.module, name))))
        for stem in self._stems(wanted, importer, None):
            repository, _, path = join(stem, name).partition("/")
            if repository == self._context.environment.workspace_name:
                return world.suppliers.at(path)
        return None

    def _distribution(self, wanted: Import) -> Requirement | None:
        """One that the target does not reach is not installed to look into it, so only its name can tell."""
        if found := self._world.surroundings.holders(_path(wanted), self._distributions_beneath, self._runtime):
            return found[0]
        loader, name = self._context.environment.loader, normalise(wanted.module.partition(".")[0])
        for call in loader.workspace.calls("pip.parse", "pip_parse"):
            hub = hubs_of(loader).find(str(call.attrs.get("hub_name") or call.attrs.get("name")))
            for guess in (name, f"py{name}", f"{name}_py", f"python_{name}"):
                if hub and any(guess in lock.pins for lock in hub.locks):
                    return Requirement(hub, guess)
        return None

    @cached_property
    def _beneath(self) -> set[str | None]:
        sources = self._target.providers[PyInfo].get("transitive_sources")
        return {stem_of(file.runfiles_path) for file in sources.to_list()}

    @cached_property
    def _distributions_offered(self) -> dict[Requirement, Requirement]:
        """Each with the dep that brings it. A wheel that stands in for a repository has no labels for what it needs."""
        closure, direct = self._world.surroundings.closure, self._offered.requirements
        brought = {each: dep for dep in direct if not dep.hub.resolved for each in closure([dep], self._runtime)}
        return brought | {dep: dep for dep in direct}

    @cached_property
    def _distributions_beneath(self) -> list[Requirement]:
        return self._world.surroundings.closure(self._world.offers.requirements_beneath(self._target), self._runtime)

    @cached_property
    def _runtime(self) -> WantedRuntime:
        """A library gets what a program would that had the same deps."""
        for file in self._context.declared.values():
            if isinstance(file.origin, Venv):
                return file.origin.runtime
        environment, requirements = self._context.environment, self._world.offers.requirements_beneath(self._target)
        locked = hubs_of(environment.loader).in_root or any(each.hub.resolved for each in requirements)
        return WantedRuntime(not locked, requested_version(environment))


def _path(wanted: Import) -> str:
    return join(wanted.module.replace(".", "/"), wanted.name or "")
