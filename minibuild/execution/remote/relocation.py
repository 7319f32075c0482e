"""Prepares installed packages for a remote worker: ships the code that `.pth` files name, and rewrites those paths."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection

from minibuild.python.editable import PATH_FILE_SUFFIXES, Pointer, read_path_file, read_text
from minibuild.python.folders import contains
from minibuild.python.installed import InstalledPackages

Send = Callable[[str, Collection[str]], str]
"""Ships some entries of a folder, and returns their new folder."""

_NOWHERE = "/nonexistent"


def rewritten_path_files(site: str, own: InstalledPackages, send: Send) -> dict[str, str]:
    """Returns new texts for those files of the folder that name places outside it."""
    texts = {}
    for name in sorted(name for name in os.listdir(site) if name.endswith(PATH_FILE_SUFFIXES)):
        file = read_path_file(site, name)
        if file.path in own.excluded_hooks:
            texts[name] = ""
        elif os.path.isfile(file.path):
            moves = {pointer.path: _moved(pointer, own, send) for pointer in file.pointers}
            lines = read_text(file.path).splitlines()
            texts[name] = "".join(f"{_line(line, site, moves)}\n" for line in lines)
            texts |= {hook: _code(read_text(f"{site}/{hook}"), moves) for hook in file.hook_files}
    return texts


def _moved(pointer: Pointer, own: InstalledPackages, send: Send) -> str:
    if pointer.path in own.excluded:
        return _NOWHERE
    folder, names = pointer.entries()
    # No more is sent than a local sandbox would show.
    shown = [name for name in names if any(contains(each, f"{folder}/{name}") for each in own.folders)]
    return send(folder, shown) + pointer.path[len(folder.rstrip("/")) :]


def _line(line: str, site: str, moves: dict[str, str]) -> str:
    if line.startswith(("import ", "import\t", "#")) or not line.strip():
        return _code(line, moves)
    path = os.path.abspath(os.path.join(site, line.rstrip()))
    return os.path.relpath(path, site) if contains(site, path) else moves.get(path, _NOWHERE)


def _code(code: str, moves: dict[str, str]) -> str:
    def move(literal: re.Match[str]) -> str:
        path = os.path.normpath(literal[0])
        # setuptools names a lone module without its suffix.
        return moves.get(path) or moves.get(f"{path}.py", literal[0] + ".py").removesuffix(".py")

    return re.sub(r"""(?<=['"])/[^'"\n]+(?=['"])""", move, code)
