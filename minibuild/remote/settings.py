"""Where the servers are, and how to speak to them. Every command imports this, so it imports nothing."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

Properties = tuple[tuple[str, str], ...]
"""What an action asks of its worker, sorted."""


class Tls(NamedTuple):
    """The paths of PEM files, and the name to expect in the server's certificate."""

    authority: str | None = None
    certificate: str | None = None
    key: str | None = None
    server_name: str | None = None


class Endpoint(NamedTuple):
    scheme: str
    """http, https, grpc or grpcs."""
    address: str
    """The host and port, and for HTTP a path. It has no credentials."""
    headers: tuple[tuple[str, str], ...] = ()
    instance: str = ""
    tls: Tls = Tls()
    timeout: float = 60
    retries: int = 5
    patience: float = 60
    """How long the first answer may take."""
    ignored_flags: tuple[str, ...] = ()
    """Bazel's flags for reaching or logging in to this server that were given, and that minibuild does not support."""

    @property
    def speaks_grpc(self) -> bool:
        return self.scheme.startswith("grpc")

    def __repr__(self) -> str:
        """Leaves the headers out, wherever it is printed."""
        return f"{self.scheme}://{self.address}"


class RemoteCaching(NamedTuple):
    endpoint: Endpoint
    accept: bool = True
    upload: bool = True


class RemoteExecution(NamedTuple):
    endpoint: Endpoint
    storage: Endpoint
    accept_cached: bool = True
    python: str | None = None
    tests: tuple[str, ...] = ()
    """The kinds of device whose tests are sent."""
    tests_with_properties: tuple[str, ...] = ()
    """The same for tests that have exec_properties, which may well choose a worker with their device."""
    builds: bool = True
    properties: Mapping[str, str] = {}
    device_properties: Mapping[str, Mapping[str, str]] = {}
    queue_timeout: float = 600
    fall_back: bool = False
