"""Reads as much of a project's pytest configuration as decides which files are tests."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from minibuild.errors import BuildError, Location
from minibuild.loading.repository import Repository
from minibuild.loading.root import PYTEST_CONFIG_FILES


class PytestConfig(NamedTuple):
    """Each setting has pytest's name and default."""

    file: str | None = None
    addopts: tuple[str, ...] = ()
    norecursedirs: tuple[str, ...] = ("*.egg", ".*", "_darcs", "build", "CVS", "dist", "node_modules", "venv", "{arch}")
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")
    pythonpath: tuple[str, ...] = ()
    testpaths: tuple[str, ...] = ()

    def values_of(self, option: str) -> list[str]:
        """Returns what `addopts` gives an option, in either of its spellings."""
        pairs = zip(("", *self.addopts), self.addopts, strict=False)
        return [
            word.removeprefix(f"{option}=") for last, word in pairs if last == option or word.startswith(f"{option}=")
        ]

    def with_arguments(self, arguments: Sequence[str]) -> PytestConfig:
        """Adds those of a command line. An override is applied here, since most have no bearing on the files."""
        overrides: dict[str, Any] = {}
        rest, words = [], iter(arguments)
        for word in words:
            if (flag := _OVERRIDE.match(word)) is None:
                rest.append(word)
                continue
            key, _, value = (word[flag.end() :] or next(words, "")).partition("=")
            if key in _KEYS:
                overrides[key] = _words(value, key, None)
        config = self._replace(**overrides)
        return config._replace(addopts=(*config.addopts, *rest))


_OVERRIDE = re.compile(r"(-o|--override-ini)=?")
_KEYS = PytestConfig._fields[1:]


def read_pytest_config(repository: Repository) -> PytestConfig:
    for name, mark in PYTEST_CONFIG_FILES.items():
        if repository.is_file(name):
            text = repository.sources.read_text(repository.absolute(name), name)
            read = _toml_settings if name.endswith(".toml") else _ini_settings
            given = read(name, text) if "pytest" in text else None
            if given is not None or not mark:
                known = {key: _words(value, key, name) for key, value in (given or {}).items() if key in _KEYS}
                return PytestConfig(name, **known)
    return PytestConfig()


def _toml_settings(name: str, text: str) -> Mapping[str, Any] | None:
    import tomli

    try:
        table = tomli.loads(text)
    except tomli.TOMLDecodeError as error:
        raise BuildError(error.msg, Location(name, error.lineno, error.colno)) from None
    for key in ("tool", "pytest") if name == "pyproject.toml" else ("pytest",):
        if not isinstance(table.get(key), dict):
            return None
        table = table[key]
    return table["ini_options"] if isinstance(table.get("ini_options"), dict) else table or None


def _ini_settings(name: str, text: str) -> Mapping[str, Any] | None:
    import iniconfig

    try:
        sections = iniconfig.IniConfig(name, text).sections
    except iniconfig.ParseError as error:
        raise BuildError(error.msg, Location(name, error.lineno + 1)) from None
    return sections.get("tool:pytest" if name == "setup.cfg" else "pytest")


def _words(value: object, key: str, file: str | None) -> tuple[str, ...]:
    try:
        return tuple(map(str, value) if isinstance(value, list) else shlex.split(str(value)))
    except ValueError as error:
        raise BuildError(
            f"cannot split '{key}' into words: {str(error).lower()}", Location(file) if file else None
        ) from None
