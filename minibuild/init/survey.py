"""Finds out what a project has: its files, its tests with their settings, and what its environment knows of it."""

from __future__ import annotations

import importlib.metadata
import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from minibuild.actions.installations import WantedRuntime
from minibuild.analysis.pytest_files import PytestFiles
from minibuild.check.external_modules import ExternalModules
from minibuild.errors import BuildError, Location
from minibuild.execution.host.machine import Machine
from minibuild.execution.settings import TIMEOUTS
from minibuild.init.code import Code, folder_of
from minibuild.init.drafter import ProjectFacts, TestFile
from minibuild.init.existing import ExistingPackages
from minibuild.loading import globs
from minibuild.loading.labels import checked_name, checked_package
from minibuild.loading.overrides import TestOptions
from minibuild.loading.project.collection import Collection
from minibuild.loading.project.pytest_config import read_pytest_config
from minibuild.loading.project.snapshot import Snapshot
from minibuild.loading.repository import Repository
from minibuild.loading.root import BUILD_FILES, PYTEST_CONFIG_FILES, ROOT_MARKS
from minibuild.python.editable import WORKSPACE

_RUNTIME = WantedRuntime(own_packages=True)
_MAY_HAVE_TESTS = re.compile(rb"def test|\bclass |import \*|import\b.*[Tt]est\w")


class Surveyor:
    def __init__(
        self,
        main: Repository,
        snapshot: Snapshot,
        machine: Machine,
        options: Sequence[TestOptions],
        warn: Callable[[Location | None, str], None],
    ) -> None:
        self._main = main
        self._snapshot = snapshot
        self._machine = machine
        self._python = machine.pythons.serving(_RUNTIME)
        self._options = options
        self._warn = warn
        self._config = read_pytest_config(main)
        self._pytest_files = PytestFiles(main)

    def project(self, existing: ExistingPackages) -> ProjectFacts:
        snapshot, main = self._snapshot, self._main
        present = {*snapshot.files, *filter(main.is_file, snapshot.links)}
        extra = {options.pattern: self._data_of(options) for options in self._options}
        everything = present.union(*extra.values())
        files = {file for file in everything if _has_label(file) and posixpath.basename(file) not in BUILD_FILES}
        files -= set(ROOT_MARKS)
        collection = Collection(self._config, sorted(present))
        collected = collection.by_default()
        for file in set(collected) - files:
            self._warn(Location(file), "this test gets no target, since no label can name it\n  rename it")
        if not collection.is_certain() or any(map(self._collects, files)):
            problem = "pytest may collect more files than `python_files` matches, and those get no target"
            self._warn(None, f'{problem}\n  add a py_test with main_module = "pytest", and the files in its args')
        collected = [file for file in collected if file in files and existing.is_free(file)]

        is_standard = partial(ExternalModules(self._machine).is_standard, runtime=_RUNTIME)
        code = Code(files, main.read, self._roots(files), set(map(folder_of, collected)), is_standard)
        tests = {file: test for file in collected if (test := self._test(file, code, extra))}
        plugins = code.modules_named(self._configured_names(), "")
        scripts: dict[str, set[str]] = {}
        for distribution in importlib.metadata.distributions(path=list(self._python.interpreter.site_dirs)):
            for entry in distribution.entry_points:
                if modules := code.modules_named([entry.value.partition(":")[0].strip()], ""):
                    plugins |= modules if entry.group == "pytest11" else set()
                    for word in (entry.name, entry.group):
                        scripts.setdefault(word, set()).update(modules)
        left_out = [*snapshot.left_out, *(file for file in everything if not _has_label(file))]
        return ProjectFacts(code, tests, left_out, plugins, scripts)

    def _collects(self, file: str) -> bool:
        return posixpath.basename(file) == "conftest.py" and b"pytest_collect_file" in self._main.read(file)

    def _roots(self, files: set[str]) -> list[str]:
        """An editable install points at a root, or at a package or a module in one."""
        roots = [posixpath.normpath(f"/{path}").lstrip("/") for path in self._config.pythonpath]
        for place in self._python.own_packages.redirected.values():
            if place.startswith(WORKSPACE):
                path = place.removeprefix(WORKSPACE).lstrip("/")
                roots.append(folder_of(path) if files & {path, f"{path}/__init__.py"} else path)
        return roots

    def _configured_names(self) -> list[str]:
        """Returns what may be modules in the settings: plugins, classes of warnings, a framework's settings."""
        config, texts = self._config, [value for each in self._options for value in each.env.values()]
        if config.file:
            text = self._main.sources.read_text(self._main.absolute(config.file), config.file)
            section = re.split(PYTEST_CONFIG_FILES[config.file].decode(), text, maxsplit=1)[-1]
            texts.append(re.split(r"(?m)^\[(?!.*pytest)", section)[0])
        plugins = [*config.values_of("-p"), *(word[2:] for word in config.addopts if word.startswith("-p"))]
        return [*plugins, *re.findall(r"\w+(?:\.\w+)+", "\n".join(texts))]

    def _test(self, file: str, code: Code, extra: Mapping[str, set[str]]) -> TestFile | None:
        """Returns None for a file in which pytest would find nothing, and which would not skip itself."""
        text, has_doctests = code.read(file), "--doctest-modules" in self._config.addopts or not file.endswith(".py")
        is_named_as_test = file.endswith(".py") and "test" in posixpath.basename(file).lower()
        has_tests = is_named_as_test and posixpath.basename(file) != "conftest.py" and _MAY_HAVE_TESTS.search(text)
        names_pytest = has_doctests or code.source(file).has_main
        if names_pytest and not has_tests and not (has_doctests and b">>>" in text):
            return None
        matching = [each for each in self._options if globs.matches(file, f"{each.pattern}/**")]
        applying = self._pytest_files.applying_in(folder_of(file))
        data = {path for path in applying if not path.endswith(".py")}.union(
            *(extra[each.pattern] for each in matching)
        )
        return TestFile(_attributes(matching), data & code.files, names_pytest)

    def _data_of(self, options: TestOptions) -> set[str]:
        patterns = (each for pattern in options.data for each in (pattern, f"{pattern}/**"))
        return {path for each in patterns for path in globs.find(self._main, "", each, {globs.Found.FILE})}


def _attributes(matching: Sequence[TestOptions]) -> dict[str, object]:
    """Where several globs match, their lists add up, and of any other setting the last counts."""
    last = {name: value for each in matching for name, value in each._asdict().items() if value is not None}
    long_enough = (name for name, seconds in TIMEOUTS.items() if seconds >= last["timeout"])
    return {
        "tags": [tag for each in matching for tag in each.tags],
        "env": {name: value.replace("$", "$$") for each in matching for name, value in each.env.items()},
        "env_inherit": [name for each in matching for name in each.env_inherit],
        "flaky": last.get("flaky") or None,
        "shard_count": last.get("shard_count"),
        "timeout": next(long_enough, "eternal") if "timeout" in last else None,
    }


def _has_label(file: str) -> bool:
    try:
        checked_package(folder_of(file), checked_name(file))
        file.encode()
    except (BuildError, UnicodeError):
        return False
    return posixpath.basename(file) != "..."
