"""Finds what an import has changed in the standard library, and undoes it."""

from __future__ import annotations

from types import ModuleType

from .settings import SETTINGS
from .snapshots import ABSENT, classes_of, differences, namespace_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any


def assign(owner: object, name: str, value: object) -> None:
    delattr(owner, name) if value is ABSENT else setattr(owner, name, value)


class Patches:
    def __init__(self, loaded: Mapping[str, Any], note: Callable[..., bool]) -> None:
        self._loaded = loaded
        self._note = note
        self._owners: dict[str, list[tuple[object, Mapping[str, Any], dict[str, Any]]]] = {}
        """For each module: it and its classes, each with its attributes as they are and as they were last seen."""
        self._undoing: list[tuple[object, str, object]] = []
        self._first: dict[str, object] = {}
        self._last: dict[str, object] = {}

    def watch(self, name: str) -> None:
        """Takes a standard module's present state as its own."""
        module = self._loaded.get(name)
        namespaces = [(module, namespace_of(module)), *((each, vars(each)) for each in classes_of(name, module))]
        self._owners[name] = [(owner, now, dict(now)) for owner, now in namespaces]
        for setting, (home, read, _) in SETTINGS.items():
            if home == name and module:
                self._first[setting] = self._last[setting] = read(module)

    def note_new(self) -> None:
        for module, owners in self._owners.items():
            for owner, now, last in owners if module != "warnings" else ():
                if changes := list(differences(now, last)):
                    last.clear()
                    last.update(now)
                    for name, old, new in changes:
                        if _is_patch(module, name, old, new) and self._note(
                            "patch", module, owner, name, new, repeats=True
                        ):
                            self._undoing.append((owner, name, old))
        for setting, last_value in self._last.items():
            home, read, _ = SETTINGS[setting]
            if (value := read(self._loaded[home])) != last_value:
                self._note("setting", setting, last_value, value, repeats=True)
                self._last[setting] = value

    def undo(self) -> None:
        for owner, name, old in reversed(self._undoing):
            assign(owner, name, old)
        for setting, first in self._first.items():
            if self._last[setting] != first:
                home, _, write = SETTINGS[setting]
                write(self._loaded[home], first)


def _is_patch(module: str, name: str, old: object, new: object) -> bool:
    """Other changes are to caches and counters, or add a submodule."""
    is_code = any(callable(each) or hasattr(type(each), "__get__") for each in (old, new))
    return not isinstance(new, ModuleType) and (is_code or (module == "builtins" and name != "_"))
