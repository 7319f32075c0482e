"""Runs one action on a server. Survives lost connections and lost inputs, and cancels the action if we are stopped."""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import trio

from minibuild.remote import messages
from minibuild.remote.connection import Connection
from minibuild.remote.content import Sha
from minibuild.remote.merkle import MerkleTree, files_of
from minibuild.remote.settings import Properties
from minibuild.remote.storage import Storage
from minibuild.remote.transport import Absent, RemoteError, ServerUnreachable, TransientError

if TYPE_CHECKING:
    from minibuild.remote.over_grpc import GrpcTransport, Operations

_QUEUED, _EXECUTING = 2, 3
_NAME_SECONDS = 1
"""How long a cancellation waits to learn what the server calls an action that it has only just been given."""
_LOOK_SECONDS = 1
_MOST_ERROR_BYTES = 2000


class Action(NamedTuple):
    argv: Sequence[str]
    inputs: MerkleTree
    folder: str
    """The working folder."""
    output: str
    """The one folder to bring back, relative to that."""
    platform: Properties
    timeout: int | None
    cacheable: bool
    fresh: bool
    """Whether it must run even if the server has a result."""


class Ended(NamedTuple):
    exit_code: int
    files: dict[str, Sha]
    cached: bool
    errors: str
    """The end of its standard error."""


