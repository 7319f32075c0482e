"""Bazel's HTTP cache protocol: GET and PUT under /ac/ and /cas/. The server may check nothing."""

from __future__ import annotations

import math
import re
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any, BinaryIO

import urllib3

from minibuild.remote import messages
from minibuild.remote.content import CHUNK_SIZE, Origin, Sha, opened
from minibuild.remote.settings import Endpoint
from minibuild.remote.transport import Absent, Corrupt, RemoteError, ServerUnreachable, Sink, TransientError, read_pem

_CONNECTIONS = 32
_LARGEST_RESULT = 64 << 20
_SLOWEST_BYTES_PER_SECOND = 64 << 10
_MISSES = (204, 404)
_TRANSIENT = (408, 429, 500, 502, 503, 504)


class HttpTransport:
    batch_bytes = 0

    def __init__(self, endpoint: Endpoint) -> None:
        tls, self._endpoint = endpoint.tls, endpoint
        secure: dict[str, Any] = {}
        if endpoint.scheme == "https":
            for path in tls[:3]:
                read_pem(path)
            secure = {"ca_certs": tls.authority, "cert_file": tls.certificate, "key_file": tls.key}
            secure |= {"server_hostname": tls.server_name}
        # With retries off, no redirect is followed either, so the headers reach no other host.
        self._pool = urllib3.PoolManager(maxsize=_CONNECTIONS, timeout=endpoint.timeout, retries=False, **secure)

    def greet(self) -> None:
        self.get_result(Sha("0" * 64, 0))

    def missing(self, blobs: Sequence[Sha]) -> list[Sha]:
        """Reports all as missing. Asking takes as many requests as sending, and cannot detect a damaged copy."""
        return list(blobs)

    def upload(self, blobs: Mapping[Sha, Origin]) -> None:
        for sha, origin in blobs.items():
            with opened(origin) as body, self._request("PUT", f"cas/{sha.hash}", body, sha.size_bytes):
                pass

    def download(self, blobs: Sequence[Sha], sink: Sink) -> None:
        for sha in blobs:
            with self._request("GET", f"cas/{sha.hash}") as response:
                sink(sha, self._body(response))

    def get_result(self, action: Sha) -> Any | None:
        try:
            with self._request("GET", f"ac/{action.hash}") as response:
                return messages.decode("ActionResult", b"".join(self._body(response, _LARGEST_RESULT)))
        except Absent:
            return None
        except messages.DecodeError:
            raise Corrupt("it sent a result that cannot be read") from None

    def put_result(self, action: Sha, result: Any) -> None:
        data = result.SerializeToString()
        with opened(data) as body, self._request("PUT", f"ac/{action.hash}", body, len(data)):
            pass

    def close(self) -> None:
        self._pool.clear()

    def _body(self, response: urllib3.BaseHTTPResponse, limit: float = math.inf) -> Iterator[bytes]:
        """The socket's timeout starts anew with each byte, so alone it would wait for ever on a trickle."""
        start, size = time.monotonic(), 0
        while chunk := response.read1(CHUNK_SIZE):
            if (size := size + len(chunk)) > limit:
                raise Corrupt("it sent an answer that is too long")
            if time.monotonic() - start > self._endpoint.timeout + size / _SLOWEST_BYTES_PER_SECOND:
                raise RemoteError("it answers too slowly")
            yield chunk

    @contextmanager
    def _request(
        self, method: str, path: str, body: BinaryIO | None = None, size: int = 0
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        headers = urllib3.HTTPHeaderDict(self._endpoint.headers)
        if body:
            headers["Content-Length"] = str(size)
        try:
            url = f"{self._endpoint}/{path}"
            response = self._pool.request(
                method, url, body=body, headers=headers, redirect=False, preload_content=False
            )
            try:
                if method == "PUT" or response.status in _MISSES:
                    deque(self._body(response, _LARGEST_RESULT), 0)  # Only then can the connection serve again.
                _check(method, response.status, response.headers.get("Retry-After", ""))
                yield response
            finally:
                response.close()
                response.release_conn()
        except urllib3.exceptions.ReadTimeoutError:
            raise TransientError(f"it gave no answer in {self._endpoint.timeout:g} s") from None
        except urllib3.exceptions.SSLError as error:
            raise RemoteError(f"TLS failed: {error}") from None
        except urllib3.exceptions.HTTPError as error:
            cause = error.__cause__ or error.__context__
            raise ServerUnreachable(getattr(cause, "strerror", None) or "the connection broke or timed out") from None


def _check(method: str, status: int, retry_after: str) -> None:
    is_miss = method == "GET" and status in _MISSES
    if 200 <= status < 300 and not is_miss:
        return
    phrase = next((known.phrase for known in HTTPStatus if known == status), "")
    problem = f"it answered {method} with {status} {phrase}".rstrip()
    if status in _TRANSIENT:
        raise TransientError(problem, int(retry_after) if re.fullmatch("[0-9]{1,9}", retry_after) else 0)
    raise Absent(problem) if is_miss else RemoteError(problem)
