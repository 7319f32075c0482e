"""Keeps a journal for each module that is imported, and afterwards hides the modules and undoes their changes.

An entry of a journal is a tuple: the name of the `Replayer`'s method for it, and that method's arguments.
"""

from __future__ import annotations

import builtins
import os
import sys
import warnings
from contextlib import contextmanager, suppress
from importlib import _bootstrap
from os import listdir, lseek, lstat  # Bound before there are spies.

from ..bytecode import read_file
from ..imports import is_standard
from .loggers import watching_loggers
from .patches import Patches
from .snapshots import ModuleSnapshot, namespace_of
from .spies import spying

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any

    Journal = list[tuple[Any, ...]]

LISTS = ((warnings, "filters"), (sys, "meta_path"), (sys, "path_hooks"), (sys, "path"))
_REGULAR_FILE = 0o10
_LARGEST_FILE = 1 << 22


class Recorded:
    """One hidden module."""

    def __init__(self, module: object, spec: ModuleSpec | None, journal: Journal) -> None:
        self.module = module
        self.origin = spec and spec.origin
        self.is_rewritten = is_rewritten(spec)
        self.journal = journal
        self.is_set_on_parent = False
        """Whether it must become an attribute of its package, which had been imported without it."""


def is_rewritten(spec: ModuleSpec | None) -> bool:
    """Whether pytest rewrites its asserts."""
    return spec is not None and hasattr(spec.loader, "mark_rewrite")


def as_import_machinery(function: Any) -> Any:
    """Python knows its import machinery by its file name, and leaves such frames out of tracebacks and warnings."""
    function.__code__ = function.__code__.replace(co_filename=_bootstrap.module_from_spec.__code__.co_filename)
    return function


