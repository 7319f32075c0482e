"""Notices a wheel on this machine that was rebuilt under its old name, where no hash in the lock would tell."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from minibuild.cache.digest import hash_file, hash_value
from minibuild.cache.files import names_in
from minibuild.cache.records import Records
from minibuild.cache.signatures import all_settled, stamp
from minibuild.python.locks import ARCHIVE, normalise


def archives_in(folder: str, requirement: str) -> list[str]:
    """Returns the files of a folder that uv could take for a requirement."""
    pinned = re.fullmatch(r"([\w.-]+)(?:==([\w.+!]+)|.*)", requirement)
    assert pinned
    files = _by_distribution(tuple(names_in(folder))).get(normalise(pinned[1]), ())
    return sorted(f"{folder}/{file[0]}" for file in files if not pinned[2] or _release(pinned[2]) == _release(file[2]))


@lru_cache(maxsize=16)
def _by_distribution(names: tuple[str, ...]) -> dict[str, list[re.Match[str]]]:
    """Every pin of a lock asks about the same few folders, so their names are parsed once."""
    found: dict[str, list[re.Match[str]]] = {}
    for file in filter(None, map(ARCHIVE.fullmatch, names)):
        found.setdefault(normalise(file[1]), []).append(file)
    return found


def folder_by_content(plain: str, archives: Sequence[str], memos: Records) -> str:
    """Adds the content of the archives that a distribution may come from to the name of its folder."""
    last = hash_value(("last folder", plain))
    if not archives:  # What is installed stays usable when its source is gone.
        return str(memos.read_json(last) or plain)
    if _is_newer(plain, archives):
        return plain
    stem, _, key = plain.rpartition("-")
    contents = [(os.path.basename(path), _digest(path, memos)) for path in archives]
    folder = f"{stem}-{hash_value((key, contents))[: len(key)]}"
    if memos.read_json(last) != folder:
        memos.write_json(last, folder)
    return folder


def _is_newer(installed: str, archives: Iterable[str]) -> bool:
    """Release 0.1.0 used the plain name. What it installed holds until an archive, or its folder, is touched."""
    try:
        since = min(os.stat(path).st_mtime_ns for path in (f"{installed}.lock", f"{installed}/receipt"))
        return all(os.stat(path).st_ctime_ns < since for each in archives for path in (each, os.path.dirname(each)))
    except OSError:
        return False


def _digest(path: str, memos: Records) -> str:
    with suppress(OSError):  # uv will say what is wrong with it.
        if all_settled([seen := stamp(path)], time.time_ns()):
            return str(memos.remember(hash_value(("archive", path, seen)), partial(hash_file, path)))
        return hash_file(path)
    return ""


def _release(version: str) -> tuple[int, ...]:
    """Only the leading numbers, so that every spelling of a version gives the same."""
    numbers = re.findall(r"\d+", re.split(r"[^\d.!]", version)[0])
    return tuple(int(number) for number in numbers if number.strip("0"))
