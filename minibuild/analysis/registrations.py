"""The toolchains and execution platforms that are registered, in Bazel's order, read one pattern at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from minibuild.analysis.configuration import Configuration
from minibuild.errors import BuildError, Location
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.loader import Loader
from minibuild.loading.opaque import opaque_in
from minibuild.loading.patterns import Pattern, parse_pattern
from minibuild.loading.targets import Rule


class Registration(NamedTuple):
    pattern: Pattern
    location: Location | None
    """None for the command line."""
    subtracted: tuple[Pattern, ...] = ()

    def rules(self, kind: str, loader: Loader) -> Iterator[Rule]:
        """A wildcard yields them by name, and those of a subpackage first. What it cannot see into counts too."""
        try:
            for label in self._labels(kind, loader):
                if not any(_covers(pattern, label) for pattern in self.subtracted):
                    target = loader.actual(label)
                    if isinstance(target, Rule) and (target.kind == kind or target.package.is_opaque(target)):
                        yield target
                    elif not self.pattern.is_wildcard:
                        raise BuildError(f"{label} is registered as a {kind}, but is a {target.kind}")
        except BuildError as error:
            error.location = error.location or self.location
            raise

    def _labels(self, kind: str, loader: Loader) -> Iterator[Label]:
        pattern = self.pattern
        if not pattern.is_wildcard:
            yield Label(pattern.package, pattern.name)
            return
        paths = [pattern.package.path]
        if pattern.recursive:
            repository = loader.workspace.repository(pattern.package.repository)
            paths = [path for path in repository.walk(pattern.package.path) if repository.build_file(path)]
        for path in sorted(paths, key=lambda path: [*filter(None, path.split("/")), "\U0010ffff"]):
            loader.dependencies.add(package_id := PackageId(pattern.package.repository, path))
            package = loader.package(package_id)
            rules = (
                rule for rule in package.rules if rule.kind == kind or (package.is_opaque(rule) and kind in rule.kind)
            )
            yield from sorted(rule.label for rule in rules)


def registered(what: str, configuration: Configuration, loader: Loader) -> list[Registration]:
    """`what` is "toolchains" or "execution_platforms". The first of the result outranks the others."""
    flags = [text for flag in configuration.flag(f"extra_{what}") for text in flag.split(",") if text]
    found = _signed([(parse_pattern(text.removeprefix("-"), loader, ""), None, text[0] == "-") for text in flags])
    if what == "toolchains":
        found.reverse()  # The last flag wins.
    declared = []
    for call in loader.workspace.registrations(f"register_{what}"):
        if (unknown := opaque_in(given := call.attrs["pattern"])) is not None:
            loader.messages.warn(call.location, f"what this call registers is not used: {unknown.reason}")
            continue
        text = "@@" + str(given).lstrip("@") if isinstance(given, Label) else str(given)
        try:
            if not text.removeprefix("-").startswith(("//", "@")):
                raise BuildError(f"'{text}' cannot be registered", hint="write a pattern that starts with // or @")
            pattern = parse_pattern(text.removeprefix("-"), loader, "", call.repository)
        except BuildError as error:
            error.location = call.location
            raise
        declared.append((pattern, call.location, text[0] == "-"))
    return found + _signed(declared)


def _signed(patterns: Sequence[tuple[Pattern, Location | None, bool]]) -> list[Registration]:
    """A pattern with a minus takes from those before it."""
    return [
        Registration(pattern, location, tuple(later for later, _, minus in patterns[index:] if minus))
        for index, (pattern, location, subtracts) in enumerate(patterns)
        if not subtracts
    ]


def _covers(pattern: Pattern, label: Label) -> bool:
    if pattern.recursive:
        return pattern.package.contains(label.package_id)
    return pattern.package == label.package_id and (pattern.is_wildcard or pattern.name == label.name)
