"""Evaluates a query to a set of labels. The table of functions here also tells the parser what each takes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial

from minibuild import regexes
from minibuild.analysis.edges import Edges
from minibuild.analysis.selection import is_test, tests_in
from minibuild.errors import BuildError, UsageError, did_you_mean
from minibuild.loading.labels import Label
from minibuild.loading.patterns import match_patterns
from minibuild.loading.targets import Package, Rule, Target
from minibuild.query import walks
from minibuild.query.attributes import as_text, possible_values, value_of
from minibuild.query.graph import QueryGraph, UndeclaredNode, kind_of, names_a_target
from minibuild.query.syntax import Chain, Expression, FunctionCall, Let, Parameter, Patterns, Variable

Labels = set[Label]
"""Never changed once it is returned, since a variable may hold it."""


class Evaluator:
    def __init__(self, graph: QueryGraph, folder: str, universe_scope: Sequence[str]) -> None:
        self._graph = graph
        self._folder = folder
        self._universe_scope = universe_scope

    def evaluate(self, expression: Expression, variables: Mapping[str, Labels]) -> Labels:
        match expression:
            case Patterns(texts):
                return {label for text in texts for label in self._graph.match(text, self._folder)}
            case Variable(name):
                if name not in variables:
                    hint = did_you_mean(name, variables) or f"define it with: let {name} = ... in ..."
                    raise BuildError(f"the query has no variable '{name}'", hint=hint)
                return variables[name]
            case Let(name, value, body):
                return self.evaluate(body, {**variables, name: self.evaluate(value, variables)})
            case FunctionCall(function, arguments):
                values = [a if isinstance(a, (str, int)) else self.evaluate(a, variables) for a in arguments]
                return set(_FUNCTIONS[function][0](self, *values))
            case Chain(first, rest):
                result = set(self.evaluate(first, variables))
                for operator, operand in rest:
                    _OPERATIONS[operator](result, self.evaluate(operand, variables))
                return result

    def deps(self, labels: Labels, depth: int | None = None) -> Labels:
        return walks.reach(labels, self._graph.dependencies, depth)

    def rdeps(self, universe: Labels, labels: Labels, depth: int | None = None) -> Labels:
        closure = self.deps(universe)
        return walks.reach(labels & closure, walks.reverse(closure, self._graph.dependencies), depth)

    def allrdeps(self, labels: Labels, depth: int | None = None) -> Labels:
        return self.rdeps(self._universe, labels, depth)

    def somepath(self, starts: Labels, ends: Labels) -> Iterable[Label]:
        return walks.shortest_path(starts, ends, self._graph.dependencies)

    def same_pkg_direct_rdeps(self, labels: Labels) -> Iterator[Label]:
        for label in self.siblings(labels):
            edges = self._graph.edges(self._graph[label])
            if any(edge in labels and edge.package_id == label.package_id for edge in edges):
                yield label

    def some(self, labels: Labels, count: int = 1) -> Iterable[Label]:
        if not labels:
            raise BuildError("the argument of some() is empty")
        return walks.in_order(labels)[:count]

    def kind(self, pattern: str, labels: Labels) -> Iterable[Label]:
        matches = _searcher(pattern)
        return (label for label in labels if matches(kind_of(self._graph[label])))

    def filter(self, pattern: str, labels: Labels) -> Iterable[Label]:
        matches = _searcher(pattern)
        return (label for label in labels if matches(str(label)))

    def attr(self, name: str, pattern: str, labels: Labels) -> Iterator[Label]:
        matches = _searcher(pattern)
        for rule in self._rules(labels):
            if any(matches(as_text(value)) for value in possible_values(value_of(rule, name))):
                yield rule.label

    def labels(self, name: str, labels: Labels) -> Iterator[Label]:
        for rule in self._rules(labels):
            if (value := value_of(rule, name)) is not None:
                for label in rule.rule_class.attributes[name].labels(value):
                    if names_a_target(label) and self._graph.load(label, rule):
                        yield label

    def tests(self, labels: Labels) -> Iterator[Label]:
        for rule in self._rules(labels):
            if is_test(rule):
                yield rule.label
            elif rule.kind == "test_suite":
                try:
                    tests = (test.label for test in tests_in(rule, self._graph.loader))
                    yield from filter(self._graph.load, tests)
                except BuildError as error:
                    self._graph.on_error(error)

    def executables(self, labels: Labels) -> Iterable[Label]:
        return (rule.label for rule in self._rules(labels) if rule.rule_class.executable and not is_test(rule))

    def siblings(self, labels: Labels) -> Iterable[Label]:
        return (self._graph.add(target) for package in self._packages(labels) for target in package.targets.values())

    def visible(self, users: Labels, labels: Labels) -> Iterator[Label]:
        loader = self._graph.loader
        edges = Edges(loader, True, loader.messages.warn)
        packages = {user.package_id for user in users}
        for target in self._targets(labels):
            if all(edges.is_visible(target, package) for package in packages - {target.label.package_id}):
                yield target.label

    def loadfiles(self, labels: Labels) -> Labels:
        loads = self._graph.loader.loads
        build_files = {package.build_label for package in self._packages(labels)}
        files = walks.reach(build_files, lambda file: loads.get(file, ())) - build_files
        return set(map(self._graph.add_file, files))

    def buildfiles(self, labels: Labels) -> Iterator[Label]:
        loader = self._graph.loader
        for package in self._packages(labels):
            yield self._graph.add(package.targets[package.build_label.name])
        for file in self.loadfiles(labels):
            yield file
            # A .bzl file can be loaded only while its folder is a package, so that BUILD file is needed too.
            if file in loader.loads and (path := loader.workspace.repository(file.repo_name).build_file(file.package)):
                yield self._graph.add_file(Label(file.package_id, path.rpartition("/")[2]))

    @cached_property
    def _universe(self) -> Labels:
        if not self._universe_scope:
            hint = "add --universe_scope=//... or --infer_universe_scope, or write rdeps(//..., x)"
            raise UsageError("allrdeps() needs a universe to search", hint=hint)
        graph = self._graph
        universe: Labels = set()
        for subtracts, matches in match_patterns(self._universe_scope, graph.loader, self._folder, graph.on_error):
            _OPERATIONS["-" if subtracts else "+"](universe, {graph.add(match.target) for match in matches})
        return universe

    def _targets(self, labels: Labels) -> Iterator[Target]:
        return (node for label in walks.in_order(labels) if not isinstance(node := self._graph[label], UndeclaredNode))

    def _rules(self, labels: Labels) -> Iterator[Rule]:
        return (target for target in self._targets(labels) if isinstance(target, Rule))

    def _packages(self, labels: Labels) -> Iterable[Package]:
        return dict.fromkeys(target.package for target in self._targets(labels))


def _searcher(pattern: str) -> Callable[[str], object]:
    try:
        regexes.compile_regex(pattern)
    except ValueError as error:
        hint = "write .* for any text" if pattern.startswith("*") else None
        raise BuildError(f"in the query: '{pattern}' is not a regular expression: {error}", hint=hint) from None
    return partial(regexes.search, pattern)


_OPERATIONS: dict[str, Callable[[Labels, Labels], None]] = {
    "+": set.update,
    "-": set.difference_update,
    "^": set.intersection_update,
}
_SET, _WORD, _NUMBER = Parameter
_FUNCTIONS: dict[str, tuple[Callable[..., Iterable[Label]], tuple[Parameter, ...]]] = {
    "allpaths": (Evaluator.rdeps, (_SET, _SET)),  # What the first reaches, and reaches the second.
    "allrdeps": (Evaluator.allrdeps, (_SET, _NUMBER)),
    "attr": (Evaluator.attr, (_WORD, _WORD, _SET)),
    "buildfiles": (Evaluator.buildfiles, (_SET,)),
    "deps": (Evaluator.deps, (_SET, _NUMBER)),
    "executables": (Evaluator.executables, (_SET,)),
    "filter": (Evaluator.filter, (_WORD, _SET)),
    "kind": (Evaluator.kind, (_WORD, _SET)),
    "labels": (Evaluator.labels, (_WORD, _SET)),
    "loadfiles": (Evaluator.loadfiles, (_SET,)),
    "rdeps": (Evaluator.rdeps, (_SET, _SET, _NUMBER)),
    "same_pkg_direct_rdeps": (Evaluator.same_pkg_direct_rdeps, (_SET,)),
    "siblings": (Evaluator.siblings, (_SET,)),
    "some": (Evaluator.some, (_SET, _NUMBER)),
    "somepath": (Evaluator.somepath, (_SET, _SET)),
    "tests": (Evaluator.tests, (_SET,)),
    "visible": (Evaluator.visible, (_SET, _SET)),
}
SIGNATURES = {name: parameters for name, (_, parameters) in _FUNCTIONS.items()}
