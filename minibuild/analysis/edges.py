"""The checks on one dependency: visibility, testonly, deprecation, and whether its attribute takes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from minibuild.analysis.providers import AnalysedTarget, DefaultInfo, Provider
from minibuild.errors import BuildError, Location
from minibuild.loading.attributes import Attribute
from minibuild.loading.labels import PRIVATE, PUBLIC, Label, PackageId
from minibuild.loading.loader import Loader
from minibuild.loading.opaque import require_known
from minibuild.loading.rule_class import MACRO_HOME
from minibuild.loading.targets import OutputFile, PackageGroup, PackageSpec, Rule, Target
from minibuild.loading.unsupported import Unsupported

_T = TypeVar("_T")
_FORWARDERS = ("alias", "bind", "label_flag", "label_setting")


class EdgeError(BuildError):
    """Its message names both ends of the dependency already."""


class Edges:
    def __init__(self, loader: Loader, check_visibility: bool, warn: Callable[[Location, str], None]) -> None:
        self._loader = loader
        self._check_visibility = check_visibility
        self._warn = warn

    def check_access(self, rule: Rule, attribute: str, label: Label, dependency: AnalysedTarget) -> None:
        """`label` is what the rule wrote. For an alias, `dependency` is the target that it stands for."""
        named = dependency.target if dependency.target.label is label else self._loader.target(label)
        crosses = label.package_id != rule.label.package_id
        checked = crosses and self._check_visibility and rule.kind != "bind"
        if checked and not _any(partial(self.is_visible, named), _viewers(rule, attribute)):
            same_repository = label.repo_name == rule.label.repo_name
            user = Label(rule.label.package_id, "__pkg__")
            place = Location(named.location.file, named.location.line)
            how = "its visibility" if isinstance(named, (Rule, OutputFile)) else "the visibility of an exports_files"
            raise EdgeError(
                f"{rule.label} depends on {label}, which is not visible to it",
                hint=f'add "{user if same_repository else PUBLIC}" to {how} in {place}',
            )
        for target in (named,) if named is dependency.target else (named, dependency.target):
            owner = target.rule if isinstance(target, OutputFile) else target
            if not isinstance(owner, Rule):
                continue
            if owner.get("testonly") and not rule.get("testonly") and rule.kind not in _FORWARDERS:
                hint = f"set testonly = True on {rule.label}, or remove the dependency"
                raise EdgeError(f"{rule.label} is not testonly, but depends on {label}, which is", hint=hint)
            if crosses and (advice := owner.get("deprecation")) and not rule.get("deprecation"):
                self._warn(rule.location, f"{rule.label} depends on {label}, which is deprecated: {advice}")

    def is_visible(self, target: Target, user: PackageId) -> bool:
        if isinstance(target, PackageGroup):
            return True
        return user == target.label.package_id or _any(
            lambda label: label is PUBLIC or self._admits(target, label, user, ()), target.visibility
        )

    def _admits(self, owner: Target, entry: Label, user: PackageId, including: tuple[Label, ...]) -> bool:
        """A bad entry is reported at `owner`, which lists it, and not at the target that happens to depend on it."""
        if entry is PRIVATE or entry in including:
            return False
        require_known(entry.name)
        if entry.name in ("__pkg__", "__subpackages__"):
            return PackageSpec(entry.package_id, recursive=entry.name == "__subpackages__").covers(user)
        group = self._group(owner, entry)
        covering = [spec for spec in group.specs if spec.covers(user)]
        if covering and not any(spec.negated for spec in covering):
            return True
        return _any(lambda included: self._admits(group, included, user, (*including, entry)), group.includes)

    def _group(self, owner: Target, entry: Label) -> PackageGroup:
        try:
            group = self._loader.target(entry)
            if not isinstance(group, PackageGroup):
                raise BuildError(f"{entry} is a {group.kind}, not a package_group")
        except BuildError as error:
            if error.location or isinstance(error, Unsupported):
                raise
            if entry.package_id == PUBLIC.package_id:
                error = BuildError(f"there is no {entry}", hint=f'write "{PUBLIC}" or "{PRIVATE}"')
            hint = error.hint or f'write "{Label(entry.package_id, "__pkg__")}" for a package'
            raise BuildError(f"in the visibility of {owner.label}: {error.message}", owner.location, hint) from None
        return group


def _any(admits: Callable[[_T], bool], candidates: Iterable[_T]) -> bool:
    """One candidate that surely admits settles the question, whatever is unknown about the others."""
    unknown = None
    for candidate in candidates:
        try:
            if admits(candidate):
                return True
        except Unsupported as unsupported:
            unknown = unknown or unsupported
    if unknown:
        raise unknown
    return False


def _viewers(rule: Rule, attribute: str) -> list[PackageId]:
    """Returns the packages that a dependency may be visible to: the target's, and those of the code that named it."""
    homes = (rule.values.get(MACRO_HOME), rule.rule_class.home if attribute[0] == "_" else None)
    return [rule.label.package_id, *(home for home in homes if isinstance(home, PackageId))]


def check_fit(attribute: Attribute, label: Label, dependency: AnalysedTarget) -> None:
    """Checks that a dependency is of a kind that the attribute takes."""
    allowed = attribute.allow_files
    if isinstance(dependency.target, PackageGroup):
        raise BuildError(f"{label} is a package group, which belongs only in a visibility")
    if not isinstance(dependency.target, Rule):
        if allowed is False:
            raise BuildError(f"{label} is a {dependency.target.kind}, where a rule is expected")
    elif not attribute.aspects:  # They may add providers, so the check waits for them.
        check_providers(attribute, label, dependency)
    if isinstance(allowed, tuple) and not (attribute.providers and isinstance(dependency.target, Rule)):
        files = dependency.files.to_list()
        if files and not any(file.is_directory or file.path.endswith(allowed) for file in files):
            raise BuildError(f"{label} has no file that ends in {' or '.join(allowed)}")
    if attribute.single_file and len(dependency.files.to_list()) != 1:
        raise BuildError(f"{label} must stand for exactly one file")
    if attribute.executable and not dependency.program and len(dependency.files.to_list()) != 1:
        raise BuildError(f"{label} is not executable")


def check_providers(attribute: Attribute, label: Label, dependency: AnalysedTarget) -> None:
    """A rule fits if it is of an allowed kind, or has the providers."""
    kind, kinds = dependency.target.kind, attribute.allow_rules
    if not isinstance(dependency.target, Rule) or kind in kinds:
        return
    if attribute.providers and not any(_provides(dependency, group) for group in attribute.providers):
        wanted = " or ".join(" and ".join(str(getattr(p, "name", p)) for p in group) for group in attribute.providers)
        raise BuildError(f"{label} is a {kind}, which does not provide {wanted}")
    if kinds and not attribute.providers:
        raise BuildError(f"{label} is a {kind}, where a {' or '.join(kinds)} is expected")


def _provides(target: AnalysedTarget, group: Sequence[object]) -> bool:
    return all(p in target.providers or p is DefaultInfo or not isinstance(p, Provider) for p in group)
