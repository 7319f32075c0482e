"""Remembers what each source imports from one command to the next, since parsing is most of a check's time."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import cache
from typing import Any

from minibuild.actions.artifacts import File, Source
from minibuild.cache.digest import hash_bytes, hash_file
from minibuild.cache.layout import Cache
from minibuild.errors import BuildError, Location
from minibuild.loading.labels import PackageId
from minibuild.loading.repository import Repository
from minibuild.python import imports
from minibuild.python.imports import Import, Necessity, Scan, scan


class Scans:
    def __init__(self, storage: Cache, main: Repository, built: Mapping[File, str]) -> None:
        """`built` maps each generated source to its path on disk."""
        self._records = storage.memos
        self._main = main
        self._built = built
        self._key = storage.workspace_key("imports", sys.version, hash_file(imports.__file__), hash_file(__file__))
        self._stored: dict[str, Any] = self._records.read_json(self._key) or {}
        self._changed = False
        self.of = cache(self._scan)

    def _scan(self, file: File) -> Scan | BuildError:
        try:
            return self._read(file)
        except BuildError as error:
            return error.with_traceback(None)

    def names_in(self, file: File) -> frozenset[str]:
        found = self.of(file)
        return found.names if isinstance(found, Scan) else frozenset()

    def save(self) -> None:
        if self._changed:
            self._records.write_json(self._key, self._stored)

    def _read(self, file: File) -> Scan:
        path, shown = self._place(file)
        source = self._main.sources.read(path, shown)
        digest = hash_bytes(source)
        known, rows, names = self._stored.get(shown, (None, (), ()))
        if known != digest:
            found = scan(source, shown, with_names=file.basename.startswith("__init__."))
            rows = [(each.module, each.name, each.level, each.location.line, each.need) for each in found.imports]
            names = sorted(found.names)
            self._stored[shown], self._changed = (digest, rows, names), True
        return Scan(
            [
                Import(module, name, level, Location(shown, line), Necessity(need))
                for module, name, level, line, need in rows
            ],
            frozenset(names),
        )

    def _place(self, file: File) -> tuple[str, str]:
        """Returns where a file lies, and how messages name it."""
        if isinstance(file.origin, Source):
            repository, inside = file.owner.repo_name, file.runfiles_path.partition("/")[2]
            return file.origin.absolute_path, str(PackageId(repository, inside)) if repository else inside
        if file not in self._built:
            raise BuildError(f"cannot read the imports of {file.short_path}, which was not built")
        return self._built[file], self._built[file].removeprefix(f"{self._main.root}/")
