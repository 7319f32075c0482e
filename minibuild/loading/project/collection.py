"""Finds the files that pytest would collect, without running it.

A file too many does no harm: its test asks pytest, and is skipped. What pytest alone can find, such as the files of a
plugin, goes to one more test, which runs all that has no target of its own.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import pairwise

from minibuild.loading.globs import matches
from minibuild.loading.project.pytest_config import PytestConfig

_OPAQUE_OPTIONS = ("--pyargs", "--override-ini", "--config-file", "--rootdir", "-o", "-c", "@")
_WIDENS_COLLECTION = re.compile(
    rb"pytest_(collect_file|collect_directory|ignore_collect|load_initial_conftests|plugins)|python_files"
    rb"|import\s+\*|\.(register|import_plugin)\(|config\.args\b|\.doctest(modules|glob)\b"
)
_OPTIONS_WITH_PATHS = ("--ignore", "--ignore-glob", "--deselect", "--cov", "--rootdir", "--confcutdir", "-p")


class Collection:
    def __init__(self, config: PytestConfig, files: Sequence[str]) -> None:
        self._config = config
        self._files = files
        self._paths = {""}.union(*(_with_folders(file) for file in files))
        self._ignored = {_normal(path) for path in config.values_of("--ignore")}
        self._ignored_globs = [_normal(pattern) for pattern in config.values_of("--ignore-glob")]
        self._text_patterns = config.values_of("--doctest-glob") or ["test*.txt"]

    def by_default(self) -> list[str]:
        """Returns the files of a bare `pytest`."""
        return sorted({file for start in self._starts() for file in self.beneath(start)})

    def _starts(self) -> set[str]:
        patterns = [_normal(pattern) for pattern in self._config.testpaths]
        starts = {path for pattern in patterns for path in self._matching(pattern)} or {""}
        # A word that follows any other option may be an argument, or only its value.
        pairs = pairwise(("", *self._config.addopts))
        words = (word.partition("::")[0] for last, word in pairs if last not in _OPTIONS_WITH_PATHS)
        return starts | (self._paths & {_normal(word) for word in words if word})

    def beneath(self, start: str) -> list[str]:
        """Returns the files of `pytest START`."""
        if start in self._files:
            return [start] if start.endswith((".py", ".txt", ".rst")) or self._is_test(start) else []
        return self._reached(start, self._is_test)

    def among(self, files: Iterable[str], named: Iterable[str]) -> list[str]:
        """Returns those that pytest collects, by default or beneath the named paths."""
        collected = {file for start in {*self._starts(), *named} for file in self.beneath(start)}
        return sorted(collected.intersection(files))

    def conftests(self, named: Iterable[str]) -> set[str]:
        """Returns those that pytest comes upon, by default or beneath these folders."""
        return {file for start in {*self._starts(), *named} for file in self._reached(start, is_conftest)}

    def has_folder(self, path: str) -> bool:
        return path in self._paths and path not in self._files

    def _reached(self, folder: str, is_wanted: Callable[[str], bool]) -> list[str]:
        prefix = folder and f"{folder}/"
        inside = (file for file in self._files if file.startswith(prefix) and is_wanted(file))
        return [file for file in inside if not self._is_ignored(file, len(prefix))]

    def is_certain(self) -> bool:
        """False if the configuration may have pytest collect other files too."""
        words = self._config.addopts
        plugins = (word[2:] or following for word, following in pairwise((*words, "")) if word.startswith("-p"))
        return all(name.startswith("no:") for name in plugins) and not any(w.startswith(_OPAQUE_OPTIONS) for w in words)

    def _matching(self, pattern: str) -> Iterable[str]:
        if "*" in pattern or "?" in pattern or "[" in pattern:
            fits = matches if "/**/" in f"/{pattern}/" else _matches_each_part
            return (path for path in self._paths if path and fits(path, pattern))
        return self._paths & {pattern}

    def _is_test(self, file: str) -> bool:
        if not file.endswith(".py"):
            return _matches_any(file, self._text_patterns)
        return "--doctest-modules" in self._config.addopts or _matches_any(file, self._config.python_files)

    def _is_ignored(self, file: str, start_length: int) -> bool:
        on_the_way = [path for path in _with_folders(file) if len(path) > start_length]
        return any(
            path in self._ignored
            or any(fnmatchcase(path, pattern) for pattern in self._ignored_globs)
            or (path != file and _matches_any(path, self._config.norecursedirs))
            for path in on_the_way
        )


def is_conftest(path: str) -> bool:
    return path.rpartition("/")[2] == "conftest.py"


def may_collect_more(conftest: bytes) -> bool:
    """Whether it has a hook for that, changes the settings, or brings in code that could."""
    return _WIDENS_COLLECTION.search(conftest) is not None


def may_ignore(conftest: bytes) -> bool:
    return b"collect_ignore" in conftest or b"pytest_ignore_collect" in conftest


def _matches_any(path: str, patterns: Iterable[str]) -> bool:
    """As in pytest, a pattern with a slash is about the end of the path, and any other about the name."""
    name = path.rpartition("/")[2]
    return any(fnmatchcase(f"/{path}", f"*/{each}") if "/" in each else fnmatchcase(name, each) for each in patterns)


def _matches_each_part(path: str, pattern: str) -> bool:
    return path.count("/") == pattern.count("/") and fnmatchcase(path, pattern)


def _with_folders(path: str) -> Iterable[str]:
    while path:
        yield path
        path = path.rpartition("/")[0]


def _normal(path: str) -> str:
    path = posixpath.normpath(path)
    return "" if path == "." else path
