"""Results in a server's action cache, under minibuild's own keys.

A key already covers all inputs, so it stands in a small action of its own, and no input is hashed again or sent. The
result's one authority is a manifest in the content store, which is verified like any file and names its key. The entry
lists the other files too, so that a server keeps them as long as the entry.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import trio

from minibuild.cache.digest import Digest
from minibuild.cache.results import Result, Results
from minibuild.remote import messages
from minibuild.remote.content import Origin, Sha
from minibuild.remote.storage import Storage, together
from minibuild.remote.transport import Absent, Corrupt, RemoteError

_FORMAT = 1
_MANIFEST = b"manifest.json"
_UPLOADS_AT_ONCE = 32
_MOST_REFUSALS = 100
"""After this many in a row, the cache is taken to be read-only."""


class RemoteCache:
    """Never fails a command. After one warning, a server that has failed is left alone, and damage is a miss."""

    def __init__(self, storage: Storage, results: Results, warn: Callable[[str], None]) -> None:
        self._storage = storage
        self._connection = storage.connection
        self._results = results
        self._warn = warn
        self._warned = False
        self._readable = self._writable = True
        self._uploads = trio.Semaphore(_UPLOADS_AT_ONCE)
        self._refusals = 0
        self._calls: dict[trio.CancelScope, bool] = {}
        """The calls in progress, and whether each is a read."""

    async def fetch(self, keys: Iterable[Digest]) -> None:
        """Stores locally those results that the server has whole."""
        await together(self._fetch, keys)

    async def send(self, keys: Sequence[Digest]) -> None:
        """A result that the server refuses does not keep the others from being stored."""

        async def send_one(key: Digest) -> None:
            async with self._uploads:
                if self._writable:
                    with self._guard(reading=False):
                        await self._send(key)

        await together(send_one, keys)

    async def _fetch(self, key: Digest) -> None:
        if not self._readable:
            return
        with self._guard(reading=True):
            transport = await self._connection.transport()
            entry = await self._connection.call(transport.get_result, _action_for(key)[0])
            if entry is None:
                return
            try:
                [place] = (Sha.read(file.digest) for file in entry.output_files if file.name == _MANIFEST)
                manifest = json.loads(await self._storage.read(_checked(*place)))
                wanted = {name: (_checked(*sha), bool(mode)) for name, (sha, mode) in manifest["files"].items()}
                details = dict(manifest["details"])
                # In a local record, a detail called `files` would stand in for the names that were checked.
                if manifest["key"] != key or "files" in details or not all(map(stays_inside, wanted)):
                    raise ValueError
            except (ValueError, LookupError, TypeError, AttributeError):
                raise Corrupt("it sent a result that is not the one asked for") from None
            self._results.put(key, Result(await self._storage.fetch(wanted), details))

    async def _send(self, key: Digest) -> None:
        if not (result := self._results.get(key)):
            return  # It has been withdrawn since.
        paths = {name: self._results.store.path(blob) for name, blob in result.files.items()}
        shas = await trio.to_thread.run_sync(
            lambda: {name: Sha.of(path) for name, path in paths.items()}, abandon_on_cancel=True
        )
        listed = {name: (shas[name], blob.executable) for name, blob in result.files.items()}
        manifest = json.dumps({"key": key, "files": listed, "details": result.details}).encode()
        action, blobs = _action_for(key)
        await self._storage.send({**blobs, Sha.of(manifest): manifest, **{shas[name]: paths[name] for name in paths}})
        named = {b"files/%09d" % index: sha for index, sha in enumerate(shas.values())} | {_MANIFEST: Sha.of(manifest)}
        nodes = [{"name": name, "digest": sha._asdict()} for name, sha in named.items()]
        transport = await self._connection.transport()
        await self._connection.call(transport.put_result, action, messages.kind("ActionResult")(output_files=nodes))
        self._refusals = 0

    @contextmanager
    def _guard(self, reading: bool) -> Iterator[None]:
        with trio.CancelScope() as scope:
            self._calls[scope] = reading
            try:
                yield
            except RemoteError as error:
                if reading and isinstance(error, Corrupt):
                    self._warn_once(f"{error}, so that work is done again")
                elif not reading:
                    self._note_refusal(error)
                elif not isinstance(error, Absent):
                    self._give_up(reading, error)
            finally:
                del self._calls[scope]

    def _note_refusal(self, error: RemoteError) -> None:
        self._refusals += 1
        if self._connection.is_lost or self._refusals >= _MOST_REFUSALS:
            self._give_up(False, error)
        else:
            self._warn_once(f"{error}, so not every result is stored there{self._hint()}")

    def _give_up(self, reading: bool, error: RemoteError) -> None:
        """Stops writing, and reading too if a read failed: a cache may be read-only. Cancels the affected calls."""
        self._writable = False
        self._readable &= not reading
        self._warn_once(f"{error}, so {'it is not used' if reading else 'nothing more is stored there'}{self._hint()}")
        for scope, reads in self._calls.items():
            if reading or not reads:
                scope.cancel()

    def _hint(self) -> str:
        ignored = ", ".join(self._connection.endpoint.ignored_flags)
        return f"\n  minibuild ignores {ignored}: it takes credentials from --remote_header or .netrc" * bool(ignored)

    def _warn_once(self, text: str) -> None:
        if not self._warned:
            self._warned = True
            self._warn(f"the remote cache {self._connection.endpoint}: {text}")


def stays_inside(path: str) -> bool:
    return "\0" not in path and all(part not in ("", ".", "..") for part in path.split("/"))


def _checked(digits: str, size: int) -> Sha:
    """Validates a manifest's digest. It becomes part of a URL, where a damaged one would look like a server failure."""
    if not (re.fullmatch("[0-9a-f]{64}", digits) and type(size) is int and 0 <= size < 1 << 63):
        raise ValueError
    return Sha(digits, size)


def _action_for(key: Digest) -> tuple[Sha, dict[Sha, Origin]]:
    """Returns the digest of the action that stands for a key, and its messages, which a server may want first."""
    command = messages.encode("Command", arguments=["minibuild", f"result-{_FORMAT}", key])
    digests = {"command_digest": Sha.of(command)._asdict(), "input_root_digest": Sha.of(b"")._asdict()}
    action = messages.encode("Action", **digests)
    return Sha.of(action), {Sha.of(command): command, Sha.of(action): action}
