"""Walks the graph of targets, and calls each rule's implementation once its dependencies are analysed.

Chains of dependencies can be thousands deep, so the walk keeps its own stack. The work on one target is a
generator: it yields the label of each target that it needs, and is resumed with that target or with its error.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from minibuild.actions.artifacts import Executable, File, Invocation, Source
from minibuild.actions.depsets import union
from minibuild.actions.installations import Unpack
from minibuild.actions.runfiles import merge_runfiles
from minibuild.analysis.configuration import Configuration
from minibuild.analysis.context import RuleContext
from minibuild.analysis.edges import EdgeError, Edges, check_fit
from minibuild.analysis.expansion import Expander
from minibuild.analysis.platforms import constraints_of, properties_of
from minibuild.analysis.providers import AnalysedTarget, OutputGroupInfo, RunEnvironmentInfo
from minibuild.analysis.repo_mapping import RepoMappings
from minibuild.analysis.select import condition_of, decide
from minibuild.analysis.settings import BuildSettings
from minibuild.analysis.starlark_rules.aspects import Aspects
from minibuild.builtins.pip.transitions import Transitions
from minibuild.builtins.protos import Protos
from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.attributes import ANY, Role
from minibuild.loading.labels import DEFAULT_CONDITION, MAIN, Label, PackageId, parse_label
from minibuild.loading.loader import Loader
from minibuild.loading.rule_class import SETTING_DEFAULT
from minibuild.loading.select import Select
from minibuild.loading.sources import FileKind
from minibuild.loading.targets import OutputFile, Rule, SourceFile
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset

if TYPE_CHECKING:
    from minibuild.builtins.prebuilt.stand_ins import Wheels

Work = Generator[Label, AnalysedTarget, AnalysedTarget]
MAX_SHARDS = 50


class Analyser:
    def __init__(
        self, loader: Loader, configuration: Configuration, warn: Callable[[Location, str], None], unpack: Unpack
    ) -> None:
        self.loader = loader
        self.unpack = unpack
        self.configuration = configuration
        self.workspace_name = loader.workspace.name
        self.output_owners: dict[str, Label] = {}
        self.settings = BuildSettings(loader, configuration.build_settings)
        self.contexts: dict[Label, RuleContext] = {}
        """What each rule was analysed in, which aspects come back to."""
        self.protos = Protos(self)
        self.aspects = Aspects(self)
        self.repo_mappings = RepoMappings(loader.workspace)
        self.repositories_in = self.repo_mappings.repositories_in
        self._transitions = Transitions(self)
        self._warn = warn
        self.edges = Edges(loader, configuration.check_visibility, warn)
        self._results: dict[Label, AnalysedTarget | BuildError] = {}
        self._working: dict[Label, Work] = {}
        """The stack of the walk, in order."""

    def under(self, configuration: Configuration) -> Analyser:
        """Returns an analyser for another configuration of the same command."""
        other = Analyser(self.loader, configuration, self._warn, self.unpack)
        other.contexts, other._transitions = self.contexts, self._transitions
        return other

    def analyse(self, root: Label) -> AnalysedTarget:
        floor = len(self._working)
        answer = self._request(root)
        while len(self._working) > floor:
            label, work = next(reversed(self._working.items()))
            try:
                if answer is None:
                    needed = next(work)
                else:
                    needed = work.throw(answer) if isinstance(answer, BuildError) else work.send(answer)
            except StopIteration as done:
                answer = self._results[label] = done.value
            except BuildError as error:
                answer = error.with_traceback(None)
                if error.location:
                    self._results[label] = error
            else:
                answer = self._request(needed)
                continue
            del self._working[label]
        if isinstance(answer, BuildError):
            raise answer
        assert answer is not None
        return answer

    @cached_property
    def wheels(self) -> Wheels | None:
        settings = self.configuration.prebuilt
        if not (settings.wheels or settings.replace):
            return None
        from minibuild.builtins.prebuilt.stand_ins import Wheels

        return Wheels(self, settings)

    @cached_property
    def platform_constraints(self) -> dict[Label, Label]:
        mapping = self.loader.workspace.main.mapping
        return constraints_of(parse_label(self.configuration.platform, PackageId(MAIN, ""), mapping), self.loader)

    @cached_property
    def platform_properties(self) -> dict[str, str]:
        text, mapping = self.configuration.execution_platform, self.loader.workspace.main.mapping
        return properties_of(parse_label(text, PackageId(MAIN, ""), mapping), self.loader) if text else {}

    def _request(self, label: Label) -> AnalysedTarget | BuildError | None:
        """Returns what is known of a target, or None after putting its work on the stack."""
        if label in self._working:
            stack = list(self._working)
            return BuildError(
                "dependencies form a cycle: " + " -> ".join(map(str, [*stack[stack.index(label) :], label]))
            )
        known = self._results.get(label)
        if known is None:
            self._working[label] = self._work(label)
        return known

    def _work(self, label: Label) -> Work:
        target = self.loader.target(label)
        if target.label is not label:
            return (yield target.label)
        if isinstance(target, SourceFile):
            return _file_target(target, self._source(target))
        if isinstance(target, OutputFile):
            outputs = (yield target.rule.label).outputs or {}
            return _file_target(target, outputs[label])
        if not isinstance(target, Rule):
            return AnalysedTarget(target)
        if (other := self._transitions.analyser_for(target, self)) is not self:
            return other.analyse(label)
        try:
            return (yield from self._work_on_rule(target))
        except Unsupported as obstacle:
            further = obstacle.reached_from(label)
            further.location = further.location or target.location
            raise further from None
        except BuildError as error:
            if error.location is None:
                error.location = target.location
                if not isinstance(error, EdgeError):
                    error.message = f"in {target.kind} {label}: {error.message}"
            raise

    def _work_on_rule(self, rule: Rule) -> Work:
        if rule.obstacle:
            raise rule.obstacle.copy()
        chosen: dict[str, object] = {}
        dependencies: dict[Label, AnalysedTarget] = {}
        attributes = rule.rule_class.attributes
        # Compatibility comes first: the other attributes of an incompatible target may have no value at all.
        for name in sorted(rule.values, key="target_compatible_with".__ne__) if rule.rule_class.implementation else ():
            attribute, value = attributes[name], rule.values[name]
            overridden = name == SETTING_DEFAULT and rule.label in self.settings.given
            if overridden:
                value = chosen[name] = self.settings.value(rule)
            if isinstance(value, Select) and attribute.type is not ANY:
                conditions = {}
                for label in value.conditions():
                    if isinstance(label, Label) and label is not DEFAULT_CONDITION:
                        conditions[label] = yield label
                try:
                    value = chosen[name] = decide(value, attribute, conditions)
                except BuildError as error:
                    raise _in_attribute(error, name) from None
            if attribute.type.role is not Role.DEPENDENCY or not attribute.analysed:
                continue
            for label in attribute.type.labels(value):
                if self.wheels and self.wheels.may_stand_in(label, rule, name):
                    dependency = yield from self.wheels.dependency(label, rule)
                else:
                    known = self._results.get(label)
                    dependency = known if isinstance(known, AnalysedTarget) else (yield label)
                dependencies[label] = dependency
                if not overridden:
                    self.edges.check_access(rule, name, label, dependency)
                try:
                    check_fit(attribute, label, dependency)
                except BuildError as error:
                    raise _in_attribute(error, name) from None
            if name == "target_compatible_with":
                _check_compatibility(dependencies.values())
        context = self.contexts[rule.label] = RuleContext(self, rule, chosen, dependencies)
        return _implement(context)

    def _source(self, target: SourceFile) -> File:
        label, repository = target.label, target.package.repository
        path = label.package if label.name == "." else label.path
        absolute = repository.absolute(path)
        kind = repository.sources.kind(absolute)
        if kind is None:
            if obstacle := target.package.why_unsupported(label.name):
                raise obstacle.reached_from(label)
            folder, _, name = path.rpartition("/")
            hint = did_you_mean(name, repository.listing(folder)) or did_you_mean(label.name, target.package.targets)
            problem = f"{label} is neither a target nor a file: {repository.shown(path)} does not exist"
            raise BuildError(problem, target.location, hint)
        return File(label, path, "", self.workspace_name, Source(absolute), kind is not FileKind.FILE)


def _in_attribute(error: BuildError, name: str) -> BuildError:
    if not isinstance(error, Unsupported):
        error.message = f"in attribute '{name}': {error.message}"
    return error


def _file_target(target: SourceFile | OutputFile, file: File) -> AnalysedTarget:
    return AnalysedTarget(target, Depset((file,)))


def _check_compatibility(constraints: Iterable[AnalysedTarget]) -> None:
    if unmet := [str(constraint.label) for constraint in constraints if not condition_of(constraint).get("holds")]:
        raise Unsupported(f"it is incompatible with this platform, which lacks {', '.join(unmet)}")


def _implement(context: RuleContext) -> AnalysedTarget:
    rule_class = context.rule.rule_class
    if rule_class.implementation is None:
        raise Unsupported(f"minibuild does not build {rule_class.name} targets")
    result = rule_class.implementation(context)
    assert isinstance(result, AnalysedTarget)
    if result.target is not context.rule:
        return result  # An alias.
    context.check_actions()
    validations = [target.validations for target in context.dependencies.values()]
    if (groups := result.providers.get(OutputGroupInfo)) and "_validation" in groups.values:
        validations.append(groups.get("_validation"))
    result.validations = union((), validations)
    result.outputs = context.outputs
    if result.program:
        mapping = context.analyser.repo_mappings.for_program(result.runfiles)
        result.runfiles = merge_runfiles((result.program.executable,), (result.runfiles, mapping))
        result.program = replace(result.program, runfiles=result.runfiles)
        result.invocation = _invocation(context, result, result.program)
    if rule_class.test:
        result.exec_properties = context.exec_properties
        if context.attr("shard_count") < -1:
            raise BuildError(f"shard_count is {context.attr('shard_count')}, and must not be negative")
        result.shard_count = max(context.attr("shard_count"), 0)
        if result.shard_count > MAX_SHARDS:
            raise BuildError(f"shard_count is {result.shard_count}, and may be at most {MAX_SHARDS}")
    return result


def _invocation(context: RuleContext, result: AnalysedTarget, program: Executable) -> Invocation:
    written = context.attr("args") if context.rule.rule_class.executable else ()
    args = Expander(context, location_means="rootpath").words(written, "args") if written else ()
    info = result.providers.get(RunEnvironmentInfo)
    if info is None:
        return Invocation(program, args, {}, ())
    return Invocation(program, args, dict(info.get("environment")), tuple(info.get("inherited_environment")))
