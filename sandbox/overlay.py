"""Lays a program's declared files over the packages of a wheel, and gives modules second names.

A package is looked for in the runfiles and then in the wheel, which so supplies what is compiled or generated. It never
supplies a module that the checkout has too: that one must be declared, as under Bazel, or an edit to it would pass.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from types import ModuleType

    from .program import Program


class Overlay:
    def __init__(self, program: Program) -> None:
        self._layers = [
            _Layer(declared, f"{site}/{folder}", folder, outdated)
            for declared, folder, outdated in program.overlays
            for site in [site for site in program.sites if os.path.isdir(f"{site}/{folder}")][:1]
        ]

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        relative = name.replace(".", "/")
        layers = [layer for layer in self._layers if f"{relative}/".startswith(f"{layer.folder}/")]
        spec = PathFinder.find_spec(name, path) if layers else None
        if spec is None:
            return None
        declared, below = zip(*(layer.places(relative) for layer in layers))
        if spec.origin and os.path.islink(spec.origin):
            # In its own place an extension finds the libraries beside it, and a source its bytecode.
            spec = PathFinder.find_spec(name, [os.path.dirname(below[0])]) or spec
        if spec.submodule_search_locations is not None:
            folders = dict.fromkeys([*declared, *spec.submodule_search_locations, *below])
            spec.submodule_search_locations = list(filter(os.path.isdir, folders))
        elif spec.origin == f"{below[0]}.py" and f"{relative}.py" in layers[0].outdated():
            raise ModuleNotFoundError(f"No module named {name!r} among the deps, though the checkout has it", name=name)
        return spec


class _Layer:
    def __init__(self, declared: str, below: str, folder: str, outdated: str) -> None:
        self.folder = folder
        self._roots = (declared, below)
        self._outdated_file = outdated
        self._outdated: set[str] | None = None

    def places(self, relative: str) -> list[str]:
        return [root + relative[len(self.folder) :] for root in self._roots]

    def outdated(self) -> set[str]:
        if self._outdated is None:
            with open(self._outdated_file, "rb") as file:
                self._outdated = set(os.fsdecode(file.read()).split("\n"))
        return self._outdated


class Aliases:
    """Under either name a module is the same object, and runs once."""

    def __init__(self, aliases: Mapping[str, str]) -> None:
        self._aliases = sorted(aliases.items(), reverse=True)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        for alias, real in self._aliases:
            if f"{name}.".startswith(f"{alias}."):
                real += name[len(alias) :]
                return ModuleSpec(name, self, loader_state=real) if find_spec(real) else None  # type: ignore[arg-type]
        if any(alias.startswith(f"{name}.") for alias, _ in self._aliases) and not PathFinder.find_spec(name, path):
            return ModuleSpec(name, None, is_package=True)
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """The usual empty module serves until it is replaced."""

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)
