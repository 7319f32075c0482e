"""The profiles that ship with minibuild. Each is a folder with a minibuild.toml, and a list of files to know it by."""

from __future__ import annotations

import os

from minibuild import bundled
from minibuild.errors import UsageError, did_you_mean

FOLDER = f"{bundled.RULES}/minibuild/profiles"


def names() -> list[str]:
    return sorted(name for name in os.listdir(FOLDER) if os.path.isfile(f"{FOLDER}/{name}/marks.txt"))


def locate(typed: str) -> str:
    """A bare name is ours even where a folder has it, as `tensorflow` has in its own checkout."""
    if "/" not in typed and os.path.isfile(f"{FOLDER}/{typed}/marks.txt"):
        return f"{FOLDER}/{typed}"
    path = os.path.abspath(os.path.expanduser(typed))
    if not os.path.lexists(path) and "/" not in typed and "." not in typed:
        hint = did_you_mean(typed, names()) or f"name a file, or one of {', '.join(names())}"
        raise UsageError(f"there is no profile '{typed}'", hint=hint)
    return path


def recognise(root: str) -> str | None:
    for name in names():
        with open(f"{FOLDER}/{name}/marks.txt", encoding="utf-8") as file:
            if all(os.path.exists(f"{root}/{mark}") for mark in file.read().split()):
                return name
    return None
