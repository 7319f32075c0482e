"""Checks targets one by one, and puts what is wrong into words."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeGuard

from minibuild.actions.artifacts import File
from minibuild.actions.installations import Member, Requirement
from minibuild.analysis.analyser import Analyser
from minibuild.analysis.context import RuleContext, context_of
from minibuild.analysis.providers import AnalysedTarget
from minibuild.analysis.pytest_files import own_sources
from minibuild.check.build_files import BuildFiles, shortest
from minibuild.check.external_modules import ExternalModules
from minibuild.check.module_owners import ModuleOwners
from minibuild.check.provided_modules import ProvidedByTargets, ProvidedModules
from minibuild.check.resolution import Lack, Resolver, World
from minibuild.check.scans import Scans
from minibuild.errors import BuildError, Location
from minibuild.execution.host.machine import Machine
from minibuild.loading.labels import Label
from minibuild.loading.repository import Repository
from minibuild.loading.targets import Rule, Target
from minibuild.loading.unsupported import Unsupported
from minibuild.python.imports import Import, Necessity, Scan


class Edit(NamedTuple):
    """A dep to add to a rule, or to remove from it."""

    rule: Rule
    attribute: str
    written: str
    """As it stands in a list, with its quotes."""
    dep: Label | None
    """None for a distribution that is to be added."""
    adds: bool

    def __str__(self) -> str:
        change = f"Added {self.written} to" if self.adds else f"Removed {self.written} from"
        return f"{change} the {self.attribute} of {self.rule.label}"


class Finding(NamedTuple):
    location: Location
    problem: str
    fix: str
    target: Label | None = None
    """None for a source that cannot be read, which several targets may share."""
    module: str = ""
    """The module that is lacking."""
    edit: Edit | None = None
    fails: bool = True

    def __str__(self) -> str:
        return f"{self.location}: {self.problem}" + (f"\n  {self.fix}" if self.fix else "")


def is_checkable(target: Target) -> TypeGuard[Rule]:
    return isinstance(target, Rule) and {"strict_deps", "pyi_deps"} <= target.rule_class.attributes.keys()


def may_use_pytest(test: AnalysedTarget, main: Repository) -> bool:
    """Without a run there is only the text to go by: a source that names pytest, or has tests and no guard."""
    texts = [main.read(file.short_path) for file in own_sources(test)]
    return any(b"pytest" in text or (b"def test" in text and b"__main__" not in text) for text in texts)


def python_sources(context: RuleContext) -> list[File]:
    """Leaves out what a prebuilt wheel supplies, whose imports its makers may have rewritten."""
    own = (file for file in context.files("srcs") if not isinstance(file.origin, Member))
    return [file for file in own if file.extension in ("py", "py3") and not file.is_directory]


class Checker:
    def __init__(self, analyser: Analyser, machine: Machine, targets: Sequence[AnalysedTarget], scans: Scans) -> None:
        self._analyser = analyser
        self._scans = scans
        self._build_files = BuildFiles()
        self._type_deps = {target: self._analyse_type_deps(context_of(target)) for target in targets}
        self._offers = ProvidedByTargets(analyser)
        for_types = (dep for deps in self._type_deps.values() if isinstance(deps, list) for dep in deps)
        self._offers.survey([*targets, *for_types])
        self._world = World(self._offers, ExternalModules(machine), ModuleOwners(analyser.loader), scans.names_in)

    def check(self, target: AnalysedTarget, report_unused: bool) -> Iterator[Finding]:
        context = context_of(target)
        deps, type_deps = context.targets("deps"), self._type_deps[target]
        if isinstance(type_deps, BuildError) and not isinstance(type_deps, Unsupported):
            raise type_deps
        resolver = for_types = self._resolver(target, context, deps)
        if isinstance(type_deps, list) and type_deps:
            for_types = self._resolver(target, context, [*deps, *type_deps])

        imports: list[tuple[Import, str]] = []
        if "main_module" in context.rule.values and (main := context.attr("main_module")):
            imports.append((Import(main, "__main__", 0, context.rule.location, Necessity.OPTIONAL), ""))
            imports.append((Import(main, None, 0, context.rule.location, Necessity.REQUIRED), ""))
        sources = python_sources(context)
        for file in sources:
            found = self._scans.of(file)
            if isinstance(found, Scan):
                imports += ((each, file.runfiles_path) for each in found.imports)
            else:
                report_unused = False
                yield Finding(found.location or context.rule.location, found.message, found.hint or "")

        for wanted, importer in imports:
            lack = (for_types if wanted.need is Necessity.TYPES else resolver).resolve(wanted, importer)
            if lack and (real := self._unaliased(wanted)):
                lack = (for_types if wanted.need is Necessity.TYPES else resolver).resolve(real, importer)
            if lack is None or wanted.need is Necessity.OPTIONAL:
                continue
            # A type checker has stubs of its own, and pyi_deps that cannot be built here may supply anything.
            if wanted.need is Necessity.REQUIRED or (lack.remedy and isinstance(type_deps, list)):
                ignored = self._build_files.ignored_modules(context.rule)
                if not any(f"{lack.module}.".startswith(f"{each}.") for each in ignored):
                    problem = f"{target.label} imports {lack.module}, which no direct dep supplies"
                    fix, edit = self._fix(lack, wanted, context.rule)
                    yield Finding(wanted.location, problem, fix, target.label, lack.module, edit)
        if report_unused and sources and not any(isinstance(file.origin, Member) for file in context.files("srcs")):
            yield from self._unused(context, resolver.used | for_types.used)

    def _unaliased(self, wanted: Import) -> Import | None:
        for alias, real in sorted(self._analyser.default.configuration.prebuilt.aliases.items(), reverse=True):
            if not wanted.level and f"{wanted.module}.".startswith(f"{alias}."):
                return wanted._replace(module=real + wanted.module[len(alias) :])
        return None

    def _analyse_type_deps(self, context: RuleContext) -> list[AnalysedTarget] | BuildError:
        try:
            return [self._analyser.analyse(label) for label in context.labels("pyi_deps")]
        except BuildError as error:
            return error

    def _resolver(self, target: AnalysedTarget, context: RuleContext, deps: list[AnalysedTarget]) -> Resolver:
        offered = ProvidedModules()
        for offer in (*map(self._offers.whole, deps), self._offers.own(target)):
            offered.add(offer)
        return Resolver(self._world, target, context, offered)

    def _fix(self, lack: Lack, wanted: Import, rule: Rule) -> tuple[str, Edit | None]:
        """Returns the fix in words, and as an edit if adding a dep is all that it takes."""
        attribute, remedy = "pyi_deps" if wanted.need is Necessity.TYPES else "deps", lack.remedy
        where = f"the {attribute} of {rule.label} in {rule.location._replace(column=0)}"
        if remedy is None:
            return "found no target or package that has it: add one, or end the line with `# minibuild: ignore`", None
        if isinstance(remedy, Requirement):
            edit = self._edit(rule, attribute, remedy, adds=True)
            return f"add {edit.written} to {where}", edit
        if not remedy.owners:
            return f"no py_library lists {remedy.path}: add it to the srcs of {rule.label}, or of one of its deps", None
        suppliers = self._world.suppliers
        owner = suppliers.best(remedy.owners, rule.package.id)
        if owner is rule:
            return f"it is a file of {rule.label} itself: import it by its full name, or set `imports`", None
        fix = f"add {self._build_files.spell(owner.label, rule.package)} to {where}"
        if suppliers.is_visible(owner, rule.package.id):
            return fix, self._edit(rule, attribute, owner.label, adds=True)
        return f'{fix}, and "{rule.package.id}:__pkg__" to its visibility in {owner.location._replace(column=0)}', None

    def _edit(self, rule: Rule, attribute: str, dep: Label | Requirement, adds: bool) -> Edit:
        label = dep if isinstance(dep, Label) else None
        if label and label.repo_name == rule.label.repo_name:
            return Edit(rule, attribute, f'"{shortest(label, rule.package.id)}"', label, adds)
        return Edit(rule, attribute, self._build_files.spell(dep, rule.package), label, adds)

    def _unused(self, context: RuleContext, used: set[str | Requirement]) -> Iterator[Finding]:
        rule = context.rule
        for label in context.labels("deps"):
            offer = self._offers.whole(context.dependencies[label])
            offered: list[str | Requirement] = [*offer.modules, *offer.requirements]
            if not offered or offer.trees or not used.isdisjoint(offered) or any(map(_is_for_pytest, offered)):
                continue
            mention = self._build_files.mention(rule, label)
            if not mention.kept:
                problem = f"{rule.label} imports nothing of its dep {label}"
                fix, edit = "remove it, or end its line with `# keep`", self._edit(rule, "deps", label, adds=False)
                yield Finding(mention.location, problem, fix, rule.label, edit=edit, fails=False)


def _is_for_pytest(offered: str | Requirement) -> bool:
    """pytest, its plugins and a conftest.py act without being imported."""
    return offered.name.startswith("pytest") if isinstance(offered, Requirement) else offered.endswith("/conftest")
