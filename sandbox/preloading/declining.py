"""Tells minibuild, by a file under the test's OUT, that the run must be repeated without preloaded modules.

The file's first line has the units that are to blame, separated by commas, and its second line has the reason.
"""

from __future__ import annotations

import posix  # Tests patch `os`.
from signal import SIGKILL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import NoReturn

_DECLINED = "preload.declined"
_AWAITED = "preload.awaited"


class Declining:
    def __init__(self, out: str, required: Iterable[str]) -> None:
        self._out = out
        self._main = posix.getpid()
        self._awaited: set[str] = set()
        self.await_only(required)

    def await_only(self, units: Iterable[str]) -> None:
        """The file is there for as long as a unit has not been imported, so it tells of any kind of end."""
        units = set(units)
        if units != self._awaited and posix.getpid() == self._main:
            self._awaited = units
            if units:
                self._write(_AWAITED, units, "they do not import it")
            else:
                posix.unlink(f"{self._out}/{_AWAITED}")

    def decline(self, units: Iterable[str], reason: str) -> NoReturn:
        try:
            self._write(_DECLINED, units, reason)
            posix.kill(self._main, SIGKILL)  # This may be a child of the test.
        finally:
            posix._exit(1)

    def _write(self, name: str, units: Iterable[str], reason: str) -> None:
        descriptor = posix.open(f"{self._out}/{name}", posix.O_WRONLY | posix.O_CREAT | posix.O_TRUNC, 0o644)
        posix.write(descriptor, f"{','.join(sorted(units))}\n{reason}".encode(errors="replace"))
        posix.close(descriptor)
