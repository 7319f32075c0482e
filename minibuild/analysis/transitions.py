"""Transitions: how a target or an attribute derives other configurations from its own.

`RuleClass.transition` and `Attribute.transition` hold them. Those that Starlark defines are in `starlark_rules/`.
"""

from __future__ import annotations

from collections.abc import Mapping

from minibuild.analysis.configuration import ChangedSettings
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.analysis.options import for_tools
from minibuild.loading.attributes import Attribute
from minibuild.loading.opaque import Opaque
from minibuild.loading.targets import Rule
from minibuild.starlark import Value

Branches = Mapping[str | None, ChangedSettings]
"""The configurations that a transition leads to, by the keys of `ctx.split_attr`. One that does not split has None."""


class Transition(Value):
    type_name = "transition"

    def branches(self, rule: Rule, environment: AnalysisEnvironment) -> Branches:
        """This base class changes nothing."""
        return {None: environment.configuration.changed_settings}


class _Exec(Transition):
    def branches(self, rule: Rule, environment: AnalysisEnvironment) -> Branches:
        return {None: environment.shared(_settings_of_tools)}


UNCHANGED = Transition()
EXEC = _Exec()
"""`cfg = "exec"`: the dependency is a tool, which runs during the build."""


def environments_of(
    attribute: Attribute, rule: Rule, environment: AnalysisEnvironment
) -> dict[str | None, AnalysisEnvironment]:
    """Returns where the dependencies in one of a rule's attributes are analysed."""
    transition = UNCHANGED if attribute.transition is None else attribute.transition
    if isinstance(transition, Opaque):
        raise transition.as_unsupported()
    assert isinstance(transition, Transition)
    return {key: environment.derive(changed) for key, changed in transition.branches(rule, environment).items()}


def _settings_of_tools(environment: AnalysisEnvironment) -> ChangedSettings:
    changed = dict(environment.changed_by(environment.settings.kept_from_tools()))
    return tuple(sorted((changed | for_tools(environment.configuration)).items()))
