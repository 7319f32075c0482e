"""Digests of bytes, files and structured values."""

from __future__ import annotations

import os
from typing import NamedTuple, NewType

from xxhash import xxh3_128, xxh3_128_hexdigest

Digest = NewType("Digest", str)

CHUNK_SIZE = 1 << 20


class Blob(NamedTuple):
    """A file's content and the one mode bit that matters to a build."""

    digest: Digest
    executable: bool = False


def hash_bytes(data: bytes) -> Digest:
    return Digest(xxh3_128_hexdigest(data))


def hash_value(value: object) -> Digest:
    """Hashes nested tuples and lists of strings, numbers, booleans and None, whose spelling never varies."""
    return hash_bytes(ascii(value).encode())


def hash_file(path: str, copy_to: int | None = None) -> Digest:
    """Hashes a file. The very bytes that were hashed are also written to the descriptor `copy_to`, if given."""
    hasher = xxh3_128()
    source = os.open(path, os.O_RDONLY)
    try:
        while chunk := os.read(source, CHUNK_SIZE):
            hasher.update(chunk)
            while copy_to is not None and chunk:
                chunk = chunk[os.write(copy_to, chunk) :]
    finally:
        os.close(source)
    return Digest(hasher.hexdigest())
