"""What loading hands on: packages, and the rules, files and groups in them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from minibuild.errors import Location
from minibuild.loading.attributes import Role
from minibuild.loading.labels import DEFAULT_CONDITION, PRIVATE, Label, PackageId, parse_label
from minibuild.loading.repository import Repository
from minibuild.loading.rule_class import TIMEOUT_OF_SIZE, RuleClass
from minibuild.loading.select import Select
from minibuild.loading.unsupported import Unsupported

PACKAGE_FEATURES = "package features"
"""Among the defaults of a package. These add to the features of a rule, so they go by no attribute's name."""


@dataclass(eq=False)
class Package:
    id: PackageId
    repository: Repository
    build_file: str
    """As messages show it."""
    targets: dict[str, Target] = field(default_factory=dict)
    defaults: dict[str, object] = field(default_factory=dict)
    """The values that `package()` gave the attributes of every rule."""
    opaque_names: dict[str, Unsupported] = field(default_factory=dict)
    """The names that were given to opaque functions, which may have declared more targets that start the same."""

    def label(self, text: str) -> Label:
        """Reads a label as its BUILD file means it."""
        return parse_label(text, self.id, self.repository.mapping)

    @property
    def build_label(self) -> Label:
        return Label(self.id, self.build_file.rpartition("/")[2])

    def why_unsupported(self, name: str) -> Unsupported | None:
        """Returns why there is no target or file of this name, if an opaque call may be the reason."""
        stem = name.lstrip("_").removeprefix("lib")
        return next(
            (o for given, o in self.opaque_names.items() if name.startswith(given) or stem.startswith(given)), None
        )

    def is_opaque(self, rule: Rule) -> bool:
        """Whether an opaque function declared the rule, so that nothing is sure about its kind."""
        return rule.unsupported is not None and rule.unsupported is self.opaque_names.get(rule.label.name)

    @property
    def default_visibility(self) -> tuple[Label, ...]:
        visibility: Any = self.defaults.get("visibility")
        return visibility or (PRIVATE,)

    @property
    def rules(self) -> list[Rule]:
        return [target for target in self.targets.values() if isinstance(target, Rule)]


@dataclass(eq=False, slots=True)
class Rule:
    label: Label
    package: Package
    location: Location
    rule_class: RuleClass
    values: dict[str, object]
    """The attributes that the BUILD file set, converted. Selects are still open."""
    unsupported: Unsupported | None = None
    """Set if the rule itself, or the value of one of its attributes, is opaque."""

    @property
    def kind(self) -> str:
        return self.rule_class.name

    @property
    def visibility(self) -> tuple[Label, ...]:
        visibility: tuple[Label, ...] | None = self.get("visibility")
        return self.package.default_visibility if visibility is None else visibility

    @property
    def tags(self) -> tuple[str, ...]:
        tags: tuple[str, ...] = self.get("tags")
        return tags

    def get(self, name: str) -> Any:
        """Returns an attribute's value, set or not."""
        if name in self.values:
            return self.values[name]
        if name == "timeout" and self.rule_class.test:
            return TIMEOUT_OF_SIZE[self.get("size")]
        if name in self.package.defaults and not (name == "testonly" and self.rule_class.test):
            return self.package.defaults[name]
        return None if name == "visibility" else self.rule_class.attributes[name].fallback

    def labels(self, role: Role = Role.DEPENDENCY) -> Iterator[Label]:
        """Yields the labels that the BUILD file gave in one role. Every branch and condition of a select counts."""
        for name, value in self.values.items():
            attribute = self.rule_class.attributes[name]
            if attribute.type.role is role:
                yield from attribute.labels(value)
            if role is Role.DEPENDENCY and isinstance(value, Select):
                yield from (c for c in value.conditions() if isinstance(c, Label) and c is not DEFAULT_CONDITION)


@dataclass(eq=False, slots=True)
class SourceFile:
    label: Label
    package: Package
    location: Location
    """Where it was exported, or first used."""
    visibility: tuple[Label, ...]

    kind = "source file"


@dataclass(eq=False, slots=True)
class OutputFile:
    label: Label
    rule: Rule

    kind = "generated file"

    @property
    def package(self) -> Package:
        return self.rule.package

    @property
    def location(self) -> Location:
        return self.rule.location

    @property
    def visibility(self) -> tuple[Label, ...]:
        return self.rule.visibility


class PackageSpec(NamedTuple):
    """One entry of a package group, or of a visibility list."""

    package: PackageId | None
    """None stands for every package of every repository."""
    recursive: bool = False
    negated: bool = False

    def covers(self, package: PackageId) -> bool:
        if self.package is None:
            return True
        return self.package.contains(package) if self.recursive else self.package == package


@dataclass(eq=False, slots=True)
class PackageGroup:
    label: Label
    package: Package
    location: Location
    specs: tuple[PackageSpec, ...]
    includes: tuple[Label, ...]

    kind = "package group"


Target = Rule | SourceFile | OutputFile | PackageGroup
