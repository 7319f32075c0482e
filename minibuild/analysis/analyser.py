"""Walks the graph of targets, and calls each rule's implementation once its dependencies are analysed.

A node of the graph is a label in a configuration. Chains of dependencies can be thousands deep, so the walk keeps its
own stack. The work on one node is a generator: it yields each label or node that it needs, and is resumed with that
target or with its error.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from minibuild.actions.artifacts import Executable, File, Invocation, Placement, Runfiles, Source, merge_runfiles
from minibuild.actions.depsets import Fold, gather, union
from minibuild.analysis.configuration import ChangedSettings, Configuration
from minibuild.analysis.context import Branches, RuleContext
from minibuild.analysis.edges import EdgeError, check_fit
from minibuild.analysis.environment import AnalysisEnvironment, InstalledFiles, NotInstalled, StandIns
from minibuild.analysis.expansion import Expander
from minibuild.analysis.providers import AnalysedTarget, OutputGroupInfo, RunEnvironmentInfo
from minibuild.analysis.repo_mapping import RepoMappings
from minibuild.analysis.select import condition_of, decide
from minibuild.analysis.toolchains import ExecGroup, Toolchains
from minibuild.analysis.transitions import environments_of
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.attributes import ANY, LABEL_LIST, Role
from minibuild.loading.dependencies import EVERYTHING, WHOLE_TREE, names_in
from minibuild.loading.labels import DEFAULT_CONDITION, Label
from minibuild.loading.loader import Loader
from minibuild.loading.rule_class import SETTING_DEFAULT
from minibuild.loading.select import Select
from minibuild.loading.sources import FileKind
from minibuild.loading.targets import OutputFile, Rule, SourceFile
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset

MAX_SHARDS = 50
_MOST_CONFIGURATIONS = 2000


class Node(NamedTuple):
    label: Label
    environment: AnalysisEnvironment
    """Stands for its configuration."""
    settled: bool = False
    """Whether the rule's own transition led here, and would lead further if it were applied again."""


_Work = Generator[Label | Node, AnalysedTarget, AnalysedTarget]


