"""Compiled Starlark files, cached by their content."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from minibuild.cache.digest import Digest, hash_bytes
from minibuild.cache.records import Records
from minibuild.errors import BuildError
from minibuild.loading.repository import Repository
from minibuild.starlark import PROGRAM_FORMAT, CompiledFile, Dialect, compile_file

_FILES_FOR_A_HELPER = 64
"""With fewer than this many BUILD files each, forking costs more than it saves."""
_MOST_HELPERS = 3
"""Compiling is about a third of loading, so more would only wait."""


class Programs:
    def __init__(self, records: Records) -> None:
        self.records = records
        self._expected: list[tuple[Repository, str]] = []
        self._helpers: list[int] = []

    def get(self, repository: Repository, path: str, dialect: Dialect) -> CompiledFile:
        source, filename = repository.read(path), repository.shown(path)
        key = _key(source, filename, dialect)
        if stored := self.records.read(key):
            return CompiledFile.from_bytes(stored)
        program = compile_file(source, filename, dialect)
        self.records.write(key, program.to_bytes())
        if dialect is Dialect.BUILD:
            self._start_helpers()
        return program

    @contextmanager
    def expecting(self, repository: Repository, build_files: Sequence[str]) -> Iterator[None]:
        """Announces the order in which BUILD files will be asked for. If one is new, other cores compile ahead."""
        self._expected = [(repository, path) for path in build_files]
        try:
            yield
        finally:
            self._expected = []
            while self._helpers:
                import signal

                helper = self._helpers.pop()
                os.kill(helper, signal.SIGINT)  # It then removes the record that it was writing.
                os.waitpid(helper, 0)

    def _start_helpers(self) -> None:
        expected, self._expected = self._expected, []
        count = min((os.cpu_count() or 1) - 1, len(expected) // _FILES_FOR_A_HELPER, _MOST_HELPERS)
        for number in range(count):
            with suppress(OSError):
                self._helpers.append(os.fork() or self._help(expected[::-1][number::count]))

    def _help(self, files: Sequence[tuple[Repository, str]]) -> int:
        """Works from the far end until it meets a file that is done. It only fills the cache, and never returns."""
        try:
            for repository, path in files:
                with suppress(BuildError):
                    source, filename = repository.read(path), repository.shown(path)
                    key = _key(source, filename, Dialect.BUILD)
                    if self.records.read(key):
                        break
                    self.records.write(key, compile_file(source, filename, Dialect.BUILD).to_bytes())
        finally:
            os._exit(0)


def _key(source: bytes, filename: str, dialect: Dialect) -> Digest:
    return hash_bytes(ascii((PROGRAM_FORMAT, dialect.name, filename)).encode() + source)
