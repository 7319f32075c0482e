"""A package while its BUILD file runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache

from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute, Role
from minibuild.loading.labels import PUBLIC, Label, checked_name
from minibuild.loading.opaque import Opaque
from minibuild.loading.rule_class import RuleClass, outside_build_file
from minibuild.loading.targets import OutputFile, Package, Rule, SourceFile, Target
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import current_thread

_CUSTOMARY = {
    **dict.fromkeys(("data", "deps", "hdrs", "srcs"), Attribute(types.LABEL_LIST, allow_files=True)),
    "out": Attribute(types.OUTPUT),
    "outs": Attribute(types.OUTPUT_LIST),
}


class PackageBuilder:
    def __init__(self, package: Package, allow_empty_globs: bool) -> None:
        self.package = package
        self.allow_empty_globs = allow_empty_globs
        self.called_package = False
        self.finalizers: list[Callable[[], None]] | None = []
        """The macros that run once the BUILD file has ended. None from then on."""
        self.resolve = cache(package.label)

    def add(self, target: Target) -> None:
        earlier = self.package.targets.setdefault(target.label.name, target)
        if earlier is not target and self._is_guess(earlier) and isinstance(target, Rule):
            self.package.targets[target.label.name] = target
        elif earlier is not target:
            raise BuildError(
                f"{target.kind} '{target.label.name}' has the name of the {earlier.kind} at {earlier.location}",
                hint="rename one of the two",
            )

    def _is_guess(self, target: Target) -> bool:
        """An opaque function that names no outputs may be no rule, but a helper that is told another's name."""
        return isinstance(target, Rule) and self.package.is_opaque(target) and not any(target.labels(Role.OUTPUT))

    def declare_rule(self, rule_class: RuleClass, given: Mapping[str, object]) -> None:
        values = {}
        unsupported = None
        for name, value in given.items():
            attribute = rule_class.attributes.get(name)
            if attribute is None or name[0] == "_":
                if rule_class.open_ended:
                    continue
                public = (known for known in rule_class.attributes if known[0] != "_")
                raise BuildError(f"{rule_class.name} has no attribute '{name}'", hint=did_you_mean(name, public))
            if value is not None:
                try:
                    values[name] = attribute.convert(value, self.resolve)
                except Unsupported as unknown:
                    unsupported = unsupported or unknown
                except BuildError as error:
                    error.message = f"in attribute '{name}' of {rule_class.name} {given.get('name')!r}: {error.message}"
                    raise
        for name in rule_class.mandatory:
            if name not in values:
                if unsupported and name == "name":
                    raise unsupported
                if unsupported:
                    continue
                raise BuildError(f"{rule_class.name} needs the attribute '{name}'")
        label = Label(self.package.id, checked_name(str(values["name"])))
        rule = Rule(label, self.package, current_thread().outermost_location(), rule_class, values, unsupported)
        try:
            rule_class.complete(rule, self.resolve)
        except Unsupported as unknown:
            rule.unsupported = unsupported or unknown
        self._add_rule(rule)

    def _add_rule(self, rule: Rule) -> None:
        self.add(rule)
        for label in rule.labels(Role.OUTPUT):
            if label.package_id != self.package.id:
                raise BuildError(f"the output {label} of {rule.label} lies in another package")
            try:
                self.package.repository.check_border(label)
            except BuildError as error:
                error.hint = "a rule's outputs lie in its own package: move the rule, or rename the output"
                raise
            # A rule may share its name with its one output. The name then means the rule.
            if label is not rule.label:
                self.add(OutputFile(label, rule))

    def declare_opaque(self, function: Opaque, name: str | None, arguments: Mapping[str, object]) -> None:
        """Keeps the arguments that fit the attributes of their names, as most do. Nothing says that they must."""
        if not name:
            return
        package = self.package
        unsupported = package.opaque_names.setdefault(name, function.as_unsupported())
        if name in package.targets:
            return  # It may be no rule at all, but a helper that is told another target's name.
        rule_class = opaque_rule_class(function.description.rpartition(".")[2])
        values = {}
        for key in arguments.keys() & rule_class.attributes.keys():
            with suppress(BuildError):
                values[key] = rule_class.attributes[key].convert(arguments[key], self.resolve)
        label = Label(package.id, checked_name(name))
        self._add_rule(Rule(label, package, current_thread().outermost_location(), rule_class, values, unsupported))

    def export(self, label: Label, visibility: tuple[Label, ...] | None, location: Location) -> None:
        if label.package_id != self.package.id:
            raise BuildError(f"cannot export {label}, which lies in another package")
        earlier = self.package.targets.get(label.name)
        if not isinstance(earlier, SourceFile):
            self.add(SourceFile(label, self.package, location, (PUBLIC,) if visibility is None else visibility))
        elif visibility is not None:
            earlier.visibility = visibility

    def finalize(self) -> None:
        waiting, self.finalizers = self.finalizers, None
        for finalizer in waiting or ():
            finalizer()

    def finish(self) -> Package:
        """Declares the source files: each name that a rule uses and that nothing else has, and the BUILD file."""
        package = self.package
        visibility = package.default_visibility
        for rule in package.rules:
            for label in rule.labels():
                if label.package_id == package.id and label.name not in package.targets:
                    package.targets[label.name] = SourceFile(label, package, rule.location, visibility)
        own = package.build_label
        package.targets.setdefault(own.name, SourceFile(own, package, Location(package.build_file, 1, 1), visibility))
        return package


def current_builder(function: str) -> PackageBuilder:
    builder = current_thread().context
    if not isinstance(builder, PackageBuilder):
        raise outside_build_file(function)
    return builder


@cache
def opaque_rule_class(kind: str) -> RuleClass:
    """The kind of what an opaque function declares. Such a target can be named and queried, but not built."""
    return RuleClass(kind, None, _CUSTOMARY, test=kind.endswith(("_test", "_tests")), open_ended=True)
