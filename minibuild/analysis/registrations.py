"""The toolchains and execution platforms that are registered, in Bazel's order, read one pattern at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from minibuild.analysis.configuration import Configuration
from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Call
from minibuild.loading.labels import MAIN, Label, PackageId
from minibuild.loading.loader import Loader
from minibuild.loading.opaque import opaque_in
from minibuild.loading.patterns import Pattern, parse_pattern
from minibuild.loading.repo_names import plain_name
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


class Unread(NamedTuple):
    """What may hold a toolchain, and was not read."""

    text: str
    why: str
    is_likely: bool = True
    """False for a macro that did not run, and whose name says nothing of toolchains."""
    advice: str | None = None
    """What would let it be read, if something ties it to the type."""


def registered(
    what: str, configuration: Configuration, loader: Loader, wanted: str = MAIN
) -> Iterator[Registration | Unread]:
    """Yields them by rank. `what` is "toolchains" or "execution_platforms", and `wanted` the repository of a type."""
    found: list[Registration | Unread] = []
    for text in (text for flag in configuration.flag(f"extra_{what}") for text in flag.split(",") if text):
        _add(found, text, parse_pattern(text.removeprefix("-"), loader, ""), None)
    yield from reversed(found) if what == "toolchains" else found  # Of toolchains, the last flag wins.
    yield from _declared(loader.workspace.registrations(f"register_{what}"), loader)
    yield from _declared(loader.workspace.registrations_of_modules(f"register_{what}", wanted), loader)


def _declared(calls: Iterable[Call | str], loader: Loader) -> list[Registration | Unread]:
    found: list[Registration | Unread] = []
    for call in calls:
        if isinstance(call, str):
            found.append(Unread(f"the module {plain_name(call)}", "its MODULE.bazel was not read"))
            continue
        if (unknown := opaque_in(given := call.attrs["pattern"])) is not None:
            is_guess = "is_guess" in call.attrs
            is_likely = not is_guess or any(word in unknown.description for word in ("register", "toolchain"))
            found.append(Unread(unknown.description + "()" * is_guess, unknown.reason, is_likely))
            continue
        text = given.as_string() if isinstance(given, Label) else str(given)
        try:
            if not text.removeprefix("-").startswith(("//", "@")):
                raise BuildError(f"'{text}' cannot be registered", hint="write a pattern that starts with // or @")
            pattern = parse_pattern(text.removeprefix("-"), loader, "", call.repository)
        except BuildError as error:
            error.location = call.location
            raise
        _add(found, text, pattern, call.location)
    return found


def _add(found: list[Registration | Unread], text: str, pattern: Pattern, location: Location | None) -> None:
    """A pattern with a minus takes from those before it."""
    if not text.startswith("-"):
        found.append(Registration(pattern, location))
        return
    for index, earlier in enumerate(found):
        if isinstance(earlier, Registration):
            found[index] = earlier._replace(subtracted=(*earlier.subtracted, pattern))


def _covers(pattern: Pattern, label: Label) -> bool:
    if pattern.recursive:
        return pattern.package.contains(label.package_id)
    return pattern.package == label.package_id and (pattern.is_wildcard or pattern.name == label.name)
