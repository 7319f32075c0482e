"""Aspects: functions that visit the targets beneath a dependency, and add providers to what its user sees.

An aspect is applied just before the rule that asks for it runs. All that lies beneath is analysed by then, so the
walk needs only the context that each target was analysed in.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from minibuild.actions.artifacts import File
from minibuild.actions.depsets import EMPTY, union
from minibuild.analysis.context import Branches, RuleContext, context_of
from minibuild.analysis.providers import AnalysedTarget, Info, OutputGroupInfo, Provider
from minibuild.analysis.starlark_rules.ctx import Ctx, Groups
from minibuild.analysis.starlark_rules.views import Views
from minibuild.analysis.toolchains import ExecGroup
from minibuild.errors import BuildError
from minibuild.loading.attributes import LABEL_LIST, Attribute
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque
from minibuild.loading.targets import Rule
from minibuild.starlark import Depset, Value


@dataclass(frozen=True, eq=False, repr=False)
class Aspect(Value):
    type_name = "Aspect"

    function: Callable[..., object]
    along: tuple[str, ...]
    """The attributes that it propagates along."""
    attributes: Mapping[str, Attribute]
    required_providers: Groups
    provides: Groups
    requires: tuple[Aspect, ...]
    sees_other_aspects: bool
    follows_outputs: bool
    exec_groups: Mapping[str, ExecGroup]

    def follows(self, attribute: str) -> bool:
        return attribute in self.along or "*" in self.along


class _Use(NamedTuple):
    """An aspect with all that its result depends on, except the target."""

    aspect: Aspect
    parameters: tuple[tuple[str, object], ...]
    earlier: tuple[_Use, ...]
    """The aspects whose providers it sees."""


class _Added(NamedTuple):
    """What one aspect has made of one target."""

    providers: dict[Provider, Info]
    validations: Depset[File]
    """Its own there, and those of its visits beneath."""


def seen_from(user: RuleContext, attribute: str) -> Branches:
    """Returns the dependencies of an attribute, with the providers of the aspects that it asks for."""
    if not user.rule.rule_class.attributes[attribute].aspects:
        return user.split(attribute)
    uses: list[_Use] = []
    for aspect in user.rule.rule_class.attributes[attribute].aspects:
        if isinstance(aspect, Opaque):
            raise aspect.as_unsupported()
        assert isinstance(aspect, Aspect)
        uses.append(_use(aspect, user, uses))
    return _branches_with(tuple(uses), user, attribute)


def _branches_with(uses: tuple[_Use, ...], context: RuleContext, name: str) -> Branches:
    def seen(found: Mapping[Label, AnalysedTarget], label: Label) -> AnalysedTarget:
        if label not in found:  # The rule reads it as it was loaded, so it has no providers.
            return AnalysedTarget(context.environment.loader.target(label))
        return _with(uses, found[label])

    labels = list(context.labels(name))
    return {key: {label: seen(found, label) for label in labels} for key, found in context.split(name).items()}


def _with(uses: tuple[_Use, ...], target: AnalysedTarget) -> AnalysedTarget:
    if not uses:
        return target
    if uses not in target.with_aspects:
        providers, validations = dict(target.providers), [target.validations]
        for use in dict.fromkeys(inner for outer in uses for inner in (*outer.earlier, outer)):
            added = _added(use, target)
            validations.append(added.validations)
            for provider, info in added.providers.items():
                if provider is OutputGroupInfo and provider in providers:
                    info = OutputGroupInfo.instance(providers[provider].values | info.values)
                elif provider in providers:
                    raise BuildError(f"an aspect gives {target.label} a {provider.name}, which it has already")
                providers[provider] = info
        target.with_aspects[uses] = replace(target, providers=providers, validations=union((), validations))
    seen: AnalysedTarget = target.with_aspects[uses]
    return seen


def _added(use: _Use, root: AnalysedTarget) -> _Added:
    """Visits dependencies first, on a stack of its own, since their chains can be deeper than Python's."""
    first = _visited(use.aspect, root)
    if first is None:
        return _Added({}, EMPTY)
    pending = [first]
    while pending:
        target = pending.pop()
        if use in target.with_aspects:
            continue
        context = context_of(target)
        followed = dict.fromkeys(name for name, _ in context.all_labels() if use.aspect.follows(name))
        visited = [_visited(use.aspect, dependency) for name in followed for dependency in context.targets(name)]
        if waiting := [other for other in visited if other and use not in other.with_aspects]:
            pending += (target, *waiting)
            continue
        try:
            validations = [_known(use, other).validations for other in visited if other]
            providers = _apply(use, target, context)
            if (groups := providers.get(OutputGroupInfo)) and "_validation" in groups.values:
                validations.append(groups.get("_validation"))
            target.with_aspects[use] = _Added(providers, union((), validations))
        except BuildError as error:
            target.with_aspects[use] = error
            raise
    return _known(use, first)


def _known(use: _Use, target: AnalysedTarget) -> _Added:
    added: _Added | BuildError = target.with_aspects[use]
    if isinstance(added, BuildError):
        raise added
    return added


def _visited(aspect: Aspect, target: AnalysedTarget) -> AnalysedTarget | None:
    """Returns the rule that an aspect visits when it comes to a target, if it visits any."""
    if aspect.follows_outputs and target.maker:
        target = target.maker
    wanted = not aspect.required_providers or any(all(p in target for p in g) for g in aspect.required_providers)
    return target if wanted and isinstance(target.target, Rule) else None


def _apply(use: _Use, target: AnalysedTarget, analysed_in: RuleContext) -> dict[Provider, Info]:
    aspect, rule, context = use.aspect, analysed_in.rule, analysed_in.for_aspect()

    def branches_of(name: str) -> Branches:
        return _branches_with((use,) if aspect.follows(name) else (), context, name)

    def value_of(name: str) -> object:
        if name != "aspect_hints":
            return context.attr(name)
        # Only an aspect reads these, so they are analysed only here.
        hints = Attribute(LABEL_LIST)
        value = hints.convert(context.attr(name) or [], rule.package.label)
        return [context.environment.analyse(label) for label in context.environment.chosen(value, hints)]

    ctx = Ctx(
        context,
        Views.of_defaults(aspect.attributes, dict(use.parameters), context),
        aspect.exec_groups,
        visited=Views(rule.rule_class.attributes, value_of, branches_of, rule.kind),
    )
    providers = ctx.call(aspect.function, _with(use.earlier, target), ctx, promised=aspect.provides)
    context.check_for_cycles()
    context.finish()
    return providers


def _use(aspect: Aspect, user: RuleContext, before: Iterable[_Use]) -> _Use:
    """An aspect's public attributes take their values from the rule that asks for it."""
    parameters = []
    for name, attribute in aspect.attributes.items():
        if name[0] != "_" and name in user.rule.rule_class.attributes:
            if not isinstance(value := user.attr(name), str | int):
                raise BuildError(f"'{name}' is a parameter of an aspect, and must be a string, an integer or a bool")
            parameters.append((name, attribute.checked(value)))
    earlier = [*(before if aspect.sees_other_aspects else ()), *(_use(other, user, ()) for other in aspect.requires)]
    return _Use(aspect, tuple(parameters), tuple(inner for outer in earlier for inner in (*outer.earlier, outer)))
