"""Digests folders of installed code by content, reading only the parts whose `stat` has changed."""

from __future__ import annotations

import marshal
import os
import stat
import time
from collections.abc import Iterable

from minibuild.cache.digest import Digest, hash_bytes, hash_file, hash_value
from minibuild.cache.files import names_in
from minibuild.cache.records import Records
from minibuild.cache.signatures import is_settled
from minibuild.python.folders import folder_of, is_too_wide, link_chain, outermost

# What installers write about an installation. These hold paths and times, so no two environments agree on them.
_BOOKKEEPING = frozenset(
    ["INSTALLER", "RECORD", "REQUESTED", "SOURCES.txt", "direct_url.json", "installed-files.txt", "uv_cache.json"]
)
_METADATA_FOLDERS = (".dist-info", ".egg-info")
_MOST_FILE_MOUNTS = 100
"""Each mount slows every test. An installer that links each file to its own cache would need thousands."""

_File = tuple[str, int, int, int, int, int]
"""Path, mode, inode, size, mtime and ctime. A plain tuple, because there may be 100,000 of them."""


class TreeHasher:
    """Digests entries of folders, and gathers the places that links in them lead to."""

    def __init__(self, records: Records, private: tuple[str, ...]) -> None:
        self._records = records
        self._private = private
        self._linked_folders: set[str] = set()
        self._linked_files: set[str] = set()

    def link_targets(self) -> tuple[list[str], Digest | None]:
        """Returns what to mount so that the links met so far work, and a digest of whatever else that shows."""
        if len(self._linked_files) <= _MOST_FILE_MOUNTS:
            return [*self._linked_folders, *self._linked_files], None
        # Links in these folders are followed too, but what they lead to stays hidden.
        shown = [
            *self._linked_folders,
            *(folders := outermost(folder_of(f, self._private) for f in self._linked_files)),
        ]
        return shown, hash_value(sorted(self.digest(each, names_in(each)) for each in folders))

    def digest(self, folder: str, names: Iterable[str], scope: str = "") -> Digest:
        """Digests the named entries of `folder`. The unit that is remembered, and read again, is one entry.

        Calls for different entries of one folder need different scopes, or each forgets what the other learnt.
        """
        key = hash_value(("installed tree", folder, scope))
        known: dict[str, list[str]] = self._records.read_json(key) or {}
        settled: dict[str, list[str]] = {}
        digests = []
        for name in sorted(set(names) - {"__pycache__"}):
            started = time.time_ns()
            files: list[_File] = []
            self._visit(f"{folder}/{name}", name, files, frozenset())
            # Version 2 of the format has no back references, so equal values give equal bytes.
            signature = hash_bytes(marshal.dumps(files, 2))
            memo = known.get(name)
            if memo and memo[0] == signature:
                settled[name] = memo
            else:
                memo = [signature, _hash_contents(folder, files)]
                if all(is_settled(file[-1], started) for file in files):
                    settled[name] = memo
            digests.append(memo[1])
        if settled != known:
            self._records.write_json(key, settled)
        return hash_value(digests)

    def _visit(self, path: str, name: str, files: list[_File], followed: frozenset[str]) -> None:
        """Adds whatever is at `path`. `followed` holds the targets of the links that led here, to end cycles."""
        try:
            status = os.stat(path)
        except OSError:
            return  # Gone, or a link to nothing: Python cannot import it either.
        is_folder = stat.S_ISDIR(status.st_mode)
        if os.path.islink(path):
            hops = link_chain(path)[1:]
            if hops[-1] in followed or is_too_wide(hops[-1], self._private):
                return
            followed |= {hops[-1]}
            (self._linked_folders if is_folder else self._linked_files).update(hops)
        if is_folder:
            self._walk(path, name, files, followed)
        elif stat.S_ISREG(status.st_mode):
            files.append((name, status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))

    def _walk(self, path: str, name: str, files: list[_File], followed: frozenset[str]) -> None:
        """The hot loop of a cached run: one `fstatat` for each file, and little else."""
        try:
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        except OSError:
            return
        files.append((name, stat.S_IFDIR, 0, 0, 0, 0))  # Even an empty folder can be imported, as a namespace package.
        ignored = _BOOKKEEPING if name.endswith(_METADATA_FOLDERS) else ()
        prefix = name + "/"
        folders, links = [], []
        try:
            # Given a descriptor, entries stat themselves relative to it, and the kernel resolves no long path.
            for entry in list(os.scandir(descriptor)):
                if entry.is_file(follow_symlinks=False):
                    if entry.name in ignored:
                        continue
                    try:
                        s = entry.stat()
                    except OSError:
                        continue
                    files.append((prefix + entry.name, s.st_mode, s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns))
                elif entry.is_symlink():
                    links.append(entry.name)
                elif entry.name != "__pycache__" and entry.is_dir():
                    folders.append(entry.name)
        finally:
            os.close(descriptor)
        for child in folders:
            self._walk(f"{path}/{child}", prefix + child, files, followed)
        for child in links:
            self._visit(f"{path}/{child}", prefix + child, files, followed)


def _hash_contents(folder: str, files: list[_File]) -> Digest:
    contents = []
    for name, mode, *_ in sorted(files):
        try:
            content = "folder" if stat.S_ISDIR(mode) else hash_file(f"{folder}/{name}")
        except OSError:
            content = "unreadable"
        contents.append((name, bool(mode & stat.S_IXUSR), content))
    return hash_value(contents)