class Executor:
    def __init__(self, connection: Connection, storage: Storage, queue_timeout: float) -> None:
        self.connection = connection
        self._storage = storage
        self._queue_timeout = queue_timeout
        self._progress: dict[Properties, float] = {}
        """When a worker of each platform was last seen at work."""
        self._threads = trio.CapacityLimiter(math.inf)

    async def run(self, action: Action) -> Ended:
        """Raises RemoteError unless the action has run to its end, with whatever exit code."""
        platform = {"properties": [{"name": name, "value": value} for name, value in action.platform]}
        # Older servers look for the outputs and the platform in the one place, and newer ones in the other.
        outputs = {"output_paths": [action.output], "output_directories": [action.output]}
        command = messages.encode(
            "Command", arguments=action.argv, working_directory=action.folder, platform=platform, **outputs
        )
        encoded = messages.encode(
            "Action",
            command_digest=Sha.of(command)._asdict(),
            input_root_digest=action.inputs.root._asdict(),
            timeout={"seconds": action.timeout} if action.timeout else None,
            do_not_cache=not action.cacheable,
            platform=platform,
        )
        blobs = {**action.inputs.blobs, Sha.of(command): command, Sha.of(encoded): encoded}
        attempt, has_lost_files = 0, False
        while True:
            try:
                # Servers report a lost input in several ways, so after any failure they are asked what they lack.
                await self._storage.send(blobs, doubt=attempt > 0)
                return await self._ended(await self._execute(Sha.of(encoded), action, action.fresh or attempt > 0))
            except Absent:
                if has_lost_files:
                    raise
                attempt, has_lost_files = attempt + 1, True
            except TransientError as error:
                await self.connection.pause(attempt := attempt + 1, error)

    async def _execute(self, digest: Sha, action: Action, fresh: bool) -> Any:
        transport = cast("GrpcTransport", await self.connection.transport())
        watch = _Watch(transport.execute(digest, fresh))
        try:
            async with trio.open_nursery() as nursery:
                nursery.start_soon(self._follow, transport, watch, action.platform, nursery.cancel_scope)
                nursery.start_soon(self._ping, watch, nursery.cancel_scope)
                await self._wait_for_timeout(watch, action)
                nursery.cancel_scope.cancel()
        finally:
            if not (watch.last and watch.last.done):
                with trio.CancelScope(shield=True):
                    await self._in_thread(watch.abandon, transport)
            watch.stream.close()
        if watch.error:
            raise watch.error
        return watch.last

    async def _follow(
        self, transport: GrpcTransport, watch: _Watch, platform: Properties, scope: trio.CancelScope
    ) -> None:
        losses = 0
        try:
            while not (watch.last and watch.last.done):
                try:
                    await self._in_thread(watch.advance)
                except TransientError as error:
                    if not watch.last:
                        raise
                    await self.connection.pause(losses := losses + 1, error)
                    watch.stream = transport.rejoin(watch.last.name)
                    continue
                losses = 0
                if watch.stage >= _EXECUTING or watch.last.done:
                    self._progress[platform] = trio.current_time()
        except RemoteError as error:
            watch.error = error
        scope.cancel()

    async def _ping(self, watch: _Watch, scope: trio.CancelScope) -> None:
        """Keeps pinging the server, since a stream is silent both while its action runs and when the server is dead."""
        try:
            while True:
                await trio.sleep(self.connection.endpoint.timeout)
                await self.connection.ping()
        except ServerUnreachable as error:
            watch.error = watch.error or error
        scope.cancel()

    async def _wait_for_timeout(self, watch: _Watch, action: Action) -> None:
        """Returns when the action has waited for a worker, or run, for too long."""
        since, stage = trio.current_time(), watch.stage
        while True:
            await trio.sleep(min(_LOOK_SECONDS, self._queue_timeout / 4))
            now = trio.current_time()
            if watch.stage != stage:  # It goes back to the queue if its worker dies.
                since, stage = now, watch.stage
            if stage >= _EXECUTING:
                self._progress[action.platform] = now
            else:  # Time in the queue does not count while workers are busy with our other actions.
                since = max(since, self._progress.get(action.platform, since))
            if stage == _QUEUED and now - since > self._queue_timeout:
                asked = ", ".join(map("=".join, action.platform)) or "no properties"
                watch.error = RemoteError(f"no worker took it in {self._queue_timeout:g} s. It asks for {asked}")
                return
            if action.timeout and now - since > self._queue_timeout + 2 * action.timeout:
                watch.error = RemoteError("it was not reported to have ended, long after its timeout")
                return

    async def _ended(self, operation: Any) -> Ended:
        from minibuild.remote.over_grpc import error_of_action

        try:
            response = messages.decode("ExecuteResponse", operation.response.value)
        except messages.DecodeError:
            raise RemoteError("it sent a response that cannot be read") from None
        if not (operation.error.code or response.status.code or response.HasField("result")):
            raise RemoteError("it ended the action without a result")
        # The result of an execution that failed has the exit code 0.
        for status in (operation.error, response.status):
            if status.code:
                raise error_of_action(status, response.message)
        result, errors = response.result, response.result.stderr_raw
        if not errors and 0 < result.stderr_digest.size_bytes < 1 << 20:
            with suppress(RemoteError):
                errors = await self._storage.read(Sha.read(result.stderr_digest))
        trees = [await self._storage.read(Sha.read(each.tree_digest)) for each in result.output_directories[:1]]
        files = {name: sha for tree in trees for name, sha in files_of(tree)}
        said = errors[-_MOST_ERROR_BYTES:].decode(errors="replace").strip()
        return Ended(result.exit_code, files, response.cached_result, said)

    async def _in_thread(self, function: Any, *arguments: object) -> None:
        await trio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True, limiter=self._threads)


class _Watch:
    """What is known of one execution. A thread that was abandoned may still add to it."""

    def __init__(self, stream: Operations) -> None:
        self.stream = stream
        self.last: Any = None
        self.stage = 0
        self.error: RemoteError | None = None
        self._answered = threading.Event()

    def advance(self) -> None:
        try:
            self.last = self.stream.next()
        finally:
            self._answered.set()
        with suppress(messages.DecodeError):
            self.stage = messages.decode("ExecuteOperationMetadata", self.last.metadata.value).stage

    def abandon(self, transport: GrpcTransport) -> None:
        self._answered.wait(_NAME_SECONDS)
        if self.last and not self.last.done:
            transport.cancel(self.last.name)
