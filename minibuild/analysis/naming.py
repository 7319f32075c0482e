"""Turns the files, folders and node ids of a command line into the labels of the tests that they name."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from minibuild.analysis.configuration import BuildRequest
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.labels import MAIN, Label, PackageId, join
from minibuild.loading.loader import Loader
from minibuild.loading.paths import path_of
from minibuild.loading.patterns import expand, parse_pattern
from minibuild.loading.project.repository import ProjectRepository
from minibuild.loading.targets import Package, Rule

_USES = ("srcs", "deps", "actual")


def as_patterns(request: BuildRequest, loader: Loader, on_error: Callable[[BuildError], None]) -> list[str]:
    patterns = []
    for word in request.patterns:
        minus = "-" if word.startswith("-") else ""
        try:
            if minus and "::" in word:
                raise BuildError(f"cannot subtract the case {word[1:]}", hint=f"write --deselect={word[1:]}")
            patterns += [minus + each for each in _patterns_for(word.removeprefix("-"), request, loader, not minus)]
        except BuildError as error:
            on_error(error)
    return patterns


def shared_tests(request: BuildRequest, loader: Loader) -> set[str]:
    """The tests that a file names together with others. Like those of a wildcard, they are skipped if they must be."""
    found: set[str] = set()
    alone: set[str] = set()
    for word in (word for word in request.patterns if not word.startswith("-")):
        with suppress(BuildError):
            labels = _patterns_for(word, request, loader)
            (found if len(labels) > 1 else alone).update(labels)
    return found - alone


def node_ids(request: BuildRequest, loader: Loader) -> dict[str, list[str]]:
    """For each label that a node id names: those ids, from the root of the workspace."""
    found: dict[str, list[str]] = {}
    for word in (word for word in request.patterns if "::" in word and not word.startswith("-")):
        with suppress(BuildError):
            for label in _patterns_for(word, request, loader):
                found.setdefault(label, []).append(f"{path_of(word, request.folder)}::{word.partition('::')[2]}")
    return found


def _patterns_for(word: str, request: BuildRequest, loader: Loader, anywhere: bool = True) -> list[str]:
    """A path that is also a test's label keeps Bazel's meaning."""
    main, path = loader.workspace.main, path_of(word, request.folder)
    if path is None or path.endswith("...") or not (request.run_tests or isinstance(main, ProjectRepository)):
        return [word]
    if path.partition("/")[0] == "..":
        raise BuildError(f"{word} lies outside {main.root}", hint="change to its folder to test it")
    folder, _, name = path.rpartition("/")
    if main.has_folder(path) and "::" not in word:
        target = _package(path, loader).targets.get(name) if main.build_file(path) else None
        is_label = isinstance(target, Rule) and (target.rule_class.test or target.kind in ("test_suite", "alias"))
        is_tree = isinstance(main, ProjectRepository) or main.packages_beneath(path)
        return [f"//{join(path, '...')}" if is_tree and not is_label else word]
    if not (main.is_file(path) or ("::" in word and _is_named(path, loader))):  # A test's file may be generated.
        if word == request.after_k and not _is_named(path, loader):
            advice = f"-k is --keep_going here: to choose cases, write --test_keywords={shlex.quote(word)}"
            raise BuildError(f"there is no target, file or folder {path}", hint=f"{advice}, or use --test_filter")
        if "::" in word or (isinstance(main, ProjectRepository) and not _is_target(path, loader)):
            hint = did_you_mean(name, main.listing(folder))
            if "." in name or "::" in word:
                raise BuildError(f"there is no file {path}", hint=hint)
            hint = hint or (None if "/" in word else "to choose cases by name, use --test_filter")
            raise BuildError(f"there is no file or folder {path}", hint=hint)
        return [word]
    if tests := [str(test.label) for test in _tests_holding(path, loader, anywhere, "::" in word)]:
        return tests
    if isinstance(main, ProjectRepository):
        is_left_out = any(f"{path}/".startswith(each.removesuffix("/") + "/") for each in main.snapshot.left_out)
        raise BuildError(f"{path} is no test: {'git ignores it' if is_left_out else 'pytest collects no such file'}")
    if "::" in word:
        raise BuildError(f"no test has {path} among its sources", hint="add it to the srcs of a py_test")
    return [word]


def _is_target(path: str, loader: Loader) -> bool:
    folder, _, name = path.rpartition("/")
    return bool(loader.workspace.main.build_file(folder)) and name in _package(folder, loader).targets


def _is_named(path: str, loader: Loader) -> bool:
    """Whether Bazel reads the path as a target, whose name may have slashes."""
    owner = loader.workspace.main.package_of(path)
    return owner is not None and path[len(owner) :].lstrip("/") in _package(owner, loader).targets


def _tests_holding(path: str, loader: Loader, anywhere: bool, for_case: bool) -> list[Rule]:
    """Looks in the file's package, then in those above, and last perhaps anywhere. `manual` is a last resort.

    A case in a library may be run by any test that depends on it, however far away.
    """
    main = loader.workspace.main
    if (owner := main.package_of(path)) is None:
        return []
    file, folder = Label(PackageId(MAIN, owner), path[len(owner) :].lstrip("/")), path
    rules: list[Rule] = []
    tests: list[Rule] = []
    while not tests and (found := main.package_of(folder)) is not None:
        rules, folder = [*rules, *_package(found, loader).rules], found
        tests = next(_tests_by_distance(file, rules, ("srcs",) if for_case else _USES), [])
    if anywhere and not (tests or isinstance(main, ProjectRepository)) and (for_case or path.endswith(".py")):
        matches = expand(parse_pattern("//...", loader, ""), loader, partial(_pass_over, path, loader))
        rules = [match.target for match in matches if isinstance(match.target, Rule)]
        rings = _tests_by_distance(file, rules, (*_USES, "data") if for_case else _USES)
        tests = [test for ring in rings for test in ring] if for_case else next(rings, [])
    return [test for test in tests if "manual" not in test.tags] or tests


def _pass_over(path: str, loader: Loader, error: BuildError) -> None:
    loader.messages.warn(error.location, f"a package that does not load may have tests of {path}: {error.message}")


def _tests_by_distance(file: Label, rules: Sequence[Rule], attributes: tuple[str, ...]) -> Iterator[list[Rule]]:
    """Tests that list the file come before those that depend on a library that does, and so on."""
    users: dict[Label, list[Rule]] = {}
    for rule in rules:
        # What a genrule makes of a file is another file.
        for label in _listed(rule, attributes) if rule.kind != "genrule" else ():
            users.setdefault(label, []).append(rule)
    reached = [file]
    while reached:
        ring = {rule.label: rule for label in reached for rule in users.pop(label, ())}
        if tests := [rule for rule in ring.values() if rule.rule_class.test]:
            yield tests
        reached = list(ring)


def _listed(rule: Rule, names: tuple[str, ...]) -> Iterator[Label]:
    for name in rule.values.keys() & names:
        yield from rule.rule_class.attributes[name].labels(rule.values[name])


def _package(path: str, loader: Loader) -> Package:
    loader.dependencies.add(package_id := PackageId(MAIN, path))
    return loader.package(package_id)
