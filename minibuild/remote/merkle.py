"""Trees of files in the API's form: each folder is a message, and is named by the digest of that."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import NamedTuple

from minibuild.remote import messages
from minibuild.remote.content import Origin, Sha
from minibuild.remote.transport import Corrupt


class Leaf(NamedTuple):
    sha: Sha
    executable: bool
    origin: Origin


class MerkleTree(NamedTuple):
    root: Sha
    blobs: Mapping[Sha, Origin]
    """All that a server needs to have it."""


_Listing = tuple[tuple[bytes, Sha, bool | None], ...]
"""The entries of a folder by name, each with whether it is executable, or None for a folder."""


class Forest:
    """Makes trees. A folder that several of them share is encoded and hashed once."""

    def __init__(self) -> None:
        self._encode = cache(_encode)

    def tree(self, entries: Mapping[str, Leaf | MerkleTree], empty_folders: Iterable[str] = ()) -> MerkleTree:
        folders: dict[str, dict[str, tuple[Sha, bool | None]]] = {"": {}}
        blobs: dict[Sha, Origin] = {}
        for folder in {*empty_folders, *(path.rpartition("/")[0] for path in entries)}:
            while folder not in folders:
                folders[folder] = {}
                folder = folder.rpartition("/")[0]
        for path, entry in entries.items():
            folder, _, name = path.rpartition("/")
            if isinstance(entry, MerkleTree):
                folders[folder][name] = (entry.root, None)
                blobs.update(entry.blobs)
            else:
                folders[folder][name] = (entry.sha, entry.executable)
                blobs[entry.sha] = entry.origin
        # From the deepest up.
        for path in sorted(folders, reverse=True):
            sha, data = self._encode(tuple(sorted((os.fsencode(name), *each) for name, each in folders[path].items())))
            blobs[sha] = data
            parent, _, name = path.rpartition("/")
            folders[parent][name] = (sha, None)
        return MerkleTree(sha, blobs)


def _encode(listing: _Listing) -> tuple[Sha, bytes]:
    nodes = [{"name": name, "digest": sha._asdict(), "is_executable": mode} for name, sha, mode in listing]
    files = [node for node in nodes if node["is_executable"] is not None]
    data = messages.encode("Directory", files=files, directories=[n for n in nodes if n["is_executable"] is None])
    return Sha.of(data), data


def files_of(encoded: bytes) -> Iterator[tuple[str, Sha]]:
    """Yields the files of a `MerkleTree` message. Links are left out, as they are locally."""
    try:
        tree = messages.decode("Tree", encoded)
        children = {Sha.of(child): child for child in (b"", *tree.children)}
        pending = [("", tree.root)]
        while pending:
            prefix, data = pending.pop()
            folder = messages.decode("Directory", data)
            yield from ((prefix + _checked(file.name), Sha.read(file.digest)) for file in folder.files)
            pending += ((f"{prefix}{_checked(n.name)}/", children[Sha.read(n.digest)]) for n in folder.directories)
    except (messages.DecodeError, KeyError):
        raise Corrupt("it sent a list of outputs that cannot be read") from None


def _checked(name: bytes) -> str:
    if name in (b"", b".", b"..") or b"/" in name or b"\0" in name:
        raise Corrupt(f"it sent an output named {name!r}")
    return os.fsdecode(name)
