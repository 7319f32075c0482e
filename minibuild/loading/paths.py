"""The words of a command line that name tests as pytest's users do: by file, by folder or by node id."""

from __future__ import annotations

import posixpath
from collections.abc import Iterable

OTHER_TESTS = "other_tests"
"""The name of the test that runs whatever pytest collects in a folder and has no target of its own."""


def path_of(pattern: str, folder: str) -> str | None:
    """Returns the path in the workspace that a pattern could mean, if it is no label. It was typed in `folder`."""
    written = pattern.partition("::")[0]
    if not written or written.startswith(("/", "@")) or ":" in written:
        return None
    path = posixpath.normpath(posixpath.join(folder, written))
    return "" if path == "." else path


def named_paths(patterns: Iterable[str], folder: str) -> tuple[str, ...]:
    """Returns what pytest would be given. At the root, `...` stands for a bare `pytest`."""
    return tuple(path for pattern in patterns if not pattern.startswith("-") for path in _meant_by(pattern, folder))


def _meant_by(pattern: str, folder: str) -> list[str]:
    """A label counts too, so that one which a run has printed can be typed."""
    if (path := path_of(pattern, folder)) is not None:
        return [] if path == "..." else [path.removesuffix("/...")]
    package, _, name = pattern.partition(":")
    path = path_of(package.removeprefix("//") or ".", "" if package.startswith("//") else folder)
    if path is None or path == "...":
        return []
    if path.endswith("/...") or name in ("all", "*", "all-targets", OTHER_TESTS):
        return [path.removesuffix("/...")] if path else []
    stem = posixpath.join(path, name or posixpath.basename(path))
    return [f"{stem}.py", *([stem.removesuffix("_test")] if "." in name and name.endswith("_test") else [])]
