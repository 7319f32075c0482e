"""Turns the flags for remote caching and execution into settings, and keeps their credentials out of what is shown."""

from __future__ import annotations

import os
import re

from minibuild.cli import bazel_flags
from minibuild.cli.flags import Options
from minibuild.errors import UsageError
from minibuild.execution.devices.kinds import CPU, KINDS
from minibuild.remote.settings import Endpoint, RemoteCaching, RemoteExecution, Tls

_PATIENCE_WITH_FILES = 3
"""Seconds. A .bazelrc often names a cache that only its authors can reach."""


def caching(options: Options) -> RemoteCaching | None:
    if not (options.remote_cache or options.remote_executor):
        return None
    return RemoteCaching(_cache_endpoint(options), options.remote_accept_cached, options.remote_upload_local_results)


def execution(options: Options) -> RemoteExecution | None:
    if not options.remote_executor or options.debug:
        return None
    endpoint = _endpoint(options, "remote_executor", options.remote_exec_header)
    if not endpoint.speaks_grpc:
        raise UsageError(f"--remote_executor takes a grpc or grpcs address, not {endpoint}")
    storage = _cache_endpoint(options)
    kinds = options.remote_devices or tuple(KINDS)
    by_kind: dict[str, dict[str, str]] = {}
    for kind, name, value in options.remote_device_property:
        by_kind.setdefault(kind, {})[name] = value
    return RemoteExecution(
        endpoint,
        storage._replace(patience=endpoint.patience) if storage.speaks_grpc else endpoint,
        options.remote_accept_cached,
        options.remote_python,
        tests=kinds if bazel_flags.allows_remote(options.foreign, "TestRunner") else (),
        builds=CPU.name in kinds and bazel_flags.allows_remote(options.foreign, "Genrule"),
        properties=dict(options.remote_default_exec_properties),
        device_properties=by_kind,
        queue_timeout=options.remote_queue_timeout,
        fall_back=options.remote_local_fallback,
    )


def _cache_endpoint(options: Options) -> Endpoint:
    flag = "remote_cache" if options.remote_cache else "remote_executor"
    endpoint = _endpoint(options, flag, options.remote_cache_header)
    return (
        endpoint if flag in options.typed else endpoint._replace(patience=min(_PATIENCE_WITH_FILES, endpoint.timeout))
    )


def _endpoint(options: Options, flag: str, own_headers: tuple[tuple[str, str], ...]) -> Endpoint:
    """As in Bazel, an address without a scheme is grpcs."""
    match = re.fullmatch(
        r"(?:(https?|grpcs?)://)?(?:([^/]*)@)?([\w.:\[\]-]+(?:/[^\s?#@]*?)?)/*", getattr(options, flag)
    )
    if not match or ("/" in match[3] and not (match[1] or "").startswith("http")):
        raise UsageError(
            f"cannot read the address of --{flag}", hint="write one like grpcs://HOST:PORT or https://HOST/PATH"
        )
    headers = (*options.remote_header, *own_headers)
    if match[2]:
        from base64 import b64encode
        from urllib.parse import unquote_to_bytes

        login = match[2] if ":" in match[2] else f"{match[2]}:"
        headers = (("Authorization", f"Basic {b64encode(unquote_to_bytes(login)).decode()}"), *headers)
    paths = (options.tls_certificate, options.tls_client_certificate, options.tls_client_key)
    authority, certificate, key = (path and os.path.abspath(os.path.expanduser(path)) for path in paths)
    if bool(certificate) != bool(key):
        raise UsageError("--tls_client_certificate and --tls_client_key go together")
    tls = Tls(authority, certificate, key, options.tls_authority_override)
    limits = (options.remote_timeout, options.remote_retries, options.remote_timeout)
    return Endpoint(match[1] or "grpcs", match[3], headers, options.remote_instance_name, tls, *limits)
