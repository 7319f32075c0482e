"""Takes the code of a program's sources from the bytecode cache, which `compiler` fills from outside the sandbox.

An entry is named by a hash of the source, and holds a checksum over source and code, then the marshalled code. So it
serves any path, and damage is a miss. An entry without code says that the source warns or fails when it is compiled.
"""

from __future__ import annotations

import marshal
import os
import sys
from _imp import source_hash
from _io import FileIO
from posix import access as _access  # Tests patch those of `os`.
from posix import stat as _stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import SourceFileLoader
    from importlib.util import cache_from_source
    from types import CodeType

    from .program import Program

    def _fix_co_filename(code: CodeType, path: str) -> None: ...
else:
    from _frozen_importlib_external import SourceFileLoader, cache_from_source
    from _imp import _fix_co_filename

_NAME_KEY, _CHECKSUM_KEY = 1, 2
_CHECKSUM_SIZE = 8

# The store dates every input in 2010, which tells inputs from the files that a program writes.
_TIMES_OF_INPUTS = range(1_262_304_000, 1_293_840_000)

_pythons_get_code = SourceFileLoader.get_code
_pythons_source_to_code = SourceFileLoader.source_to_code


def _find_folder() -> str:
    try:
        with FileIO(f"{sys.prefix}/bytecode") as file:
            return f"{sys.prefix}/{file.readall().decode()}"
    except OSError:
        return ""


FOLDER = _find_folder()

_runfiles = ""
_installed: tuple[str, ...] = ()
_uncompiled_list: str | None = None


def entry_path(source: bytes) -> str:
    return f"{FOLDER}/{source_hash(_NAME_KEY, source).hex()}"


def checksum(source: bytes, body: bytes) -> bytes:
    return source_hash(_CHECKSUM_KEY, source + body)


def read_entry(source: bytes) -> bytes | None:
    """Returns the marshalled code, which may be empty, or None for a miss."""
    try:
        with FileIO(entry_path(source)) as file:
            data = file.readall()
    except OSError:
        return None
    body = data[_CHECKSUM_SIZE:]
    return body if data[:_CHECKSUM_SIZE] == checksum(source, body) else None


def install(program: Program | None, installed: list[str]) -> None:
    """From now on, loads through the cache the program's own sources, and installed ones that have no bytecode."""
    global _runfiles, _installed, _uncompiled_list
    if not FOLDER or sys.flags.optimize or "no_debug_ranges" in sys._xoptions or "PYTHONNODEBUGRANGES" in os.environ:
        return
    if SourceFileLoader.get_code not in (_pythons_get_code, _get_code):
        return  # A preloaded module has put its own there.
    _uncompiled_list = os.environ.get("MINIBUILD_UNCOMPILED")
    if _uncompiled_list is None and program and _is_published(program.runfiles):
        return  # Nobody compiles for a program that the user starts, so Python's own cache serves it better.
    _runfiles, _installed = program.runfiles + "/" if program else "", (*installed, os.path.dirname(os.__file__))
    # Python knows its import machinery by this file name, and leaves such frames out of tracebacks.
    for function in (_get_code, _code_of):
        function.__code__ = function.__code__.replace(co_filename=_pythons_get_code.__code__.co_filename)
    # A method and not a subclass, since libraries tell loaders apart by their exact class.
    SourceFileLoader.get_code = _get_code  # type: ignore[method-assign, assignment]


def code_of_main(path: str) -> CodeType:
    with FileIO(path) as file:
        source = file.readall()
    return _code_of(source, path, _compile_main) if _runfiles else _compile_main(source, path)


def _compile_main(source: bytes, path: str) -> CodeType:
    """The loader would do the same, but outside an import its frames show above a syntax error."""
    return compile(source, path, "exec", dont_inherit=True)


def _is_published(runfiles: str) -> bool:
    """Whether the tree is one under minibuild-bin, which is `workspaces/ID/bin` in the cache."""
    inside = os.path.relpath(os.path.realpath(runfiles), os.path.realpath(f"{FOLDER}/../../workspaces"))
    return inside.split("/")[1:2] == ["bin"]


def _get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
    # Whoever derives from the loader, or patches its compiling, wants other code than ours.
    if type(self) is SourceFileLoader and getattr(self.source_to_code, "__func__", None) is _pythons_source_to_code:
        path = self.get_filename(fullname)
        if isinstance(path, str):
            try:
                source = self.get_data(path) if _is_served(path) else None
            except OSError:
                source = None
            if source is not None:
                return _code_of(source, path, self.source_to_code)
    return _pythons_get_code(self, fullname)


def _is_served(path: str) -> bool:
    if _runfiles and path.startswith(_runfiles):
        return int(_stat(path).st_mtime) in _TIMES_OF_INPUTS
    return path.startswith(_installed) and not _access(cache_from_source(path), os.F_OK)


def _code_of(source: bytes, path: str, to_code: Callable[[bytes, str], CodeType]) -> CodeType:
    body = read_entry(source)
    if body is None:
        _report_uncompiled(path)
    if not body:
        compiled = to_code(source, path)
        try:
            # Marshalling can change the order of a constant set, which must not depend on what is cached.
            body = marshal.dumps(compiled)
        except ValueError:
            return compiled
    code: CodeType = marshal.loads(body)
    _fix_co_filename(code, path)
    return code


def _report_uncompiled(path: str) -> None:
    """Lists a source for minibuild to compile afterwards. It takes only the name from here, and reads its own copy."""
    if _uncompiled_list:
        try:
            with FileIO(_uncompiled_list, "a") as file:
                file.write(os.fsencode(f"{FOLDER.rpartition('/')[2]}:{path}\0"))
        except (OSError, ValueError):
            pass
