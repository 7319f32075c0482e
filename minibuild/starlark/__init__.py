"""The Starlark language, compiled to CPython bytecode. It knows nothing of builds."""

from minibuild.starlark.depsets import Depset, depset
from minibuild.starlark.equality import equal
from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.mutability import freeze
from minibuild.starlark.printing import to_display, to_repr
from minibuild.starlark.program import PROGRAM_FORMAT, CompiledFile, Dialect, execute
from minibuild.starlark.serialization import json, proto
from minibuild.starlark.structs import Struct, struct
from minibuild.starlark.thread import Thread, current_thread, reserve
from minibuild.starlark.values import MISSING, Builtin, Function, Namespace, Value, builtin, method, pure

__all__ = [
    "MISSING",
    "PROGRAM_FORMAT",
    "Builtin",
    "CompiledFile",
    "Depset",
    "Dialect",
    "EvalError",
    "Function",
    "Namespace",
    "Struct",
    "Thread",
    "Value",
    "builtin",
    "compile_file",
    "current_thread",
    "depset",
    "equal",
    "execute",
    "freeze",
    "json",
    "method",
    "proto",
    "pure",
    "reserve",
    "struct",
    "to_display",
    "to_repr",
    "type_name",
]


def compile_file(source: bytes, filename: str, dialect: Dialect) -> CompiledFile:
    """Checks and compiles the content of a file."""
    # A run that finds all its programs in the cache never pays for importing the compiler.
    from minibuild.starlark.compiler import compile_program

    return compile_program(source, filename, dialect)
