"""The services of the Remote Execution API, over gRPC."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from minibuild.remote import messages
from minibuild.remote.content import CHUNK_SIZE, Origin, Sha, chunks_of
from minibuild.remote.settings import Endpoint
from minibuild.remote.transport import (
    BYTES_PER_ENTRY,
    Absent,
    RemoteError,
    ServerUnreachable,
    Sink,
    TransientError,
    read_pem,
)

_API = "/build.bazel.remote.execution.v2"
_BYTE_STREAM = "/google.bytestream.ByteStream"
_LARGEST_MESSAGE = 4 << 20
"""Servers refuse more, even where they advertise no limit."""
_ENVELOPE = 1024
_SLOWEST_BYTES_PER_SECOND = 1 << 20
_CANCEL_SECONDS = 2
_QUIET = {"GRPC_VERBOSITY": "NONE", "GRPC_ENABLE_FORK_SUPPORT": "0"}
_OPTIONS = (
    ("grpc.enable_http_proxy", 0),
    ("grpc.max_receive_message_length", 64 << 20),
    # By default gRPC waits a second or more to reconnect, and all our retries would fail during that wait.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
)


@contextmanager
def _quietly() -> Iterator[None]:
    """The library reads these as it starts. They must not stay, to reach the program of `minibuild run`."""
    added = {name: value for name, value in _QUIET.items() if name not in os.environ}
    os.environ.update(added)
    try:
        yield
    finally:
        for name in added:
            del os.environ[name]


with _quietly():
    import grpc

_CODES = {code.value[0]: code for code in grpc.StatusCode}
_KINDS = {
    grpc.StatusCode.UNAVAILABLE: ServerUnreachable,
    grpc.StatusCode.NOT_FOUND: Absent,
    grpc.StatusCode.FAILED_PRECONDITION: Absent,
    # When we cancel a call ourselves, nobody is waiting for its error any more.
    **{
        grpc.StatusCode[name]: TransientError
        for name in ("ABORTED", "CANCELLED", "DEADLINE_EXCEEDED", "INTERNAL", "RESOURCE_EXHAUSTED", "UNKNOWN")
    },
}


def error_of_action(status: Any, remark: str) -> RemoteError:
    """Here the server itself was reached, and the deadline is the action's own timeout."""
    error = _error_for(status.code, f"{status.message} {remark}", status.details)
    if isinstance(error, TransientError) and _CODES.get(status.code) is grpc.StatusCode.DEADLINE_EXCEEDED:
        return RemoteError(str(error))
    return TransientError(str(error), error.delay) if isinstance(error, TransientError) else error


def _error_for(code: int, message: str, details: Iterable[Any]) -> RemoteError:
    known = _CODES.get(code, grpc.StatusCode.UNKNOWN)
    error: RemoteError = _KINDS.get(known, RemoteError)(f"{known.name}: {' '.join(message.split())[:500]}")
    for detail in details:
        if isinstance(error, TransientError) and detail.type_url.endswith("/google.rpc.RetryInfo"):
            with suppress(messages.DecodeError):
                delay = messages.decode("RetryInfo", detail.value).retry_delay
                error.delay = delay.seconds + delay.nanos / 1e9
    return error


