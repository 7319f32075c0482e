"""What each analysed target offers to those that depend on it directly: modules and distributions.

A module is known by its stem: its path in the runfiles without an ending, which for a package is its folder.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache

from minibuild.actions.artifacts import File
from minibuild.actions.depsets import Fold, gather
from minibuild.actions.installations import Requirement
from minibuild.analysis.analyser import Analyser
from minibuild.analysis.providers import AnalysedTarget, PyInfo
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.loading.targets import Target

_MODULE = re.compile(r"((?:.*/)?[^./]+)\.(?:py[c3]?|(?:[^./]+\.)?so)")


def stem_of(path: str) -> str | None:
    match = _MODULE.fullmatch(path)
    return match[1].removesuffix("/__init__") if match else None


def folders_above(path: str) -> Iterator[str]:
    """Yields the nearest first, and last the empty path."""
    while path:
        path = path.rpartition("/")[0]
        yield path


@dataclass
class ProvidedModules:
    modules: dict[str, File] = field(default_factory=dict)
    """By stem."""
    trees: list[str] = field(default_factory=list)
    """Generated folders, whose content analysis does not know."""
    requirements: list[Requirement] = field(default_factory=list)

    def add(self, other: ProvidedModules) -> None:
        self.modules |= other.modules
        self.trees += other.trees
        self.requirements += other.requirements


class ProvidedByTargets:
    """Is made once all targets are analysed."""

    def __init__(self, analyser: Analyser) -> None:
        self._analysed = analyser.analysed
        self._hubs = hubs_of(analyser.loader)
        self._imports: Fold[str, frozenset[str]] = gather(lambda root: [root])
        self._parts = cache(self._take_apart)
        self.whole = cache(self._whole)
        self._owners: dict[str, list[AnalysedTarget]] = {}
        self._roots_with: dict[str, dict[str, None]] = {}
        self._standard_roots = {"", analyser.default.workspace_name}

    def survey(self, targets: Iterable[AnalysedTarget]) -> None:
        """Notes the modules of these targets and of all that any rule depends on."""
        beneath = (dep for each in self._analysed if each.context for dep in each.context.dependencies.values())
        roots: set[str] = set()
        for target in dict.fromkeys((*targets, *beneath)):
            if info := target.providers.get(PyInfo):
                roots |= self._imports(info.get("imports"))
                self._standard_roots.add(target.label.repo_name)
                for stem in self.own(target).modules:
                    self._owners.setdefault(stem, []).append(target)
        roots |= self._standard_roots
        for stem in self._owners:
            for root in folders_above(stem):
                if root in roots:
                    first = stem[len(root) :].lstrip("/").partition("/")[0]
                    self._roots_with.setdefault(first, {})[root] = None

    def roots_for(self, module: str, user: AnalysedTarget | None) -> list[str]:
        """Returns the folders on the user's search path, or on anyone's, that have the module's top-level name."""
        roots = self._roots_with.get(module.partition(".")[0], ())
        return [root for root in roots if user is None or root in self._standard_roots or root in self.imports_of(user)]

    def imports_of(self, target: AnalysedTarget) -> frozenset[str]:
        return self._imports(target.providers[PyInfo].get("imports"))

    def requirements_beneath(self, target: AnalysedTarget) -> list[Requirement]:
        return list(filter(None, map(self._hubs.behind, sorted(self.imports_of(target)))))

    def owners(self, stem: str) -> list[Target]:
        """Leaves out tests, which nothing should depend on."""
        return [each.target for each in self._owners.get(stem, ()) if not each.target.kind.endswith("_test")]

    def own(self, target: AnalysedTarget) -> ProvidedModules:
        return self._parts(target)[0]

    def _whole(self, target: AnalysedTarget) -> ProvidedModules:
        """A target without sources stands for its deps."""
        whole, pending, seen = ProvidedModules(), [target], {target}
        while pending:
            offer, forwarded = self._parts(pending.pop())
            whole.add(offer)
            pending += (each for each in forwarded if each not in seen)
            seen.update(forwarded)
        return whole

    def _take_apart(self, target: AnalysedTarget) -> tuple[ProvidedModules, list[AnalysedTarget]]:
        context, info = target.context, target.providers.get(PyInfo)
        if context is None or info is None:
            return ProvidedModules(), []  # A file among deps does not reach the runfiles.
        if target.target.kind in ("pip_package", "pip_annotated_package"):
            return ProvidedModules(requirements=self.requirements_beneath(target)), []
        if context.rule.rule_class.home is None and "strict_deps" in context.rule.rule_class.attributes:
            sources, deps = context.files("srcs"), context.targets("deps")
            # This is how a library carries an extension module.
            carried = (each for each in context.targets("data") if PyInfo not in each or each.target.kind == "prebuilt")
            data = [file for each in carried for file in each.files.to_list()]
            return _offer_of([*sources, *(file for file in data if not file.is_directory)]), [] if sources else deps
        # Of a rule in Starlark only the providers are known: its sources are those that its dependencies lack.
        deps = [each for each in context.dependencies.values() if PyInfo in each]
        inherited = {file for each in deps for file in each.providers[PyInfo].get("transitive_sources").to_list()}
        sources = [file for file in info.get("transitive_sources").to_list() if file not in inherited]
        return _offer_of([*sources, *target.files.to_list()]), [] if sources else deps


def _offer_of(files: list[File]) -> ProvidedModules:
    modules = {stem: file for file in files if (stem := stem_of(file.runfiles_path))}
    return ProvidedModules(modules, [file.runfiles_path for file in files if file.is_directory])
