"""Small values stored under a key, each with a checksum, so that damage reads as a miss."""

from __future__ import annotations

import json
import marshal
import sys
from collections.abc import Callable
from typing import Any

from minibuild.cache import files
from minibuild.cache.digest import Digest, hash_bytes
from minibuild.cache.pins import Pins

_CHECKSUM_LENGTH = 32


class Records:
    """One folder of records. A file holds the checksum of its key and payload, then the payload."""

    def __init__(self, folder: str, pins: Pins | None = None) -> None:
        self._folder = folder
        self._pins = pins

    def read(self, key: Digest) -> bytes | None:
        data = files.read_if_possible(self.path(key))
        payload = data[_CHECKSUM_LENGTH:]
        return payload if data[:_CHECKSUM_LENGTH] == _checksum(key, payload) else None

    def write(self, key: Digest, payload: bytes) -> None:
        files.write_atomically(self.path(key), _checksum(key, payload) + payload)
        if self._pins:
            self._pins.count(len(payload))

    def read_json(self, key: Digest) -> Any:
        """Returns None for a miss."""
        payload = self.read(key)
        return None if payload is None else json.loads(payload)

    def write_json(self, key: Digest, value: object) -> None:
        self.write(key, json.dumps(value, separators=(",", ":")).encode())

    def remember(self, key: Digest, compute: Callable[[], object]) -> Any:
        """Returns the JSON value under a key, computing and storing it on a miss."""
        if (value := self.read_json(key)) is None:
            self.write_json(key, value := compute())
        return value

    def read_marshalled(self, key: Digest) -> Any:
        """For memos that are large and read at every start. Each version of Python keeps its own."""
        payload = self.read(_for_this_python(key))
        return None if payload is None else marshal.loads(payload)

    def write_marshalled(self, key: Digest, value: Any) -> None:
        self.write(_for_this_python(key), marshal.dumps(value))

    def forget(self, key: Digest) -> None:
        files.remove(self.path(key))

    def forget_marshalled(self, key: Digest) -> None:
        self.forget(_for_this_python(key))

    def path(self, key: Digest) -> str:
        return f"{self._folder}/{key[:2]}/{key[2:]}"


def _for_this_python(key: Digest) -> Digest:
    return hash_bytes(f"{key} {sys.implementation.cache_tag}".encode())


def _checksum(key: Digest, payload: bytes) -> bytes:
    return hash_bytes(key.encode() + payload).encode()
