"""The interface that the gRPC and HTTP transports share, and their errors. Every call blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Protocol

from minibuild.cache import files
from minibuild.remote.content import Origin, Sha

Sink = Callable[[Sha, Iterable[bytes]], None]

BYTES_PER_ENTRY = 128
"""What a digest and its framing add to a batch."""


class RemoteError(Exception):
    """A server did not do as asked. The message is for the user."""


class TransientError(RemoteError):
    """Another try may work."""

    def __init__(self, message: str, delay: float = 0) -> None:
        super().__init__(message)
        self.delay = delay
        """How many seconds the server asks us to wait first."""


class ServerUnreachable(TransientError):
    """The whole server is down, so other requests need not be tried."""


class Absent(RemoteError):
    """The server lacks something that it should have."""


class Corrupt(RemoteError):
    """What came is not what was asked for."""


class Transport(Protocol):
    batch_bytes: int
    """How much one message may hold. 0 if each blob travels alone."""

    def greet(self) -> None: ...
    def missing(self, blobs: Sequence[Sha]) -> list[Sha]: ...
    def upload(self, blobs: Mapping[Sha, Origin]) -> None: ...
    def download(self, blobs: Sequence[Sha], sink: Sink) -> None: ...
    def get_result(self, action: Sha) -> Any | None: ...
    def put_result(self, action: Sha, result: Any) -> None: ...
    def close(self) -> None: ...


def read_pem(path: str | None) -> bytes | None:
    try:
        return files.read(path) if path else None
    except OSError as error:
        raise RemoteError(f"cannot read {path}: {error.strerror}") from None
