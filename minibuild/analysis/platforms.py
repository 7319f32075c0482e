"""The constraints of a platform, read from its targets before any condition is analysed."""

from __future__ import annotations

from minibuild.errors import BuildError
from minibuild.loading.labels import Label
from minibuild.loading.loader import Loader
from minibuild.loading.targets import Rule

_MAX_LINKS = 100


def constraints_of(platform: Label, loader: Loader) -> dict[Label, Label]:
    """Maps each constraint_setting to the platform's value for it, or else its parents'."""
    constraints: dict[Label, Label] = {}
    lineage = [platform]
    for label in lineage:
        rule = _follow(label, "platform", loader)
        for value in (_follow(value, "constraint_value", loader) for value in rule.get("constraint_values")):
            setting = _follow(value.get("constraint_setting"), "constraint_setting", loader)
            constraints.setdefault(setting.label, value.label)
        lineage += [parent for parent in rule.get("parents") if parent not in lineage]
    return constraints


def _follow(label: Label, kind: str, loader: Loader) -> Rule:
    target = loader.target(label)
    for _ in range(_MAX_LINKS):
        if isinstance(target, Rule) and target.kind == "alias" and isinstance(target.get("actual"), Label):
            target = loader.target(target.get("actual"))
    if not isinstance(target, Rule) or target.kind != kind:
        raise BuildError(f"{label} is a {target.kind}, where a {kind} is expected", target.location)
    return target
