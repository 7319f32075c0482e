"""Lends minibuild's own pytest to tests whose environment has none."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from minibuild.python.interpreter import Interpreter

# pytest and what it requires, each with the names that it installs. A table, since asking `importlib.metadata` takes
# longer than a cached run does; a test compares the two.
REQUIREMENTS = {
    "pytest": ("pytest", "_pytest", "py.py"),
    "iniconfig": ("iniconfig",),
    "packaging": ("packaging",),
    "pluggy": ("pluggy",),
    "pygments": ("pygments",),
}
REQUIREMENTS_BEFORE_3_11 = {
    "exceptiongroup": ("exceptiongroup",),
    "tomli": ("tomli",),
    "typing_extensions": ("typing_extensions.py",),
}


class OwnDistribution(NamedTuple):
    """A package that is installed beside minibuild."""

    site: str
    metadata: str
    """The name of its dist-info folder, which holds its version."""
    entries: tuple[str, ...]


def lendable(interpreter: Interpreter) -> list[OwnDistribution]:
    """Returns pytest and all that it needs on this interpreter, or nothing if a part is missing."""
    wanted = REQUIREMENTS | (REQUIREMENTS_BEFORE_3_11 if interpreter.version < (3, 11) else {})
    found: dict[str, OwnDistribution] = {}
    # The standard library holds no distributions, and is the longest to list.
    for site in (entry for entry in sys.path if entry and entry != os.path.dirname(os.__file__)):
        with suppress(OSError):
            for entry in os.listdir(site):
                if entry.endswith(".dist-info") and (name := entry.partition("-")[0].lower()) in wanted:
                    found.setdefault(name, OwnDistribution(os.path.realpath(site), entry, wanted[name]))
    return [found[name] for name in wanted] if len(found) == len(wanted) else []


def linked_packages(distributions: list[OwnDistribution], interpreter: Interpreter) -> list[str]:
    """Returns the packages that are lent through a link, which is free, rather than copied and compiled.

    Without bytecode for its interpreter, a test takes a second longer to import pytest. That is worth a copy,
    except where the environment has a pytest of its own, so that ours is seldom wanted.
    """
    seldom_wanted = any(os.path.isdir(f"{site}/_pytest") for site in interpreter.site_dirs)
    return [
        path
        for site, _, entries in distributions
        for path in (f"{site}/{entry}" for entry in entries)
        # tomli may be compiled to a library that lies outside its folder. A copy takes only the source.
        if os.path.isdir(path) and not path.endswith("/tomli")
        if seldom_wanted or os.path.exists(f"{path}/__pycache__/__init__.{interpreter.cache_tag}.pyc")
    ]


def lend(distributions: list[OwnDistribution], interpreter: Interpreter, linked: list[str], folder: str) -> bool:
    """Fills `folder`, unless the interpreter is too old for them. Returns whether pytest is yet to be compiled."""
    import shutil

    if not distributions or not all(_supports(each, interpreter.version) for each in distributions):
        return False
    os.mkdir(folder)
    for site, metadata, entries in distributions:
        for entry in (metadata, *entries):
            source, target = f"{site}/{entry}", f"{folder}/{entry}"
            if source in linked:
                os.symlink(source, target)
            elif os.path.isdir(source):
                ignore = shutil.ignore_patterns("__pycache__", "*.so", "licenses")
                shutil.copytree(source, target, ignore=ignore, copy_function=shutil.copyfile)
            elif os.path.exists(source):
                shutil.copyfile(source, target)
    return not os.path.islink(f"{folder}/_pytest")


def _supports(distribution: OwnDistribution, version: tuple[int, int, int]) -> bool:
    import re

    with open(f"{distribution.site}/{distribution.metadata}/METADATA", encoding="utf-8") as file:
        oldest = re.search(r"^Requires-Python:.*>=\s*(\d+)\.(\d+)", file.read(), re.MULTILINE)
    return oldest is None or version >= (int(oldest[1]), int(oldest[2]))
