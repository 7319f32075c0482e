"""Stages a layout of files in a folder, changing only what differs from the folder's present content."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable

from minibuild.cache import files
from minibuild.cache.digest import Blob, hash_file
from minibuild.cache.signatures import signature
from minibuild.cache.store import Store, mode_of, time_of
from minibuild.execution.inputs.contents import Layout


class SpareFolders:
    """Keeps empty folders for reuse. On ext4, renaming them instead of removing and making them halves staging time."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._count = 0
        files.remove(place)

    def make(self, path: str) -> None:
        if self._count:
            self._count -= 1
            os.rename(f"{self._place}/{self._count}", path)
        else:
            os.mkdir(path)

    def remove(self, path: str) -> None:
        """The folder must be empty, and no process may ever have been able to change it."""
        try:
            os.rename(path, f"{self._place}/{self._count}")
        except FileNotFoundError:
            os.mkdir(self._place)
            os.rename(path, f"{self._place}/{self._count}")
        self._count += 1


class StagedTree:
    """Holds hard links into the store where a sandbox keeps processes from writing to it, and else copies."""

    def __init__(self, root: str, store: Store, stored: Callable[[Blob], Blob], linked: bool) -> None:
        self.root = root
        self._store = store
        self._stored = stored
        self._linked = linked
        spares = SpareFolders(f"{root}.spare") if linked else None
        self._make_folder: Callable[[str], None] = spares.make if spares else os.mkdir
        self._remove_folder: Callable[[str], None] = spares.remove if spares else os.rmdir
        self._present: Layout | None = None
        """What the disk holds, when that is known without looking."""
        self._folders: set[str] = set()
        self._copies: dict[str, tuple[Blob, int]] = {}

    def update(self, layout: Layout, empty_folders: Iterable[str] = ()) -> bool:
        """Stages the layout. Returns False if a file differs, because the user edited it after it was hashed."""
        wanted, folders = files_and_folders(layout, empty_folders)
        present = self._survey(wanted, folders) if self._present is None else self._present
        self._present = None
        root = self.root
        for path in [path for path, entry in present.items() if wanted.get(path) != entry]:
            os.unlink(f"{root}/{path}")
        for folder in sorted(self._folders - folders, reverse=True):
            self._remove_folder(f"{root}/{folder}")
        for folder in sorted(folders - self._folders):
            self._make_folder(f"{root}/{folder}")
        self._folders = folders
        inputs_unchanged = True
        for path, entry in [(path, entry) for path, entry in wanted.items() if present.get(path) != entry]:
            if isinstance(entry, str):
                os.symlink(entry, f"{root}/{path}")
            else:
                wanted[path] = blob = self._stored(entry)
                inputs_unchanged &= blob == entry
                self._put(blob, path)
        if self._linked:
            self._present = wanted
        return inputs_unchanged

    def _put(self, blob: Blob, path: str) -> None:
        destination = f"{self.root}/{path}"
        if self._linked:
            self._store.link(blob, destination)
        else:
            self._store.copy(blob, destination)
            self._copies[path] = (blob, signature(os.lstat(destination)))

    def _survey(self, wanted: Layout, folders: set[str]) -> Layout:
        """Checks what earlier runs left in the tree. Keeps and returns what is right, and removes the rest."""
        if os.path.islink(self.root) or not os.path.isdir(self.root):
            files.remove(self.root)
            os.makedirs(self.root)
        kept: Layout = {}
        self._folders = set()
        pending = [""]
        while pending:
            prefix = pending.pop()
            folder = f"{self.root}/{prefix}"
            if not self._linked:
                os.chmod(folder, 0o755)
            for entry in list(os.scandir(folder)):
                path = prefix + entry.name
                if entry.is_dir(follow_symlinks=False) and (self._linked or path in folders):
                    self._folders.add(path)
                    pending.append(path + "/")
                elif path in wanted and self._holds(entry, path, wanted[path]):
                    kept[path] = wanted[path]
                else:
                    files.remove(entry.path)  # A folder that a process made may have any depth.
        return kept

    def _holds(self, entry: os.DirEntry[str], path: str, wanted: Blob | str) -> bool:
        if isinstance(wanted, str):
            return entry.is_symlink() and os.readlink(entry.path) == wanted
        if not entry.is_file(follow_symlinks=False):
            return False
        if self._linked:
            return self._store.has(wanted) and entry.inode() == os.stat(self._store.path(wanted)).st_ino
        status = entry.stat()
        return self._copies.get(path) == (wanted, signature(status)) or is_copy_of(wanted, entry.path, status)


def is_copy_of(blob: Blob, path: str, status: os.stat_result) -> bool:
    looks_right = status.st_mode & 0o777 == mode_of(blob.executable) and status.st_mtime_ns == time_of(blob)
    return looks_right and hash_file(path) == blob.digest


def files_and_folders(layout: Layout, empty_folders: Iterable[str] = ()) -> tuple[Layout, set[str]]:
    """Returns the entries that a tree of this layout holds, and all of its folders."""
    folders: set[str] = set()
    for folder in {path.rpartition("/")[0] for path in layout}.union(empty_folders):
        while folder and folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    # A program may have the name of a folder beside it. The folder wins, since other files need it.
    entries = {path: entry for path, entry in layout.items() if path[-1] != "/"}
    for path in entries.keys() & folders:
        del entries[path]
    return entries, folders