class Analyser:
    def __init__(
        self,
        loader: Loader,
        configuration: Configuration,
        installed: InstalledFiles,
        make_stand_ins: Callable[[AnalysisEnvironment], StandIns | None],
    ) -> None:
        self.loader = loader
        self._dependencies = loader.dependencies

        @cache
        def environment(changed: ChangedSettings) -> AnalysisEnvironment:
            if environment.cache_info().currsize >= _MOST_CONFIGURATIONS:
                hint = "look for a cycle of dependencies, or a split beneath a split, that keeps changing a setting"
                raise BuildError(f"transitions have made {_MOST_CONFIGURATIONS} configurations", hint=hint)
            derived = configuration.with_changes(changed)
            return AnalysisEnvironment(loader, derived, installed, self.analyse, environment, make_stand_ins)

        self._environment = environment
        self._results: dict[tuple[Label, AnalysisEnvironment, bool], AnalysedTarget | BuildError] = {}
        self._working: dict[Node, _Work] = {}
        """The stack of the walk, in order."""
        self._bin_folders: Fold[File, frozenset[str]] = gather(lambda file: filter(None, [file.bin_folder]))
        self.default = self._environment(())
        """That of the command line's own configuration."""

    @property
    def analysed(self) -> list[AnalysedTarget]:
        return [result for result in self._results.values() if isinstance(result, AnalysedTarget)]

    def analyse(self, root: Label, environment: AnalysisEnvironment | None = None) -> AnalysedTarget:
        floor, dependencies = len(self._working), self._dependencies
        answer, asker = self._request(Node(root, environment or self.default)), dependencies.current
        try:
            while len(self._working) > floor:
                node, work = next(reversed(self._working.items()))
                dependencies.current = node.label
                try:
                    if answer is None:
                        needed = next(work)
                    else:
                        needed = work.throw(answer) if isinstance(answer, BuildError) else work.send(answer)
                except StopIteration as done:
                    answer = self._results[node] = done.value
                except BuildError as error:
                    answer = error.with_traceback(None)
                    if error.location:
                        self._results[node] = error
                else:
                    answer = self._request(needed if isinstance(needed, Node) else Node(needed, node.environment))
                    continue
                del self._working[node]
        except NotInstalled:
            while len(self._working) > floor:  # The unfinished nodes start afresh next time.
                self._working.popitem()
            raise
        finally:
            dependencies.current = asker
        if isinstance(answer, BuildError):
            raise answer
        assert answer is not None
        return answer

    def _request(self, node: Node) -> AnalysedTarget | BuildError | None:
        """Returns what is known of a node, or None after putting its work on the stack."""
        self._dependencies.add(node.label)
        if node in self._working:
            stack = list(self._working)
            labels = [each.label for each in (*stack[stack.index(node) :], node)]
            return BuildError("dependencies form a cycle: " + " -> ".join(map(str, labels)))
        known = self._results.get(node)
        if known is None:
            self._working[node] = self._work(*node)
        return known

    def _work(self, label: Label, environment: AnalysisEnvironment, settled: bool) -> _Work:
        target = self.loader.target(label)
        if target.label is not label:
            return (yield target.label)
        if isinstance(target, SourceFile):  # It is the same in every configuration.
            if environment is not self.default:
                return (yield Node(label, self.default))
            return AnalysedTarget(target, Depset((self._source(target),)))
        if isinstance(target, OutputFile):
            maker = yield target.rule.label
            return AnalysedTarget(target, Depset(((maker.outputs or {})[label],)), maker=maker)
        if not isinstance(target, Rule):
            return AnalysedTarget(target)
        transition, other = target.rule_class.transition, environment
        try:
            if transition and not settled and not target.unsupported:
                other = self._environment(transition(target, environment))
            if not transition or other is environment:
                return (yield from self._work_on_rule(target, environment))
            settled = transition(target, other) != other.configuration.changed_settings
        except Unsupported as unsupported:
            further = unsupported.reached_from(label)
            further.location = further.location or target.location
            raise further from None
        except BuildError as error:
            if error.location is None:
                error.location = target.location
                if not isinstance(error, EdgeError):
                    error.message = f"in {target.kind} {label}: {error.message}"
            raise
        return (yield Node(label, other, settled))

    def _work_on_rule(self, rule: Rule, environment: AnalysisEnvironment) -> _Work:
        if rule.rule_class.precondition:
            rule.rule_class.precondition(rule, environment)
        if rule.unsupported:
            raise rule.unsupported.copy()
        chosen: dict[str, object] = {}
        dependencies: dict[Label, AnalysedTarget] = {}
        branches: dict[str, Branches] = {}
        attributes, stand_ins = rule.rule_class.attributes, environment.stand_ins
        # Compatibility comes first: the other attributes of an incompatible target may have no value at all.
        for name in sorted(rule.values, key="target_compatible_with".__ne__) if rule.rule_class.implementation else ():
            attribute, value = attributes[name], rule.values[name]
            overridden = name == SETTING_DEFAULT and rule.label in environment.settings.given
            if overridden:
                value = chosen[name] = environment.settings.value(rule)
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
            if attribute.transition is not None:
                branches[name] = yield from _branches(rule, name, value, environment)
                continue
            for label in attribute.type.labels(value):
                if stand_ins and stand_ins.may_stand_in(label, rule, name):
                    dependency = yield from stand_ins.dependency(label, rule)
                else:
                    self._dependencies.add(label)
                    known = self._results.get((label, environment, False))
                    dependency = known if isinstance(known, AnalysedTarget) else (yield label)
                dependencies[label] = dependency
                _check_edge(rule, name, label, dependency, None if overridden else environment)
            if name == "target_compatible_with":
                _check_compatibility(dependencies.values())
        context = RuleContext(environment, rule, chosen, dependencies, branches)
        # An implementation may fill caches that other rules use, so what it reads counts for them all.
        self._dependencies.current = EVERYTHING
        result = _implement(context)
        self._dependencies.current = rule.label
        if result.context is context and result.program:
            self._complete_program(context, result, result.program)
        return result

    def _complete_program(self, context: RuleContext, result: AnalysedTarget, program: Executable) -> None:
        parts = [result.runfiles, context.environment.shared(RepoMappings).for_program(result.runfiles)]
        if self._environment.cache_info().currsize > 1 and len(self._bin_folders(result.runfiles.files)) > 1:
            parts.append(_resolve_clashes(context, result.runfiles))
        result.runfiles = merge_runfiles((program.executable,), parts)
        is_own = program.executable.path in context.declared
        workspace_name = context.environment.workspace_name if is_own else None
        result.program = replace(program, runfiles=result.runfiles, workspace_name=workspace_name)
        result.invocation = _invocation(context, result, result.program)

    def _source(self, target: SourceFile) -> File:
        label, repository = target.label, target.package.repository
        path = label.package if label.name == "." else label.path
        absolute = repository.absolute(path)
        kind = repository.sources.kind(absolute)
        if kind is None:
            if unsupported := target.package.why_unsupported(label.name):
                raise unsupported.reached_from(label)
            folder, _, name = path.rpartition("/")
            hint = did_you_mean(name, repository.listing(folder)) or did_you_mean(label.name, target.package.targets)
            problem = f"{label} is neither a target nor a file: {repository.shown(path)} does not exist"
            raise BuildError(problem, target.location, hint)
        if kind is not FileKind.FILE:
            self._dependencies.add(names_in(absolute, WHOLE_TREE))
        return File(label, path, "", self.default.workspace_name, Source(absolute), kind is not FileKind.FILE)


