"""File operations that stay correct when a command is killed, or when several share a cache."""

from __future__ import annotations

import errno
import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def temporary_beside(path: str) -> str:
    """Returns an unused name in the folder of `path`, so that renaming it to `path` is atomic."""
    return f"{path[: path.rfind('/') + 1]}.tmp-{os.urandom(8).hex()}"


def create(path: str, mode: int = 0o644) -> int:
    """Opens a new file for writing, making its folders where they are missing."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
    try:
        return os.open(path, flags, mode)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return os.open(path, flags, mode)


def read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def read_if_possible(path: str) -> bytes:
    """Returns nothing for a file that is missing or cannot be read."""
    try:
        return read(path)
    except OSError:
        return b""


def names_in(folder: str) -> list[str]:
    """Lists a folder in sorted order. Returns nothing for one that is missing or cannot be read."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def write_all(descriptor: int, data: bytes) -> None:
    unwritten = memoryview(data)
    while unwritten:
        unwritten = unwritten[os.write(descriptor, unwritten) :]


def write_atomically(path: str, data: bytes, mode: int = 0o644) -> None:
    """Readers see the old content or the new, never a part."""
    temporary = temporary_beside(path)
    try:
        descriptor = create(temporary, mode)
        try:
            write_all(descriptor, data)
        finally:
            os.close(descriptor)
        replace(temporary, path)
    except BaseException:
        remove(temporary)
        raise


def replace(temporary: str, path: str) -> None:
    """Renames a file over whatever is at `path`, making missing folders. In a damaged cache a folder may be there."""
    try:
        os.replace(temporary, path)
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError) as error:
        if isinstance(error, IsADirectoryError):
            remove(path)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        os.replace(temporary, path)


def remove(path: str) -> None:
    """Removes whatever is at `path`, even folders that a test closed or nested without end. Never follows a link."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
        elif not _remove_if_empty(path, None):
            _empty(path)
            os.rmdir(path)


def _empty(path: str) -> None:
    """Goes down by name and up by `..`, so that no depth is too much for a path, the stack or the open files."""
    here = _open_folder(path, None)
    above: list[tuple[os.stat_result, str, list[str]]] = []

    def move_to(folder: int) -> None:
        nonlocal here
        here, left = folder, here
        os.close(left)

    try:
        pending = _remove_leaves(here)
        while pending or above:
            if pending:
                above.append((os.fstat(here), name := pending.pop(), pending))
                move_to(_open_folder(name, here))
                pending = _remove_leaves(here)
            else:
                parent, name, pending = above.pop()
                move_to(os.open("..", _FOLDER, dir_fd=here))
                if not os.path.samestat(parent, os.fstat(here)):
                    raise OSError(errno.EBUSY, "a folder in it was moved while it was being removed", path)
                os.rmdir(name, dir_fd=here)
    except OSError as error:
        error.filename = path  # A name without its folder would tell the user nothing.
        raise
    finally:
        os.close(here)


def _open_folder(name: str, parent: int | None) -> int:
    if not os.access(name, os.R_OK | os.W_OK | os.X_OK, dir_fd=parent):
        os.chmod(name, 0o700, dir_fd=parent)
    return os.open(name, _FOLDER, dir_fd=parent)


def _remove_leaves(folder: int) -> list[str]:
    """Removes the files, links and empty folders in a folder. Returns the names of the other folders."""
    others = []
    for entry in list(os.scandir(folder)):
        if not entry.is_dir(follow_symlinks=False):
            os.unlink(entry.name, dir_fd=folder)
        elif not _remove_if_empty(entry.name, folder):
            others.append(entry.name)
    return others


def _remove_if_empty(name: str, parent: int | None) -> bool:
    """Most folders are empty, and this is one call instead of ten."""
    try:
        os.rmdir(name, dir_fd=parent)
    except OSError:
        return False
    return True


def walk(root: str, with_folders: bool = False) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yields the files and links beneath a folder with their relative paths, in no order, and follows no link."""
    prefixes = [""]
    for prefix in prefixes:
        for entry in list(os.scandir(f"{root}/{prefix}")):
            if is_folder := entry.is_dir(follow_symlinks=False):
                prefixes.append(f"{prefix}{entry.name}/")
            if with_folders or not is_folder:
                yield prefix + entry.name, entry


def size_of(path: str, status: os.stat_result | None = None, owns_links: bool = False) -> int:
    """Returns the disk space that a file or folder takes. Hard links count only in the folder that owns them."""
    status = status or os.lstat(path)
    size = status.st_blocks * 512
    folders = [path] if stat.S_ISDIR(status.st_mode) else []
    for folder in folders:
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                if is_folder := stat.S_ISDIR(status.st_mode):
                    folders.append(entry.path)
                size += status.st_blocks * 512 if is_folder or owns_links or status.st_nlink == 1 else 0
    return size


@contextmanager
def flocked(path: str, operation: int) -> Iterator[None]:
    """Holds a lock on a file or folder that exists."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Waits for, and holds, a lock that every process on the machine honours. It ends when its holder dies."""
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
