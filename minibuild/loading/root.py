"""The root of a workspace: the files that mark it, the links that appear in it, and how to find it."""

from __future__ import annotations

import os

from minibuild.errors import UsageError

WORKSPACE_FILES = ("WORKSPACE.bazel", "WORKSPACE")
ROOT_MARKS = ("MODULE.bazel", "REPO.bazel", *WORKSPACE_FILES, "minibuild.toml")

BIN_LINK = "minibuild-bin"
LOGS_LINK = "minibuild-testlogs"
OUTPUT_LINK_PREFIXES = ("bazel-", "minibuild-")


def find_root(folder: str) -> str:
    current = folder
    while not any(os.path.isfile(os.path.join(current, mark)) for mark in ROOT_MARKS):
        if current == os.path.dirname(current):
            raise UsageError(
                f"{folder} is not in a workspace: no folder above it has MODULE.bazel, WORKSPACE or minibuild.toml",
                hint="change to a workspace, or create an empty MODULE.bazel at the top of your project",
            )
        current = os.path.dirname(current)
    return current