def _branches(
    rule: Rule, name: str, value: object, environment: AnalysisEnvironment
) -> Generator[Node, AnalysedTarget, Branches]:
    """Analyses the dependencies of an attribute in each configuration that its transition leads to."""
    attribute = rule.rule_class.attributes[name]
    labels = list(attribute.type.labels(value))
    branches: dict[str | None, dict[Label, AnalysedTarget]] = {}
    for key, other in environments_of(attribute, rule, environment).items() if labels else ():
        found = branches[key] = {}
        for label in labels:
            if other.stand_ins and other.stand_ins.may_stand_in(label, rule, name):
                found[label] = yield from _within(other, other.stand_ins.dependency(label, rule))
            else:
                found[label] = yield Node(label, other)
            _check_edge(rule, name, label, found[label], environment)
    return branches


def _within(
    environment: AnalysisEnvironment, work: Generator[Label, AnalysedTarget, AnalysedTarget]
) -> Generator[Node, AnalysedTarget, AnalysedTarget]:
    """Does some work with the labels that it needs taken from another configuration."""
    try:
        label = next(work)
        while True:
            try:
                answer = yield Node(label, environment)
            except BuildError as error:
                label = work.throw(error)
            else:
                label = work.send(answer)
    except StopIteration as done:
        result: AnalysedTarget = done.value
        return result


def _check_edge(
    rule: Rule, name: str, label: Label, dependency: AnalysedTarget, environment: AnalysisEnvironment | None
) -> None:
    """Without an environment, access is not checked."""
    if environment:
        environment.edges.check_access(rule, name, label, dependency)
    try:
        check_fit(rule.rule_class.attributes[name], label, dependency)
    except BuildError as error:
        raise _in_attribute(error, name) from None


def _in_attribute(error: BuildError, name: str) -> BuildError:
    if not isinstance(error, Unsupported):
        error.message = f"in attribute '{name}': {error.message}"
    return error


