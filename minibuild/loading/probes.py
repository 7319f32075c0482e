"""Questions about a path that one or two system calls answer. The build state asks each of them again in full."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable

from minibuild.cache.digest import hash_value
from minibuild.cache.signatures import stamp
from minibuild.loading.root import BIN_LINK, LOGS_LINK

ABSENT, FOLDER, FILE, EXECUTABLE, SPECIAL = "absent", "folder", "file", "executable", "special"


def kind_of(path: str) -> str:
    try:
        mode = os.stat(path).st_mode
    except OSError:
        return ABSENT
    if stat.S_ISREG(mode):
        return EXECUTABLE if mode & 0o111 else FILE
    return FOLDER if stat.S_ISDIR(mode) else SPECIAL


def names_of(folder: str) -> list[str]:
    """Leaves out the links that a command makes for its own outputs. Raises OSError."""
    own = (BIN_LINK, LOGS_LINK)
    return sorted(name for name in os.listdir(folder) if not (name in own and os.path.islink(f"{folder}/{name}")))


def _digest_of_names(folder: str) -> str:
    try:
        return hash_value(names_of(folder))
    except OSError:
        return ABSENT


PROBES: dict[str, Callable[[str], str]] = {
    "kind": kind_of,
    "names": _digest_of_names,
    "realpath": os.path.realpath,
    "stamp": stamp,
}
