"""The graph that a query sees: labels as nodes, loaded only when an edge to them is followed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from minibuild.analysis.selection import tests_in
from minibuild.errors import BuildError
from minibuild.loading.attributes import Role
from minibuild.loading.labels import PUBLIC, Label
from minibuild.loading.loader import Loader
from minibuild.loading.patterns import expand, parse_pattern
from minibuild.loading.targets import OutputFile, PackageGroup, Rule, SourceFile, Target
from minibuild.loading.unsupported import Unsupported


class UndeclaredNode(NamedTuple):
    """A node that no package declares: a .bzl file, or a label in a repository that minibuild lacks."""

    kind: str
    path: str | None = None


_OPAQUE = UndeclaredNode("opaque target")
Node = Target | UndeclaredNode


def kind_of(node: Node) -> str:
    return f"{node.kind} rule" if isinstance(node, Rule) else node.kind


def names_a_target(entry: Label) -> bool:
    """Whether an entry of a visibility list is a target, rather than a way to name packages."""
    return entry.package_id != PUBLIC.package_id and entry.name not in ("__pkg__", "__subpackages__")


class QueryGraph:
    """Every label that a method returns has a node. What fails to load goes to `on_error` and is left out."""

    def __init__(self, loader: Loader, implicit_deps: bool, on_error: Callable[[BuildError], None]) -> None:
        self.loader = loader
        self.on_error = on_error
        self._implicit_deps = implicit_deps
        self._nodes: dict[Label, Node] = {}
        self._dependencies: dict[Label, Sequence[Label]] = {}

    def __getitem__(self, label: Label) -> Node:
        return self._nodes[label]

    def add(self, target: Target) -> Label:
        self._nodes[target.label] = target
        return target.label

    def add_file(self, label: Label) -> Label:
        """Admits a BUILD or .bzl file without running the BUILD file of its package."""
        has_run = label in self.loader.loads or not label.repo_name
        path = self.loader.workspace.repository(label.repo_name).absolute(label.path) if has_run else None
        self._nodes.setdefault(label, UndeclaredNode(SourceFile.kind, path))
        return label

    def match(self, text: str, folder: str) -> list[Label]:
        """Unlike in a build, a wildcard also matches what is tagged `manual`."""
        try:
            pattern = parse_pattern(text, self.loader, folder)
        except BuildError as error:
            self.on_error(error)
            return []
        if pattern.is_wildcard:
            return [self.add(match.target) for match in expand(pattern, self.loader, self.on_error)]
        label = Label(pattern.package, pattern.name)
        return [label] if self.load(label) else []

    def load(self, label: Label, user: Target | None = None) -> bool:
        if isinstance(self._nodes.get(label, _OPAQUE), UndeclaredNode):
            try:
                self._nodes[label] = self.loader.target(label)
            except Unsupported:
                self._nodes.setdefault(label, _OPAQUE)
            except BuildError as error:
                if user and not error.location:
                    error = BuildError(f"in {user.kind} {user.label}: {error.message}", user.location, error.hint)
                self.on_error(error)
                return False
        return True

    def dependencies(self, label: Label) -> Sequence[Label]:
        if label not in self._dependencies:
            node = self._nodes[label]
            if isinstance(node, UndeclaredNode):
                return ()
            self._dependencies[label] = [edge for edge in self.edges(node) if self.load(edge, node)]
        return self._dependencies[label]

    def edges(self, node: Node) -> list[Label]:
        """Returns the labels that a node depends on, without loading them."""
        if isinstance(node, UndeclaredNode):
            return []
        if isinstance(node, PackageGroup):
            return list(filter(names_a_target, node.includes))
        own = self.inputs(node) if isinstance(node, Rule) else [node.rule.label] if isinstance(node, OutputFile) else []
        return list(dict.fromkeys([*own, *filter(names_a_target, node.visibility)]))

    def inputs(self, rule: Rule) -> Iterator[Label]:
        yield from rule.labels()
        # A reference, such as `main`, need not name a target, and is an edge only when it does.
        for label in rule.labels(Role.REFERENCE):
            if label.package_id == rule.package.id and label.name in rule.package.targets:
                yield label
        if rule.kind == "test_suite" and not rule.get("tests") and not rule.unsupported:
            yield from (test.label for test in tests_in(rule, self.loader))
        if self._implicit_deps:
            for name, attribute in rule.rule_class.attributes.items():
                is_constant = isinstance(attribute.default, (Label, tuple, dict))
                if is_constant and attribute.type.role is Role.DEPENDENCY and name not in rule.values:
                    yield from attribute.labels(attribute.default)
