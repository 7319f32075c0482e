"""Turns a project's tests and libraries into rules.

Imports give the deps. They do not show all that a test uses, so it also gets, marked `# keep`: the modules and files
that strings name, all that lies unimported in its folder of tests, and the whole of a package that loads its own
modules by computed names.
"""

from __future__ import annotations

import posixpath
import shlex
from collections.abc import Iterable, Mapping, Sequence, Set
from functools import cache
from typing import NamedTuple

from minibuild.check.build_files import shortest
from minibuild.check.provided_modules import folders_above
from minibuild.init.code import Code, folder_of
from minibuild.init.drafts import Draft, DraftRule
from minibuild.init.existing import ExistingPackages
from minibuild.init.libraries import CONFTEST, Libraries, Library, reach
from minibuild.init.packages import DraftPackages
from minibuild.loading.labels import Label


class TestFile(NamedTuple):
    attributes: Mapping[str, object]
    """What the project's settings give it."""
    data: Set[str]
    names_pytest: bool
    """Whether it would do something else than have pytest collect it, if it were the main file."""


class ProjectFacts(NamedTuple):
    code: Code
    tests: Mapping[str, TestFile]
    left_out: Sequence[str]
    """The files and folders of the checkout that no rule may list."""
    plugins: Set[str]
    """The modules that pytest loads for every test."""
    scripts: Mapping[str, Set[str]]
    """The modules behind each command that the project installs."""


