"""A rule that is defined in Starlark: how its targets are declared, and how its implementation is called."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from functools import partial

from minibuild.analysis.context import RuleContext
from minibuild.analysis.edges import check_providers
from minibuild.analysis.providers import AnalysedTarget
from minibuild.analysis.starlark_rules.aspects import seen_from
from minibuild.analysis.starlark_rules.ctx import Ctx, Groups
from minibuild.analysis.starlark_rules.toolchains import ToolchainContext
from minibuild.analysis.starlark_rules.transitions import incoming
from minibuild.analysis.starlark_rules.views import IMPLICIT_OUTPUTS, Views
from minibuild.analysis.toolchains import ExecGroup
from minibuild.analysis.transitions import Transition
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute, Resolve, Role, thawed
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.opaque import Opaque
from minibuild.loading.rule_class import BuildSetting, RuleClass
from minibuild.loading.select import Select
from minibuild.loading.targets import Rule
from minibuild.starlark import Function, Value, current_thread, type_name

_PLACEHOLDER = re.compile(r"%\{(\w+)\}")


@dataclass(eq=False, repr=False)
class StarlarkRule(RuleClass):
    function: Callable[..., object]
    own: Mapping[str, Attribute]
    """The attributes that its definition names."""
    executable: bool
    test: bool
    build_setting: BuildSetting | None
    outputs: Mapping[str, str] | Function | None
    provides: Groups
    cfg: Transition | Opaque | None
    exec_groups: Mapping[str, ExecGroup]
    initializer: Function | None
    unknown: Opaque | None
    home: PackageId | None

    def __post_init__(self) -> None:
        for name, built_in in RuleClass("", None, {}, executable=self.executable, test=self.test).attributes.items():
            if name in self.own and built_in.type is not types.ANY:
                raise BuildError(f"the attribute '{name}' is built in, and cannot be defined again")
        super().__init__(
            "",
            self._implement,
            {**self.own, IMPLICIT_OUTPUTS: Attribute(types.OUTPUT_DICT)} if self.outputs else self.own,
            executable=self.executable,
            test=self.test,
            open_ended=self.unknown is not None,
            build_setting=self.build_setting,
            transition=None if self.cfg is None else partial(incoming, self.cfg),
        )

    def export(self, name: str) -> None:
        if not self.name and self.test != name.endswith("_test") and self.unknown is None:
            raise BuildError(f"'{name}' cannot name this rule: the names of test rules, and no others, end in _test")
        self.name = self.name or name

    def __call__(self, /, *positional: object, **given: object) -> None:
        if not self.name:
            raise BuildError("this rule has no name", hint="assign it to a global of the .bzl file that defines it")
        if self.initializer and not positional:
            given |= self._initialized(self.initializer, given)
        super().__call__(*positional, **given)

    def complete(self, rule: Rule, resolve: Resolve) -> None:
        """Writes down the defaults that name targets or are computed, and the implicit outputs."""
        if self.unknown is not None:
            raise self.unknown.as_unsupported()
        unset = {name: attribute for name, attribute in self.own.items() if name not in rule.values}
        for name, attribute in unset.items():
            if isinstance(attribute.default, Function):
                value = _call_with_attributes(attribute.default, rule)
                rule.values[name] = attribute.type.empty if value is None else attribute.convert(value, resolve)
            elif attribute.type.role is Role.DEPENDENCY and not isinstance(attribute.default, Opaque | None):
                rule.values[name] = attribute.default
        if self.outputs:
            outputs = self.outputs
            found = _call_with_attributes(outputs, rule) if isinstance(outputs, Function) else outputs
            templates = types.STRING_DICT.convert(found, resolve)
            rule.values[IMPLICIT_OUTPUTS] = {
                key: resolve(_PLACEHOLDER.sub(lambda match: _placeholder(rule, match[1]), template))
                for key, template in templates.items()
            }

    def _initialized(self, initializer: Function, given: Mapping[str, object]) -> dict[str, object]:
        arguments = {k: v for k, v in given.items() if k == "name" or (k in self.own and v is not None)}
        changes = initializer(**arguments)
        if not isinstance(changes, dict | None):
            raise BuildError(f"the initializer of {self.name} returned a {type_name(changes)}, not a dictionary")
        for name, value in (changes or {}).items():
            if name not in self.own and (name, value) != ("name", given.get("name")):
                raise BuildError(f"the initializer of {self.name} cannot set '{name}'")
        return changes or {}

    def _implement(self, context: RuleContext) -> AnalysedTarget:
        views = Views(self.attributes, context.attr, partial(seen_from, context))
        for name, attribute in self.own.items():
            if attribute.aspects:
                # An aspect may be there only to fail, so it runs even if nobody reads its result.
                context.with_aspects[name] = views.targets(name)
                for target in context.with_aspects[name]:
                    check_providers(attribute, target.label, target)
        ctx = Ctx(context, views, self._exec_groups_of(context.rule))
        return ctx.analysed_target(ctx.call(self.function, ctx, promised=self.provides))

    def _exec_groups_of(self, rule: Rule) -> Mapping[str, ExecGroup]:
        """A target may add constraints to those of its definition."""
        by_group = rule.values.get("exec_group_compatible_with", {})
        added = {**(by_group if isinstance(by_group, dict) else {}), "": rule.values.get("exec_compatible_with", ())}
        groups = dict(self.exec_groups)
        for name, written in added.items():
            if more := types.LABEL_LIST.convert(written, rule.package.label):
                group = groups.get(name, ExecGroup())
                groups[name] = replace(group, constraints=(*group.constraints, *more))
        return groups


@dataclass(frozen=True, eq=False, repr=False)
class Subrule(Value):
    """A function that a rule's implementation calls, and that has private dependencies of its own."""

    type_name = "Subrule"

    function: Callable[..., object]
    own: Mapping[str, Attribute]
    needs: ExecGroup

    def __call__(self, /, *positional: object, **named: object) -> object:
        ctx = current_thread().context
        if not isinstance(ctx, Ctx):
            raise BuildError("a subrule can only be called from the implementation of a rule or an aspect")
        views = Views.of_defaults(self.own, {}, ctx.context)
        for name, attribute in self.own.items():
            value = (views.file if attribute.single_file else views.attr).attribute(name)
            named[name] = value.files_to_run if attribute.executable and isinstance(value, AnalysedTarget) else value
        own_ctx = copy(ctx)
        own_ctx.toolchains = ToolchainContext(ctx.context, self.needs)
        return self.function(own_ctx, *positional, **named)


def _call_with_attributes(function: Function, rule: Rule) -> object:
    """The function's parameters name the attributes that it reads."""
    return function(*(thawed(_fixed_value(rule, name)) for name in function.parameters))


def _placeholder(rule: Rule, name: str) -> str:
    if name in ("dirname", "basename"):
        return posixpath.split(rule.label.name)[name == "basename"]
    value = _fixed_value(rule, name)
    if isinstance(value, tuple) and len(value) == 1:
        [value] = value
    if isinstance(value, Label):
        return posixpath.splitext(value.name)[0]
    if not isinstance(value, str):
        raise BuildError(f"%{{{name}}} in the outputs of {rule.kind} needs one string or label")
    return value


def _fixed_value(rule: Rule, name: str) -> object:
    if name not in rule.rule_class.attributes:
        raise BuildError(f"{rule.kind} computes an output or a default from '{name}', which is not an attribute of it")
    if isinstance(value := rule.get(name), Select):
        raise BuildError(f"'{name}' cannot be a select, since {rule.kind} computes an output or a default from it")
    return value
