"""Gives an interpreter the imports of the program whose venv link it was started through.

A `.pth` or `.start` file in the environment calls `activate`. All that it needs is found from `sys.prefix`, so a child
started with `sys.executable` imports what its parent does, whatever its working folder and environment.
"""

from __future__ import annotations

import os
import site
import sys

from . import bytecode, sites
from .program import Program, read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec, PathFinder
else:
    from _frozen_importlib_external import PathFinder  # Already loaded, which `importlib` is not.

# Below this number of roots, Python's own search costs less than setting up ours.
_MANY_ROOTS = 100

_active: Program | None = None
_activated_in: str | None = None


def _python_path() -> list[str]:
    value = os.environ.get("PYTHONPATH")
    return [os.path.abspath(entry) for entry in value.split(os.pathsep)] if value else []


def _standard_path() -> list[str]:
    """Returns what `sys.path` holds before the runtime's own folder, less what PYTHONPATH put there."""
    entries = sys.path[: sys.path.index(_RUNTIME_SITE)] if _RUNTIME_SITE in sys.path else sys.path
    added = () if sys.flags.ignore_environment else _python_path()
    return [entry for entry in entries if entry not in added or entry.startswith(os.path.dirname(os.__file__))]


_RUNTIME_SITE = os.path.dirname(os.path.dirname(__file__))
_SITE_IN_A_VENV = os.path.relpath(_RUNTIME_SITE, sys.prefix)
_STANDARD_PATH = _standard_path()


def activate() -> None:
    """Adds the program's roots, and the interpreter's own packages, to `sys.path`. Does nothing in the bare runtime."""
    global _active, _activated_in
    link = sys.prefix
    if link == _activated_in:  # Most versions of Python go through a venv's site-packages twice.
        sys.path[:] = dict.fromkeys(sys.path)
        return
    if not os.path.exists(f"{link}/packages.json"):
        return
    _active = program = _find_program(link)
    # Programs that share an environment see it at one path, and so can share modules that were imported from it.
    _activated_in = sys.prefix = sys.exec_prefix = os.path.realpath(link)
    site.PREFIXES[:] = [sys.prefix]
    place = sys.path.index(f"{link}/{_SITE_IN_A_VENV}")
    sys.path[place : place + 1] = [*(program.roots if program else ()), _site()]

    own = read_json(f"{sys.prefix}/packages.json")
    bytecode.install(program, own["folders"])
    if program and len(program.roots) >= _MANY_ROOTS:
        from .roots import search_by_listing

        # Tests write modules into their working folder, which is a repository's root, so those are not listed.
        top = (program.runfiles, os.path.dirname(program.runfiles))
        search_by_listing(root for root in program.roots if os.path.dirname(root) not in top)
    sites.add_own_sites(own["sites"], program.workspace if program else None)
    if program:
        _add_finders(program)
        if library := os.environ.get("MINIBUILD_COVERAGE"):
            from . import coverage_tracer

            coverage_tracer.start(library)


def _find_program(prefix: str) -> Program | None:
    """A script of the environment may start Python by its real path. The program's link is then found on PATH."""
    on_path = (folder[:-4] for folder in os.environ.get("PATH", "").split(os.pathsep) if folder.endswith("/bin"))
    for link in (prefix, *on_path):
        if os.path.isfile(f"{link}.json") and os.path.isdir(link) and os.path.samefile(link, prefix):
            return Program(link)
    return None


def _site() -> str:
    return f"{sys.prefix}/{_SITE_IN_A_VENV}"


def _add_finders(program: Program) -> None:
    # Some libraries count on the path finder being the last, so these stand before it and ask it themselves.
    place = sys.meta_path.index(PathFinder)
    sys.meta_path[place:place] = [_OwnTestPackage, _PytestFallback] if program.own_packages else [_OwnTestPackage]
    if program.overlays or program.aliases:
        from .overlay import Aliases, Overlay

        sys.meta_path[place:place] = [Aliases(program.aliases), Overlay(program, _site())]


def active_program() -> Program | None:
    """Returns the program whose imports this interpreter has, or None in the bare runtime."""
    return _active


def switch_to(venv: str) -> None:
    """Makes an interpreter that was started from the bare runtime look as if it had been started from `venv`."""
    global _activated_in
    _activated_in = None
    sys.prefix = venv
    sys.executable = f"{venv}/bin/python3"
    sys.path[:] = dict.fromkeys([*_python_path(), *_STANDARD_PATH, _site()])

    # Only the standard library is sure to be the same inside and outside the sandbox.
    standard = tuple(_STANDARD_PATH)
    for entry in [entry for entry in sys.path_importer_cache if not entry.startswith(standard)]:
        del sys.path_importer_cache[entry]
    activate()
    _refresh_copies_of_prefix()
    sites.add_site(_site(), set(sys.path), left_out=["0_minibuild.pth", "0_minibuild.start"])
    site.execsitecustomize()


def find_pytest() -> bool:
    """Puts minibuild's pytest last on the path, unless there is another. Returns whether there now is one."""
    from importlib.util import find_spec

    return "pytest" in sys.modules or find_spec("pytest") is not None or _add_fallback()


def find_standard_module(name: str) -> ModuleSpec | None:
    """CPython's own `test` does not count: see `_OwnTestPackage`."""
    return None if name == "test" else PathFinder.find_spec(name, _STANDARD_PATH)


def is_standard(name: str) -> bool:
    top = name.partition(".")[0]
    if sys.version_info >= (3, 10):
        return top in sys.stdlib_module_names or top.startswith("_sysconfigdata")
    return top in sys.builtin_module_names or find_standard_module(top) is not None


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