class ImportRecorder:
    def __init__(self, private: Sequence[str], shared: Sequence[str], outputs: Sequence[int]) -> None:
        """Tests differ in the `private` folders, except in the `shared` ones. `outputs` hold what is printed."""
        self.modules: dict[str, Recorded] = {}
        self._private = tuple(f"{folder}/" for folder in private)
        self._shared = tuple(f"{folder}/" for folder in shared)
        self._loaded = sys.modules
        self._known = set(self._loaded)
        self._running: list[tuple[str, Journal, set[object]]] = []
        self._absent: list[str] = []
        self._created: dict[str, list[bytes]] = {}
        self._paths: dict[tuple[str, bool], tuple[Any, ...]] = {}
        self._printed = dict.fromkeys(outputs, 0)
        self._lists: list[tuple[list[Any], list[Any]]] = []
        """Each of `LISTS`, with its content as last seen."""
        self._patches = Patches(self._loaded, self._note)

    @contextmanager
    def recording(self) -> Iterator[None]:
        first = [(getattr(*place), list(getattr(*place))) for place in LISTS]
        spies = spying(self._note, self._note_path, self._note_lookup)
        with spies, self._watching_imports(), watching_loggers(self._note):
            for name in filter(is_standard, list(self._loaded)):
                self._patches.watch(name)
            yield
            self._patches.note_new()
            self._patches.undo()
        for items, content in first:
            items[:] = content
        warnings._filters_mutated()  # type: ignore[attr-defined]

    def read_new_files(self) -> bool:
        """Completes the entries for the files that imports have made. Returns False if they cannot be replayed."""
        for path, content in self._created.items():
            if (names := look_at(path, lists=True)) is not None:
                if any(f"{path.rstrip('/')}/{name}" not in self._created for name in names):  # type: ignore[attr-defined]
                    return False
            elif look_at(path, lists=False) == _REGULAR_FILE and lstat(path).st_size < _LARGEST_FILE:
                content[:] = [read_file(path)]
            else:
                return False
        return True

    def hide(self) -> dict[str, ModuleSnapshot]:
        """Returns a snapshot of each module that a recorded one imports."""
        for name in self._loaded.keys() - self._known:
            self.modules[name] = Recorded(self._loaded[name], None, [])
        self.modules = {name: each for name, each in self.modules.items() if name in self._loaded}
        for name, recorded in self.modules.items():
            recorded.module = self._loaded[name]
            if recorded.is_set_on_parent:
                parent, _, child = name.rpartition(".")
                namespace = namespace_of(self._loaded.get(parent))
                recorded.is_set_on_parent = namespace.get(child) is recorded.module
                if recorded.is_set_on_parent:
                    del namespace[child]
        names = {entry[1] for each in self.modules.values() for entry in each.journal if entry[0] == "imports"}
        names.update(("builtins", "io", "os", "posixpath", "sys", "time"))
        snapshots = {name: ModuleSnapshot(name, self._loaded.get(name), not is_standard(name)) for name in names}
        for name in self.modules:
            self._loaded.pop(name, None)
        return snapshots

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Notes failed searches too, since a test's own files might supply what they looked for."""
        if path is None:
            self._note("sought", name)

    @contextmanager
    def _watching_imports(self) -> Iterator[None]:
        bootstrap: Any = _bootstrap
        originals = load, gcd_import, do_import, _ = (
            bootstrap._load_unlocked,
            bootstrap._gcd_import,
            builtins.__import__,
            warnings.showwarning,
        )

        @as_import_machinery
        def record_load(spec: ModuleSpec) -> object:
            self._enter(spec.name)
            try:
                return load(spec)
            finally:
                self._leave(spec)

        @as_import_machinery
        def record_gcd_import(name: str, package: Any = None, level: int = 0) -> object:
            module = gcd_import(name, package, level)
            self._note_import(bootstrap._resolve_name(name, package, level) if level else name)
            return module

        @as_import_machinery
        def record_import(
            name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
        ) -> Any:
            module = do_import(name, globals, locals, fromlist, level)
            name = bootstrap._resolve_name(name, bootstrap._calc___package__(globals), level) if level else name
            for each in (name, *(f"{name}.{child}" for child in fromlist or ())):
                self._note_import(each)
            return module

        def record_warning(message: Any, category: Any, filename: str, lineno: int, *_: object, **__: object) -> None:
            frame: Any = sys._getframe()
            while frame and frame.f_code.co_filename != filename:
                frame = frame.f_back
            module = frame.f_globals.get("__name__") if frame else None
            self._note("warning", message, category, filename, lineno, module, repeats=True)

        bootstrap._load_unlocked, bootstrap._gcd_import = record_load, record_gcd_import
        builtins.__import__, warnings.showwarning = record_import, record_warning
        # Without filters, each warning would still be shown only once.
        warnings.filters[:] = [("always", None, Warning, None, 0)]  # type: ignore[index]
        warnings._filters_mutated()  # type: ignore[attr-defined]
        sys.meta_path.insert(0, self)
        self._lists = [(getattr(*place), list.copy(getattr(*place))) for place in LISTS]
        try:
            yield
        finally:
            bootstrap._load_unlocked, bootstrap._gcd_import, builtins.__import__, warnings.showwarning = originals

    def _enter(self, name: str) -> None:
        self._note_changes()
        if not self._running and not is_standard(name):
            self._patches.note_new()  # What happened between imports is no module's doing.
        self._note("imports", name)
        self._running.append((name, [], set()))
        self._known.add(name)

    def _leave(self, spec: ModuleSpec) -> None:
        name = spec.name
        self._note_changes()
        if is_standard(name):
            self._patches.watch(name)
        elif "." not in name or len(self._running) == 1:  # This is too slow to do for every module.
            self._patches.note_new()
            self._note_new_files()
        _, journal, _ = self._running.pop()
        if name in self._loaded:
            self.modules[name] = recorded = Recorded(self._loaded[name], spec, journal)
            parent = name.rpartition(".")[0]
            recorded.is_set_on_parent = bool(parent) and all(parent != each[0] for each in self._running)
        else:  # It failed. Its importer may go on, and then depends on why.
            self._known.discard(name)
            if self._running:
                entries = self._running[-1][1]
                entries[:] = [*(entry for entry in entries if entry != ("imports", name)), *journal]

    def _note(self, *entry: Any, repeats: bool = False) -> bool:
        """Adds to the journal of the module that is running. Returns False if there is none."""
        if self._running:
            _, journal, seen = self._running[-1]
            if repeats or entry[0] == "set_variable" or entry not in seen:
                journal.append(entry)
                seen.update(() if repeats else [entry])
        return bool(self._running)

    def _note_import(self, name: str) -> None:
        if name == "__main__" and self._running and not is_standard(self._running[-1][0]):
            self._note("reads", "__main__")
        elif name in self._loaded:
            self._note("imports", name)

    def _note_lookup(self, name: str) -> None:
        top = name.partition(".")[0]
        if self._running and not is_standard(top) and all(each[0].partition(".")[0] != top for each in self._running):
            self._note("is_loaded", top, top in self._loaded)

    def _note_path(self, function: str, path: Any) -> None:
        """What is installed is the same for every test. Only the first look at any other path counts."""
        if not self._running or not isinstance(path, (str, bytes, os.PathLike)):
            return
        path, lists = os.fsdecode(path), function in ("listdir", "scandir")
        is_private = f"{path}/".startswith(self._private) and not f"{path}/".startswith(self._shared)
        if is_private or not path.startswith("/"):
            if (path, lists) not in self._paths:
                self._absent += [path] * (not _exists(path))
                self._paths[path, lists] = ("file", path, lists, look_at(path, lists))
            self._note(*self._paths[path, lists])

    def _note_new_files(self) -> None:
        for path in sorted(set(filter(_exists, self._absent)) - self._created.keys()):
            self._note("create", path, self._created.setdefault(path, []), repeats=True)
            self._paths.pop((path, False), None)
            self._paths.pop((path, True), None)

    def _note_changes(self) -> None:
        """Puts what has changed since the last call down to the module that is running."""
        for number, (current, last) in enumerate(self._lists):
            if current != last:
                current = list.copy(current)
                for item in last:
                    if item not in current:
                        self._note("remove", number, item, repeats=True)
                for place, item in enumerate(current):
                    if item not in last:
                        follows = next((each for each in reversed(current[:place]) if each is not self), None)
                        self._note("insert", number, item, follows, repeats=True)
                last[:] = current
        if len(self._loaded) != len(self._known):
            for name in self._loaded.keys() - self._known:  # It was put there by hand, or by native code.
                self.modules[name] = Recorded(self._loaded[name], None, [])
                self._note("imports", name)
            self._known = set(self._loaded)
        for (descriptor, end), stream in zip(self._printed.items(), ("stdout", "stderr")):
            getattr(sys, f"__{stream}__").flush()
            if (size := lseek(descriptor, 0, os.SEEK_CUR)) > end:
                self._note("output", stream, os.pread(descriptor, size - end, end), repeats=True)
                self._printed[descriptor] = size


def look_at(path: str, lists: bool) -> object:
    """Returns what a folder holds, or what kind of file is at a path, or None if there is none."""
    with suppress(OSError, ValueError):
        return tuple(sorted(listdir(path))) if lists else lstat(path).st_mode >> 12
    return None


def _exists(path: str) -> bool:
    return look_at(path, lists=False) is not None
