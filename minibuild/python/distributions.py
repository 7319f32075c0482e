"""The cache's installed distributions: where each lies, and whether it is still as it was installed.

site-packages/      its modules, compiled, and its metadata
bin/, data/         its scripts and its other files, where rules_python puts them
receipt             its digest, what it requires, and how all of the above looked
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from minibuild.cache import files
from minibuild.cache.digest import Digest, hash_bytes, hash_value
from minibuild.python.edits import Edits
from minibuild.python.interpreter import Interpreter
from minibuild.python.locks import Option, Pin
from minibuild.python.stamps import stamp

SITE = "site-packages"
_RECEIPT = "receipt"
_FORMAT = 1


class Dependency(NamedTuple):
    """One `Requires-Dist`, without its versions, since the lock has settled those."""

    name: str
    extras: Sequence[str]
    marker: str


class Distribution(NamedTuple):
    folder: str
    digest: Digest
    """By content, and without any path of this machine."""
    requires: list[Dependency]


def folder_for(pin: Pin, options: Sequence[Option], edits: Edits, interpreter: Interpreter, root: str) -> str:
    # Without hashes, only its index tells one project's "tools==1.0" from another's.
    source = pin.hashes or (list(options), stamp(pin.requirement.partition("file://")[2]))
    key = (_FORMAT, pin.requirement, source, interpreter.identity)
    return f"{root}/{pin.name}-{hash_value((*key, edits.digest()) if any(edits) else key)[:20]}"


def find_intact(folder: str, interpreter: Interpreter) -> Distribution | None:
    """Reads no file but the receipt: an installed file has a time long past, which any write would change."""
    try:
        with open(f"{folder}/{_RECEIPT}", "rb") as file:
            checksum, _, text = file.read().partition(b"\n")
        if checksum != _seal(folder, interpreter, text):
            return None
    except OSError:
        return None
    digest, requires = json.loads(text)
    return Distribution(folder, digest, [Dependency(*each) for each in requires])


def write_receipt(folder: str, interpreter: Interpreter, digest: Digest, requires: list[Dependency]) -> None:
    text = json.dumps([digest, requires]).encode()
    files.write_atomically(f"{folder}/{_RECEIPT}", _seal(folder, interpreter, text) + b"\n" + text)


def walk(folder: str, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yields the files under a folder with their relative paths, in no order."""
    for entry in list(os.scandir(folder)):
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path, f"{prefix}{entry.name}/")
        else:
            yield prefix + entry.name, entry


def _seal(folder: str, interpreter: Interpreter, text: bytes) -> bytes:
    # Outside a sandbox, pytest and `python -O` add bytecode under other names, and check it themselves.
    ours = f".{interpreter.cache_tag}.pyc"
    lines = []
    for path, entry in walk(folder):
        if path != _RECEIPT and ("/__pycache__/" not in path or path.endswith(ours)):
            status = entry.stat(follow_symlinks=False)
            lines.append(f"{path} {status.st_size} {status.st_mtime_ns} {status.st_mode & 0o170500}")
    return hash_bytes(text + os.fsencode("\n".join(sorted(lines)))).encode()
