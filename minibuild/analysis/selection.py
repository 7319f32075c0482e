"""Which targets a command is about: patterns, the `manual` tag, test suites and filters."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from minibuild.analysis.configuration import BuildRequest
from minibuild.analysis.naming import as_patterns, node_ids, shared_tests
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.builder import opaque_rule_class
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.loader import Loader
from minibuild.loading.patterns import Match, match_patterns
from minibuild.loading.targets import Rule, SourceFile, Target
from minibuild.loading.unsupported import Unsupported


class Selected(NamedTuple):
    target: Target
    named: bool
    runs: bool
    """Whether it is a test that the filters keep."""


def is_test(target: Target) -> bool:
    return isinstance(target, Rule) and target.rule_class.test


def select_targets(
    request: BuildRequest,
    loader: Loader,
    on_error: Callable[[BuildError], None],
    is_wanted: Callable[[PackageId], bool] = lambda package: True,
) -> list[Selected]:
    """Patterns match only in the wanted packages. A test suite in one of those still leads wherever it does."""
    reached: dict[Label, tuple[Target, bool]] = {}
    patterns = as_patterns(request, loader, on_error)
    steps = [
        (subtracts, [match for match in matches if subtracts or match.named or "manual" not in _tags(match.target)])
        for subtracts, matches in match_patterns(patterns, loader, request.folder, on_error, is_wanted)
    ]
    only_builds = not (request.run_tests or request.tests_only)
    if only_builds:
        # To a build, Bazel subtracts and filters a suite as a target of its own, and only then looks inside.
        steps = [(False, [m for m in _remaining(steps) if _passes(_tags(m.target), request.build_tag_filters)])]
    for subtracts, matches in steps:
        for target, named in matches:
            try:
                members = [target]
                if target.kind == "test_suite":
                    with loader.dependencies.scope(target.label.package_id):
                        members = list(tests_in(target, loader))
            except BuildError as error:
                on_error(error)
                continue
            for member in members:
                if subtracts:
                    reached.pop(member.label, None)
                    continue
                # Only a suite can tell that an opaque target is a test.
                earlier, was_named = reached.get(member.label, (member, False))
                is_named = was_named or (named and member.label is target.label)
                reached[member.label] = (earlier if is_test(earlier) else member, is_named)
    selected, shared = [], shared_tests(request, loader)
    for target, was_named in reached.values():
        named = was_named and str(target.label) not in shared
        runs = isinstance(target, Rule) and is_test(target) and _passes_test_filters(target, request)
        built = only_builds or (not request.tests_only and _passes(_tags(target), request.build_tag_filters))
        if built or (runs and (request.run_tests or request.tests_only)):
            selected.append(Selected(target, named, runs and request.run_tests))
    return selected


def named_cases(request: BuildRequest, loader: Loader) -> dict[str, tuple[str, ...]]:
    """Returns the cases to run of each test that only node ids select."""
    if not (ids := node_ids(request, loader)):
        return {}
    others = request._replace(patterns=tuple(word for word in request.patterns if "::" not in word))
    whole = {str(each.target.label) for each in select_targets(others, loader, lambda error: None)}
    return {label: tuple(sorted({*ids[label]})) for label in ids.keys() - whole}


def _remaining(steps: Sequence[tuple[bool, Sequence[Match]]]) -> list[Match]:
    kept: dict[Label, Match] = {}
    for subtracts, matches in steps:
        for match in matches:
            if subtracts:
                kept.pop(match.target.label, None)
            elif match.named or match.target.label not in kept:
                kept[match.target.label] = match
    return list(kept.values())


def tests_in(suite: Target, loader: Loader) -> Iterator[Target]:
    """Yields the tests of a suite and of those that it lists, entering each suite once."""
    stack = {suite: _members(suite, loader)}
    finished = set()
    while stack:
        current = next(reversed(stack))
        member = next(stack[current], None)
        if member is None:
            finished.add(stack.popitem()[0])
        elif member in stack:
            path = [*stack, member]
            cycle = " -> ".join(str(link.label) for link in path[path.index(member) :])
            raise BuildError(f"test suites form a cycle: {cycle}", member.location)
        elif is_test(member):
            yield member
        elif member not in finished:
            stack[member] = _members(member, loader)


def _members(suite: Target, loader: Loader) -> Iterator[Target]:
    """A suite's tags filter its own tests, and not those of the suites that it lists."""
    assert isinstance(suite, Rule)
    if suite.unsupported:
        yield _opaque_test(suite.label, suite, suite.unsupported)
        return
    try:
        members = [_member(label, suite, loader) for label in suite.get("tests")]
    except BuildError as error:
        if error.location is None:
            error.location, error.message = suite.location, f"in test_suite {suite.label}: {error.message}"
        raise
    for member in members or [rule for rule in suite.package.rules if is_test(rule) and "manual" not in rule.tags]:
        if member.kind == "test_suite":
            yield member
        elif isinstance(member, SourceFile) and not member.package.repository.is_file(member.label.path):
            hint = did_you_mean(member.label.name, (rule.label.name for rule in member.package.rules))
            raise BuildError(f"{suite.label} lists {member.label}, which does not exist", suite.location, hint)
        elif not isinstance(member, Rule) or not is_test(member):
            problem = f"{suite.label} lists {member.label}, which is a {member.kind}"
            raise BuildError(problem, suite.location, "a test_suite lists only tests and other suites")
        elif member.kind == "opaque_test" or _has_all(suite.tags, {*member.tags, member.get("size")}):
            yield member


def _member(label: Label, suite: Rule, loader: Loader) -> Target:
    """What an opaque function declared, or may have declared, is taken to be a test, so that it is skipped visibly."""
    if label.package_id != suite.label.package_id:
        loader.dependencies.suite_links.add((str(suite.label.package_id), str(label.package_id)))
    try:
        member = loader.target(label)
    except Unsupported as unsupported:
        return _opaque_test(label, suite, unsupported)
    package, reason = member.package, None
    if isinstance(member, SourceFile) and not package.repository.is_file(member.label.path):
        reason = package.why_unsupported(member.label.name)
    elif isinstance(member, Rule) and package.is_opaque(member) and not is_test(member):
        reason = member.unsupported
    return _opaque_test(label, suite, reason) if reason else member


def _tags(target: Target) -> Sequence[str]:
    return target.tags if isinstance(target, Rule) else ()


def _has_all(required: Sequence[str], tags: set[str]) -> bool:
    return all(
        tag[1:] not in tags if tag.startswith("-") else tag.removeprefix("+") in tags
        for tag in required
        if tag != "manual"
    )


def _passes_test_filters(test: Rule, request: BuildRequest) -> bool:
    return (
        _passes(test.tags, request.test_tag_filters)
        and _passes((test.get("size"),), request.test_size_filters)
        and _passes((test.get("timeout"),), request.test_timeout_filters)
    )


def _passes(words: Sequence[str], filters: Sequence[str]) -> bool:
    """Whether there is one of the included words, if any are asked for, and none of the excluded ones."""
    included = [word.removeprefix("+") for word in filters if not word.startswith("-")]
    excluded = [word[1:] for word in filters if word.startswith("-")]
    return not any(word in words for word in excluded) and (not included or any(word in words for word in included))


def _opaque_test(label: Label, lister: Rule, unsupported: Unsupported) -> Rule:
    """Stands for what a test suite lists and minibuild cannot see into. No package holds it."""
    return Rule(label, lister.package, lister.location, opaque_rule_class("opaque_test"), {}, unsupported)
