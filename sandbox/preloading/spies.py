"""Reports what an import asks of the world outside Python's modules: variables, files and arguments."""

from __future__ import annotations

import atexit
import builtins
import io
import os
import sys
from collections.abc import MutableMapping
from contextlib import contextmanager

from ..imports import is_standard
from .snapshots import namespace_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_TAKE_A_PATH = ("access", "chdir", "listdir", "lstat", "mkdir", "open", "readlink", "scandir", "stat")
_MACHINERY = ("importlib", "_frozen_importlib", "_minibuild", "_pytest")
_LOOKING_FOR_SOURCE = ("linecache",)
_DEBUGGING_ONLY = ("execnet.",)
_Environ: Any = type(os.environ)


class Spy:
    """Stands in for a built-in function. A module that keeps it finds it to be that function, once it is disarmed."""

    def __init__(self, original: Any, report: Callable[..., object], instead: Any = None) -> None:
        self.__wrapped__ = original
        self._call = instead or original
        self.report: Callable[..., object] | None = report

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.report:
            self.report(*args, **kwargs)
        return self._call(*args, **kwargs)

    def __getattr__(self, name: str) -> object:
        return getattr(self.__dict__.get("__wrapped__"), name)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __eq__(self, other: object) -> bool:  # As `os.stat in os.supports_fd` asks.
        return other is self or other is self.__wrapped__


class _Modules(MutableMapping):  # type: ignore[type-arg]
    """Stands in for `sys.modules`. Some packages behave differently once another, such as pytest, is loaded."""

    def __init__(self, report: Callable[[str | None], None]) -> None:
        """`report` gets the name that was looked up, or None for a look at all."""
        self.__wrapped__ = modules = sys.modules
        self.report: Callable[[str | None], None] | None = report
        self.pop = modules.pop  # type: ignore[method-assign]
        for name in ("copy", "items", "keys", "values"):
            setattr(self, name, Spy(getattr(modules, name), lambda: self.report and self.report(None)))

    def __getitem__(self, name: str) -> object:
        if self.report and isinstance(name, str):
            self.report(name)
        return self.__wrapped__[name]

    def __setitem__(self, name: str, module: Any) -> None:
        self.__wrapped__[name] = module

    def __delitem__(self, name: str) -> None:
        del self.__wrapped__[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.__wrapped__)


def _caller() -> str:
    """Returns the name of the module whose code has come upon a spy. An import hook counts as `importlib`."""
    frame: Any = sys._getframe()
    while frame.f_globals.get("__name__") in (__name__, "collections.abc", "os"):
        frame = frame.f_back
    return "importlib" if frame.f_code.co_name == "find_spec" else str(frame.f_globals.get("__name__"))


def _watched(items: list[str], report: Callable[..., object]) -> Any:
    """Returns a stand-in for a list, which reports each look at its content."""

    def spy(name: str) -> Callable[..., object]:
        def method(self: Any, *args: object) -> object:
            if self.report:
                report(name, *args)
            return getattr(list, name)(self, *args)

        return method

    names = ("__add__", "__contains__", "__getitem__", "__iter__", "__len__", "__repr__", "copy")
    return type("WatchedList", (list,), {**{name: spy(name) for name in names}, "__wrapped__": items, "report": True})(
        items
    )


