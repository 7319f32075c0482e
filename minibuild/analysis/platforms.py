"""The constraints and properties of a platform, read from its targets before any condition is analysed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from minibuild.errors import BuildError
from minibuild.loading.labels import Label
from minibuild.loading.loader import Loader
from minibuild.loading.targets import Rule

_IGNORED = {
    "flags": "put them in .bazelrc, under the same --config as the platform",
    "required_settings": "name the platform only where they hold, with --extra_execution_platforms",
}
"""Attributes that would change the outcome, each with what to do instead."""


def constraints_of(platform: Label, loader: Loader) -> dict[Label, Label]:
    """Maps each constraint_setting to the platform's value for it, or else its parents'."""
    constraints: dict[Label, Label] = {}
    for rule in _lineage(platform, loader):
        for name in filter(rule.get, _IGNORED):
            problem = f"ignoring the {name} of the platform {rule.label}: Bazel's outcome may differ"
            loader.messages.warn(rule.location, f"{problem}\n  {_IGNORED[name]}")
        for value in (_follow(value, "constraint_value", loader) for value in rule.get("constraint_values")):
            setting = _follow(value.get("constraint_setting"), "constraint_setting", loader)
            constraints.setdefault(setting.label, value.label)
    return constraints


def has_constraint(platform: Mapping[Label, Label], constraint: Label, loader: Loader) -> bool:
    """`platform` is from `constraints_of`. Where it names no value, it has the setting's default."""
    value = _follow(constraint, "constraint_value", loader)
    setting = _follow(value.get("constraint_setting"), "constraint_setting", loader)
    return platform.get(setting.label, setting.get("default_constraint_value")) is value.label


def properties_of(platform: Label, loader: Loader) -> dict[str, str]:
    """Returns its exec_properties, over those of its parents."""
    properties: dict[str, str] = {}
    for rule in _lineage(platform, loader):
        if rule.unsupported or not isinstance(own := rule.get("exec_properties"), Mapping):
            raise BuildError(f"cannot tell the exec_properties of {rule.label}", rule.location)
        properties = {**own, **properties}
    return properties


def _lineage(platform: Label, loader: Loader) -> Iterator[Rule]:
    lineage = [platform]
    for label in lineage:
        yield (rule := _follow(label, "platform", loader))
        lineage += [parent for parent in rule.get("parents") if parent not in lineage]


def _follow(label: Label, kind: str, loader: Loader) -> Rule:
    target = loader.actual(label)
    if isinstance(target, Rule) and target.package.is_opaque(target) and target.unsupported:
        raise target.unsupported.copy()
    if not isinstance(target, Rule) or target.kind != kind:
        raise BuildError(f"{label} is a {target.kind}, where a {kind} is expected", target.location)
    return target
