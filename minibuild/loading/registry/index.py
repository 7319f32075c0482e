"""Reads the files of registries, from folders or over HTTP, and checks them against the lock."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from minibuild.cache import files
from minibuild.cache.digest import hash_value
from minibuild.cache.records import Records
from minibuild.cache.temporaries import temporary_folder
from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Host, Unreachable
from minibuild.loading.fetching.urls import Credentials, is_local, local_path, shown_url
from minibuild.loading.registry import lock
from minibuild.loading.sources import Sources

_FORMAT = 1
_PATIENCE_SECONDS = 5
"""Its files are small, and a machine without the network should not be kept waiting."""
_ABSENT, _PRESENT = b"-", b"+"


class RegistryFile(NamedTuple):
    registry: str
    url: str
    content: bytes


class RegistryIndex:
    """A published file never changes, so each is downloaded once. Several threads may ask at once."""

    def __init__(self, locked: lock.ModuleLock, host: Host, sources: Sources) -> None:
        self.unreachable: dict[str, str] = {}
        """The registries that gave no answer, with the reasons. None is tried twice in a command."""
        self._hashes = locked.hashes
        self._host = host
        self._sources = sources
        self._stored = Records(f"{host.folder}/registries")

    def find(self, registries: Sequence[str], path: str) -> RegistryFile | None:
        """Takes a file from the first registry that has it. Raises Unreachable unless those before it do not."""
        # That a file is absent is believed only while a later registry has it. It may have been published since.
        answered: set[str] = set()
        for is_second_look in (False, True):
            for registry in registries:
                url = f"{registry}/{path}"
                if url not in answered and (content := self._read(registry, url, is_second_look, answered)) is not None:
                    return RegistryFile(registry, url, content)
        return None

    def _read(self, registry: str, url: str, is_second_look: bool, answered: set[str]) -> bytes | None:
        if is_local(url):  # Bazel keeps no hashes of a folder's files, since they are there to be edited.
            path = local_path(url)
            return self._sources.read(path, path) if self._sources.is_file(path) else None
        expected, key = self._hashes.get(url), hash_value((_FORMAT, url))
        stored = _ABSENT if expected == lock.NOT_FOUND else self._stored.read(key)
        if stored == _ABSENT and not is_second_look and expected in (None, lock.NOT_FOUND):
            return None
        if stored and stored != _ABSENT and expected in (None, _sha256(stored[1:])):
            return stored[1:]
        try:
            content = self._download(registry, url)
        except Unreachable:
            if stored == _ABSENT and is_second_look:
                return None
            raise
        answered.add(url)
        if expected not in (None, lock.NOT_FOUND) and (content is None or _sha256(content) != expected):
            found = "is gone" if content is None else f"has the checksum {_sha256(content)}"
            hint = "if you trust the registry, have Bazel write the lock again, or pass --lockfile_mode=off"
            raise BuildError(f"{shown_url(url)} {found}, but the lock has {expected}", Location(lock.NAME), hint)
        self._stored.write(key, _ABSENT if content is None else _PRESENT + content)
        return content

    def _download(self, registry: str, url: str) -> bytes | None:
        from minibuild.loading.fetching.transfer import NotFound, transfer

        if not self._host.downloads:
            self.unreachable[registry] = "--repository_disable_download is set"
        if registry not in self.unreachable:
            with temporary_folder() as folder:
                try:
                    transfer(url, Credentials(), f"{folder}/file", self._host, _PATIENCE_SECONDS)
                    return files.read(f"{folder}/file")
                except NotFound:
                    return None
                except Unreachable as error:
                    self.unreachable.setdefault(registry, error.message)
        raise Unreachable(f"cannot reach the registry {shown_url(registry)}: {self.unreachable[registry]}")


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
