"""Finds the conftest.py files and the configuration that pytest would read for a file, in the runfiles only.

pytest's own search would go on above the runfiles, where no file is an input of the test.
"""

from __future__ import annotations

import os
import sys

from ..imports import find_pytest

_CONFIG_FILES = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini", "pyproject.toml", "tox.ini", "setup.cfg")


class PytestSetup:
    def __init__(self, file: str, runfiles: str) -> None:
        self._folders = [os.path.dirname(file)]  # From the file's own up to the top of its repository.
        while (parent := os.path.dirname(self._folders[-1])).startswith(runfiles + "/"):
            self._folders.append(parent)

    def applies(self) -> bool:
        return bool(self._present("conftest.py")) or self._has_config()

    def changes_collection(self, source: bytes) -> bool:
        """Whether pytest may find tests in this source that its default rules would not. Only pytest can be sure."""
        settings = os.fsencode(f"{os.environ.get('PYTEST_ADDOPTS')} {sys.argv[1:]}")
        settings += b"".join(map(_read, self._present(*_CONFIG_FILES)))
        has_doctests = b"--doctest-modules" in settings and b">>>" in source
        return has_doctests or b"python_functions" in settings or b"python_classes" in settings

    def arguments(self) -> list[str]:
        """Returns what keeps pytest from looking above the runfiles. With a configuration file, it stops there."""
        if self._has_config():
            return []
        # pytest's own next choices of a root folder.
        mark = next(iter(self._present("pyproject.toml") or self._present("setup.py")), "")
        root = os.path.dirname(mark) or self._folders[-1]
        return [f"--rootdir={root}", f"--confcutdir={root}", "-c", mark if mark.endswith(".toml") else os.devnull]

    def _has_config(self) -> bool:
        files = self._present(*_CONFIG_FILES)
        candidates = [path for path in files if b"pytest" in os.fsencode(os.path.basename(path)) + _read(path)]
        return bool(candidates) and find_pytest() and any(map(_is_pytests, candidates))

    def _present(self, *names: str) -> list[str]:
        return [path for folder in self._folders for name in names if os.path.isfile(path := f"{folder}/{name}")]


def _is_pytests(config: str) -> bool:
    from pathlib import Path

    from _pytest.config.findpaths import load_config_dict_from_file

    try:
        return load_config_dict_from_file(Path(config)) is not None
    except BaseException:  # pytest will meet the same error, and report it.
        return True


def _read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()
