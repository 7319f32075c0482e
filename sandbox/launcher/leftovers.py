"""Makes what a program has left fit to be stored: readable, and with paths that other folders can hold too."""

from __future__ import annotations

import itertools
import os
import stat
from contextlib import suppress

from . import copying
from .protocol import Request

# An output is later put under the cache's folders, where the system allows 4,095 bytes in all.
_LONGEST_PATH = 3072
_DEEPEST_NESTING = 256
_LIMITS = f"longer than {_LONGEST_PATH:,} bytes or more than {_DEEPEST_NESTING} folders deep"


def copy_declared(request: Request) -> str | None:
    """Copies the declared outputs under `out`. One that cannot be copied whole fails the job: returns why."""
    for output in request.outputs:
        source = os.path.join(request.root, output)
        try:
            if not source.endswith(copying.AS_LINK) and _make_readable(source, f"outputs/{output}"):
                return f"its output {output} has a path that is {_LIMITS}"
            copying.copy_output(source, os.path.join(request.out, "outputs", output))
        except PermissionError as error:
            return f"its output {output} cannot be read: {error.strerror}"
    return None


def trim_undeclared(out: str) -> bytes:
    """Removes what lies too deep in `out`. Nothing depends on that, so this only returns a note for the log."""
    _open(os.path.dirname(out), stat.S_IRWXU)
    if os.path.islink(out) or os.path.isfile(out):
        os.unlink(out)
    os.makedirs(out, exist_ok=True)
    _open(out, stat.S_IRWXU)
    excess = _make_readable(out, "")
    for path in excess:
        _open(os.path.dirname(path), stat.S_IRWXU)
        remove(path, out)
    return f"\n[minibuild: undeclared outputs are left out where a path is {_LIMITS}]\n".encode() if excess else b""


def remove(path: str, spare: str) -> None:
    """Removes a tree of any depth, by moving each of its folders up into `spare`, which is on the same disk."""
    pending, prefix, numbers = [], f"{spare}/.{os.urandom(8).hex()}-", itertools.count()

    def take(entry: str) -> None:
        if stat.S_ISDIR(os.lstat(entry).st_mode):
            os.chmod(entry, stat.S_IRWXU)
            pending.append(f"{prefix}{next(numbers)}")
            os.rename(entry, pending[-1])
        else:
            os.unlink(entry)

    take(path)
    while pending:
        for name in os.listdir(folder := pending.pop()):
            take(f"{folder}/{name}")
        os.rmdir(folder)


def _make_readable(top: str, stored_as: str) -> list[str]:
    """Opens a file or a tree to its owner. Returns the paths in it that pass a limit, and does not enter those."""
    excess: list[str] = []
    is_folder = os.path.isdir(top)
    _open(top, stat.S_IRUSR | stat.S_IXUSR * is_folder)
    pending = [(top, os.fsencode(os.path.join(stored_as, "")))] if is_folder else []
    while pending:
        folder, prefix = pending.pop()
        for entry in list(os.scandir(folder)):
            name = prefix + os.fsencode(entry.name)
            if len(name) > _LONGEST_PATH or name.count(b"/") > _DEEPEST_NESTING:
                excess.append(entry.path)
            elif entry.is_dir(follow_symlinks=False):
                _open(entry.path, stat.S_IRUSR | stat.S_IXUSR)
                pending.append((entry.path, name + b"/"))
            else:
                _open(entry.path, stat.S_IRUSR)
    return excess


def _open(path: str, rights: int) -> None:
    """Passes over a link, and over what is missing or not ours. Whoever then reads it finds out."""
    with suppress(OSError):
        mode = os.lstat(path).st_mode
        if mode & rights != rights and not stat.S_ISLNK(mode):
            os.chmod(path, mode | rights)
