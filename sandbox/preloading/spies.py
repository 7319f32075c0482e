"""Reports what an import asks of the world outside Python's modules: variables, files and arguments."""

from __future__ import annotations

import builtins
import io
import os
import sys
from collections.abc import MutableMapping
from contextlib import contextmanager

from .snapshots import namespace_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_TAKE_A_PATH = ("access", "chdir", "listdir", "lstat", "mkdir", "open", "readlink", "scandir", "stat")
_Environ: Any = type(os.environ)


class Spy:
    """Stands in for a built-in function. A module that keeps it finds it to be that function, once it is disarmed."""

    def __init__(self, original: Any, report: Callable[..., None]) -> None:
        self.__wrapped__ = original
        self.report: Callable[..., None] | None = report

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.report:
            self.report(*args, **kwargs)
        return self.__wrapped__(*args, **kwargs)

    def __getattr__(self, name: str) -> object:
        return getattr(self.__dict__.get("__wrapped__"), name)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __eq__(self, other: object) -> bool:  # As `os.stat in os.supports_fd` asks.
        return other is self or other is self.__wrapped__


class _Modules(MutableMapping):  # type: ignore[type-arg]
    """Stands in for `sys.modules`. Some packages behave differently once another, such as pytest, is loaded."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self.__wrapped__ = modules = sys.modules
        self.report: Callable[[str], None] | None = report
        self.copy, self.pop = modules.copy, modules.pop  # type: ignore[method-assign]
        self.keys, self.items, self.values = modules.keys, modules.items, modules.values  # type: ignore[method-assign]

    def __getitem__(self, name: str) -> object:
        caller = sys._getframe(1)
        if caller.f_globals.get("__name__") == "collections.abc":
            caller = caller.f_back or caller
        if self.report and isinstance(name, str) and "importlib" not in caller.f_code.co_filename:
            self.report(name)
        return self.__wrapped__[name]

    def __setitem__(self, name: str, module: Any) -> None:
        self.__wrapped__[name] = module

    def __delitem__(self, name: str) -> None:
        del self.__wrapped__[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__wrapped__)

    def __len__(self) -> int:
        return len(self.__wrapped__)


@contextmanager
def spying(
    note: Callable[..., None], note_path: Callable[..., None], note_lookup: Callable[[str], None]
) -> Iterator[None]:
    """`note` takes an entry of a journal, and `note_path` a function's name with its path."""

    class Environ(_Environ):  # type: ignore[misc]
        def __getitem__(self, name: Any) -> object:
            if isinstance(name, (str, bytes)):
                value = self._data.get(os.fsencode(name))
                note("variable", os.fsencode(name), value)
            return super().__getitem__(name)

        def __iter__(self) -> Any:
            note("variable_names", frozenset(self._data))
            return super().__iter__()

        def __setitem__(self, name: Any, value: Any) -> None:
            super().__setitem__(name, value)
            note("set_variable", os.fsencode(name), os.fsencode(value))

        def __delitem__(self, name: Any) -> None:
            super().__delitem__(name)
            note("set_variable", os.fsencode(name), None)

    class WatchedArguments(list):  # type: ignore[type-arg]
        def __getitem__(self, index: Any) -> Any:
            if index != 0:  # The first only names the program in messages.
                note("arguments")
            return super().__getitem__(index)

        def __iter__(self) -> Any:
            note("arguments")
            return super().__iter__()

        def __contains__(self, word: object) -> bool:
            return word in list(iter(self))

        def __len__(self) -> int:
            return len(self[1:]) + 1

    def path_spy(original: Any) -> Spy:
        def report(path: object = None, *_: object, **named: object) -> None:
            if named.get("dir_fd") is None:
                note_path(original.__name__, named.get("file", named.get("path", ".")) if path is None else path)

        return Spy(original, report)

    def note_pid() -> None:
        note("process_id", sys._getframe(2).f_globals.get("__name__", ""))

    getcwd = os.getcwd
    stand_ins: dict[tuple[Any, str], Any] = {(os, name): path_spy(getattr(os, name)) for name in _TAKE_A_PATH}
    stand_ins[builtins, "open"] = stand_ins[io, "open"] = path_spy(io.open)
    stand_ins[os, "getcwd"] = Spy(getcwd, lambda: note("folder", getcwd()))
    stand_ins[os, "getpid"] = Spy(os.getpid, note_pid)
    stand_ins[sys, "modules"] = _Modules(note_lookup)
    sys.argv = WatchedArguments(sys.argv[:1])
    os.environ.__class__ = os.environb.__class__ = Environ
    for (module, name), stand_in in stand_ins.items():
        setattr(module, name, stand_in)
    try:
        yield
    finally:
        for stand_in in stand_ins.values():
            stand_in.report = None
        os.environ.__class__ = os.environb.__class__ = _Environ
        sys.argv = [sys.argv[0]]
        originals = {id(stand_in): stand_in.__wrapped__ for stand_in in stand_ins.values()}
        for namespace in map(namespace_of, list(sys.modules.values())):
            if not originals.keys().isdisjoint(map(id, namespace.values())):
                namespace.update(
                    {key: originals[id(value)] for key, value in namespace.items() if id(value) in originals}
                )