def _check_compatibility(constraints: Iterable[AnalysedTarget]) -> None:
    if unmet := [str(constraint.label) for constraint in constraints if not condition_of(constraint).get("holds")]:
        raise Unsupported(
            f"it is incompatible with this platform, which lacks {', '.join(unmet)}",
            hint="if this machine has that, name a platform that says so with --platforms=LABEL",
        )


def _implement(context: RuleContext) -> AnalysedTarget:
    rule_class = context.rule.rule_class
    if rule_class.implementation is None:
        raise Unsupported(f"minibuild does not build {rule_class.name} targets")
    if rule_class.home is None and context.rule.values.get("exec_compatible_with") and rule_class.name != "toolchain":
        _warn_of_execution_platform(context)
    result = rule_class.implementation(context)
    assert isinstance(result, AnalysedTarget)
    if result.target is not context.rule or result.context:
        return result  # An alias, or the same target in another configuration.
    context.finish()
    validations = [target.validations for target in context.validated()]
    if (groups := result.providers.get(OutputGroupInfo)) and "_validation" in groups.values:
        validations.append(groups.get("_validation"))
    result.validations = union((), validations)
    result.outputs, result.context = context.outputs, context
    if rule_class.test:
        result.exec_properties = context.exec_properties
        if context.attr("shard_count") < -1:
            raise BuildError(f"shard_count is {context.attr('shard_count')}, and must not be negative")
        result.shard_count = max(context.attr("shard_count"), 0)
        if result.shard_count > MAX_SHARDS:
            raise BuildError(f"shard_count is {result.shard_count}, and may be at most {MAX_SHARDS}")
    return result


def _warn_of_execution_platform(context: RuleContext) -> None:
    """Built-in rules run here whatever they ask for, since such constraints mostly describe a remote cluster."""
    try:
        constraints = LABEL_LIST.convert(context.rule.values["exec_compatible_with"], context.rule.package.label)
        context.environment.shared(Toolchains).check(ExecGroup(constraints=constraints))
    except BuildError as error:
        problem = f"exec_compatible_with is not met, and its targets are run all the same: {error.message}"
        hint = "if this machine suits, name a platform that says so with --extra_execution_platforms"
        context.environment.loader.messages.warn(None, f"{problem}\n  {hint}")


def _resolve_clashes(context: RuleContext, runfiles: Runfiles) -> Runfiles:
    """Runfiles have one place for a file that is built in two configurations. The program's own version gets it."""
    generated = [file for file in runfiles.files.to_list() if file.bin_folder]
    own = {file.short_path: file for file in generated if file.bin_folder == context.bin_folder}
    folders: dict[str, str] = {}
    clashes = sorted(
        {f.short_path for f in generated if folders.setdefault(f.short_path, f.bin_folder) != f.bin_folder}
    )
    # A rule that wraps a tool often has a file both ways, and its author cannot help that.
    folders.clear()
    others = (f for f in generated if "-exec-" not in f.bin_folder)
    if told := sorted({f.short_path for f in others if folders.setdefault(f.short_path, f.bin_folder) != f.bin_folder}):
        more = f" and {len(told) - 1} more files" if len(told) > 1 else ""
        problem = f"the runfiles of {context.label} need {told[0]}{more} in two configurations, and can hold only one"
        hint = "a program among its data reads this target's version: give both the same python_version and settings"
        context.environment.loader.messages.warn(context.rule.location, f"{problem}\n  {hint}")
    return Runfiles(symlinks=union([Placement(path, own[path]) for path in clashes if path in own], ()))


def _invocation(context: RuleContext, result: AnalysedTarget, program: Executable) -> Invocation:
    written = context.attr("args") if context.rule.rule_class.executable else ()
    args = Expander(context, location_means="rootpath").words(written, "args") if written else ()
    info = result.providers.get(RunEnvironmentInfo)
    if info is None:
        return Invocation(program, args, {}, ())
    return Invocation(program, args, dict(info.get("environment")), tuple(info.get("inherited_environment")))