class Drafter:
    def __init__(self, project: ProjectFacts, existing: ExistingPackages) -> None:
        self._project = project
        self._code = code = project.code
        self._existing = existing
        self._libraries = libraries = Libraries(code, project.tests, existing.is_free)
        folders = {"", *map(folder_of, (*libraries.of, *project.tests))} - existing.folders
        self._packages = DraftPackages(folders, existing.folders, code.files, project.left_out, existing.exported)
        self._loose = self._packages.by_package(code.files - libraries.of.keys() - libraries.tests)
        """The files that are neither tests nor in a library."""
        self._rules: dict[Library, DraftRule] = {}
        self._loaded_by_tests = set(reach(project.tests, code.loaded_with))
        self._support = cache(self._add_support)
        self._whole_package = cache(self._add_whole_package)
        self._parts: dict[str, set[Library]] = {}
        """The libraries of each top-level package."""
        for file, library in libraries.of.items():
            if (top := code.top_package(file)) and not libraries.is_for_tests(file):
                self._parts.setdefault(top, set()).add(library)

    def run(self) -> list[Draft]:
        libraries = self._libraries
        # Tests choose their names first, since they had them before.
        tests = {file: self._add("py_test", file, _test_name(file)) for file in sorted(libraries.tests)}
        needed = {dep for library in libraries.all for dep in library.deps} | libraries.imported
        for library in libraries.all:
            first = library.files[0]
            is_script = library not in needed and not (self._code.top_package(first) or libraries.is_for_tests(first))
            kind = "py_binary" if is_script and library.files == [first] and self._has_main(first) else "py_library"
            self._rules[library] = self._add(kind, first, self._name(first))
        for file, rule in tests.items():
            self._fill_test(file, rule)
        product = (each for each in libraries.all if not all(map(libraries.is_for_tests, each.files)))
        in_product = set(reach(product, _deps_of))
        for library in libraries.all:
            self._fill_library(library, testonly=library not in in_product)
        return list(self._packages.drafts.values())

    def _add(self, kind: str, file: str, name: str, comment: str = "") -> DraftRule:
        return self._packages.drafts[folder_of(file)].add(kind, name, comment)

    def _has_main(self, file: str) -> bool:
        return self._code.source(file).has_main

    def _name(self, file: str) -> str:
        name = posixpath.basename(file)
        if self._libraries.unit(file) != file:
            return posixpath.basename(folder_of(file))
        return name.removesuffix(".py") if name.endswith(".py") else name.partition(".")[0]

    def _fill_library(self, library: Library, testonly: bool) -> None:
        code, rule, files = self._code, self._rules[library], library.files
        sources = [file for file in files if file.endswith(".py")]
        data = set(files).difference(sources).union(*map(self._files_named_by, files))
        in_packages = (file for file in files if code.top_package(file) and not self._libraries.is_for_tests(file))
        data.update(*map(self._loose_in, set(map(folder_of, in_packages))))
        roots = {root for file in files for root in (*code.roots_used.get(file, ()), *self._roots_above(file))}
        rule.attributes |= {
            "srcs": self._packages.sources(sources, library.folder),
            "data": self._packages.data(data.difference(sources), library.folder),
            "imports": [posixpath.relpath(f"/{root}", f"/{library.folder}") for root in roots if root],
            "testonly": testonly or None,
        }
        if rule.kind == "py_binary" and rule.label.name != self._name(files[0]):
            rule.attributes["main"] = posixpath.basename(files[0])
        self._depend(rule, self._libraries.holding(each for file in files for each in code.imported_by(file)))
        self._depend(rule, library.deps, keep=True)
        if library.merged:
            rule.comment = "These sources import each other, so they are one library."
        for file in sorted(library.merged):
            if folder_of(file) != library.folder:
                alias = self._add("alias", file, self._name(file), "These sources are part of an import cycle.")
                alias.attributes |= {
                    "actual": shortest(rule.label, alias.label.package_id),
                    "testonly": testonly or None,
                }

    def _fill_test(self, file: str, rule: DraftRule) -> None:
        code, libraries, test, folder = self._code, self._libraries, self._project.tests[file], folder_of(file)
        conftests = code.above(file, CONFTEST)
        direct = libraries.holding({*code.imported_by(file), *conftests})
        self._depend(rule, direct)
        theirs = (each for each in (*conftests, *code.above(file, "__init__.py")) if not self._existing.is_free(each))
        rule.depend_on(filter(None, map(self._existing.library, theirs)), keep=True)

        data = {*test.data, *self._files_named_by(file), *(each for each in conftests if code.source(each).error)} - {
            file
        }
        helpers = [
            each for library in reach(direct, _deps_of) for each in library.files if libraries.is_for_tests(each)
        ]
        # The code among a test's data may be run, and then needs what it imports.
        users = {file, *helpers, *data}.union(*map(self._files_named_by, helpers))
        borrowed = self._borrowed(file)
        unseen = self._needed_by(users) | libraries.holding({file, *borrowed, *self._project.plugins})
        support, supporting = self._support(libraries.tree_of(file) or folder)
        self._keep(rule, unseen, direct | supporting)
        rule.depend_on(support, keep=True)
        reached = set(reach(direct | unseen | supporting, _deps_of))
        computes = any(code.source(each).computes_imports for each in (file, *helpers))
        for top, parts in self._parts.items():
            if not parts.isdisjoint(reached) and not parts <= reached and (computes or self._is_dynamic(top)):
                rule.depend_on([self._whole_package(top)], keep=True)

        sources = {file} if file.endswith(".py") else set()
        data |= {file} - sources
        rule.attributes |= {"srcs": self._packages.sources(sources, folder), "data": self._packages.data(data, folder)}
        if borrowed:
            rule.comment = "-p imports what this test uses, and counts on another test to import."
        if test.names_pytest or borrowed:
            preloads = (word for name in sorted(borrowed.values()) for word in ("-p", name))
            rule.attributes |= {"main_module": "pytest", "args": (*preloads, _as_argument(file))}
        elif rule.label.name != _test_name(file):
            rule.attributes["main"] = posixpath.basename(file)
        # An `__init__.py` that Bazel invents would change the names under which pytest imports tests.
        rule.attributes |= {"legacy_create_init": False, **test.attributes}

    def _borrowed(self, test: str) -> dict[str, str]:
        """Finds the submodules that a test uses without an import. That works while all tests share one process."""
        code = self._code
        own = {*reach([test, *code.above(test, CONFTEST)], code.loaded_with), *code.imported_by(test)}
        used = code.submodules_used(test)
        return {file: name for file, name in used.items() if file in self._loaded_by_tests and file not in own}

    def _add_support(self, folder: str) -> tuple[list[Label], set[Library]]:
        """Declares all in a folder of tests that no import leads to. Returns its label, if any, and its deps."""
        libraries, packages = self._libraries, self._packages
        home = packages.package_of(f"{folder}/any")
        if folder in libraries.test_trees:
            inside = [file for file in self._code.beneath[folder] if file not in libraries.tests]
            data = {file for file in inside if file not in libraries.of}
            implicit = ("__init__.py", CONFTEST)
            modules = (file for file in inside if posixpath.basename(file) not in implicit)
            unimported = libraries.holding(modules) - libraries.imported
            deps = unimported | self._needed_by({*data, *(file for each in unimported for file in each.files)})
        else:
            data, deps = set() if self._code.top_package(f"{folder}/any") else self._loose_in(folder), set()
        if home not in packages.drafts or not (data or deps):
            return [], set()
        rule = packages.drafts[home].add("py_library", "test_support", "What tests may use without importing it.")
        rule.attributes |= {"testonly": True, "data": packages.data(data, home)}
        self._depend(rule, deps)
        return [rule.label], deps

    def _add_whole_package(self, top: str) -> Label:
        parts = self._parts[top]
        home = top if top in self._packages.drafts else min(each.folder for each in parts)
        rule = self._packages.drafts[home].add("py_library", "all_modules", "Some of these may be loaded by name.")
        self._depend(rule, parts)
        return rule.label

    def _is_dynamic(self, top: str) -> bool:
        parts = self._parts[top]
        computes = any(self._code.source(file).computes_imports for part in parts for file in part.files)
        return computes or not parts <= self._libraries.imported

    def _needed_by(self, files: Iterable[str]) -> set[Library]:
        code, scripts, needed = self._code, self._project.scripts, set[str]()
        for file in files:
            if file.endswith(".py"):
                commands = (scripts[word] for word in code.source(file).strings & scripts.keys())
                needed.update(code.imported_by(file), self._libraries.named_by(file), *commands)
        return self._libraries.holding(needed)

    def _files_named_by(self, file: str) -> set[str]:
        """DraftPackages are left to `deps`. Outside tests, only the file's own subfolders count, and no other code."""
        code, libraries, found = self._code, self._libraries, set[str]()
        is_for_tests = libraries.is_for_tests(file)
        for path in code.paths_named(file):
            if path in code.files:
                found |= {path} if is_for_tests or not path.endswith(".py") else set()
            elif not code.is_package(path) and (is_for_tests or path.startswith(f"{folder_of(file)}/")):
                found.update(each for each in code.beneath[path] if each not in libraries.tests)
        if tree := libraries.tree_of(file):
            in_support = (each for each in code.beneath[tree] if each not in libraries.of)
            found.difference_update(each for each in in_support if each not in libraries.tests)
        return found

    def _loose_in(self, package: str) -> set[str]:
        return {f"{package}/{name}".lstrip("/") for name in self._loose.get(package, ())}

    def _roots_above(self, file: str) -> list[str]:
        return [folder for folder in folders_above(file) if folder in self._code.roots]

    def _depend(self, rule: DraftRule, libraries: Iterable[Library], keep: bool = False) -> None:
        rule.depend_on((self._rules[each].label for each in libraries), keep)

    def _keep(self, rule: DraftRule, wanted: set[Library], present: set[Library]) -> None:
        self._depend(rule, wanted.difference(reach(present, _deps_of)), keep=True)


def _deps_of(library: Library) -> set[Library]:
    return library.deps


def _test_name(file: str) -> str:
    name = posixpath.basename(file)
    return name.removesuffix(".py") if name.endswith(".py") else f"{name}_test"


def _as_argument(file: str) -> str:
    """A rule's `args` have their variables expanded, and are then split as by a shell."""
    return shlex.quote(file).replace("$", "$$")
