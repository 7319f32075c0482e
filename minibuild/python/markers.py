"""Decides environment markers for an interpreter, and remembers the answers so that `packaging` is seldom imported."""

from __future__ import annotations

import os

from minibuild.cache.digest import hash_value
from minibuild.cache.records import Records
from minibuild.errors import BuildError, Location
from minibuild.python.interpreter import Interpreter


class Markers:
    def __init__(self, interpreter: Interpreter, records: Records) -> None:
        self._interpreter = interpreter
        self._records = records
        self._key = hash_value(("markers", interpreter.identity, os.uname().release, os.uname().version))
        self._known: dict[str, bool] = records.read_json(self._key) or {}
        self._saved = len(self._known)

    def hold(self, marker: str, extra: str, location: Location) -> bool:
        """`extra` is the one that the marker's distribution was asked for with, or empty."""
        if not marker:
            return True
        question = f"{extra};{marker}"
        if question not in self._known:
            self._known[question] = self._evaluate(marker, extra, location)
        return self._known[question]

    def save(self) -> None:
        if len(self._known) > self._saved:
            self._records.write_json(self._key, self._known)
            self._saved = len(self._known)

    def _evaluate(self, marker: str, extra: str, location: Location) -> bool:
        from packaging.markers import Marker

        version = ".".join(map(str, self._interpreter.version))
        is_pypy = self._interpreter.cache_tag.startswith("pypy")
        # The other variables describe the machine, which is the same for the interpreter that runs minibuild.
        environment = {
            "extra": extra,
            "implementation_name": "pypy" if is_pypy else "cpython",
            "implementation_version": version,
            "platform_python_implementation": "PyPy" if is_pypy else "CPython",
            "python_full_version": version,
            "python_version": version.rpartition(".")[0],
        }
        try:
            return Marker(marker).evaluate(environment)
        except (KeyError, ValueError) as error:
            raise BuildError(f"cannot decide the marker '{marker}': {str(error).splitlines()[0]}", location) from None
