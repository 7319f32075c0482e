"""A connection to one server: picks the transport, and calls it in threads, with retries."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import ExitStack
from importlib.util import find_spec
from itertools import count
from typing import TypeVar

import trio

from minibuild.remote.settings import Endpoint
from minibuild.remote.transport import RemoteError, ServerUnreachable, TransientError, Transport

T = TypeVar("T")
_MOST_THREADS = 32
_FIRST_PAUSE_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 5
_LONGEST_ASKED_PAUSE_SECONDS = 60
_SHARE_FOR_RETRIES = 0.1
_SHORTEST_CREDENTIAL = 8


class Connection:
    """Calls a transport from trio, with retries. A server that cannot be reached is given up for the command."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._transport: Transport | None = None
        self._lost: ServerUnreachable | None = None
        self._opening = trio.Lock()
        self._threads = trio.CapacityLimiter(_MOST_THREADS)
        self._pings = trio.CapacityLimiter(math.inf)

    async def transport(self) -> Transport:
        async with self._opening:
            if self._lost:
                raise ServerUnreachable(str(self._lost))
            if self._transport is None:
                self._transport = await self._open()
            return self._transport

    @property
    def is_lost(self) -> bool:
        return self._lost is not None

    async def call(self, function: Callable[..., T], *arguments: object) -> T:
        attempt = 0
        while True:
            asked = trio.current_time()
            try:
                return await self._call_once(function, *arguments)
            except TransientError as error:
                # One slow call is worth another try. A silent server is not worth the whole timeout for each.
                if trio.current_time() - asked >= self.endpoint.timeout and not self._lost:
                    await self.ping()
                await self.pause(attempt := attempt + 1, error)

    async def pause(self, attempt: int, error: TransientError) -> None:
        """Waits before another try, or raises the error if there is to be none."""
        if attempt > self.endpoint.retries or self._lost:
            # A server may also hang up on just one request, such as an upload that it finds too large.
            if isinstance(error, ServerUnreachable) and not self._lost and not await self.ping():
                self._lost = self._lost or error
            raise error
        backoff = min(_FIRST_PAUSE_SECONDS * 2 ** min(attempt - 1, 16), _LONGEST_PAUSE_SECONDS)
        await trio.sleep(max(backoff, min(error.delay, _LONGEST_ASKED_PAUSE_SECONDS)))

    async def ping(self) -> bool:
        """Returns whether the server can be reached. One that stays silent is given up, with ServerUnreachable."""
        if self._transport is None:
            return False
        asked = trio.current_time()
        try:
            await trio.to_thread.run_sync(self._transport.greet, abandon_on_cancel=True, limiter=self._pings)
        except RemoteError as error:
            if trio.current_time() - asked < self.endpoint.timeout:
                return not isinstance(error, ServerUnreachable)  # A refusal is an answer too.
            self._lost = self._lost or ServerUnreachable(f"it gave no answer in {self.endpoint.timeout:g} s")
            raise ServerUnreachable(str(self._lost)) from None
        return True

    def close(self) -> None:
        if self._transport:
            self._transport.close()

    async def _call_once(self, function: Callable[..., T], *arguments: object) -> T:
        try:
            return await trio.to_thread.run_sync(function, *arguments, abandon_on_cancel=True, limiter=self._threads)
        except RemoteError as error:
            error.args = (without_credentials(str(error), self.endpoint),)
            raise

    async def _open(self) -> Transport:
        problem = f"it gave no answer in {self.endpoint.patience:g} s"
        try:
            transport = _transport_for(self.endpoint)  # Outside the timeout, since its imports are slow.
            with trio.move_on_after(self.endpoint.patience) as scope, ExitStack() as unless_greeted:
                unless_greeted.callback(transport.close)
                for attempt in count(1):
                    try:
                        await self._call_once(transport.greet)
                        unless_greeted.pop_all()
                        return transport
                    except TransientError as error:
                        # A server that refuses at once is retried only briefly. The full wait is for one that is
                        # silent.
                        if scope.deadline - trio.current_time() < self.endpoint.patience * (1 - _SHARE_FOR_RETRIES):
                            raise
                        await self.pause(attempt, error)
        except RemoteError as error:
            problem = str(error)
        self._lost = ServerUnreachable(problem)
        raise self._lost


def without_credentials(text: str, endpoint: Endpoint) -> str:
    """Hides the credentials in a server's message, which may quote the token that it refuses."""
    words = {word for _, value in endpoint.headers for word in value.split() if len(word) >= _SHORTEST_CREDENTIAL}
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, "***")
    return text


def _transport_for(endpoint: Endpoint) -> Transport:
    if not endpoint.speaks_grpc:
        from minibuild.remote.over_http import HttpTransport

        return HttpTransport(endpoint)
    if not find_spec("grpc"):
        raise RemoteError("gRPC needs the package grpcio: install minibuild with its extra `remote`")
    from minibuild.remote.over_grpc import GrpcTransport

    return GrpcTransport(endpoint)
