"""Where a report goes. The file holds this run's whole report, or is not there."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from minibuild.cache import files
from minibuild.errors import MachineError, MinibuildError, UsageError

_OPEN_STREAMS = ("/dev/stdout", "/dev/stderr", "/dev/fd/")


class Destination:
    def __init__(self, flag: str, typed: str) -> None:
        """Proves that the file can be written, so that nobody waits for tests whose report would be lost."""
        self.flag = flag
        self.typed = typed
        path = os.path.expanduser(typed)
        self._is_stream = path.startswith(_OPEN_STREAMS) or (os.path.exists(path) and not os.path.isfile(path))
        self.path = path if self._is_stream else os.path.realpath(path)
        with self._failing_as(UsageError):
            self._refuse_folder()
            if not self._is_stream:
                os.close(files.create(probe := files.temporary_beside(self.path)))
                os.unlink(probe)
            elif not os.access(self.path, os.W_OK):
                raise OSError(errno.EACCES, os.strerror(errno.EACCES))

    def clear(self) -> None:
        if not self._is_stream:
            with self._failing_as(UsageError), suppress(FileNotFoundError):
                os.unlink(self.path)

    def write(self, text: str) -> None:
        data = text.encode(errors="backslashreplace")
        with self._failing_as(MachineError):
            self._refuse_folder()
            if self._is_stream:
                with open(self.path, "ab") as stream:
                    stream.write(data)
            else:
                files.write_atomically(self.path, data)

    def _refuse_folder(self) -> None:
        if self.typed.endswith("/") or os.path.isdir(self.path):
            raise OSError(errno.EISDIR, "it is a folder, and a file is needed")

    @contextmanager
    def _failing_as(self, kind: type[MinibuildError]) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise kind(f"cannot write --{self.flag}={self.typed}: {error.strerror}") from None
