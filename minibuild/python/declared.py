"""Finds the files in which a project says what its environment should have installed."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterator
from contextlib import suppress

import tomli

from minibuild.cache import files
from minibuild.cache.digest import Digest, hash_value
from minibuild.python.folders import contains

_PATTERNS = (
    *("pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pixi.toml", "environment*.y*ml", "conda-lock.yml"),
    *("uv.lock", "poetry.lock", "pdm.lock", "pixi.lock", "Pipfile.lock", "pylock*.toml"),
    *("*requirements*.txt", "*requirements*.in", "*requirements*.lock", "*constraints*.txt", "requirements/*"),
)
_PROJECT_KEYS = ("dependencies", "optional-dependencies", "requires-python")
_TOOLS = ("hatch", "pdm", "pixi", "poetry", "uv")


def declaring_files(workspace: str, top: str) -> Iterator[str]:
    """Looks in the workspace's root, and in each folder above it as far as `top`."""
    folder, top = os.path.realpath(workspace), os.path.realpath(top)
    for _ in folder.split("/"):
        if contains(top, folder):
            names = {name for pattern in _PATTERNS for name in glob.glob(pattern, root_dir=folder)}
            yield from filter(os.path.isfile, (f"{folder}/{name}" for name in sorted(names)))
        folder = os.path.dirname(folder)


def declared_packages(workspace: str, top: str) -> Digest:
    return hash_value([(os.path.basename(path), _declared_in(path)) for path in declaring_files(workspace, top)])


def _declared_in(path: str) -> str:
    text = os.fsdecode(files.read_if_possible(path))
    if path.endswith("/pyproject.toml"):  # It has the settings of linters too.
        with suppress(tomli.TOMLDecodeError, AttributeError):
            table = tomli.loads(text)
            project, tools = table.get("project", {}), table.get("tool", {})
            return repr([*map(project.get, _PROJECT_KEYS), table.get("dependency-groups"), *map(tools.get, _TOOLS)])
    return text
