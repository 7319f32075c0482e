"""A kind of rule: the attributes that it takes, and the call that declares a target of it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute, AttrType, Resolve
from minibuild.loading.labels import PackageId
from minibuild.starlark import Value, current_thread

TIMEOUT_OF_SIZE = {"small": "short", "medium": "moderate", "large": "long", "enormous": "eternal"}
SETTING_DEFAULT = "build_setting_default"
MACRO_HOME = "_macro_home"
"""The attribute that holds the package of the symbolic macro that declared a target, whose sight the target shares."""

COMMON = {
    MACRO_HOME: Attribute(types.ANY),
    "name": Attribute(types.STRING, mandatory=True, configurable=False),
    "visibility": Attribute(types.VISIBILITY, configurable=False),
    "tags": Attribute(types.STRING_LIST, configurable=False),
    "testonly": Attribute(types.BOOL, configurable=False),
    "deprecation": Attribute(types.STRING, configurable=False),
    "target_compatible_with": Attribute(types.LABEL_LIST),
    "features": Attribute(types.STRING_LIST),
    "exec_properties": Attribute(types.STRING_DICT),
    "toolchains": Attribute(types.LABEL_LIST),
    **dict.fromkeys(
        (
            "applicable_licenses",
            "aspect_hints",
            "compatible_with",
            "distribs",
            "exec_compatible_with",
            "exec_group_compatible_with",
            "expect_failure",
            "generator_function",
            "generator_location",
            "generator_name",
            "licenses",
            "package_metadata",
            "restricted_to",
            "transitive_configs",
        ),
        Attribute(types.ANY),
    ),
}
_EXECUTABLE = {"args": Attribute(types.STRING_LIST), "output_licenses": Attribute(types.ANY)}
_TEST = {
    "testonly": Attribute(types.BOOL, True, configurable=False),
    "size": Attribute(types.STRING, "medium", configurable=False, values=tuple(TIMEOUT_OF_SIZE)),
    "timeout": Attribute(types.STRING, configurable=False, values=tuple(TIMEOUT_OF_SIZE.values())),
    "flaky": Attribute(types.BOOL, configurable=False),
    "local": Attribute(types.BOOL, configurable=False),
    "shard_count": Attribute(types.INT, -1),
}


@dataclass(frozen=True, repr=False)
class BuildSetting(Value):
    """What makes each target of a rule a setting."""

    type_name = "BuildSetting"

    type: AttrType
    flag: bool
    """Whether the command line may set it."""
    repeatable: bool = False


class RuleClass(Value):
    type_name = "rule"
    variant = ""
    """Tells apart built-in rules that share a name."""
    home: PackageId | None = None
    """The package of the .bzl file that defines it. Its private attributes may name what is visible there."""

    def __init__(
        self,
        name: str,
        implementation: Callable[[Any], object] | None,
        attributes: Mapping[str, Attribute],
        *,
        executable: bool = False,
        test: bool = False,
        open_ended: bool = False,
        build_setting: BuildSetting | None = None,
        transition: Callable[[Any, Any], Any] | None = None,
        precondition: Callable[[Any, Any], None] | None = None,
    ) -> None:
        self.name = name
        self.implementation = implementation
        """Called by analysis with the rule's context. None if targets of this kind cannot be built."""
        self.transition = transition
        """Called by analysis with a rule and its environment. Returns the settings that the rule is analysed under."""
        self.precondition = precondition
        """Called by analysis like `transition`. If it raises Unsupported, no dependency is even loaded."""
        self.executable = executable or test
        self.test = test
        self.open_ended = open_ended
        """Whether it takes attributes that it does not know, as a rule that cannot be built may."""
        self.attributes = {
            **COMMON,
            **(_EXECUTABLE if self.executable else {}),
            **(_TEST if test else {}),
            **attributes,
        }
        self.build_setting = build_setting
        if build_setting:
            default = Attribute(build_setting.type, mandatory=True, configurable=False, allow_files=True)
            self.attributes[SETTING_DEFAULT] = default
        self.mandatory = [name for name, attribute in self.attributes.items() if attribute.mandatory]

    def __repr__(self) -> str:
        return f"<rule {self.name}>"

    def __call__(self, /, *positional: object, **given: object) -> None:
        declare = getattr(current_thread().context, "declare_rule", None)
        if declare is None:
            raise outside_build_file(self.name)
        if positional:
            raise BuildError(f"{self.name}() takes only named arguments", hint='write name = "..."')
        declare(self, given)

    def complete(self, rule: Any, resolve: Resolve) -> None:
        """Adds to a `Rule` the values that follow from those that the BUILD file gave. Built-in rules have none."""


def outside_build_file(function: str) -> BuildError:
    return BuildError(
        f"{function}() can only be called while a BUILD file runs",
        hint="call it from a function, and call that function from a BUILD file",
    )
