"""A server's content store. Each blob is asked about and sent once a command, and all that comes is verified."""

from __future__ import annotations

import hashlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

import trio

from minibuild.cache import files
from minibuild.cache.digest import Blob
from minibuild.cache.store import Store
from minibuild.remote.connection import Connection
from minibuild.remote.content import Origin, Sha
from minibuild.remote.transport import BYTES_PER_ENTRY, Absent, Corrupt, RemoteError

T = TypeVar("T")

_EMPTY = Sha.of(b"")
"""The empty blob is never transferred: every server behaves as if it had it."""


class Storage:
    def __init__(self, connection: Connection, store: Store) -> None:
        self.connection = connection
        self._store = store
        self._present = {_EMPTY}
        self._damaged: set[Sha] = set()
        self._sending: dict[Sha, trio.Event] = {}

    async def send(self, blobs: Mapping[Sha, Origin], doubt: bool = False) -> None:
        """Returns when the server has them all. With `doubt`, it is asked again even about those that it had."""
        if doubt:
            self._present -= blobs.keys() - {_EMPTY}
        # If another task's upload of a blob fails, the next round uploads it from here.
        while wanted := blobs.keys() - self._present:
            others = {self._sending[sha] for sha in wanted & self._sending.keys()}
            ours, done = wanted - self._sending.keys(), trio.Event()
            self._sending |= dict.fromkeys(ours, done)
            try:
                if ours:
                    await self._upload({sha: blobs[sha] for sha in sorted(ours)})
                    self._present |= ours
            finally:
                for sha in ours:
                    del self._sending[sha]
                done.set()
            for event in others:
                await event.wait()

    async def fetch(self, wanted: Mapping[T, tuple[Sha, bool]]) -> dict[T, Blob]:
        """Brings files into the local store. Each comes with whether it is executable."""
        modes: dict[Sha, set[bool]] = {}
        for sha, executable in wanted.values():
            modes.setdefault(sha, set()).add(executable)
        blobs = {(_EMPTY, mode): self._store.add_bytes(b"", mode) for mode in modes.pop(_EMPTY, ())}

        def keep(sha: Sha, chunks: Iterable[bytes]) -> None:
            temporary = self._store.temporary()
            try:
                with open(files.create(temporary), "wb") as file:
                    file.writelines(self._verified(sha, chunks))
                blobs.update({(sha, mode): self._store.add_file(temporary, mode) for mode in modes.get(sha, ())})
            finally:
                files.remove(temporary)

        transport = await self.connection.transport()
        batches = _batches(list(modes), transport.batch_bytes, lambda sha: sha.size_bytes)
        await together(lambda batch: self.connection.call(transport.download, batch, keep), batches)
        if not blobs.keys() >= set(wanted.values()):
            raise Absent("it left out a file that was asked for")
        return {name: blobs[each] for name, each in wanted.items()}

    async def read(self, sha: Sha) -> bytes:
        found = {_EMPTY: b""}

        def keep(came: Sha, chunks: Iterable[bytes]) -> None:
            found[came] = b"".join(self._verified(came, chunks))

        if sha not in found:
            await self.connection.call((await self.connection.transport()).download, [sha], keep)
        if sha not in found:
            raise Absent("it left out a file that was asked for")
        return found[sha]

    async def _upload(self, blobs: dict[Sha, Origin]) -> None:
        transport, call = await self.connection.transport(), self.connection.call
        missing = self._damaged & blobs.keys()

        async def ask(batch: list[Sha]) -> None:
            missing.update(await call(transport.missing, batch))

        async def upload(batch: list[Sha]) -> None:
            await call(transport.upload, {sha: blobs[sha] for sha in batch})

        await together(ask, _batches(list(blobs), transport.batch_bytes, lambda sha: 0))
        await together(upload, _batches(sorted(missing), transport.batch_bytes, lambda sha: sha.size_bytes))

    def _verified(self, sha: Sha, chunks: Iterable[bytes]) -> Iterator[bytes]:
        hasher, size = hashlib.sha256(), 0
        for chunk in chunks:
            hasher.update(chunk)
            if (size := size + len(chunk)) > sha.size_bytes:
                break
            yield chunk
        if (hasher.hexdigest(), size) != sha:
            self._damaged.add(sha)
            self._present.discard(sha)
            raise Corrupt(f"its copy of the file {sha.hash[:12]} is damaged")


async def together(function: Callable[[T], Awaitable[None]], items: Iterable[T]) -> None:
    """Raises the first error as it is, having cancelled the rest."""
    errors: list[RemoteError] = []

    async def run(item: T) -> None:
        try:
            await function(item)
        except RemoteError as error:
            errors.append(error)
            nursery.cancel_scope.cancel()

    async with trio.open_nursery() as nursery:
        for item in items:
            nursery.start_soon(run, item)
    if errors:
        raise errors[0]


def _batches(blobs: Sequence[Sha], limit: int, size_of: Callable[[Sha], int]) -> Iterator[list[Sha]]:
    """A blob that fits no batch makes one of its own."""
    batch: list[Sha] = []
    total = 0
    for sha in blobs:
        size = size_of(sha) + BYTES_PER_ENTRY
        if batch and total + size > limit:
            yield batch
            batch, total = [], 0
        batch.append(sha)
        total += size
    if batch:
        yield batch
