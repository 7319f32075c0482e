"""A package while its BUILD file runs."""

from __future__ import annotations

from collections.abc import Mapping

from minibuild.errors import BuildError, Location
from minibuild.loading.attributes import Role
from minibuild.loading.labels import PUBLIC, Label, parse_label
from minibuild.loading.opaque import Opaque
from minibuild.loading.targets import OutputFile, Package, Rule, SourceFile, Target
from minibuild.starlark import current_thread


class PackageBuilder:
    def __init__(self, package: Package, allow_empty_globs: bool) -> None:
        self.package = package
        self.allow_empty_globs = allow_empty_globs
        self.called_package = False
        self._labels: dict[str, Label] = {}

    def resolve(self, text: str) -> Label:
        label = self._labels.get(text)
        if label is None:
            label = self._labels[text] = parse_label(text, self.package.id, self.package.repository.mapping)
        return label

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

    def add_rule(self, rule: Rule) -> None:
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
        from minibuild.loading.opaque_rules import declare_opaque_rule

        if name:
            declare_opaque_rule(self, function, name, arguments)

    def export(self, label: Label, visibility: tuple[Label, ...] | None, location: Location) -> None:
        if label.package_id != self.package.id:
            raise BuildError(f"cannot export {label}, which lies in another package")
        earlier = self.package.targets.get(label.name)
        if not isinstance(earlier, SourceFile):
            self.add(SourceFile(label, self.package, location, (PUBLIC,) if visibility is None else visibility))
        elif visibility is not None:
            earlier.visibility = visibility

    def finish(self) -> Package:
        """Declares the source files: each name that a rule uses and that nothing else has, and the BUILD file."""
        package = self.package
        visibility = package.default_visibility
        for rule in package.rules:
            for label in rule.labels():
                if label.package_id == package.id and label.name not in package.targets:
                    package.targets[label.name] = SourceFile(label, package, rule.location, visibility)
        own = Label(package.id, package.build_file.rpartition("/")[2])
        package.targets.setdefault(own.name, SourceFile(own, package, Location(package.build_file, 1, 1), visibility))
        return package


def current_builder(function: str) -> PackageBuilder:
    builder = current_thread().context
    if not isinstance(builder, PackageBuilder):
        raise BuildError(
            f"{function}() can only be called while a BUILD file runs",
            hint="call it from a function, and call that function from a BUILD file",
        )
    return builder
