"""How servers name content: by SHA-256 and size, since they accept no other digest."""

from __future__ import annotations

import hashlib
import io
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

CHUNK_SIZE = 1 << 20

Origin = bytes | str
"""Content itself, or the path of a file that has it."""


class Sha(NamedTuple):
    hash: str
    size_bytes: int

    @classmethod
    def of(cls, origin: Origin) -> Sha:
        hasher, size = hashlib.sha256(), 0
        for chunk in chunks_of(origin):
            hasher.update(chunk)
            size += len(chunk)
        return cls(hasher.hexdigest(), size)

    @classmethod
    def read(cls, message: Any) -> Sha:
        return cls(message.hash, message.size_bytes)


def opened(origin: Origin) -> BinaryIO:
    return io.BytesIO(origin) if isinstance(origin, bytes) else open(origin, "rb")


def chunks_of(origin: Origin, size: int = CHUNK_SIZE) -> Iterator[bytes]:
    with opened(origin) as file:
        while chunk := file.read(size):
            yield chunk
