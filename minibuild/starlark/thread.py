"""One evaluation: its budget of steps and memory, its call stack, and the places of its errors.

Starlark functions run as Python frames, so nothing is recorded while all goes well. A stack is read off Python's own
frames when somebody asks, and off the traceback when an error leaves the thread.
"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable
from contextvars import ContextVar
from types import FrameType
from typing import Any

from minibuild.errors import Frame, Location, MinibuildError
from minibuild.starlark.errors import STARLARK_NAMES, EvalError, type_name

MAX_STEPS = 100_000_000
"""A step is one syntax node of a loop or function body, or the handling of 128 bytes."""
MAX_MEMORY = 1 << 30
MAX_VALUE_BYTES = 256 << 20
_STEPS_BETWEEN_CHECKS = 250_000

SITES = "$sites"
"""The global that marks a frame as Starlark's. It maps Python's line numbers to lines and columns."""
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>")


class Thread:
    """The state of one evaluation. Threads nest: a `load` runs the loaded file in a thread of its own."""

    __slots__ = ("_base", "_first_resident", "_granted", "active", "context", "fuel", "on_print")

    def __init__(self, context: object = None, on_print: Callable[[Location, str], None] | None = None) -> None:
        self.context = context
        self.on_print = on_print
        self.fuel = _STEPS_BETWEEN_CHECKS
        """Steps left until the limits are next checked. Whoever takes it below zero calls `refuel`."""
        self.active: set[int] = set()
        """The identities of the code of the functions now running."""
        self._granted = self.fuel
        self._first_resident: int | None = None
        self._base: FrameType | None = None

    def call(self, function: Any, /, *args: object, **kwargs: object) -> object:
        """Calls a function under this thread, and gives any error its Starlark location and stack."""
        if not callable(function):
            raise EvalError(f"'{type_name(function)}' object is not callable")
        outermost = self._base is None
        if outermost:
            self._base = sys._getframe()
        token = running.set(self)
        try:
            return function(*args, **kwargs)
        except Exception as error:
            located = _locate(error) if outermost else None
            if located is None:
                raise
        finally:
            running.reset(token)
            if outermost:
                self._base = None
        # Callers keep errors, and a traceback would keep every value of the failed evaluation alive with them.
        raise located.with_traceback(None)

    def stack(self) -> tuple[Frame, ...]:
        """Returns the Starlark calls in progress, outermost first."""
        return _stack((frame, frame.f_lineno) for frame in reversed(self._frames()))

    def outermost_location(self) -> Location:
        """Returns the place of the top-level call in progress."""
        frames = self._frames()
        while len(frames) > 1 and frames[-2].f_code.co_name in _COMPREHENSIONS:
            frames.pop()
        return _location(frames[-1], frames[-1].f_lineno) if frames else Location("<builtin>")

    def innermost_file(self) -> str:
        """Returns the name of the file whose code is running."""
        frames = self._frames()
        return frames[0].f_code.co_filename if frames else "<builtin>"

    def _frames(self) -> list[FrameType]:
        """Returns this thread's Starlark frames, innermost first."""
        frames: list[FrameType] = []
        frame: FrameType | None = sys._getframe(1)
        base = self._base
        while base is not None and frame is not None and frame is not base:
            if SITES in frame.f_globals:
                frames.append(frame)
            elif frame.f_code is _CALL_CODE and frame.f_locals["self"] is not self:
                frames.clear()  # Those belong to a thread nested in this one.
            frame = frame.f_back
        return frames

    def refuel(self) -> None:
        """Checks the limits, and grants the steps up to the next check."""
        spent = self._granted - self.fuel
        self._granted, self.fuel = spent + _STEPS_BETWEEN_CHECKS, _STEPS_BETWEEN_CHECKS
        if self is IDLE:
            return
        if spent > MAX_STEPS:
            raise EvalError(
                f"evaluation takes more than the limit of {MAX_STEPS:,} steps",
                hint="look for a loop that never ends, or move this work into a genrule",
            )
        # Adding up allocations would refuse `text += line` in a loop, which frees as much as it takes.
        resident = _resident_bytes()
        if self._first_resident is None:
            self._first_resident = resident
        if resident - self._first_resident > MAX_MEMORY:
            raise EvalError(f"evaluation needs more than the limit of {MAX_MEMORY >> 20} MiB of memory")


