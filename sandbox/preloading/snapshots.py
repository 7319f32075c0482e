"""Tells whether a module, or a class of it, has been patched since a snapshot was taken."""

from __future__ import annotations

from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Mapping
    from typing import Any

ABSENT: Any = object()

_HEAP_TYPE = 1 << 9
_FRAMEWORKS = ("_pytest", "_minibuild", "exceptiongroup", "typing_extensions")
"""What these patch is part of every run, or only brings an older Python up to date."""

# These change in any program, or are checked in other ways.
_EXPECTED = {
    "sys": {"argv", "executable", "orig_argv", "path", "meta_path", "path_hooks", "unraisablehook"}
    | {"last_exc", "last_traceback", "last_type", "last_value", "tracebacklimit"},
    "mimetypes": {"inited", "types_map", "suffix_map", "encodings_map", "common_types"},
    "pdb": {"set_trace"},
    "tempfile": {"tempdir"},
    "threading": {"excepthook", "_profile_hook", "_trace_hook", "_main_thread"},
    "warnings": {"filters", "showwarning", "_showwarnmsg_impl"},
}


def namespace_of(module: object) -> dict[str, Any]:
    """Unlike `vars`, does not wake a lazy module."""
    try:
        found = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return found if isinstance(found, dict) else {}


def classes_of(name: str, module: object) -> list[type]:
    """Returns those that the module defines, and that can be patched."""
    classes = (value for value in namespace_of(module).values() if issubclass(type(value), type))
    return [each for each in classes if each.__flags__ & _HEAP_TYPE and vars(each).get("__module__") == name]


def differences(now: Mapping[str, Any], before: Mapping[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """Yields each name with its old and its new value."""
    if not _are_equal(now, before):
        for name in {*now, *before}:
            old, new = before.get(name, ABSENT), now.get(name, ABSENT)
            if old is not new and not (type(old) is type(new) and _are_equal(old, new)):
                yield name, old, new


def _are_equal(one: object, other: object) -> bool:
    try:
        return (one == other) is True
    except Exception:
        return False


class ModuleSnapshot:
    def __init__(self, name: str, module: object, with_containers: bool) -> None:
        """`with_containers` also copies its public lists, sets and dicts, in which a package may keep its settings."""
        self._name = name
        self._namespace = namespace = namespace_of(module)
        self._values = dict(namespace)
        self._classes = [vars(each) for each in classes_of(name, module)]
        self._class_values = [dict(each) for each in self._classes]
        public = (value for key, value in namespace.items() if with_containers and not key.startswith("_"))
        self._containers = [value for value in public if type(value) in (dict, list, set)]
        self._container_values = [each.copy() for each in self._containers]

    def accept(self, owner: object, name: str, value: object) -> None:
        """Takes note of a patch that a preloaded import makes, to the module or to a class of it."""
        for now, before in zip((self._namespace, *self._classes), (self._values, *self._class_values)):
            if now == vars(owner):
                before[name] = value

    def patch(self) -> str | None:
        """Returns the name of something that has been patched, if anything has."""
        for name, old, new in differences(self._namespace, self._values):
            if name not in _EXPECTED.get(self._name, ()) and self._matters(name, old, new):
                return f"{self._name}.{name}"
        if not _are_equal(self._classes, self._class_values):
            for now, before in zip(self._classes, self._class_values):
                for name, old, new in differences(now, before):
                    if self._matters(name, old, new):
                        return f"the attribute {name} of a class in {self._name}"
        return None if _are_equal(self._containers, self._container_values) else f"a setting in {self._name}"

    def _matters(self, name: str, old: object, new: object) -> bool:
        function = getattr(new, "__func__", new) if callable(new) else None
        home = getattr(function, "__globals__", {}).get("__name__") or type(new).__module__
        if str(home).startswith(_FRAMEWORKS) or (old is ABSENT and isinstance(new, ModuleType)):
            return False
        # A private value that is no function is a cache or a counter.
        return callable(old) or not name.startswith("_") or (old is ABSENT and self._name == "sys")
