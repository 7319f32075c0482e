"""Toolchain resolution: for each type that a rule asks for, the first registered toolchain that suits the platforms.

Bazel reads every registered toolchain before it builds anything. Here the search starts when a target needs a type,
and ends at the first that suits. A registration that cannot be read is passed over, and named if it could have won.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from minibuild.analysis.configuration import HOST_PLATFORM
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.platforms import constraints_of, has_constraint
from minibuild.analysis.providers import AnalysedTarget, ToolchainInfo, ToolchainTypeInfo
from minibuild.analysis.registrations import Registration, Unread, registered
from minibuild.analysis.select import condition_of
from minibuild.errors import BuildError
from minibuild.loading.calls import Unreachable
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque
from minibuild.loading.patterns import Pattern
from minibuild.loading.repository import Provenance
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import UnreadablePackage, Unsupported
from minibuild.starlark import Value

_UNREADABLE = (Unsupported, Unreachable, UnreadablePackage)


@dataclass(frozen=True, repr=False)
class ToolchainRequirement(Value):
    type_name = "toolchain_type"
    fields = ("mandatory", "toolchain_type")

    toolchain_type: Label
    mandatory: bool = True


@dataclass(frozen=True, repr=False)
class ExecGroup(Value):
    """What some actions of a rule need of the platform that they run on."""

    type_name = "exec_group"

    toolchains: tuple[ToolchainRequirement, ...] = ()
    constraints: tuple[Label, ...] = ()
    is_partial: bool = False
    """Whether it also names types that are opaque."""
    unknown_constraint: Opaque | None = None


class _Search(NamedTuple):
    winner: Rule | None
    rejected: list[str]
    """Why each toolchain of the type before it does not suit."""
    unread: list[Unread]
    """What ranks before it, and may hold a toolchain of the type."""


class Toolchains:
    """Those of one configuration: get it from `environment.shared(Toolchains)`."""

    def __init__(self, environment: AnalysisEnvironment) -> None:
        self._environment = environment
        self._loader = environment.loader
        self._searches: dict[tuple[Label, Label, bool], _Search] = {}

    def check(self, group: ExecGroup) -> None:
        """Raises if no execution platform will do. That is an error even if the rule never uses its toolchains."""
        if group.constraints or group.unknown_constraint is not None or self._mandatory_types(group):
            self.platform_for(group)

    def platform_for(self, group: ExecGroup) -> Label:
        """Returns the first execution platform that has the constraints, and a toolchain of each mandatory type."""
        if group.unknown_constraint is not None:
            raise group.unknown_constraint.as_unsupported()
        types = self._mandatory_types(group)
        with self._loader.dependencies.scope(EVERYTHING):
            able = [name for name, has in self._platforms.items() if not self._lacking(has, group.constraints)]
            if not able:
                wanted = ", ".join(map(str, group.constraints))
                hint = "if this machine suits, name a platform that has them with --extra_execution_platforms"
                raise Unsupported(f"no execution platform has the constraints {wanted}", hint=hint)
            for platform in able:
                searches = [self._search(each, platform, True) for each in types]
                if all(search.winner for search in searches):
                    return platform
            raise next(self._none_suits(*pair) for pair in zip(types, searches, strict=True) if not pair[1].winner)

    def find(self, requirement: ToolchainRequirement, platform: Label | None = None) -> AnalysedTarget | None:
        """Returns the target that provides the ToolchainInfo, or None for an optional type that has none."""
        platform = platform or self.platform_for(ExecGroup((requirement,)))
        with self._loader.dependencies.scope(EVERYTHING):
            wanted = self.type_of(requirement.toolchain_type)
            search = self._search(wanted, platform, requirement.mandatory)
            if search.winner is None and requirement.mandatory:
                raise self._none_suits(wanted, search)
            if search.unread:
                self._warn_of_unread(wanted, search)
        if search.winner is None:
            return None
        found = self._environment.analyse(self._environment.decided(search.winner, "toolchain"))
        if ToolchainInfo not in found.providers:
            problem = f"the toolchain {search.winner.label} names {found.label}, which does not provide ToolchainInfo"
            raise BuildError(problem, search.winner.location, "return platform_common.ToolchainInfo() from its rule")
        return found

    def preferred(self, toolchain_type: Label) -> tuple[Rule | None, list[Unread]]:
        """Returns the first toolchain that suits, without analysing it, and what ranks before it and was not read."""
        with self._loader.dependencies.scope(EVERYTHING):
            search = self._search(self.type_of(toolchain_type), self.platform_for(ExecGroup()), False)
        return search.winner, search.unread

    def type_of(self, label: Label) -> Rule:
        """Follows aliases."""
        found = self._environment.analyse(label)
        if ToolchainTypeInfo not in found.providers or not isinstance(found.target, Rule):
            raise BuildError(f"{label} is a {found.target.kind}, where a toolchain_type is expected")
        return found.target

    def type_if_any(self, requirement: ToolchainRequirement) -> Rule | None:
        """Trouble with another repository's type is an error only for a rule that uses the toolchain."""
        try:
            return self.type_of(requirement.toolchain_type)
        except BuildError as error:
            if requirement.toolchain_type.repo_name or isinstance(error, Unsupported):
                return None
            raise

    def _mandatory_types(self, group: ExecGroup) -> list[Rule]:
        """Leaves those of lacking and bundled rule sets to `find`, since many rules name one that they never use."""
        known = (self.type_if_any(each) for each in group.toolchains if each.mandatory)
        return [rule for rule in known if rule and not _is_bundled(rule)]

    @cached_property
    def _platforms(self) -> dict[Label, Mapping[Label, Label]]:
        """The execution platforms in order, with their constraints. The host's is the last."""
        environment, loader = self._environment, self._loader
        host = environment.label((environment.configuration.flag("host_platform") or (HOST_PLATFORM,))[-1])
        machine = constraints_of(environment.label(HOST_PLATFORM), loader)
        found: dict[Label, Mapping[Label, Label]] = {}
        for registration in registered("execution_platforms", environment.configuration, loader):
            if isinstance(registration, Unread):
                loader.messages.warn(
                    None, f"the execution platform {registration.text} is not used: {registration.why}"
                )
                continue
            try:
                for rule in registration.rules("platform", loader):
                    has = constraints_of(rule.label, loader)
                    is_like_machine = all(has.get(setting, value) is value for setting, value in machine.items())
                    if is_like_machine or environment.configuration.execution_platform:
                        found.setdefault(rule.label, has)
            except _UNREADABLE as error:
                problem = f"the execution platform {registration.pattern.text} is not used: {error.message}"
                loader.messages.warn(registration.location, problem)
        return found | {host: constraints_of(host, loader)}

    def _search(self, wanted: Rule, platform: Label, mandatory: bool) -> _Search:
        """Repositories that have nothing to do with the type are fetched only if the build would fail otherwise."""
        key = (wanted.label, platform, mandatory)
        if key not in self._searches:
            search = self._search_once(wanted, platform, thorough=False)
            if mandatory and not search.winner:
                self._loader.workspace.find_all_registrations()
                search = self._search_once(wanted, platform, thorough=True)
            self._searches[key] = search
        return self._searches[key]

    def _search_once(self, wanted: Rule, platform: Label, thorough: bool) -> _Search:
        search, workspace = _Search(None, [], []), self._loader.workspace
        for registration in self._registrations(wanted):
            if isinstance(registration, Unread):
                if registration.is_likely or wanted.label.repo_name:  # Another's macro hardly knows the user's type.
                    search.unread.append(registration)
                continue
            text, repository = registration.pattern.text, registration.pattern.package.repository
            is_asked_for = thorough or registration.location is None
            is_tied = workspace.is_worth_reading(repository, wanted.label.repo_name)
            if not is_asked_for and not is_tied:
                search.unread.append(Unread(text, "it was not fetched, since nothing ties it to this type"))
                continue
            try:
                for rule in registration.rules("toolchain", self._loader):
                    if self._suits(rule, wanted, platform, search):
                        return _Search(rule, search.rejected, [each for each in search.unread if each.is_likely])
            except _UNREADABLE as error:
                workspace.sources.incomplete |= isinstance(error, Unreachable)
                advice = error.advice if isinstance(error, Unsupported | Unreachable) and is_tied else None
                search.unread.append(Unread(text, error.message.partition("\n")[0], advice=advice))
        return search

    def _registrations(self, wanted: Rule) -> Iterator[Registration | Unread]:
        yield from registered("toolchains", self._environment.configuration, self._loader, wanted.label.repo_name)
        if _is_bundled(wanted):  # A bundled rule set keeps its own toolchains beside their type.
            package = wanted.label.package_id
            yield Registration(Pattern(f"{package}:all", package, "all", is_wildcard=True), None)

    def _suits(self, rule: Rule, wanted: Rule, platform: Label, search: _Search) -> bool:
        """Adds to the search why a toolchain of this type does not suit, or why nobody can tell."""
        try:
            if not self._is_of_type(rule, wanted):
                return False
            if rule.unsupported:
                raise rule.unsupported.copy()
            problem = self._objection(rule, platform)
        except _UNREADABLE as error:
            search.unread.append(Unread(str(rule.label), error.message))
            return False
        except BuildError as error:
            error.location = error.location or rule.location
            raise
        if problem:
            search.rejected.append(f"{rule.label} {problem}")
        return not problem

    def _is_of_type(self, rule: Rule, wanted: Rule) -> bool:
        """It is taken to be if its type is opaque."""
        written = rule.values.get("toolchain_type")
        if not isinstance(written, Label) or written is wanted.label:
            return True
        # It may be an alias, but no repository is fetched to find that out.
        if not self._loader.workspace.is_worth_reading(written.repo_name, wanted.label.repo_name):
            return False
        try:
            return self.type_of(written) is wanted
        except _UNREADABLE:
            return False

    def _objection(self, rule: Rule, platform: Label) -> str | None:
        environment = self._environment
        target, runs_on = environment.platform_constraints, self._platforms[platform]
        needs = target.values() if rule.get("use_target_platform_constraints") else rule.get("exec_compatible_with")
        if lacking := self._lacking(target, rule.get("target_compatible_with")):
            return f"needs {lacking} of the target platform"
        if lacking := self._lacking(runs_on, list(needs)):
            return f"needs {lacking} of the execution platform"
        for setting in environment.decided(rule, "target_settings"):
            if not condition_of(environment.analyse(setting)).get("holds"):
                return f"needs the setting {setting}"
        return None

    def _lacking(self, platform: Mapping[Label, Label], constraints: Sequence[Label]) -> Label | None:
        return next((each for each in constraints if not has_constraint(platform, each, self._loader)), None)

    def _none_suits(self, wanted: Rule, search: _Search) -> BuildError:
        problem = f"no registered toolchain of the type {wanted.label} suits"
        file = "MODULE.bazel" if self._loader.workspace.uses_modules else "WORKSPACE"
        fix = f'add register_toolchains("//package:name") to {file}, or pass --extra_toolchains'
        if search.unread:
            text, why, _, advice = max(search.unread, key=lambda each: (each.is_likely, each.advice is not None))
            return Unsupported(f"{problem}, unless {text} has one, but {why}", hint=advice or fix)
        if _is_bundled(wanted):
            return Unsupported(f"minibuild has no toolchain of the type {wanted.label}", hint=fix)
        return BuildError(problem, hint="\n".join([*search.rejected, wanted.get("no_match_error") or fix]))

    def _warn_of_unread(self, wanted: Rule, search: _Search) -> None:
        chosen = search.winner.label if search.winner else "no toolchain"
        lines = [f"{chosen} is used for the type {wanted.label}, but Bazel might find another in:"]
        lines += [f"{each.text}: {each.why}" for each in dict.fromkeys(search.unread)]
        lines.append("to settle it, register the one that you mean first, or name it with --extra_toolchains")
        self._loader.messages.warn(wanted.location, "\n  ".join(lines))


def _is_bundled(rule: Rule) -> bool:
    return rule.package.repository.provenance is Provenance.BUNDLED
