"""The root of a workspace: the files that mark it, the links that appear in it, and how to find it."""

from __future__ import annotations

import os

from minibuild.errors import UsageError

BUILD_FILES = ("BUILD.bazel", "BUILD")
WORKSPACE_FILES = ("WORKSPACE.bazel", "WORKSPACE")
ROOT_MARKS = ("MODULE.bazel", "REPO.bazel", *WORKSPACE_FILES, "minibuild.toml")

ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
"""`...` does not enter a folder that has one of these."""
BIN_LINK = "minibuild-bin"
LOGS_LINK = "minibuild-testlogs"
OUTPUT_LINK_PREFIXES = ("bazel-", "minibuild-")


def enclosing_root() -> str | None:
    """Returns the root of the workspace that the working folder is in, if it is in one."""
    folder = os.getcwd()
    while not _is_root(folder):
        if folder == os.path.dirname(folder):
            return None
        folder = os.path.dirname(folder)
    return folder


def find_root() -> str:
    if root := enclosing_root():
        return root
    raise UsageError(
        f"{os.getcwd()} is not in a workspace: no folder above it has MODULE.bazel, WORKSPACE or minibuild.toml",
        hint="change to a workspace, or create an empty MODULE.bazel at the top of your project",
    )


def is_output_link(path: str) -> bool:
    """Whether Bazel or minibuild made it. They do so only at the top of a workspace."""
    folder, name = os.path.split(path)
    return name.startswith(OUTPUT_LINK_PREFIXES) and os.path.islink(path) and _is_root(folder)


def _is_root(folder: str) -> bool:
    marks = (os.path.join(folder, mark) for mark in ROOT_MARKS)
    return any(os.path.lexists(mark) and not os.path.isdir(mark) for mark in marks)
