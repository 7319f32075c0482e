"""A target's attributes as an implementation sees them: `attr`, `files`, `file` and `executable`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any

from minibuild.actions.artifacts import Executable, File
from minibuild.analysis.context import Branches, RuleContext, allowed_files
from minibuild.analysis.providers import AnalysedTarget
from minibuild.analysis.transitions import EXEC, environments_of
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute, Role, thawed
from minibuild.loading.opaque import Opaque
from minibuild.loading.rule_class import MACRO_HOME
from minibuild.starlark import MISSING, Value, freeze

IMPLICIT_OUTPUTS = "_implicit_outputs"
"""The attribute in which a target keeps what `rule(outputs = ...)` came to."""


class Fields(Value):
    """A struct whose fields are computed when they are first read. Most never are."""

    type_name = "struct"

    def __init__(self, names: Collection[str], compute: Callable[[str], object]) -> None:
        self._names = names
        self._compute = compute
        self._known: dict[str, object] = {}

    def attribute(self, name: str) -> object:
        if name not in self._known:
            if name not in self._names:
                return MISSING
            self._known[name] = freeze(self._compute(name))
        return self._known[name]

    def attribute_names(self) -> list[str]:
        return sorted(self._names)


class Views(Value):
    """This is also `ctx.rule`, where an aspect finds the attributes of the target that it visits."""

    type_name = "rule_attributes"
    fields = ("attr", "executable", "file", "files", "kind", "toolchains")
    toolchains = Opaque("aspects that visit toolchains")

    def __init__(
        self,
        attributes: Mapping[str, Attribute],
        value_of: Callable[[str], Any],
        branches_of: Callable[[str], Branches],
        kind: str = "",
    ) -> None:
        """`branches_of` takes the name of an attribute, and is asked once for each."""
        self.kind = kind
        self._attributes = attributes
        self._value_of = value_of
        self._branches_of = cache(branches_of)
        edges = self._edges = {name: a for name, a in attributes.items() if a.type.role is Role.DEPENDENCY}
        self.attr = self._fields(attributes.keys() - {IMPLICIT_OUTPUTS, MACRO_HOME}, self._attr)
        self.split_attr = self._fields([name for name in edges if _may_split(edges[name])], self._split_attr)
        self.files = self._fields(edges, self._files)
        self.file = self._fields([name for name in edges if edges[name].single_file], self._file)
        self.executable = self._fields([name for name in edges if edges[name].executable], self._executable)

    @classmethod
    def of_defaults(cls, attributes: Mapping[str, Attribute], given: Mapping[str, object], user: RuleContext) -> Views:
        """For aspects and subrules, whose attributes no BUILD file sets."""

        def branches_of(name: str) -> Branches:
            attribute = attributes[name]
            return {
                key: {label: environment.analyse(label) for label in attribute.type.labels(attribute.fallback)}
                for key, environment in environments_of(attribute, user.rule, user.environment).items()
            }

        return cls(attributes, lambda name: given.get(name, attributes[name].fallback), branches_of)

    def targets(self, name: str) -> list[AnalysedTarget]:
        if name not in self._edges or isinstance(value := self._value_of(name), Opaque):
            return []
        labels = list(self._edges[name].type.labels(value))
        return [found[label] for found in self._branches_of(name).values() for label in labels] if labels else []

    def programs(self) -> dict[File, Executable]:
        """Tells which runfiles belong to each file of `executable`."""
        targets = (target for name in self.executable.attribute_names() for target in self.targets(name))
        return {target.program.executable: target.program for target in targets if target.program}

    def _fields(self, names: Collection[str], compute: Callable[[str], object]) -> Fields:
        return Fields(names, lambda name: value if isinstance(value := self._value_of(name), Opaque) else compute(name))

    def _attr(self, name: str) -> object:
        attribute, value = self._attributes[name], self._value_of(name)
        if attribute.type is types.ANY and isinstance(attribute.default, Opaque):
            return attribute.default
        if attribute.type is types.LABEL_LIST or (attribute.type is types.LABEL and _may_split(attribute)):
            return self.targets(name)  # A transition may split, so Bazel gives a list even for one label.
        if attribute.type is types.LABEL_KEYED_STRING_DICT:
            return {found[label]: value[label] for found in self._branches_of(name).values() for label in value}
        if name in self._edges:
            return thawed(value, lambda label: next(iter(self._branches_of(name).values()))[label])
        return [] if value is None and attribute.type in (types.ANY, types.VISIBILITY) else thawed(value)

    def _split_attr(self, name: str) -> dict[str | None, object]:
        value = self._value_of(name)
        branches = self._branches_of(name) if value else {}
        return {key: thawed(value, found.__getitem__) for key, found in branches.items()}

    def _files(self, name: str) -> list[File]:
        return allowed_files(self._edges[name], self.targets(name))

    def _file(self, name: str) -> File | None:
        return next(iter(self._files(name)), None)

    def _executable(self, name: str) -> File | None:
        return next((target.program.executable for target in self.targets(name) if target.program), self._file(name))


def _may_split(attribute: Attribute) -> bool:
    return attribute.transition is not None and attribute.transition is not EXEC
