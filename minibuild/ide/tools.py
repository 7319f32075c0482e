"""Knows which file each tool reads and what it calls each setting, and merges ours with the user's own."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from minibuild.ide.settings_files import IniFile, JsoncFile, SettingsFile, TomlFile
from minibuild.loading.root import BIN_LINK, LOGS_LINK

_PYRIGHT_EXCLUDES = ("**/node_modules", "**/__pycache__", "**/.*")
"""Its defaults, which any `exclude` replaces."""


class ImportSetup(NamedTuple):
    """Its paths start at the workspace's root."""

    roots: Sequence[str]
    venv: str
    names_follow_roots: bool
    """Whether a module is named by its path from a root, with or without `__init__.py` files."""


class ToolSettings:
    """All files are edited before any is saved, so one that cannot be edited leaves all as they were."""

    def __init__(
        self, root: str, setup: ImportSetup, added: Mapping[str, list[str]], warn: Callable[[str], None]
    ) -> None:
        self._root = root
        self._setup = setup
        self._warn = warn
        self._files: list[SettingsFile] = []
        self.added = dict(added)
        """For each list in each file, the entries that are ours, and so may be taken out again."""

    def write(self, tools: Collection[str]) -> list[str]:
        """Returns the names of the files that have changed."""
        if "pyright" in tools:
            self._pyright()
        if "mypy" in tools:
            self._mypy()
        if "vscode" in tools:
            self._vscode(has_pyright="pyright" in tools or self._pyright_file().settings is not None)
        return [file.name for file in self._files if file.save()]

    def _pyright_file(self) -> SettingsFile:
        """A new pyrightconfig.json would hide the settings in pyproject.toml."""
        own = JsoncFile(self._root, "pyrightconfig.json")
        tables = (TomlFile(self._root, "pyproject.toml", f"tool.{name}") for name in ("basedpyright", "pyright"))
        return own if own.exists else next((table for table in tables if table.settings is not None), own)

    def _pyright(self) -> None:
        file = self._edit(self._pyright_file())
        if file.get("extends") and file.get("extraPaths") is None:
            self._warn(f"{file.name}: extraPaths and exclude take the place of any in {file.get('extends')}")
        self._add(file, "extraPaths", self._setup.roots)
        folder, name = os.path.split(self._setup.venv)
        if self._is_free(file, "venvPath", folder) and self._is_free(file, "venv", name):
            file.set("venvPath", folder)
            file.set("venv", name)
        if file.get("exclude") is None:
            file.set("exclude", list(_PYRIGHT_EXCLUDES))
        self._add(file, "exclude", (BIN_LINK, LOGS_LINK))

    def _mypy(self) -> None:
        """mypy reads only the first of these that is meant for it."""
        own = [IniFile(self._root, name, "mypy") for name in ("mypy.ini", ".mypy.ini")]
        shared = [TomlFile(self._root, "pyproject.toml", "tool.mypy"), IniFile(self._root, "setup.cfg", "mypy")]
        found = [*(each for each in own if each.exists), *(each for each in shared if each.settings is not None)]
        file = self._edit(found[0] if found else own[0])
        roots = [os.path.normpath(os.path.join("$MYPY_CONFIG_FILE_DIR", root)) for root in self._setup.roots]
        for root in filter(re.compile("[,:]").search, roots):
            self._warn(f"mypy cannot take a path with a comma or a colon: {root}")
        self._add(file, "mypy_path", [root for root in roots if not re.search("[,:]", root)])
        self._choose_interpreter(file, "python_executable", "$MYPY_CONFIG_FILE_DIR")
        if self._setup.names_follow_roots and file.get("explicit_package_bases") is None:
            file.set("explicit_package_bases", True)
        if file.get("exclude") is None:
            file.set("exclude", f"^({BIN_LINK}|{LOGS_LINK})/")

    def _vscode(self, has_pyright: bool) -> None:
        """Pylance goes by pyright's settings where there are any, and then objects to paths of its own."""
        file = self._edit(JsoncFile(self._root, ".vscode/settings.json"))
        self._choose_interpreter(file, "python.defaultInterpreterPath", "${workspaceFolder}")
        self._add(file, "python.analysis.extraPaths", () if has_pyright else self._setup.roots)

    def _edit(self, file: SettingsFile) -> SettingsFile:
        """Two tools may share a file, and the second must build on the edits of the first."""
        if earlier := next((each for each in self._files if each.name == file.name), None):
            self._files.remove(earlier)
            file.continue_from(earlier)
        self._files.append(file)
        return file

    def _choose_interpreter(self, file: SettingsFile, key: str, root: str) -> None:
        if self._is_free(file, key, python := os.path.join(root, self._setup.venv, "bin/python")):
            file.set(key, python)

    def _is_free(self, file: SettingsFile, key: str, value: str) -> bool:
        if not (is_free := file.get(key) in (None, value)):
            self._warn(f"{file.name} keeps its own {key}\n  for the packages of these targets, remove it and run again")
        return is_free

    def _add(self, file: SettingsFile, key: str, entries: Sequence[str]) -> None:
        given, place = file.get(key) or [], f"{file.name}: {key}"
        present = given if isinstance(given, list) else [each.strip() for each in re.split("[,:]", str(given))]
        own = [each for each in present if each and each not in self.added.get(place, ())]
        self.added[place] = [each for each in entries if each not in own]
        if (merged := own + self.added[place]) != present:
            file.set(key, merged)
