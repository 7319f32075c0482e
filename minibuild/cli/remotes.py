"""Turns the flags for remote caching and execution into settings, and keeps their credentials out of what is shown."""

from __future__ import annotations

import os
import re

from minibuild.cli.options import bazel_flags
from minibuild.cli.options.flags import Options
from minibuild.errors import UsageError
from minibuild.execution.devices.kinds import CPU, KINDS
from minibuild.loading.root import find_root
from minibuild.remote.settings import Endpoint, RemoteCaching, RemoteExecution, Tls

_PATIENCE_WITH_FILES = 3
"""Seconds. A .bazelrc often names a cache that only its authors can reach."""
_LONGEST_TIMEOUT = 7 * 86400
"""Sockets refuse the far longer ones that stand for never."""
_LACKING = (
    *("credential_helper", "experimental_credential_helper", "google_credentials", "google_default_credentials"),
    "remote_proxy",
)


def drop_unusable(options: Options) -> list[str]:
    """Leaves out each server that a file names and that cannot be used as described. Returns the warnings."""
    warnings = []
    for flag in ("remote_cache", "remote_executor"):
        if getattr(options, flag) and flag not in options.typed:
            try:
                _endpoint(options, flag, ())
            except UsageError as error:
                del options.given[flag]
                warnings.append(f"ignoring --{flag}: {error}")
    return warnings


def caching(options: Options) -> RemoteCaching:
    return RemoteCaching(_cache_endpoint(options), options.remote_accept_cached, options.remote_upload_local_results)


def execution(options: Options) -> RemoteExecution | None:
    if not options.remote_executor or options.debug:
        return None
    endpoint = _endpoint(options, "remote_executor", options.remote_exec_header)
    if not endpoint.speaks_grpc:
        raise UsageError(f"--remote_executor takes a grpc or grpcs address, not {endpoint}")
    storage = _cache_endpoint(options)
    kinds = options.remote_devices or tuple(KINDS)
    sends_tests = bazel_flags.allows_remote(options.foreign, "TestRunner")
    by_kind: dict[str, dict[str, str]] = {}
    for kind, name, value in options.remote_device_property:
        by_kind.setdefault(kind, {})[name] = value
    return RemoteExecution(
        endpoint,
        storage._replace(patience=endpoint.patience) if storage.speaks_grpc else endpoint,
        options.remote_accept_cached,
        options.remote_python,
        tests=(options.remote_devices or (CPU.name, *by_kind)) if sends_tests else (),
        tests_with_properties=kinds if sends_tests else (),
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
    scheme, login, address = _split_address(flag, getattr(options, flag))
    headers = (*options.remote_header, *own_headers)
    if not any(name.lower() == "authorization" for name, _ in headers) and (login := login or _netrc_login(address)):
        from base64 import b64encode

        headers = (("Authorization", f"Basic {b64encode(login).decode()}"), *headers)
    timeout = min(options.remote_timeout, _LONGEST_TIMEOUT)
    ignored = tuple(f"--{name}" for name in _LACKING if options.foreign.get(name, ("",))[-1] not in ("", "false"))
    limits = (timeout, options.remote_retries, timeout)
    return Endpoint(scheme, address, headers, options.remote_instance_name, _tls(options), *limits, ignored)


def _split_address(flag: str, text: str) -> tuple[str, bytes, str]:
    """Returns the scheme, the login and the rest. As in Bazel, the default is grpcs, and a socket's is grpc."""
    if socket := re.fullmatch(r"(?:grpc://)?(unix:/.+)", text):
        return "grpc", b"", socket[1]
    match = re.fullmatch(r"(?:(https?|grpcs?)://)?(?:([^/]*)@)?([\w.:\[\]-]+(?:/[^\s?#@]*?)?)/*", text)
    if not match or ("/" in match[3] and not (match[1] or "").startswith("http")):
        hint = "write one like grpcs://HOST:PORT, https://HOST/PATH or unix:/PATH"
        raise UsageError(f"cannot read the address of --{flag}", hint=hint)
    login = b""
    if match[2]:
        from urllib.parse import unquote_to_bytes

        login = unquote_to_bytes(os.fsencode(match[2] if ":" in match[2] else f"{match[2]}:"))
    return match[1] or "grpcs", login, match[3]


def _netrc_login(address: str) -> bytes:
    try:
        with open(os.environ.get("NETRC") or os.path.expanduser("~/.netrc"), errors="replace") as file:
            text = file.read()
    except OSError:
        return b""
    from minibuild.loading.fetching.transfer import read_netrc

    entry = read_netrc(text).get(re.sub(r":\d*$", "", address.partition("/")[0]).strip("[]").lower())
    return f"{entry.get('login', '')}:{entry.get('password', '')}".encode() if entry else b""


def _tls(options: Options) -> Tls:
    """As in Bazel, a relative path starts from the workspace."""

    def located(path: str | None) -> str | None:
        if not path:
            return None
        return os.path.join(find_root(), os.path.expanduser(path.removeprefix("%workspace%/")))

    if bool(options.tls_client_certificate) != bool(options.tls_client_key):
        raise UsageError("--tls_client_certificate and --tls_client_key go together")
    paths = map(located, (options.tls_certificate, options.tls_client_certificate, options.tls_client_key))
    return Tls(*paths)._replace(server_name=options.tls_authority_override or None)
