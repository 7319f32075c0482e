"""Guesses which installed modules a test will import, from the import lines of its sources.

A wrong guess costs only time, so this reads lines rather than parse every source of every test.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from functools import cache

from minibuild.actions.artifacts import File, Source, Text
from minibuild.actions.depsets import Fold
from minibuild.cache import files
from minibuild.execution.commands import Command
from minibuild.execution.local.programs import ProgramEnvironment

PYTEST = "pytest"
PLUGINS = "pytest's plugins"

_IMPORT = re.compile(rb"^(?:from +([\w.]+) +)?import +(?:\(([^)]*)\)|([\w., ]+))", re.M)
_PYTEST_STYLE = re.compile(rb"^(?:async +)?def test|^class Test\w*(?:\(\))?:", re.M)
_CONFIGURATIONS = ("conftest.py", "pytest.ini", "pytest.toml", "tox.ini", "pyproject.toml")

# Rough costs of imports, in milliseconds. They only decide whether a server is worth starting.
_COST_OF_A_MODULE, _COST_OF_A_LIBRARY, _COST_OF_PYTEST = 1, 30, 200
_LEAST_COST, _MOST_COST = 15, 500


class ImportGuesses:
    def __init__(self) -> None:
        self._sources: dict[str, str] = {}
        """The file behind each path of any test's runfiles."""
        self._configurations: Fold[File, frozenset[str]] = Fold(self._index)
        self._imports = cache(self._imports_of)
        self._installed = cache(_installed_module)

    def guess(self, command: Command, program: ProgramEnvironment, sites: tuple[str, ...]) -> set[str]:
        """Returns the large modules in `sites` that the test imports at the top level, and whether it needs pytest."""
        [(prefix, runfiles)] = command.inputs.runfiles
        configurations = self._configurations(runfiles.files)
        name = program.venv.removeprefix(f"{prefix}/") + ".json"
        origin = next((each.target_file.origin for each in runfiles.root_symlinks.to_list() if each.path == name), None)
        description = json.loads(origin.content) if isinstance(origin, Text) else {}
        main = description.get("main") or ""
        text = files.read_if_possible(self._sources.get(main, ""))
        # With a runner as the main file, the tests are among the other sources.
        starts = [main, *description.get("other_sources", ())]
        calls_pytest = b"pytest.main(" in text or b"pytest.console_main(" in text
        is_script = b"__main__" in text or b".main(" in text
        has_tests = _PYTEST_STYLE.search(text) or (configurations and b"def test" in text)
        runs_pytest = calls_pytest or description.get("main_module") == PYTEST or description.get("pytest")
        if runs_pytest := runs_pytest or bool(description.get("harness") and has_tests and not is_script):
            starts += [path for path in configurations if _is_conftest_of(path, starts)]
        names = set(_imported_names(text))
        roots = tuple(description.get("roots", ()))
        if description.get("pytest"):  # A project's path is up to its environment. These are the usual layouts.
            roots = (description["workspace"], f"{description['workspace']}/src")
        if any(map(_has_packages, sites)):
            names = self._reach(starts if runs_pytest else [main], roots)
        found = {module for name in names if (module := self._installed(name, sites))}
        if runs_pytest or any(name.partition(".")[0] == PYTEST for name in names):
            found = {module for module in found if module.partition(".")[0] not in (PYTEST, "_pytest")} | {PYTEST}
        return found | {module.partition(".")[0] for module in found} | ({PLUGINS} if runs_pytest else set())

    def _index(self, direct: Sequence[File], below: list[frozenset[str]]) -> frozenset[str]:
        """Notes the sources of a depset, and returns the paths of its files that configure pytest."""
        for file in direct:
            if isinstance(file.origin, Source) and file.path.endswith(".py"):
                self._sources[file.runfiles_path] = file.origin.absolute_path
        own = [file.runfiles_path for file in direct if file.path.endswith(_CONFIGURATIONS)]
        return frozenset(own).union(*below)

    def _reach(self, starts: list[str], roots: tuple[str, ...]) -> set[str]:
        """Returns the names that these sources, and all that they import, seek outside the runfiles."""
        outside: set[str] = set()
        seen, pending = set(starts), list(starts)
        while pending:
            inside, names = self._imports(pending.pop(), roots)
            outside |= names
            pending += inside - seen
            seen |= inside
        return outside

    def _imports_of(self, path: str, roots: tuple[str, ...]) -> tuple[set[str], set[str]]:
        """Returns the sources that one imports, and the names that none of them supplies."""
        inside, outside = set(), set()
        for name in _imported_names(files.read_if_possible(self._sources.get(path, ""))):
            parts = name.lstrip(".").split(".")
            dots = len(name) - len(name.lstrip("."))
            folders = [path.rsplit("/", dots)[0]] if dots else (*roots, path.rpartition("/")[0])
            stems = ("/".join([folder, *parts[:n]]).lstrip("/") for folder in folders for n in range(1, len(parts) + 1))
            found = {each for stem in stems for each in (f"{stem}.py", f"{stem}/__init__.py") if each in self._sources}
            inside |= found
            if not dots and not found - {path}:
                outside.add(name)
        return inside, outside


@cache
def _has_packages(site: str) -> bool:
    return any(name.isidentifier() and name not in ("_minibuild", "__pycache__") for name in files.names_in(site))


def _is_conftest_of(path: str, sources: list[str]) -> bool:
    folder, _, name = path.rpartition("/")
    return name == "conftest.py" and any(source.startswith(f"{folder}/") for source in sources)


def _imported_names(source: bytes) -> Iterator[str]:
    """`from a import b` gives "a.b", whatever b is."""
    for package, enclosed, plain in _IMPORT.findall(source.removeprefix(b"\xef\xbb\xbf")):
        prefix = package + b"." if package.strip(b".") else package
        for words in filter(None, map(bytes.split, re.sub(rb"#.*", b"", enclosed or plain).split(b","))):
            yield (prefix + words[0]).decode(errors="replace")


def _installed_module(name: str, sites: tuple[str, ...]) -> str | None:
    """Returns as much of a dotted name as is a module, if it belongs to a large package."""
    top, *rest = name.split(".")
    folder = next((f"{site}/{top}" for site in sites if os.path.isdir(f"{site}/{top}")), None)
    if folder is None or _cost_of_folder(folder) < _LEAST_COST:
        return None
    for part in rest:
        if not os.path.isfile(f"{folder}/{part}/__init__.py") and not os.path.isfile(f"{folder}/{part}.py"):
            break
        folder, top = f"{folder}/{part}", f"{top}.{part}"
    return top


def cost_of(unit: str, sites: tuple[str, ...]) -> int:
    if unit in (PYTEST, PLUGINS):
        return _COST_OF_PYTEST
    return max(_cost_of_folder(f"{site}/{unit.replace('.', '/')}") for site in sites) or _COST_OF_A_MODULE


@cache
def _cost_of_folder(folder: str) -> int:
    cost = 0
    for name, _ in files.walk(folder) if os.path.isdir(folder) else ():
        cost += _COST_OF_A_LIBRARY * name.endswith(".so") + _COST_OF_A_MODULE * name.endswith(".py")
        if cost >= _MOST_COST:
            break
    return cost
