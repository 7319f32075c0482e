"""Fills the bytecode cache. It runs outside every sandbox, in the interpreter that will load the code.

minibuild writes marshalled requests to its input, and it answers each with one byte. A request holds the venv links of
programs, whose imports are followed, and the paths of single sources.
"""

from __future__ import annotations

import fcntl
import gc
import marshal
import os
import sys
import warnings
from contextlib import suppress

from . import bytecode
from .precompile_scan import sources_of
from .program import Program


def serve() -> None:
    gc.disable()  # Compiling makes many objects and no cycles.
    while True:
        try:
            venvs, paths = marshal.load(sys.stdin.buffer)
        except EOFError:
            return
        sources = [source for venv in venvs for source in sources_of(Program(os.fsdecode(venv)), _is_missing)]
        for path in paths:
            with open(path, "rb") as file:
                sources.append(file.read())
        _compile_all(sources)
        os.write(1, b".")


def _is_missing(source: bytes) -> bool:
    return bytecode.read_entry(source) is None


def _compile_all(sources: list[bytes]) -> None:
    """Other compilers want the same files at the same time. Each takes those that are free, then awaits the rest."""
    with open(f"{bytecode.FOLDER}/lock", "ab") as locks:
        taken = [source for source in sources if not _compile_once(source, locks.fileno(), fcntl.LOCK_NB)]
        for source in taken:
            _compile_once(source, locks.fileno(), 0)


def _compile_once(source: bytes, locks: int, flags: int) -> bool:
    """Returns False if another process is at it. One byte of the file `locks` stands for the source."""
    path = bytecode.entry_path(source)
    byte = int(path[-7:], 16)
    try:
        fcntl.lockf(locks, fcntl.LOCK_EX | flags, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    try:
        if _is_missing(source):
            body = _compile(source)
            _write(path, bytecode.checksum(source, body) + body)
    finally:
        fcntl.lockf(locks, fcntl.LOCK_UN, 1, byte)
    return True


def _compile(source: bytes) -> bytes:
    """Returns nothing for a source that warns or fails: its program must see that happen."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            body = marshal.dumps(compile(source, "<source>", "exec", dont_inherit=True))
        except Exception:
            return b""
    return b"" if caught else body


def _write(path: str, data: bytes) -> None:
    """Needs no temporary name, since a part of an entry fails its checksum."""
    with suppress(OSError):  # The program then compiles this source itself.
        with suppress(FileNotFoundError):
            os.unlink(path)
        with open(path, "xb") as file:
            file.write(data)
