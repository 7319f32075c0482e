"""Sorts a project's files into tests, libraries and data, and merges the libraries that need each other."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import TypeVar

from minibuild.check.provided_modules import folders_above
from minibuild.init.code import Code, folder_of

_T = TypeVar("_T")
_TEST_FOLDER = re.compile(r"(.*[_-])?tests?([_-].*)?|testing|testsuite|unittests")
_OUTPUT_FOLDERS = ("build", "dist", "node_modules", "site-packages")
CONFTEST = "conftest.py"


@dataclass(eq=False)
class Library:
    """The modules of one package's folder, or one module outside any package, or a cycle of those."""

    files: list[str]
    """The first decides where it is declared."""
    deps: set[Library] = field(default_factory=set)
    merged: list[str] = field(default_factory=list)
    """The first file of each library that a cycle has brought into it."""

    @property
    def folder(self) -> str:
        return folder_of(self.files[0])


class Libraries:
    def __init__(self, code: Code, tests: Iterable[str], is_free: Callable[[str], bool]) -> None:
        """`is_free` says whether a file may be listed in a new BUILD file."""
        self.tests = frozenset(tests)
        self._code = code
        self._is_free = is_free
        self._test_folders = {folder for test in self.tests for folder in folders_above(test)}
        self.test_trees = {tree for test in self.tests if (tree := _test_tree(test))}
        """The folders, such as `tests`, that hold tests and what they use."""
        self.of: dict[str, Library] = {}
        """By file."""
        self._gather()
        self.imported = {library for file in self._users() for library in self._importing(file)}
        """Those that some other library or some test imports."""
        self._merge_cycles()
        self.all = sorted(set(self.of.values()), key=lambda library: library.files[0])

    def tree_of(self, file: str) -> str | None:
        return next((folder for folder in folders_above(file) if folder in self.test_trees), None)

    def is_for_tests(self, file: str) -> bool:
        return file in self.tests or posixpath.basename(file) == CONFTEST or self.tree_of(file) is not None

    def holding(self, files: Iterable[str]) -> set[Library]:
        return {self.of[file] for file in files if file in self.of}

    def named_by(self, file: str) -> set[str]:
        """Returns the modules that a file needs without importing them: its packages, and those in its strings."""
        code, is_for_tests = self._code, self.is_for_tests(file)
        # In a test even a bare word may be a module, as after `-m`. Elsewhere it is most often just a word.
        words = (word for word in code.source(file).strings if is_for_tests or "." in word)
        named = {each for each in code.modules_named(words, file) if is_for_tests or not self.is_for_tests(each)}
        return {*code.above(file, "__init__.py"), *named}

    def _users(self) -> set[str]:
        return {*self.of, *self.tests}

    def _importing(self, file: str) -> set[Library]:
        """A package that imports its own submodules does not thereby count as imported."""
        return self.holding(self._code.imported_by(file)) - self.holding([file])

    def _gather(self) -> None:
        """Starts from the files that are surely code. Any other becomes code once something imports it."""
        code = self._code
        modules = [file for file in code.beneath[""] if file.endswith((".py", ".so")) and self._is_free(file)]
        members: dict[str, list[str]] = {}
        for file in modules:
            members.setdefault(self.unit(file), []).append(file)
        pending = [file for file in modules if self._is_code(file)]
        pending += (each for test in self.tests for each in (*code.imported_by(test), *code.above(test, "__init__.py")))
        while pending:
            if (unit := members.pop(self.unit(pending.pop()), None)) is None:
                continue
            if files := [file for file in unit if not code.source(file).error]:
                self.of |= dict.fromkeys(files, Library(files))
                for file in files:
                    pending += (*code.imported_by(file), *code.above(file, "__init__.py"))

    def unit(self, file: str) -> str:
        """Returns the folder with which a file makes a library, or the file. pytest loads its own files one by one."""
        alone = posixpath.basename(file) == CONFTEST or (file in self.tests and not self._is_module_too(file))
        return file if alone or not self._code.top_package(file) else folder_of(file)

    def _is_module_too(self, test: str) -> bool:
        """Such as one that is collected for its doctests."""
        return "test" not in posixpath.basename(test).lower() and not self.tree_of(test)

    def _is_code(self, file: str) -> bool:
        folder, top = folder_of(file), self._code.top_package(file)
        if file in self.tests:
            return self._is_module_too(file)
        if folder in self._test_folders:
            return True
        parts = folder.split("/")
        is_template = top is not None and not all(map(str.isidentifier, folder[len(top) :].split("/")[1:]))
        is_output = parts[0] in _OUTPUT_FOLDERS and not self._code.is_package(parts[0])
        return not (self.tree_of(file) or is_template or is_output or any(part.startswith(".") for part in parts))

    def _merge_cycles(self) -> None:
        for file, library in self.of.items():
            library.deps |= self.holding({*self._code.imported_by(file), *self.named_by(file)}) - {library}
        graph = {library: library.deps for library in self.of.values()}
        while cycle := _a_cycle(graph):
            home, *others = sorted(cycle, key=lambda each: (self.is_for_tests(each.files[0]), _by_depth(each.files[0])))
            for other in others:
                home.merged += (other.files[0], *other.merged)
                home.files += other.files
                home.deps |= graph.pop(other)
                self.of |= dict.fromkeys(other.files, home)
            for library, deps in graph.items():
                if not deps.isdisjoint(cycle):
                    deps -= cycle
                    deps |= {home} - {library}
            if not self.imported.isdisjoint(cycle):
                self.imported.add(home)


def reach(starts: Iterable[_T], edges: Callable[[_T], Iterable[_T]]) -> Iterator[_T]:
    pending = list(seen := set(starts))
    while pending:
        yield (current := pending.pop())
        pending += (fresh := set(edges(current)) - seen)
        seen |= fresh


def _a_cycle(graph: Mapping[Library, Set[Library]]) -> set[Library]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return set(error.args[1])
    return set()


def _by_depth(path: str) -> tuple[int, str]:
    return path.count("/"), path


def _test_tree(test: str) -> str | None:
    outermost_first = reversed(list(folders_above(test)))
    return next((folder for folder in outermost_first if _TEST_FOLDER.fullmatch(posixpath.basename(folder))), None)
