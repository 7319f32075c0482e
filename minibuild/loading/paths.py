"""The words of a command line that name tests as pytest's users do: by file, by folder or by node id."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable


def path_of(pattern: str, folder: str) -> str | None:
    """Returns the path in the workspace that a pattern could mean, if it is no label. It was typed in `folder`."""
    written = pattern.partition("::")[0]
    if not written or written.startswith(("/", "@")) or ":" in written:
        return None
    path = posixpath.normpath(posixpath.join(folder, written))
    return "" if path == "." else path


def named_paths(patterns: Iterable[str], folder: str) -> tuple[str, ...]:
    """Returns what pytest would be given. At the root, `...` stands for a bare `pytest`."""
    paths = (path_of(pattern, folder) for pattern in patterns if not pattern.startswith("-"))
    return tuple(path.removesuffix("/...") for path in paths if path is not None and path != "...")
