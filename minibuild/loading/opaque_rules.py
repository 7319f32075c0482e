"""The targets that calls of opaque functions declare. They can be named and queried, but not built."""

from __future__ import annotations

from functools import cache

from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.labels import Label
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported

_CUSTOMARY = {
    **dict.fromkeys(("data", "deps", "hdrs", "srcs"), Attribute(types.LABEL_LIST, allow_files=True)),
    "out": Attribute(types.OUTPUT),
    "outs": Attribute(types.OUTPUT_LIST),
}


def opaque_test(label: Label, lister: Rule, unsupported: Unsupported) -> Rule:
    """Stands for what a test suite lists and minibuild cannot see into. No package holds it."""
    return Rule(label, lister.package, lister.location, opaque_rule_class("opaque_test"), {}, unsupported)


@cache
def opaque_rule_class(kind: str) -> RuleClass:
    return RuleClass(kind, None, _CUSTOMARY, test=kind.endswith(("_test", "_tests")), open_ended=True)
