"""A folder that untrusted archives and rules write to, and cannot escape from.

One rule makes it so: no path is followed through a link. Each folder on the way is seen to be a real one, and what is
at the end is unlinked rather than opened. Nothing rests on resolving links, or on the filters of `tarfile`, which
differ between versions of Python.
"""

from __future__ import annotations

import os
import posixpath
import shutil
import stat
from typing import IO

from minibuild.cache import files
from minibuild.errors import BuildError


def parts_of(path: str) -> list[str]:
    """Splits a relative path that stays beneath its start."""
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if path.startswith("/") or ".." in parts:
        raise BuildError(f"'{path}' lies outside the repository")
    if "\0" in path:
        raise BuildError(f"{path!r} is not a file's name")
    return parts


class ConfinedFolder:
    def __init__(self, root: str) -> None:
        self.root = root

    def folder(self, path: str) -> str:
        """Makes a folder and those above it, and returns its absolute path."""
        current = self.root
        for part in parts_of(path):
            current = f"{current}/{part}"
            try:
                mode = os.lstat(current).st_mode
            except FileNotFoundError:
                os.mkdir(current)
                continue
            if not stat.S_ISDIR(mode):
                kind = "link" if stat.S_ISLNK(mode) else "file"
                raise BuildError(f"cannot write in '{path}', since '{current[len(self.root) + 1 :]}' is a {kind}")
        return current

    def create(self, path: str, mode: int = 0o644) -> IO[bytes]:
        """Opens a new file. Its owner can always read and patch it, and it gets no setuid bit."""
        descriptor = files.create(self._vacated(path))
        os.fchmod(descriptor, mode & 0o755 | 0o600)
        return open(descriptor, "wb")

    def write(self, path: str, data: bytes, executable: bool = False) -> None:
        with self.create(path, 0o755 if executable else 0o644) as file:
            file.write(data)

    def copy_in(self, path: str, original: str, mode: int) -> None:
        with open(original, "rb") as source, self.create(path, mode) as file:
            shutil.copyfileobj(source, file)

    def duplicate(self, path: str, original: str) -> None:
        """Stands in for a hard link, through which a patch of one name would change the other."""
        place = self._place(original)
        if os.path.islink(place) or not os.path.isfile(place):
            raise BuildError(f"'{path}' is a hard link to '{original}', which is not a file of the archive")
        self.copy_in(path, place, os.stat(place).st_mode)

    def link_within(self, path: str, target: str) -> None:
        """Makes a link that leads to nothing outside, even by way of other such links."""
        # Once normalised, a target climbs only at its start, which is through real folders.
        target = posixpath.normpath(target)
        if "\0" in target or target.startswith("/") or target.split("/").count("..") >= len(parts_of(path)):
            raise BuildError(f"'{path}' is a link to '{target}', which lies outside the repository")
        self.link(path, target)

    def link(self, path: str, target: str) -> None:
        os.symlink(target, self._vacated(path))

    def delete(self, path: str) -> bool:
        """Returns whether there was anything to delete."""
        if not os.path.lexists("/".join([self.root, *parts_of(path)])):
            return False
        files.remove(self._place(path))
        return True

    def rename(self, path: str, new: str) -> None:
        old, place = self._place(path), self._place(new)
        if os.path.lexists(place):
            raise BuildError(f"cannot rename '{path}' to '{new}', which exists already")
        if not os.path.lexists(old):
            raise BuildError(f"cannot rename '{path}', which does not exist")
        os.rename(old, place)

    def _place(self, path: str) -> str:
        parts = parts_of(path)
        if not parts:
            raise BuildError(f"'{path}' is the repository's own folder")
        return f"{self.folder('/'.join(parts[:-1]))}/{parts[-1]}"

    def _vacated(self, path: str) -> str:
        place = self._place(path)
        if os.path.lexists(place):
            if stat.S_ISDIR(os.lstat(place).st_mode):
                raise BuildError(f"cannot write '{path}', since it is a folder")
            os.unlink(place)
        return place
