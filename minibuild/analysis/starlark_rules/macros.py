"""Symbolic macros: functions with typed attributes, which declare targets."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice

from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.attributes import Attribute, thawed
from minibuild.loading.builder import PackageBuilder, current_builder
from minibuild.loading.labels import PRIVATE, Label, PackageId
from minibuild.loading.rule_class import COMMON, MACRO_HOME, RuleClass
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Function, Value, current_thread, freeze, to_repr


@dataclass(eq=False, repr=False)
class Macro(Value):
    type_name = "macro"

    function: Function
    attributes: Mapping[str, Attribute]
    inherited: Collection[str]
    home: PackageId
    open_ended: bool
    finalizer: bool
    name: str = ""

    def export(self, name: str) -> None:
        self.name = self.name or name

    def __call__(self, /, *positional: object, **given: object) -> None:
        builder = current_builder(self.name)
        if positional:
            raise BuildError(f"{self.name}() takes only named arguments", hint='write name = "..."')
        # An inherited attribute that is unset reads None, which the rule that gets it takes to mean the same.
        values = {name: None if name in self.inherited else a.fallback for name, a in self.attributes.items()}
        values["visibility"] = builder.package.default_visibility
        for name, value in given.items():
            attribute = None if name[0] == "_" else self.attributes.get(name)
            if attribute is None and not self.open_ended:
                raise BuildError(f"{self.name} has no attribute '{name}'", hint=did_you_mean(name, self.attributes))
            if value is not None:
                try:
                    values[name] = attribute.convert(value, builder.resolve) if attribute else value
                except Unsupported:
                    values[name] = value  # The target that it ends up in is unsupported.
                except BuildError as error:
                    error.message = f"in attribute '{name}' of {self.name} {given.get('name')!r}: {error.message}"
                    raise
        for name, attribute in self.attributes.items():
            if attribute.mandatory and given.get(name) is None:
                raise BuildError(f"{self.name} needs the attribute '{name}'")
        if isinstance(visibility := values["visibility"], tuple):
            caller = Label(builder.package.id, "__pkg__")
            values["visibility"] = (*(label for label in visibility if label is not PRIVATE), caller)

        if self.finalizer and builder.finalizers is not None:
            builder.finalizers.append(partial(self._expand, builder, values, current_thread().outermost_location()))
        else:
            self._expand(builder, values, None)

    def _expand(self, builder: PackageBuilder, values: Mapping[str, object], called_at: Location | None) -> None:
        targets = builder.package.targets
        before = len(targets)
        if (result := self.function(**freeze({name: thawed(value) for name, value in values.items()}))) is not None:
            raise BuildError(f"the macro {self.name} returned {to_repr(result)[:80]}, and must return None")
        for target in islice(reversed(targets.values()), len(targets) - before):
            if isinstance(target, Rule):
                target.location = called_at or target.location
                target.values.setdefault(MACRO_HOME, self.home)
                target.values.setdefault("visibility", (Label(self.home, "__pkg__"),))


def inherited_attributes(source: object) -> dict[str, Attribute]:
    if isinstance(source, str) and source != "common":
        raise BuildError(f'inherit_attrs is "{source}", and must be a rule, a macro or "common"')
    attributes = source.attributes if isinstance(source, RuleClass | Macro) else {} if source is None else COMMON
    return {name: attribute for name, attribute in attributes.items() if not name.startswith(("_", "generator_"))}
