"""Gives an interpreter the imports of the program whose venv link it was started through.

A `.pth` file in the runtime calls `activate`. All that it needs is found from `sys.prefix`, so a child that is
started with `sys.executable` imports what its parent does, whatever its working folder and environment.
"""

from __future__ import annotations

import os
import site
import sys

from . import bytecode
from .program import Program, read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container, Sequence
    from importlib.machinery import ModuleSpec, PathFinder
else:
    from _frozen_importlib_external import PathFinder  # Already loaded, which `importlib` is not.

# Below this number of roots, Python's own search costs less than setting up ours.
_MANY_ROOTS = 100

_active: Program | None = None


def _python_path() -> list[str]:
    value = os.environ.get("PYTHONPATH")
    return [os.path.abspath(entry) for entry in value.split(os.pathsep)] if value else []


def _standard_path() -> list[str]:
    """Returns what `sys.path` holds before the runtime's own folder, less what PYTHONPATH put there."""
    entries = sys.path[: sys.path.index(_RUNTIME_SITE)] if _RUNTIME_SITE in sys.path else sys.path
    added = () if sys.flags.ignore_environment else _python_path()
    return [entry for entry in entries if entry not in added or entry.startswith(os.path.dirname(os.__file__))]


_RUNTIME_SITE = os.path.dirname(os.path.dirname(__file__))
_STANDARD_PATH = _standard_path()


def activate() -> None:
    """Adds the program's roots and packages to `sys.path`. Does nothing in the bare runtime."""
    global _active
    # Most versions of Python run a venv's .pth files twice.
    if _active is not None or not os.path.exists(sys.prefix + ".json"):
        return
    _active = program = Program(sys.prefix)
    bytecode.install(program)

    sys.path += program.roots
    if len(program.roots) >= _MANY_ROOTS:
        from .roots import search_by_listing

        # Tests write modules into their working folder, which is a repository's root, so those are not listed.
        top = (program.runfiles, os.path.dirname(program.runfiles))
        search_by_listing(root for root in program.roots if os.path.dirname(root) not in top)

    known = set(sys.path)
    for folder in program.sites:
        add_site(folder, known)
    if program.own_packages:
        own = read_json(f"{program.venv}/packages.json")
        known.update(own["excluded"])  # `site` adds no path that it believes to be there already.
        for folder in own["sites"]:
            add_site(folder, known, own["excluded_hooks"])
    # Some libraries count on the path finder being the last, so these stand before it and ask it themselves.
    place = sys.meta_path.index(PathFinder)
    sys.meta_path[place:place] = [_OwnTestPackage, _PytestFallback] if program.own_packages else [_OwnTestPackage]
    if program.overlays or program.aliases:
        from .overlay import Aliases, Overlay

        sys.meta_path[place:place] = [Aliases(program.aliases), Overlay(program)]
    if library := os.environ.get("MINIBUILD_COVERAGE"):
        from . import coverage_tracer

        coverage_tracer.start(library)


def active_program() -> Program | None:
    """Returns the program whose imports this interpreter has, or None in the bare runtime."""
    return _active


def switch_to(venv: str) -> None:
    """Makes an interpreter that was started from the bare runtime look as if it had been started from `venv`."""
    runtime_site = os.path.join(venv, os.path.relpath(_RUNTIME_SITE, sys.prefix))
    sys.prefix = sys.exec_prefix = venv
    sys.executable = f"{venv}/bin/python3"
    site.PREFIXES[:] = [venv]
    sys.path[:] = dict.fromkeys([*_python_path(), *_STANDARD_PATH, runtime_site])

    # Only the standard library is sure to be the same inside and outside the sandbox.
    standard = tuple(_STANDARD_PATH)
    for entry in [entry for entry in sys.path_importer_cache if not entry.startswith(standard)]:
        del sys.path_importer_cache[entry]
    _refresh_copies_of_prefix()

    activate()
    site.execsitecustomize()


def find_pytest() -> bool:
    """Puts minibuild's pytest last on the path, unless there is another. Returns whether there now is one."""
    from importlib.util import find_spec

    return "pytest" in sys.modules or find_spec("pytest") is not None or _add_fallback()


def find_standard_module(name: str) -> ModuleSpec | None:
    """CPython's own `test` does not count: see `_OwnTestPackage`."""
    return None if name == "test" else PathFinder.find_spec(name, _STANDARD_PATH)


def add_site(folder: str, known: set[str], excluded_hooks: Container[str] = ()) -> None:
    """Does what `site.addsitedir` does, but leaves some .pth and .start files out."""
    try:
        names = os.listdir(folder)
    except OSError:
        return
    if folder not in known:
        known.add(folder)
        sys.path.append(folder)

    def hooks(suffix: str) -> list[str]:
        found = sorted(name for name in names if name.endswith(suffix) and not name.startswith("."))
        return [name for name in found if f"{folder}/{name}" not in excluded_hooks]

    if sys.version_info >= (3, 15):
        # A .start file silences the code of the .pth file with its name, so they are read as one batch (PEP 829).
        batch = site.StartupState(known)
        for name in hooks(".pth"):
            batch._read_pth_file(folder, name)
        for name in hooks(".start"):
            batch._read_start_file(folder, name)
        batch.process()
    else:
        for name in hooks(".pth"):
            site.addpackage(folder, name, known)


def _refresh_copies_of_prefix() -> None:
    """Updates the standard modules that, once imported, remember where the interpreter lies."""
    if "sysconfig" in sys.modules:
        from importlib import reload

        reload(sys.modules["sysconfig"])
    if "multiprocessing.spawn" in sys.modules:
        sys.modules["multiprocessing.spawn"].set_executable(sys.executable)


def _add_fallback() -> bool:
    fallback = f"{sys.prefix}/lent"
    if not os.path.isdir(fallback):  # minibuild's pytest does not run on this version of Python.
        return False
    if fallback not in sys.path:
        sys.path.append(fallback)
    return True


class _OwnTestPackage:
    """`test` is a common name for a folder, and also that of CPython's own tests, which Bazel's Pythons leave out."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name != "test":
            return None
        spec = PathFinder.find_spec(name, [entry for entry in sys.path if entry not in _STANDARD_PATH])
        if spec and spec.submodule_search_locations:
            # A namespace package would otherwise look for its folders again, on the whole path.
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec


class _PytestFallback:
    """Keeps the fallback pytest and its dependencies off `sys.path` until a test imports pytest and has none."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if name in ("pytest", "_pytest") and PathFinder.find_spec(name) is None:
            _add_fallback()
        return None