def _details_of(call: Any) -> Iterable[Any]:
    data = dict(call.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    with suppress(messages.DecodeError):
        return list(messages.decode("Status", data).details)
    return ()


class GrpcTransport:
    def __init__(self, endpoint: Endpoint) -> None:
        self.batch_bytes = _LARGEST_MESSAGE - _ENVELOPE
        self._endpoint = endpoint
        self._instance = endpoint.instance
        self._metadata = [(name.lower(), value) for name, value in endpoint.headers]
        tls = endpoint.tls
        with _quietly():
            if endpoint.scheme == "grpc":
                self._channel = grpc.insecure_channel(endpoint.address, _OPTIONS)
            else:
                credentials = grpc.ssl_channel_credentials(*map(read_pem, (tls.authority, tls.key, tls.certificate)))
                name = [("grpc.ssl_target_name_override", tls.server_name)] if tls.server_name else []
                self._channel = grpc.secure_channel(endpoint.address, credentials, [*_OPTIONS, *name])

    def greet(self) -> None:
        answer = self._unary("Capabilities/GetCapabilities", "GetCapabilitiesRequest", "ServerCapabilities")
        if 2 * _ENVELOPE < (limit := answer.cache_capabilities.max_batch_total_size_bytes) < _LARGEST_MESSAGE:
            self.batch_bytes = limit - _ENVELOPE

    def missing(self, blobs: Sequence[Sha]) -> list[Sha]:
        digests = [sha._asdict() for sha in blobs]
        answer = self._unary("ContentAddressableStorage/FindMissingBlobs", "Digests", "Digests", digests=digests)
        return sorted({*map(Sha.read, answer.digests)}.intersection(blobs))

    def upload(self, blobs: Mapping[Sha, Origin]) -> None:
        if self._needs_stream(first := next(iter(blobs))):
            self._write(first, blobs[first])
            return
        requests = [{"digest": sha._asdict(), "data": b"".join(chunks_of(origin))} for sha, origin in blobs.items()]
        kinds = ("BatchUpdateBlobsRequest", "BatchUpdateBlobsResponse")
        for receipt in self._unary("ContentAddressableStorage/BatchUpdateBlobs", *kinds, requests=requests).responses:
            _check(receipt.status)

    def download(self, blobs: Sequence[Sha], sink: Sink) -> None:
        if self._needs_stream(first := blobs[0]):
            with _translated():
                request = messages.encode("Named", name=self._resource(f"blobs/{first.hash}/{first.size_bytes}"))
                stream = self._channel.unary_stream(f"{_BYTE_STREAM}/Read")(
                    request, self._time_for(first), self._metadata
                )
                try:
                    sink(first, (messages.decode("Chunk", chunk).data for chunk in stream))
                finally:
                    stream.cancel()
            return
        method, digests = "ContentAddressableStorage/BatchReadBlobs", [sha._asdict() for sha in blobs]
        for blob in self._unary(method, "Digests", "BatchReadBlobsResponse", digests=digests).responses:
            _check(blob.status)
            sink(Sha.read(blob.digest), [blob.data])

    def get_result(self, action: Sha) -> Any | None:
        with suppress(Absent):
            kinds = ("GetActionResultRequest", "ActionResult")
            return self._unary("ActionCache/GetActionResult", *kinds, action_digest=action._asdict())
        return None

    def put_result(self, action: Sha, result: Any) -> None:
        kinds = ("UpdateActionResultRequest", "ActionResult")
        self._unary("ActionCache/UpdateActionResult", *kinds, action_digest=action._asdict(), action_result=result)

    def execute(self, action: Sha, fresh: bool) -> Operations:
        fields = {"instance_name": self._instance, "skip_cache_lookup": fresh, "action_digest": action._asdict()}
        return self._follow("Execute", messages.encode("ExecuteRequest", **fields))

    def rejoin(self, name: str) -> Operations:
        return self._follow("WaitExecution", messages.encode("Named", name=name))

    def cancel(self, name: str) -> None:
        """Asks the server to stop an action, which closing its stream would not do. Not every server supports this."""
        with suppress(RemoteError), _translated():
            call = self._channel.unary_unary("/google.longrunning.Operations/CancelOperation")
            call(messages.encode("Named", name=name), _CANCEL_SECONDS, self._metadata)

    def close(self) -> None:
        self._channel.close()

    def _unary(self, method: str, request_kind: str, answer_kind: str, **fields: object) -> Any:
        request = messages.encode(request_kind, instance_name=self._instance, **fields)
        with _translated():
            call = self._channel.unary_unary(f"{_API}.{method}")
            return messages.decode(answer_kind, call(request, self._endpoint.timeout, self._metadata))

    def _follow(self, method: str, request: bytes) -> Operations:
        with _translated():
            return Operations(self._channel.unary_stream(f"{_API}.Execution/{method}")(request, None, self._metadata))

    def _write(self, sha: Sha, origin: Origin) -> None:
        def requests() -> Iterator[bytes]:
            name, offset = self._resource(f"uploads/{uuid.uuid4()}/blobs/{sha.hash}/{sha.size_bytes}"), 0
            for data in chunks_of(origin, min(CHUNK_SIZE, self.batch_bytes)):
                last = offset + len(data) >= sha.size_bytes
                yield messages.encode("Chunk", resource_name=name, write_offset=offset, finish_write=last, data=data)
                offset += len(data)

        with _translated():
            answer = self._channel.stream_unary(f"{_BYTE_STREAM}/Write")(
                requests(), self._time_for(sha), self._metadata
            )
            if messages.decode("WriteResponse", answer).committed_size != sha.size_bytes:
                raise TransientError("it took only part of a file")

    def _needs_stream(self, sha: Sha) -> bool:
        return sha.size_bytes + BYTES_PER_ENTRY > self.batch_bytes

    def _time_for(self, sha: Sha) -> float:
        return self._endpoint.timeout + sha.size_bytes / _SLOWEST_BYTES_PER_SECOND

    def _resource(self, name: str) -> str:
        return f"{self._instance}/{name}" if self._instance else name


class Operations:
    """The states of one execution, as the server tells them."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def next(self) -> Any:
        with _translated():
            if (data := next(self._stream, None)) is None:
                raise TransientError("it hung up before the action had ended")
            return messages.decode("Operation", data)

    def close(self) -> None:
        self._stream.cancel()


def _check(status: Any) -> None:
    if status.code:
        raise _error_for(status.code, status.message, status.details)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except grpc.RpcError as error:
        raise _error_for(error.code().value[0], error.details() or "", _details_of(error)) from None
    except messages.DecodeError:
        raise RemoteError("it sent a message that cannot be read") from None
    except ValueError:  # Its text may quote a header.
        raise RemoteError("the connection is closed, or a header is not fit for gRPC") from None