_CALL_CODE = Thread.call.__code__
IDLE = Thread()
"""Stands in when the host uses values outside any evaluation. It has no limit on steps."""
running: ContextVar[Thread] = ContextVar("starlark_thread", default=IDLE)


def current_thread() -> Thread:
    """Returns the innermost running thread. Outside any, it returns one whose context is None."""
    return running.get()


def spend(steps: int) -> None:
    """Charges the running thread for work."""
    thread = running.get()
    thread.fuel -= steps
    if thread.fuel < 0:
        thread.refuel()


def reserve(size: int) -> None:
    """Charges the running thread for a value of `size` bytes. Call it before making the value."""
    if size > MAX_VALUE_BYTES:
        raise EvalError(f"this value needs more than the limit of {MAX_VALUE_BYTES >> 20} MiB of memory")
    if size > 127:
        spend(size >> 7)


def _resident_bytes() -> int:
    try:
        with open("/proc/self/statm", "rb") as statm:
            return int(statm.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return peak if sys.platform == "darwin" else peak * 1024


def _location(frame: FrameType, number: int | None) -> Location:
    number = number or 0
    return Location(frame.f_code.co_filename, *frame.f_globals[SITES].get(number, (number, 0)))


def _stack(frames: Iterable[tuple[FrameType, int]]) -> tuple[Frame, ...]:
    stack: list[Frame] = []
    for frame, number in frames:
        name = frame.f_code.co_name
        if name in _COMPREHENSIONS and stack:
            name = stack.pop().function
        stack.append(Frame(function_name(name), _location(frame, number)))
    return tuple(stack)


def function_name(code_name: str) -> str:
    """Returns the Starlark name of a piece of compiled code."""
    return {"<module>": "<toplevel>", "<lambda>": "lambda"}.get(code_name) or code_name.lstrip("$")


def _locate(error: Exception) -> MinibuildError | None:
    """Returns the error to report, or None for a bug in the host."""
    frames = []
    raised_by_starlark = False
    traceback = error.__traceback__
    while traceback is not None:
        raised_by_starlark = SITES in traceback.tb_frame.f_globals
        if raised_by_starlark:
            frames.append((traceback.tb_frame, traceback.tb_lineno))
        traceback = traceback.tb_next
    stack = _stack(frames)
    location = stack[-1].location if stack else None

    if isinstance(error, MinibuildError):
        located = error
    elif isinstance(error, RecursionError):
        located = EvalError("values or calls are nested too deeply", hint="look for a list or dict that holds itself")
    elif isinstance(error, MemoryError):
        located = EvalError("evaluation ran out of memory")
    elif isinstance(error, NameError) and raised_by_starlark and location:
        scope = "global" if str(error).startswith("name") else "local"
        name = str(error).split("'")[1].lstrip("$")
        located = EvalError(f"{scope} variable '{name}' is referenced before assignment", location._replace(column=0))
    elif isinstance(error, TypeError) and raised_by_starlark:
        located = EvalError(_reword_failed_call(str(error)))
    else:
        return None
    located.location = located.location or location
    located.stack = located.stack or stack
    return located


def _reword_failed_call(message: str) -> str:
    """Calls are the one operation that compiled code leaves to Python unchecked, so Python words their errors."""
    if found := re.fullmatch(r"'(\w+)' object is not callable", message):
        return f"'{STARLARK_NAMES.get(found[1], found[1])}' object is not callable"
    if found := re.search(r"got multiple values for keyword argument .*", message):
        return f"call {found[0]}"
    return message.replace(".__call__()", "()")
