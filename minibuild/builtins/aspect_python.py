"""What aspect_rules_py's rules start from: the built-in Python rules, with `dep_group` and any kind of srcs."""

from __future__ import annotations

import copy

from minibuild.builtins import python
from minibuild.builtins.general import DATA
from minibuild.loading.attributes import STRING, Attribute
from minibuild.loading.rule_class import RuleClass
from minibuild.starlark import Namespace


def _with_any_sources(rule: RuleClass) -> RuleClass:
    lenient = copy.copy(rule)
    lenient.attributes = {**rule.attributes, "srcs": DATA, "dep_group": Attribute(STRING)}
    lenient.variant = "any sources"
    return lenient


RULES = Namespace("any_sources", {rule.name: _with_any_sources(rule) for rule in python.RULES})
