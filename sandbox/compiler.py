"""Fills the bytecode cache. It runs outside every sandbox, in the interpreter that will load the code.

minibuild writes marshalled requests to its input, and it answers each with one byte. A request holds the venv links of
programs, whose imports are followed, and the paths of single sources. Given folders of packages as arguments, it
rewrites asserts with the pytest in them.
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

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def serve() -> None:
    gc.disable()  # Compiling makes many objects and no cycles.
    salt, rewrite_asserts = _load_pytest(sys.argv[1:]) if sys.argv[1:] else (b"", None)
    while True:
        try:
            venvs, paths = marshal.load(sys.stdin.buffer)
        except EOFError:
            return
        sources = [source for venv in venvs for source in sources_of(Program(os.fsdecode(venv)), _is_missing)]
        for path in paths:
            sources.append(bytecode.read_file(path))
        _compile_all([salt + source for source in sources], lambda entry: _compile(entry[len(salt) :], rewrite_asserts))
        os.write(1, b".")


def _load_pytest(sites: list[str]) -> tuple[bytes, Any]:
    sys.path += sites
    from _pytest.assertion import rewrite

    from .harness.rewriting import salt_of

    return salt_of(rewrite), rewrite.rewrite_asserts


def _is_missing(source: bytes) -> bool:
    return bytecode.read_entry(source) is None


def _compile_all(sources: list[bytes], to_body: Callable[[bytes], bytes]) -> None:
    """Other compilers want the same files at the same time. Each takes those that are free, then awaits the rest."""
    with open(f"{bytecode.FOLDER}/lock", "ab") as locks:
        taken = [source for source in sources if not _compile_once(source, to_body, locks.fileno(), fcntl.LOCK_NB)]
        for source in taken:
            _compile_once(source, to_body, locks.fileno(), 0)


def _compile_once(source: bytes, to_body: Callable[[bytes], bytes], locks: int, flags: int) -> bool:
    """Returns False if another process is at it. One byte of the file `locks` stands for the source."""
    path = bytecode.entry_path(source)
    byte = int(path[-7:], 16)
    try:
        fcntl.lockf(locks, fcntl.LOCK_EX | flags, 1, byte)
    except (BlockingIOError, PermissionError):
        return False
    try:
        if _is_missing(source):
            body = to_body(source)
            _write(path, bytecode.checksum(source, body) + body)
    finally:
        fcntl.lockf(locks, fcntl.LOCK_UN, 1, byte)
    return True


def _compile(source: bytes, rewrite_asserts: Any) -> bytes:
    """Returns nothing for a source that warns or fails: its program must see that happen."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            parsed: Any = source
            if rewrite_asserts:
                parsed = sys.modules["ast"].parse(source)
                rewrite_asserts(parsed, source, "<source>")
            body = marshal.dumps(compile(parsed, "<source>", "exec", dont_inherit=True))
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
