"""One file over HTTP, with each server given only the login that is meant for it."""

from __future__ import annotations

import base64
import http.client
import os
import re
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from urllib.parse import quote, unquote, urljoin, urlsplit

from minibuild.cache.digest import CHUNK_SIZE
from minibuild.errors import BuildError
from minibuild.loading.calls import Host, Unreachable
from minibuild.loading.fetching.urls import Credentials, without_secrets

_SILENCE_SECONDS = 60
_PAUSES_SECONDS = (0.2, 1.0)
_MOST_REDIRECTS = 20
_REDIRECTS = (301, 302, 303, 307, 308)
_BUSY = (408, 429, 500, 502, 503, 504)


class _TransientFailure(Unreachable):
    """A failure that another attempt may not meet."""


class NotFound(Unreachable):
    """The server has answered that there is no such file."""


def transfer(url: str, credentials: Credentials, file: str, host: Host, patience: float = _SILENCE_SECONDS) -> None:
    """Raises Unreachable with a reason that holds no secret. `patience` is how long the server may be silent."""
    logins = _Logins(credentials, host)
    for pause in (*_PAUSES_SECONDS, None):
        try:
            with open(file, "wb") as output:
                output.writelines(_chunks(url, logins, patience))
            return
        except _TransientFailure:
            if pause is None:
                raise
            time.sleep(pause)


def _chunks(url: str, logins: _Logins, patience: float) -> Iterator[bytes]:
    """A generator, so that a failure to write the chunks is not taken for one of the network."""
    try:
        with closing(_open(url, logins, patience)) as response:
            while chunk := response.read(CHUNK_SIZE):
                yield chunk
            if response.length:
                raise _TransientFailure("the connection ended early")
    except (ValueError, http.client.InvalidURL):  # Their own texts quote the URL or the header.
        raise Unreachable("the URL or its login is malformed") from None
    except http.client.HTTPException:
        raise _TransientFailure("the server's answer broke off") from None
    except OSError as error:
        cause = error.reason if isinstance(error, urllib.error.URLError) else error
        kind = _TransientFailure if isinstance(cause, ConnectionResetError) else Unreachable
        raise kind(without_secrets(str(getattr(cause, "strerror", None) or cause))) from None


def _open(url: str, logins: _Logins, patience: float) -> http.client.HTTPResponse:
    # Without the usual handlers, which would follow a redirect to ftp: and take the login along to another host.
    opener = urllib.request.OpenerDirector()
    for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
        opener.add_handler(handler())
    opener.add_handler(urllib.request.UnknownHandler())
    first_host = urlsplit(url).netloc
    for _ in range(_MOST_REDIRECTS):
        parts = urlsplit(url)
        headers = {"User-Agent": "minibuild", **(logins.other_headers if parts.netloc == first_host else {})}
        if authorization := logins.header(url):
            headers["Authorization"] = authorization
        bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], path=quote(parts.path, "/%:@!$&'()*+,;="))
        request = urllib.request.Request(bare.geturl(), headers=headers)
        response: http.client.HTTPResponse = opener.open(request, timeout=patience)
        if response.status == 200:
            return response
        response.close()
        if response.status not in _REDIRECTS or not response.getheader("Location"):
            reason = f"HTTP {response.status} {http.client.responses.get(response.status, '')}".rstrip()
            if response.status in _BUSY:
                raise _TransientFailure(reason)
            raise (NotFound if response.status == 404 else Unreachable)(reason)
        url = urljoin(url, response.getheader("Location"))
        if urlsplit(url).scheme not in ("https", parts.scheme):
            raise Unreachable(f"the server redirects from {parts.scheme}: to {urlsplit(url).scheme}:")
    raise Unreachable("the server redirects without end")


class _Logins:
    def __init__(self, credentials: Credentials, host: Host) -> None:
        self._headers = dict(credentials.headers)
        self.other_headers = dict(credentials.other_headers)
        self._patterns = dict(credentials.patterns)
        named = credentials.netrc or host.environ.get("NETRC")
        path = os.path.join(host.workspace, named or os.path.join(host.environ.get("HOME", "/"), ".netrc"))
        if credentials.netrc and not os.path.isfile(path):
            raise BuildError(f"the netrc file {path} does not exist")
        self._machines = read_netrc(host.read(path).decode(errors="replace")) if os.path.isfile(path) else {}

    def header(self, url: str) -> str | None:
        parts = urlsplit(url)
        if url in self._headers:
            return self._headers[url]
        if parts.username is not None:
            return authorization(unquote(parts.username), unquote(parts.password or ""))
        if entry := self._machines.get(parts.hostname or ""):
            pattern = self._patterns.get(parts.hostname or "", "")
            return authorization(entry.get("login", ""), entry.get("password", ""), pattern)
        return None


def authorization(login: str, password: str, pattern: str = "") -> str:
    if pattern:
        return pattern.replace("<login>", login).replace("<password>", password)
    return "Basic " + base64.b64encode(f"{login}:{password}".encode(errors="replace")).decode()


def read_netrc(text: str) -> dict[str, dict[str, str]]:
    """The standard module's errors quote passwords. The `default` entry is dropped: it would go to any server."""
    text = re.sub(r"(?m)^\s*#.*$|^\s*macdef\b.*(?:\n.+)*", "", text)
    words = (quoted or bare for quoted, bare in re.findall(r'"([^"\n]*)"|(\S+)', text))
    machines: dict[str, dict[str, str]] = {}
    entry: dict[str, str] = {}
    for word in words:
        if word == "default":
            entry = {}
        elif word == "machine":
            entry = {}
            machines.setdefault(next(words, "").lower(), entry)
        elif word in ("login", "password", "account"):
            entry[word] = next(words, "")
    return machines
