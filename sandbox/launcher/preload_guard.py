"""Records what a preloading import read and changed, and checks that a test would have got the same by itself.

A test that would not *declines*: it leaves the reason in a file and dies, and minibuild runs it again without
preloading. The other end is `minibuild.execution.local.preloads`.
"""

from __future__ import annotations

import os
import signal
import sys
from contextlib import contextmanager

from ..program import Program
from .protocol import Request

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any, NoReturn

_DECLINED = "preload.declined"
_MODULE_SUFFIXES = (".py", ".pyc", ".so")

# These differ from test to test, but the server has a value that serves the same purpose.
_STAND_INS = ("HOME", "PATH", "TMPDIR")
# Native code reads these when it is loaded, out of our sight.
_READ_NATIVELY = ("OMP_", "OPENBLAS_", "GOTO_", "MKL_", "KMP_", "NPY_", "TF_CPP_", "TF_ENABLE_")

_Environ: Any = type(os.environ)


class PreloadGuard:
    def __init__(self, modules: list[str]) -> None:
        self._modules = ", ".join(modules)
        self._read: dict[str, str | None] = {}
        self._written: dict[str, str | None] = {}
        self._sought = {"sitecustomize"}
        self._handlers: dict[int, Any] = {}

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        """Notes failed imports too, since a test's own files might have supplied them."""
        self._sought.add(name.partition(".")[0])

    @contextmanager
    def recording(self) -> Iterator[None]:
        before, read = dict(os.environ), self._read

        class Recorded(_Environ):  # type: ignore[misc]
            def __getitem__(self, name: object) -> object:
                if isinstance(name, str):  # `os.get_exec_path` also tries bytes.
                    read[name] = before.get(name)
                return super().__getitem__(name)

        sys.meta_path.insert(0, self)
        os.environ.__class__ = Recorded
        yield
        os.environ.__class__ = _Environ
        sys.meta_path.remove(self)
        names = {*before, *os.environ}
        self._written = {name: os.environ.get(name) for name in names if os.environ.get(name) != before.get(name)}
        self._sought = {name for name in self._sought if not _is_standard(name)}
        # The server and the supervisor take these two for themselves.
        self._handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGCHLD)}

    def take_up(self, request: Request) -> None:
        """Runs in the program's process, once that has its own environment. Returns unless the test declines."""
        assert request.venv is not None
        for name, value in sorted(self._read.items()):
            if os.environ.get(name) != value and name not in _STAND_INS:
                self._decline(request, f"the import reads {name}, which differs from test to test")
        if shadow := self._shadow(Program(request.venv).roots):
            self._decline(request, f"their runfiles have a module '{shadow}' of their own")
        for name, value in self._written.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        for number, handler in self._handlers.items():
            if handler is not None:
                signal.signal(number, handler)
        _forget_the_servers_state()
        self._watch_variables(request)

    def _shadow(self, roots: list[str]) -> str | None:
        for root in filter(os.path.isdir, roots):
            for entry in sorted(os.listdir(root)):
                stem, dot, _ = entry.partition(".")
                if stem not in self._sought:
                    continue
                if entry.endswith(_MODULE_SUFFIXES) if dot else os.path.isdir(f"{root}/{entry}"):
                    return stem
        return None

    def _watch_variables(self, request: Request) -> None:
        """Setting a variable before an import is a common way to configure it, and would now come too late."""

        def check(name: str, value: str | None) -> None:
            if value != known.get(name) and (name in self._read or str(name).startswith(_READ_NATIVELY)):
                self._decline(request, f"they change {name}, which the import has already read")

        known = dict(os.environ)

        class Watched(_Environ):  # type: ignore[misc]
            def __setitem__(self, name: str, value: str) -> None:
                check(name, value)
                super().__setitem__(name, value)

            def __delitem__(self, name: str) -> None:
                check(name, None)
                super().__delitem__(name)

            def clear(self) -> None:
                # `mock.patch.dict` restores the environment by emptying and refilling it.
                for name in list(self):
                    super().__delitem__(name)

        os.environ.__class__ = Watched

    def _decline(self, request: Request, reason: str) -> NoReturn:
        try:
            descriptor = os.open(f"{request.out}/{_DECLINED}", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
            os.write(descriptor, os.fsencode(f"{self._modules} for some tests: {reason}"))
        finally:
            os._exit(1)


def _is_standard(name: str) -> bool:
    """The standard library comes before a program's roots, so nothing shadows it."""
    origin = getattr(getattr(sys.modules.get(name), "__spec__", None), "origin", None) or ""
    library = os.path.dirname(os.__file__)
    return origin in ("built-in", "frozen") or (origin.startswith(f"{library}/") and "-packages/" not in origin)


def _forget_the_servers_state() -> None:
    # `random` reseeds itself after a fork.
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()
    if tempfile := sys.modules.get("tempfile"):
        tempfile.tempdir = None  # type: ignore[attr-defined]
