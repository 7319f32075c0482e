"""The repository cache. Each repository appears whole or not at all, and its fingerprint is verified before use."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial

from minibuild.cache import files, integrity
from minibuild.cache.digest import Digest, hash_file, hash_value
from minibuild.cache.records import Records
from minibuild.cache.store import FIXED_TIME_NS

_entries = partial(integrity.entries_of, with_folders=True)

Fill = Callable[[str], None]
"""Fills an empty folder."""


class RepositoryCache:
    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._fingerprints = Records(f"{folder}/seals")

    def get(self, key: Digest, fill: Fill, anew: bool = False) -> str:
        """Returns the folder that is kept under a key. Of several commands that miss it, only one fills it."""
        if anew or not self._is_sound(key):
            with scratch(self._folder, key) as place:
                if anew or not self._is_sound(key):
                    os.mkdir(f"{place}/tree")
                    fill(f"{place}/tree")
                    self._put(key, f"{place}/tree")
        return self._path(key)

    def draft(self, author: Digest) -> str:
        """A rule may write its folder's path into a file. So that never varies, and is left as a link to the result."""
        return f"{self._folder}/drafts/{author}"

    def last_made(self, author: Digest) -> str | None:
        """Returns the folder that `by_content` gave last, if it is still as it was."""
        with suppress(OSError):
            key = Digest(os.path.basename(os.readlink(self.draft(author))))
            if self._is_sound(key):
                return self._path(key)
        return None

    def by_content(self, author: Digest, fill: Fill) -> str:
        """Fills a folder anew, and keeps it under the digest of what it then holds. The caller holds `lock(author)`."""
        draft = self.draft(author)
        files.remove(draft)
        os.makedirs(draft)
        fill(draft)
        key = hash_value([(name, _content(f"{draft}/{name}", status)) for name, status in _entries(draft)])
        with self.lock(key):
            if not self._is_sound(key):
                _unshare(draft)
                self._put(key, draft)
        files.remove(draft)
        os.symlink(f"../trees/{key}", draft)
        return self._path(key)

    def lock(self, key: Digest) -> AbstractContextManager[None]:
        return files.locked(f"{self._folder}/locks/{key}")

    def _path(self, key: Digest) -> str:
        return f"{self._folder}/trees/{key}"

    def _is_sound(self, key: Digest) -> bool:
        stored, root = self._fingerprints.read(key) or b"", self._path(key)
        try:
            return integrity.verify(stored, root, _entries(root), partial(self._fingerprints.write, key))
        except OSError:
            return False

    def _put(self, key: Digest, tree: str) -> None:
        integrity.backdate(tree, FIXED_TIME_NS)
        files.remove(self._path(key))
        self._fingerprints.write(key, integrity.fingerprint(tree, _entries(tree)))
        os.makedirs(f"{self._folder}/trees", exist_ok=True)
        os.rename(tree, self._path(key))


@contextmanager
def scratch(folder: str, key: Digest) -> Iterator[str]:
    """Holds a key's lock and yields an empty folder, after clearing what a killed holder left behind."""
    area = f"{folder}/scratch/{key}"
    with files.locked(f"{folder}/locks/{key}"):
        # A program that the killed holder started may still be writing there, so we take a name that it cannot know.
        with suppress(OSError):
            files.remove(area)
        place = files.temporary_beside(f"{area}/")
        os.makedirs(place)
        try:
            yield place
        finally:
            with suppress(OSError):
                files.remove(area)


def _unshare(tree: str) -> None:
    """Copies the files that a program has hard-linked. Dating them back would otherwise change the user's own."""
    for name, status in _entries(tree):
        if stat.S_ISREG(status.st_mode) and status.st_nlink > 1:
            path = f"{tree}/{name}"
            os.replace(shutil.copy(path, files.temporary_beside(path)), path)


def _content(path: str, status: os.stat_result) -> object:
    if stat.S_ISREG(status.st_mode):
        return hash_file(path), status.st_mode & stat.S_IXUSR
    return os.readlink(path) if stat.S_ISLNK(status.st_mode) else None
