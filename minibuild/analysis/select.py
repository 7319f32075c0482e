"""Deciding a `select`, once its conditions are analysed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from minibuild.analysis.providers import AnalysedTarget, ConditionInfo, Info
from minibuild.errors import BuildError
from minibuild.loading.attributes import Attribute
from minibuild.loading.labels import DEFAULT_CONDITION, Label
from minibuild.loading.select import Choice, Select
from minibuild.loading.unsupported import Unsupported


def decide(value: Select, attribute: Attribute, conditions: Mapping[Label, AnalysedTarget]) -> object:
    parts: list[Any] = [_choose(part, conditions) if isinstance(part, Choice) else part for part in value.parts]
    for part in parts:
        if isinstance(part, Unsupported):
            raise part.copy()
    if len(parts) == 1 and parts[0] is None:
        if attribute.mandatory:
            raise BuildError("the select chose None, but the attribute needs a value")
        return attribute.fallback
    fallback: Any = attribute.fallback
    total, *others = (fallback if part is None else part for part in parts)
    for part in others:
        total = total | part if isinstance(total, dict) else total + part
    return attribute.checked(total)


def condition_of(target: AnalysedTarget) -> Info:
    if ConditionInfo not in target.providers:
        hint = "name a config_setting or a constraint_value"
        raise BuildError(f"{target.label} is a {target.target.kind}, and cannot be a condition", hint=hint)
    return target.providers[ConditionInfo]


def _choose(choice: Choice, conditions: Mapping[Label, AnalysedTarget]) -> object:
    labels = [label for label in choice.branches if isinstance(label, Label) and label is not DEFAULT_CONDITION]
    infos = {label: condition_of(conditions[label]) for label in labels}
    holding = {label: info.get("requirements") for label, info in infos.items() if info.get("holds")}
    most_specific = [label for label, own in holding.items() if not any(own < other for other in holding.values())]
    if not most_specific:
        if DEFAULT_CONDITION in choice.branches:
            return choice.branches[DEFAULT_CONDITION]
        problem = choice.no_match_error or f"no condition of the select holds: {', '.join(map(str, labels))}"
        raise BuildError(problem, hint=None if choice.no_match_error else 'add a "//conditions:default" branch')
    first, *others = (choice.branches[label] for label in most_specific)
    if any(other != first for other in others):
        raise BuildError(
            f"the select is ambiguous, since these conditions all hold: {', '.join(map(str, most_specific))}",
            hint="add a branch for a condition that requires all of them",
        )
    return first
