"""Warns of the test files and the configuration that pytest would use, and that a run here leaves out."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from itertools import islice

from minibuild.loading.project.collection import Collection
from minibuild.loading.project.pytest_config import PytestConfig
from minibuild.loading.project.snapshot import Snapshot

_MOST_ENTRIES = 200
"""How far each folder that the snapshot lacks is searched. It may hold any amount of data."""
_ONLY_PYTESTS = ("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini")


def omissions(root: str, snapshot: Snapshot, config: PytestConfig, named: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Yields each file with its warning."""
    lacking = [file for path in snapshot.left_out for file in _sources_in(root, path) if file not in named]
    # Modules that are collected only for doctests are mostly generated, and have none.
    plain = config._replace(addopts=tuple(word for word in config.addopts if word != "--doctest-modules"))
    if tests := lacking and Collection(plain, [*snapshot.files, *lacking]).among(lacking, named):
        others = f" Nor do {len(tests) - 1} more." if tests[1:] else ""
        problem = "pytest would collect this file, but git ignores it or it lies outside the project"
        yield tests[0], f"{problem}, so it does not run.{others}\n  track it, or leave it out in pytest's configuration"
    for file in snapshot.files if named else ():
        folder, _, name = file.rpartition("/")
        if folder and name in _ONLY_PYTESTS and all(f"{path}/".startswith(f"{folder}/") for path in named):
            problem = "pytest would go by this file for these tests, but only the root's configuration counts here"
            yield file, f"{problem}\n  move its settings to the root"


def _sources_in(root: str, path: str) -> Iterator[str]:
    """This only feeds a warning, so what it lists is no input of the plan."""
    return (file for file in islice(_entries(root, path), _MOST_ENTRIES) if file.endswith(".py"))


def _entries(root: str, path: str) -> Iterator[str]:
    """A folder ends in a slash. The nearest entries come first."""
    found = [path]
    for each in found:
        yield each
        if each.endswith("/"):
            try:
                with os.scandir(f"{root}/{each}") as listing:
                    found += [each + entry.name + "/" * entry.is_dir() for entry in islice(listing, _MOST_ENTRIES)]
            except OSError:
                continue
