"""Calls back when a module has been imported, so that a framework is hooked only if the test uses it."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

_CALLBACKS: dict[str, list[Callable[[ModuleType], None]]] = {}


def after_import(name: str, callback: Callable[[ModuleType], None]) -> None:
    """Calls back now if the module is there, else as soon as its last line has run."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:
        _CALLBACKS.setdefault(name, []).append(callback)
        sys.meta_path.insert(0, _Watcher(name, callback))


def report_import(name: str) -> None:
    """Calls back for a module that came into `sys.modules` without a loader."""
    for callback in _CALLBACKS.get(name, ()):
        callback(sys.modules[name])


class _Watcher:
    """A finder that lets the others find one module, and puts a `_NotifyingLoader` in front of their loader."""

    def __init__(self, name: str, callback: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._callback = callback

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self._name:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                spec.loader = _NotifyingLoader(spec, self._callback)  # type: ignore[assignment]
                return spec
        return None


class _NotifyingLoader:
    """Stands in for a loader until the module runs, and leaves no trace on it."""

    def __init__(self, spec: ModuleSpec, callback: Callable[[ModuleType], None]) -> None:
        self._spec = spec
        self._loader: Any = spec.loader
        self._callback = callback

    def __getattr__(self, name: str) -> object:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self._spec.loader = self._loader
        self._loader.exec_module(module)
        self._callback(module)
