"""Overlays a program's declared files on the packages of a wheel, and gives modules aliases.

A package is looked for in the runfiles and then in the wheel, which so supplies what is compiled or generated. It never
supplies a module that the checkout has too: that one must be declared, as under Bazel, or an edit to it would pass.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module
from importlib.machinery import FileFinder, ModuleSpec, PathFinder
from importlib.util import find_spec, spec_from_file_location

from .roots import LOADERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from types import ModuleType

    from .program import Program


class Overlay:
    def __init__(self, program: Program, site: str) -> None:
        """Takes over the search of the wheels' folders at once, since pytest and others go past `sys.meta_path`."""
        self._layers = [
            _Layer(declared, site, folder, outdated)
            for declared, folder, outdated in program.overlays
            if os.path.isdir(f"{site}/{folder}")
        ]
        sys.path_hooks.insert(0, self._finder_for)
        for layer in self._layers:
            sys.path_importer_cache.pop(layer.site, None)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        relative = name.replace(".", "/")
        layers = [layer for layer in self._layers if f"{relative}/".startswith(f"{layer.folder}/")]
        if not layers:
            return None
        declared, below = zip(*(layer.places(relative) for layer in layers))
        # A served folder may lie elsewhere in the checkout than its parent package does.
        inits = (f"{own}/__init__.py" for own, layer in zip(declared, layers) if layer.folder == relative)
        init = next(filter(os.path.isfile, inits), None)
        # And it may be in the wheel alone, beneath a package that is not served.
        parents = None if path is None else [*path, *map(os.path.dirname, below)]
        spec = spec_from_file_location(name, init) if init else PathFinder.find_spec(name, parents)
        if spec is None:
            return None
        if spec.origin and os.path.islink(spec.origin):
            # In its own place an extension finds the libraries beside it, and a source its bytecode.
            for theirs in (FileFinder(os.path.dirname(each), *LOADERS).find_spec(name) for each in below):
                if theirs and theirs.origin and os.path.samefile(theirs.origin, spec.origin or ""):
                    spec = theirs
        if spec.submodule_search_locations is not None:
            folders = dict.fromkeys([*declared, *spec.submodule_search_locations, *below])
            spec.submodule_search_locations = list(filter(os.path.isdir, folders))
        return spec

    def _finder_for(self, folder: str) -> _WheelFinder:
        layers = [layer for layer in self._layers if f"{folder}/".startswith(f"{layer.site}/")]
        if not layers or not os.path.isdir(folder):
            raise ImportError("not a folder of a wheel")
        return _WheelFinder(folder, layers)


class _WheelFinder(FileFinder):
    """Searches a folder of a wheel as if it had no copy of the checkout's modules."""

    def __init__(self, folder: str, layers: Sequence[_Layer]) -> None:
        super().__init__(folder, *LOADERS)
        self._layers = layers

    def find_spec(self, fullname: str, target: ModuleType | None = None) -> ModuleSpec | None:
        place = os.path.join(self.path, fullname.rpartition(".")[2])
        module = os.path.relpath(place, self._layers[0].site)
        if any(f"{module}/" in layer.outdated() for layer in self._layers):
            portion = ModuleSpec(fullname, None)
            portion.submodule_search_locations = [place]
            return portion
        if any(module in layer.outdated() for layer in self._layers):
            return None
        return super().find_spec(fullname, target)


class _Layer:
    def __init__(self, declared: str, site: str, folder: str, outdated: str) -> None:
        self.site = site
        self.folder = folder
        self._roots = (declared, f"{site}/{folder}")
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
        """Imports before Python lists an empty module under the alias, which a cycle of imports would find and keep."""
        import_module(spec.loader_state)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__
        sys.modules[module.__name__] = import_module(module.__spec__.loader_state)
