"""Reads a project's Python files, and finds the files that each one imports or names in a string."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import cache
from typing import NamedTuple

from minibuild.check.provided_modules import folders_above, stem_of
from minibuild.errors import BuildError
from minibuild.loading.labels import join
from minibuild.python.imports import Import, Necessity, parse, scan

_DOTTED_NAME = re.compile(r"(\w+(?:\.\w+)*)(?::[\w.]+)?")
_LOADERS = ("import_module", "__import__", "iter_modules", "walk_packages", "run_module", "import_string")
_LONGEST_PATH = 255


class SourceFacts(NamedTuple):
    imports: Sequence[Import] = ()
    strings: frozenset[str] = frozenset()
    """The literals that could be a path or a module's name."""
    attributes: frozenset[str] = frozenset()
    """The dotted names in its expressions."""
    deferred_lines: frozenset[int] = frozenset()
    """Those that do not run when it is imported."""
    computes_imports: bool = False
    has_main: bool = False
    error: BuildError | None = None


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


class Code:
    """Paths are relative to the project's root."""

    def __init__(
        self,
        files: Iterable[str],
        read: Callable[[str], bytes],
        roots: Iterable[str],
        test_folders: Set[str],
        is_standard: Callable[[str], bool],
    ) -> None:
        """`roots` are the folders that pytest's configuration and the environment put on the search path."""
        self.files = frozenset(files)
        self.beneath: dict[str, list[str]] = {"": []}
        """Each folder's files, at any depth."""
        for file in sorted(self.files):
            for folder in folders_above(file):
                self.beneath.setdefault(folder, []).append(file)
        # Where a package and a module have one name, Python takes the package.
        modules = sorted((file for file in self.files if file.endswith((".py", ".so"))), key=len)
        self._modules = {stem_of(file): file for file in modules}
        self.roots = list(dict.fromkeys((*roots, *(() if self.is_package("src") else ("src",)), "")))
        self.roots_used: dict[str, set[str]] = {}
        """For a file, the folders from which it is imported."""
        self.read = read
        self.source = cache(self._source)
        self.imported_by = cache(self._imported_by)
        self.loaded_with = cache(self._loaded_with)
        self._roots_for = cache(self._find_roots)
        self._test_folders = test_folders
        self._is_standard = is_standard

    def is_package(self, folder: str) -> bool:
        return bool(folder) and f"{folder}/__init__.py" in self.files

    def top_package(self, file: str) -> str | None:
        """Returns the outermost package that holds a file, even through folders without `__init__.py`."""
        return next(filter(self.is_package, reversed(list(folders_above(file)))), None)

    def above(self, file: str, name: str) -> list[str]:
        """Returns the files of this name in the file's folder and those above it, the nearest first."""
        paths = (join(folder, name) for folder in folders_above(file))
        return [path for path in paths if path in self.files and path != file]

    def modules_named(self, words: Iterable[str], user: str) -> set[str]:
        """Returns the files behind words such as `pkg.module.Class` or `pkg.cli:main`."""
        names = (found[1] for found in map(_DOTTED_NAME.fullmatch, words) if found)
        return {file for name in names for file in self._absolute(name, user)[1]}

    def paths_named(self, user: str) -> set[str]:
        """Returns the files and folders that a file's strings name, as seen from its folder or one above it."""
        written = (posixpath.normpath(text) for text in self.source(user).strings)
        names = {re.sub(r"^(\.\./|/)+", "", text) for text in written} - {""}
        paths = (join(folder, name) for folder in folders_above(user) for name in names)
        return {path for path in paths if path in self.files or path in self.beneath}

    def submodules_used(self, file: str) -> dict[str, str]:
        """Returns the names of the files that an expression such as `pkg.module.x` may reach."""
        source, found = self.source(file), {}
        imported = {each.module.partition(".")[0] for each in source.imports if not (each.level or each.name)}
        for name in source.attributes:
            if name.partition(".")[0] in imported:
                root, files = self._absolute(name, file)
                if files and stem_of(files[-1]) == join(root, name.replace(".", "/")):
                    found[files[-1]] = name
        return found

    def _loaded_with(self, file: str) -> set[str]:
        """Returns the files that importing this one imports at once."""
        source = self.source(file)
        run = (each for each in source.imports if each.need is not Necessity.TYPES)
        return self._resolve((each for each in run if each.location.line not in source.deferred_lines), file)

    def _imported_by(self, file: str) -> set[str]:
        return self._resolve(self.source(file).imports, file)

    def _resolve(self, imports: Iterable[Import], file: str) -> set[str]:
        found: set[str] = set()
        for wanted in imports:
            name = ".".join(filter(None, (wanted.module, wanted.name)))
            if wanted.level:
                for folder in list(folders_above(file))[wanted.level - 1 : wanted.level]:
                    found.update(self._along(folder, name), self.files & {join(folder, "__init__.py")})
                continue
            root, files = self._absolute(name, file)
            found.update(files)
            for each in files:
                self.roots_used.setdefault(each, set()).add(root)
        return found - {file}

    def _absolute(self, name: str, user: str) -> tuple[str, list[str]]:
        if not self._is_standard(name.partition(".")[0]):
            for root in self._roots_for(folder_of(user)):
                if files := list(self._along(root, name)):
                    return root, files
        return "", []

    def _along(self, folder: str, name: str) -> Iterator[str]:
        """Yields each file that Python runs on its way to a dotted name."""
        for part in filter(None, name.split(".")):
            folder = join(folder, part)
            if folder in self._modules:
                yield self._modules[folder]

    def _find_roots(self, folder: str) -> list[str]:
        """pytest puts first the folder of a test or a conftest.py, or the one above its packages."""
        here = join(folder, "any")
        by_pytest = [*([here] if folder in self._test_folders else ()), *self.above(here, "conftest.py")]
        first = [next(each for each in folders_above(file) if not self.is_package(each)) for file in by_pytest]
        projects = [folder_of(file) for name in ("pyproject.toml", "setup.py") for file in self.above(here, name)]
        nested = [root for project in projects if project for root in (f"{project}/src", project)]
        return list(dict.fromkeys((*first, *self.roots, *nested, folder_of(self.top_package(here) or here))))

    def _source(self, file: str) -> SourceFacts:
        if not file.endswith(".py"):
            return SourceFacts()
        try:
            text = self.read(file)
            tree, imports = parse(text, file), scan(text, file, with_names=False).imports
        except BuildError as error:
            return SourceFacts(error=error)
        nodes = list(ast.walk(tree))
        literals = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}
        functions = (node for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
        return SourceFacts(
            imports,
            frozenset(each for each in literals if 0 < len(each) <= _LONGEST_PATH and "\n" not in each),
            frozenset(filter(None, (_dotted(node) for node in nodes if isinstance(node, ast.Attribute)))),
            frozenset(line for node in functions for line in range(node.lineno, (node.end_lineno or 0) + 1)),
            any(_computes_import(node) for node in nodes if isinstance(node, ast.Call)),
            any(isinstance(each, ast.If) and "'__main__'" in ast.unparse(each.test) for each in tree.body),
        )


def _dotted(node: ast.expr) -> str | None:
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join((node.id, *reversed(parts))) if isinstance(node, ast.Name) else None


def _computes_import(call: ast.Call) -> bool:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    return name in _LOADERS and not (call.args and isinstance(call.args[0], ast.Constant))
