"""Compiled Starlark files, cached by their content."""

from __future__ import annotations

from minibuild.cache.digest import hash_bytes
from minibuild.cache.records import Records
from minibuild.loading.repository import Repository
from minibuild.starlark import PROGRAM_FORMAT, Dialect, Program, compile_file


class Programs:
    def __init__(self, records: Records) -> None:
        self._records = records

    def get(self, repository: Repository, path: str, dialect: Dialect) -> Program:
        source, filename = repository.read(path), repository.shown(path)
        key = hash_bytes(ascii((PROGRAM_FORMAT, dialect.name, filename)).encode() + source)
        if stored := self._records.read(key):
            return Program.from_bytes(stored)
        program = compile_file(source, filename, dialect)
        self._records.write(key, program.to_bytes())
        return program
