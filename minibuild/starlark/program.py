"""A compiled file: what it holds, and how it is stored and run."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Callable, Mapping
from enum import Enum
from importlib.util import MAGIC_NUMBER
from types import CodeType
from typing import Any, NamedTuple

from minibuild.errors import Location, MinibuildError, did_you_mean
from minibuild.starlark.errors import EvalError
from minibuild.starlark.mutability import freeze
from minibuild.starlark.runtime import ASSIGNED, RUNTIME, global_name
from minibuild.starlark.thread import SITES, Thread
from minibuild.starlark.universe import UNIVERSE

_COMPILER_VERSION = 3
"""Raise it with any change to what the compiler accepts or emits, or to the names in `RUNTIME`."""
PROGRAM_FORMAT = f"starlark-{_COMPILER_VERSION}-{sys.implementation.cache_tag}-{MAGIC_NUMBER.hex()}"

_PYTHON_HABITS = {
    "__file__": "use package_name() for the folder of a BUILD file",
    "filter": "use a comprehension: [x for x in items if keep(x)]",
    "isinstance": 'compare types instead: type(x) == "string"',
    "map": "use a comprehension: [f(x) for x in items]",
    "open": "Starlark cannot read files: load() a .bzl file, or use glob()",
    "sum": "Starlark has no sum(): add in a loop",
}


class Dialect(Enum):
    """The kinds of file, which differ in the statements that they allow."""

    BUILD = "BUILD"
    BZL = ".bzl"
    WORKSPACE = "WORKSPACE"


class Load(NamedTuple):
    """A `load` statement."""

    label: str
    line: int
    bindings: tuple[tuple[str, str, int, int], ...]
    """The name here, the name in the loaded file, and the line and column of each symbol."""


LoadFile = Callable[[str, Location], Mapping[str, object]]
"""Takes the label and the place of a load statement, and gives what that file defines."""


class CompiledFile(NamedTuple):
    """A checked and compiled file."""

    filename: str
    dialect: Dialect
    steps: tuple[CodeType | Load, ...]
    sites: dict[int, tuple[int, int]]
    """The line and column that each line number in the code stands for."""
    defined: tuple[str, ...]
    """The globals that the file assigns."""
    needed: dict[str, tuple[int, int]]
    """The names that the file uses but does not bind, each with its first use."""
    bound: tuple[str, ...]
    """Every name that the file binds anywhere, for suggesting a spelling."""

    def to_bytes(self) -> bytes:
        """Returns a form to cache under a key that includes PROGRAM_FORMAT, the file's name and its dialect."""
        steps: Any = tuple(tuple(step) if isinstance(step, Load) else step for step in self.steps)
        return marshal.dumps((self.filename, self.dialect.value, steps, *self[3:]))

    @staticmethod
    def from_bytes(data: bytes) -> CompiledFile:
        """Undoes `to_bytes`. The data is code, and must come from a cache that is trusted and checked."""
        filename, dialect, steps, *rest = marshal.loads(data)
        steps = tuple([Load(*step) if type(step) is tuple else step for step in steps])
        return CompiledFile(filename, Dialect(dialect), steps, *rest)


def execute(
    program: CompiledFile,
    predeclared: Mapping[str, object],
    thread: Thread,
    load: LoadFile,
    on_assign: Callable[[str, object], None] = lambda name, value: None,
) -> dict[str, object]:
    """Runs a file and returns the globals that it defines, frozen if it is a .bzl file."""
    scope: dict[str, Any] = {"__builtins__": RUNTIME, SITES: program.sites, ASSIGNED: on_assign}
    for name in program.needed:
        try:
            value = predeclared[name]
        except KeyError:
            if name not in UNIVERSE:
                raise _undefined(program, name, predeclared) from None
            value = UNIVERSE[name]
        scope[global_name(name)] = value
    thread.call(_run, program, scope, load)
    defined = {name: scope[global_name(name)] for name in program.defined}
    if program.dialect is Dialect.BZL:
        freeze(tuple(defined.values()))
    return defined


def _undefined(program: CompiledFile, name: str, predeclared: Mapping[str, object]) -> EvalError:
    known = [*UNIVERSE, *predeclared, *program.bound, "None", "True", "False"]
    hint = _PYTHON_HABITS.get(name) or did_you_mean(name, known)
    return EvalError(f"name '{name}' is not defined", Location(program.filename, *program.needed[name]), hint)


def _run(program: CompiledFile, scope: dict[str, Any], load: LoadFile) -> None:
    for step in program.steps:
        if not isinstance(step, Load):
            exec(step, scope)
            continue
        location = Location(program.filename, step.line, 1)
        try:
            _bind_loaded(program.filename, step, load(step.label, location), scope)
        except MinibuildError as error:
            error.location = error.location or location
            raise
        except RecursionError:
            raise EvalError("loads are nested too deeply", location) from None


def _bind_loaded(filename: str, statement: Load, module: Mapping[str, object], scope: dict[str, Any]) -> None:
    for local, original, line, column in statement.bindings:
        try:
            scope[global_name(local)] = module[original]
        except KeyError:
            raise EvalError(
                f"file '{statement.label}' does not contain symbol '{original}'",
                Location(filename, line, column),
                did_you_mean(original, [name for name in module if not name.startswith("_")]),
            ) from None
