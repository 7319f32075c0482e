"""Observes which tests a script calls by itself, and whether each call returns or raises."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

_SUSPENDABLE = 0x20 | 0x80 | 0x200  # The code flags of a generator, a coroutine and an async generator.


class Calls:
    """A call goes by the class of its `self`, or "", and the name of the function.

    Watching slows a program, so it is only for a file that may call its tests, and ends when a framework starts. A call
    that is missed, as in another process, only means that the test is run again or named.
    """

    def __init__(self, main: str | None) -> None:
        self.any_test_ran = False
        self.raised: set[tuple[str, str]] = set()
        self._returned: set[tuple[str, str]] = set()
        self._main = main

    @property
    def passed(self) -> set[tuple[str, str]]:
        return self._returned - self.raised

    def watch(self, on_return: Callable[[], None]) -> None:
        import threading
        import warnings
        from opcode import opname

        self._on_return = on_return
        self._returns = {number for number, name in enumerate(opname) if name in ("RETURN_VALUE", "RETURN_CONST")}
        if sys.getprofile() is None:
            sys.setprofile(self._observe)
            threading.setprofile(self._observe)
        warn = warnings._warn_unawaited_coroutine  # type: ignore[attr-defined]

        def note_unawaited(coroutine: Any) -> None:
            self.raised.add(("", coroutine.__name__))
            warn(coroutine)

        warnings._warn_unawaited_coroutine = note_unawaited  # type: ignore[attr-defined]

    def stop(self) -> None:
        if sys.getprofile() == self._observe:
            sys.setprofile(None)
            sys.modules["threading"].setprofile(None)

    def _observe(self, frame: FrameType, event: str, _: object) -> None:
        if event != "return":
            return
        code = frame.f_code
        if code.co_name.startswith("test") or code.co_filename == self._main:
            instance = frame.f_locals.get("self") if code.co_varnames[:1] == ("self",) else None
            call = ("" if instance is None else type(instance).__name__, code.co_name)
            self.any_test_ran |= code.co_name.startswith("test")
            # The event is the same for a return, a yield and an exception. The last instruction tells a return.
            if code.co_code[frame.f_lasti] not in self._returns:
                if not code.co_flags & _SUSPENDABLE:
                    self.raised.add(call)
            elif call not in self._returned:
                self._returned.add(call)
                self._on_return()
