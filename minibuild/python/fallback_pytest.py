"""The fallback pytest: minibuild's own, which a test gets if its environment has none."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from minibuild.cache.digest import hash_value
from minibuild.cache.files import names_in
from minibuild.cache.records import Records
from minibuild.errors import Location
from minibuild.python.interpreter import Interpreter


class OwnDistribution(NamedTuple):
    """A package that is installed beside minibuild."""

    site: str
    metadata: str
    """The name of its dist-info folder, which holds its version."""
    entries: list[str]
    """The packages and modules that it installs in `site`."""


def find(interpreter: Interpreter, records: Records) -> list[OwnDistribution]:
    """Returns pytest and all that it needs on this interpreter, or nothing if a part is missing or too new for it."""
    installed: dict[str, str] = {}
    # The standard library holds no distributions, and is the longest to list.
    for site in (os.path.realpath(entry) for entry in sys.path if entry and entry != os.path.dirname(os.__file__)):
        for entry in names_in(site):
            if entry.endswith(".dist-info"):
                installed.setdefault(entry.partition("-")[0].lower(), f"{site}/{entry}")
    # Asking `importlib.metadata` takes longer than a whole cached command, so the answer is stored.
    key = hash_value(("fallback pytest", interpreter.identity, sorted(installed.values())))
    found = records.remember(key, lambda: _read_metadata(installed, interpreter, records))
    return [OwnDistribution(*each) for each in found]


def _read_metadata(installed: dict[str, str], interpreter: Interpreter, records: Records) -> list[OwnDistribution]:
    from importlib.metadata import Distribution

    from packaging.specifiers import SpecifierSet

    from minibuild.python.distributions import Dependency
    from minibuild.python.markers import Markers

    markers, version = Markers(interpreter, records), ".".join(map(str, interpreter.version))
    names, found = ["pytest"], []
    for name in names:
        if name not in installed:
            return []
        distribution = Distribution.at(installed[name])
        if not all(version in SpecifierSet(each) for each in distribution.metadata.get_all("Requires-Python", [])):
            return []
        for required in map(Dependency.parse, distribution.requires or ()):
            if required.name not in names and markers.hold(required.marker, "", Location(installed[name])):
                names.append(required.name)
        # Some Linux distributions strip the list of files from the packages that they ship.
        modules = (distribution.read_text("top_level.txt") or name).split()
        tops = {file.parts[0] for file in distribution.files or ()} or {*modules, *(f"{each}.py" for each in modules)}
        entries = sorted(top for top in tops - {"__pycache__"} if top.removesuffix(".py").isidentifier())
        found.append(OwnDistribution(*os.path.split(installed[name]), entries))
    return found


def linked_packages(distributions: list[OwnDistribution], interpreter: Interpreter) -> list[str]:
    """Returns the packages that the runtime links to, which is free, rather than copying and compiling them.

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


def install(distributions: list[OwnDistribution], linked: list[str], folder: str) -> bool:
    """Links or copies the distributions into `folder`. Returns whether pytest still has to be compiled."""
    import shutil

    if not distributions:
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
