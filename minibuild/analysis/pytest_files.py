"""Finds the conftest.py and configuration files that pytest would read in the checkout, and that a test lacks.

Without them a test may pass that pytest fails. Whether the test uses pytest is known only once it has run.
"""

from __future__ import annotations

import re
from contextlib import suppress

from minibuild.actions.artifacts import File
from minibuild.actions.depsets import Fold, gather
from minibuild.analysis.providers import AnalysedTarget, PyInfo
from minibuild.errors import BuildError
from minibuild.loading.labels import join
from minibuild.loading.repository import Repository
from minibuild.loading.root import PYTEST_CONFIG_FILES

_CONFTEST = "conftest.py"


class PytestFiles:
    def __init__(self, main: Repository) -> None:
        self._main = main
        self._applying: dict[str, tuple[str, ...]] = {}
        self._declared: Fold[File, frozenset[str]] = gather(
            lambda file: [file.short_path] if file.basename == _CONFTEST or file.basename in PYTEST_CONFIG_FILES else []
        )

    def undeclared(self, test: AnalysedTarget) -> tuple[tuple[str, str], ...]:
        """Returns the path of each file that the test lacks, with the fix."""
        folders = dict.fromkeys(file.short_path.rpartition("/")[0] for file in own_sources(test))
        applying = dict.fromkeys(path for folder in folders for path in self.applying_in(folder))
        missing = [path for path in applying if path not in self._declared(test.runfiles.files)]
        return tuple((path, self._fix(path, test.label.package)) for path in missing)

    def applying_in(self, folder: str) -> tuple[str, ...]:
        """pytest takes the nearest configuration, and every conftest.py up to its folder."""
        dependencies, name = self._main.sources.dependencies, f"pytest's files for {folder}"
        dependencies.add(name)
        if folder not in self._applying:
            with dependencies.scope(name):
                self._applying[folder] = self._find(folder)
        return self._applying[folder]

    def _find(self, folder: str) -> tuple[str, ...]:
        conftest = tuple(filter(self._main.is_file, [join(folder, _CONFTEST)]))
        if config := next((name for name in PYTEST_CONFIG_FILES if self._is_config(folder, name)), ""):
            return (*conftest, join(folder, config))
        return (*conftest, *(self.applying_in(folder.rpartition("/")[0]) if folder else ()))

    def _is_config(self, folder: str, name: str) -> bool:
        with suppress(BuildError):
            path = join(folder, name)
            return self._main.is_file(path) and bool(re.search(PYTEST_CONFIG_FILES[name], self._main.read(path)))
        return False

    def _fix(self, path: str, test_package: str) -> str:
        package = self._main.package_of(path) or ""
        name = path[len(package) :].lstrip("/")
        if package == test_package:
            return f'add "{name}" to the test\'s data'
        build_file = self._main.build_file(package) or "a new file BUILD"
        return f'add "//{package}:{name}" to the test\'s data, and exports_files(["{name}"]) to {build_file}'


def own_sources(test: AnalysedTarget) -> list[File]:
    """Returns the test's Python files in the checkout, without a shared main file from another package."""
    if PyInfo not in test.providers or test.label.repo_name:
        return []
    sources = [f for f in test.files.to_list() if f.is_source and f.extension == "py" and not f.owner.repo_name]
    return [file for file in sources if file.owner.package == test.label.package] or sources