@contextmanager
def spying(
    note: Callable[..., object], note_path: Callable[..., None], note_lookup: Callable[[str], None]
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

        def copy(self) -> Any:
            note_read("all variables")
            return super().copy()

        def keys(self) -> Any:  # As `dict(os.environ)` does.
            note_read("all variables")
            return super().keys()

        def __setitem__(self, name: Any, value: Any) -> None:
            super().__setitem__(name, value)
            note("set_variable", os.fsencode(name), os.fsencode(value))

        def __delitem__(self, name: Any) -> None:
            super().__delitem__(name)
            note("set_variable", os.fsencode(name), None)

    def note_read(what: str, harmless: tuple[str, ...] = (), even_by_standard: bool = False) -> None:
        """Notes a look at something that is sure to be different in a test."""
        caller = _caller()
        if not caller.startswith((*_MACHINERY, *harmless)) and (even_by_standard or not is_standard(caller)):
            note("reads", what)

    def note_modules(name: str | None) -> None:
        if name in (None, "__main__"):
            note_read(name or "sys.modules")
        elif not _caller().startswith(_MACHINERY):
            note_lookup(name)

    questions: list[list[object]] = [[]]

    def note_arguments(method: str, *args: object) -> None:
        """argparse looks at the first for any parser, but only to name the program."""
        questions[0] = []
        if not is_standard(_caller()) or sys._getframe(2).f_code.co_name.startswith(("parse", "_parse")):
            gets_first = method != "__len__" and args != (slice(1, None),)
            note("arguments", gets_first, questions[0], repeats=True)

    def ask(method: str) -> Callable[..., object]:
        def answer(word: str, *args: object) -> object:
            questions[0].append((method, args, result := getattr(str, method)(word, *args)))
            return result

        return answer

    methods = {name: ask(name) for name in ("__contains__", "__eq__", "endswith", "startswith")}
    first_argument = type("WatchedWord", (str,), {**methods, "__hash__": str.__hash__})(sys.argv[0])

    def defer(name: str) -> Spy:
        """An exit handler is registered by the test's own import, so that the handlers run in the same order."""
        original = getattr(atexit, name)

        def call(function: Any, /, *args: object, **kwargs: object) -> object:
            if spy.report and note("exit_handler", original, (function, *args), kwargs, repeats=True):
                return function
            return original(function, *args, **kwargs)

        spy = Spy(original, lambda *_, **__: None, call)
        return spy

    def path_spy(original: Any) -> Spy:
        def report(path: object = None, *_: object, **named: object) -> None:
            if named.get("dir_fd") is None:
                note_path(original.__name__, named.get("file", named.get("path", ".")) if path is None else path)

        return Spy(original, report)

    getcwd = os.getcwd
    stand_ins: dict[tuple[Any, str], Any] = {(os, name): path_spy(getattr(os, name)) for name in _TAKE_A_PATH}
    stand_ins[builtins, "open"] = stand_ins[io, "open"] = path_spy(io.open)
    stand_ins[os, "getcwd"] = Spy(getcwd, lambda: note("folder", getcwd()))
    stand_ins[os, "getpid"] = Spy(os.getpid, lambda: note_read("the id of its process", _DEBUGGING_ONLY))
    stand_ins[sys, "gettrace"] = Spy(sys.gettrace, lambda: _caller().startswith(_MACHINERY) or note("untraced"))
    stand_ins.update({(atexit, name): defer(name) for name in ("register", "unregister")})
    stand_ins[sys, "modules"] = _Modules(note_modules)
    stand_ins[sys, "argv"] = _watched([first_argument], note_arguments)
    stand_ins[sys, "argv"].__wrapped__ = sys.argv
    stand_ins[sys, "path"] = _watched(
        sys.path, lambda *_: note_read("sys.path", _LOOKING_FOR_SOURCE, even_by_standard=True)
    )
    os.environ.__class__ = os.environb.__class__ = Environ
    for (module, name), stand_in in stand_ins.items():
        setattr(module, name, stand_in)
    try:
        yield
    finally:
        for stand_in in stand_ins.values():
            stand_in.report = None
        os.environ.__class__ = os.environb.__class__ = _Environ
        originals = {id(stand_in): stand_in.__wrapped__ for stand_in in stand_ins.values()}
        for namespace in map(namespace_of, list(sys.modules.values())):
            if not originals.keys().isdisjoint(map(id, namespace.values())):
                namespace.update(
                    {key: originals[id(value)] for key, value in namespace.items() if id(value) in originals}
                )
