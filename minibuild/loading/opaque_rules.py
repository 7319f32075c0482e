"""The targets that calls of opaque functions declare. They can be named and queried, but not built."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.builder import PackageBuilder
from minibuild.loading.labels import Label, checked_name
from minibuild.loading.opaque import Opaque
from minibuild.loading.rule_class import RuleClass
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import current_thread

_CUSTOMARY = {
    **dict.fromkeys(("data", "deps", "hdrs", "srcs"), Attribute(types.LABEL_LIST, allow_files=True)),
    "out": Attribute(types.OUTPUT),
    "outs": Attribute(types.OUTPUT_LIST),
}


def declare_opaque_rule(builder: PackageBuilder, function: Opaque, name: str, arguments: Mapping[str, object]) -> None:
    """Keeps the arguments that fit the attributes of their names, as most do. Nothing says that they must."""
    package = builder.package
    obstacle = package.opaque_names.setdefault(name, function.obstacle())
    if name in package.targets:
        return  # It may be no rule at all, but a helper that is told another target's name.
    rule_class = _rule_class(function.description.rpartition(".")[2])
    values = {}
    for key in arguments.keys() & rule_class.attributes.keys():
        with suppress(BuildError):
            values[key] = rule_class.attributes[key].convert(arguments[key], builder.resolve)
    label = Label(package.id, checked_name(name))
    builder.add_rule(Rule(label, package, current_thread().outermost_location(), rule_class, values, obstacle))


def opaque_test(label: Label, lister: Rule, obstacle: Unsupported) -> Rule:
    """Stands for what a test suite lists and minibuild cannot see into. No package holds it."""
    return Rule(label, lister.package, lister.location, _rule_class("opaque_test"), {}, obstacle)


@cache
def _rule_class(kind: str) -> RuleClass:
    return RuleClass(kind, None, _CUSTOMARY, test=kind.endswith(("_test", "_tests")), open_ended=True)
