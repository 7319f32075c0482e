"""Describes a download by its URLs and checksum, and shows URLs without their secrets."""

from __future__ import annotations

import binascii
import re
from collections.abc import Sequence
from typing import NamedTuple

from minibuild.errors import BuildError

_DIGEST_BYTES = {"sha1": 20, "sha256": 32, "sha384": 48, "sha512": 64}
_SCHEMES = ("http://", "https://", "file:")


class Checksum(NamedTuple):
    algorithm: str
    hexadecimal: str

    @property
    def integrity(self) -> str:
        """The spelling of Subresource Integrity."""
        return f"{self.algorithm}-{binascii.b2a_base64(bytes.fromhex(self.hexadecimal), newline=False).decode()}"

    def __str__(self) -> str:
        return f"sha256 {self.hexadecimal} ({self.integrity})" if self.algorithm == "sha256" else self.integrity


class Download(NamedTuple):
    urls: tuple[str, ...]
    """Mirrors of one file, in the order in which to try them."""
    checksum: Checksum | None


class Credentials(NamedTuple):
    """How to log in. It has no bearing on what is downloaded, so it is in no key."""

    netrc: str = ""
    patterns: tuple[tuple[str, str], ...] = ()
    """For a host, its Authorization header, with <login> and <password> to be filled in from the netrc file."""
    headers: tuple[tuple[str, str], ...] = ()
    """For one URL, its Authorization header."""
    other_headers: tuple[tuple[str, str], ...] = ()
    """Names and values. They do not follow a redirect to another host."""


def checked_download(urls: Sequence[str], sha256: str, integrity: str) -> Download:
    if not urls:
        raise BuildError("there is no URL to download from", hint="set url or urls")
    for url in urls:
        if not url.lower().startswith(_SCHEMES):
            hint = "a URL starts with https://, http:// or file://"
            raise BuildError(f"cannot download from '{shown_url(url)}'", hint=hint)
    return Download(tuple(urls), _checksum(sha256, integrity))


def is_local(url: str) -> bool:
    return url.lower().startswith("file:")


def local_path(url: str) -> str:
    from urllib.parse import unquote

    return unquote(re.sub(r"^(//[^/]*)?", "", url[len("file:") :])).replace("\0", "%00")


def file_name(url: str) -> str:
    return shown_url(url).rpartition("/")[2]


def shown_url(url: str) -> str:
    """Leaves out the login and the query, which is where signed URLs carry their tokens."""
    # A password with a bare slash is malformed, and no less secret.
    return re.split(r"[?#]", re.sub(r"^(\w[\w+.-]*://)?(?:[^/@]*:(?!\d+/|//).*|[^/]*)@", r"\1", url), maxsplit=1)[0]


def without_secrets(text: str) -> str:
    """Cleans every URL in what another program said."""
    return re.sub(r"\w+://[^\s'\"]+", lambda url: shown_url(url[0]), text)


def _checksum(sha256: str, integrity: str) -> Checksum | None:
    if sha256 and integrity:
        raise BuildError("sha256 and integrity are both set", hint="keep one of the two")
    if sha256:
        if not re.fullmatch(r"[0-9a-fA-F]{64}", sha256):
            hint = "set it as integrity" if sha256.startswith("sha") else "it has 64 hexadecimal digits"
            raise BuildError(f"'{sha256}' is not a sha256 checksum", hint=hint)
        return Checksum("sha256", sha256.lower())
    if not integrity:
        return None
    algorithm, _, encoded = integrity.partition("-")
    try:
        digest = binascii.a2b_base64(encoded)
    except ValueError:
        digest = b""
    if len(digest) != _DIGEST_BYTES.get(algorithm):
        hint = "write sha256-, sha384- or sha512-, and then the digest in base64"
        raise BuildError(f"'{integrity}' is not an integrity checksum", hint=hint)
    return Checksum(algorithm, digest.hex())
