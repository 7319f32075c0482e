"""Downloaded files, kept under their checksums and hashed again before each use."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from typing import NamedTuple

from minibuild.cache import files
from minibuild.cache.digest import CHUNK_SIZE, hash_value
from minibuild.cache.records import Records
from minibuild.errors import BuildError
from minibuild.loading.calls import Host, Unreachable
from minibuild.loading.fetching.repository_cache import scratch
from minibuild.loading.fetching.urls import Checksum, Credentials, Download, is_local, local_path, shown_url


class Downloaded(NamedTuple):
    path: str
    checksum: Checksum


def obtain(download: Download, credentials: Credentials, name: str, host: Host) -> Downloaded:
    """Returns the file from the cache, or else from the first mirror that has the right content."""
    key = hash_value(("download", download.checksum or download.urls))
    first_seen = Records(f"{host.folder}/unpinned")
    with scratch(host.folder, key) as place:
        known = download.checksum
        if known is None and (digits := first_seen.read(key)):
            known = Checksum("sha256", digits.decode())
        may_have_changed = not download.checksum and (host.fetching.force or any(map(is_local, download.urls)))
        with suppress(OSError):
            if known and not may_have_changed and checksum_of(_path(known, host), known.algorithm) == known:
                return Downloaded(_path(known, host), known)
        checksum = _from_mirrors(download, credentials, name, f"{place}/file", host)
        path = _path(checksum, host)
        files.replace(f"{place}/file", path)
        if checksum != known:
            first_seen.write(key, checksum.hexadecimal.encode())
            shown = shown_url(download.urls[0])
            host.inform(f'@{name} does not pin {shown}. To pin it, set sha256 = "{checksum.hexadecimal}"')
        return Downloaded(path, checksum)


def checksum_of(path: str, algorithm: str) -> Checksum:
    hasher = hashlib.new(algorithm)
    with open(path, "rb") as file:
        while chunk := file.read(CHUNK_SIZE):
            hasher.update(chunk)
    return Checksum(algorithm, hasher.hexdigest())


def _path(checksum: Checksum, host: Host) -> str:
    return f"{host.folder}/downloads/{checksum.algorithm}-{checksum.hexadecimal}"


def _from_mirrors(download: Download, credentials: Credentials, name: str, file: str, host: Host) -> Checksum:
    wanted = download.checksum
    failures = []
    mismatched = False
    for url in download.urls:
        try:
            _copy(url, credentials, name, file, host)
        except Unreachable as error:
            failures.append(f"{shown_url(url)}: {error.message}")
            continue
        found = checksum_of(file, wanted.algorithm if wanted else "sha256")
        if wanted in (None, found):
            return found
        mismatched = True
        failures.append(f"{shown_url(url)}: it has {found}")
    if mismatched:
        hint = "\n".join([*failures, "if you trust the new content, change the checksum"])
        raise BuildError(f"the download for @{name} does not have the checksum {wanted}", hint=hint)
    raise Unreachable(f"cannot download @{name}", hint="\n".join(failures))


def _copy(url: str, credentials: Credentials, name: str, file: str, host: Host) -> None:
    if is_local(url):
        try:
            content = host.read(local_path(url))
        except BuildError as error:
            raise Unreachable(error.message) from None
        files.write_atomically(file, content)
    elif host.downloads:
        from minibuild.loading.fetching.transfer import transfer

        host.inform(f"Downloading {shown_url(url)} for @{name}")
        transfer(url, credentials, file, host)
    else:
        raise Unreachable("it is not in the cache, and --repository_disable_download is set")
