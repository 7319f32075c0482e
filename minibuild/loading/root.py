"""The root of a workspace or a project: the files that mark it, the links that appear in it, and how to find it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from minibuild.cache.files import read_if_possible
from minibuild.errors import UsageError

BUILD_FILES = ("BUILD.bazel", "BUILD")
WORKSPACE_FILES = ("WORKSPACE.bazel", "WORKSPACE")
_BAZEL_MARKS = ("MODULE.bazel", "REPO.bazel", *WORKSPACE_FILES)
ROOT_MARKS = (*_BAZEL_MARKS, "minibuild.toml")

PYTEST_CONFIG_FILES = {
    **dict.fromkeys(("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"), rb""),
    "pyproject.toml": rb"(?m)^[^\w#\n]*tool[^\w#]+pytest\b(?!-)",
    "tox.ini": rb"(?m)^[^\w#;\n]*\[pytest\]",
    "setup.cfg": rb"(?m)^[^\w#;\n]*\[tool:pytest\]",
}
"""In pytest's order of preference, each with the text that shows it to be pytest's without parsing it."""
_PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "tox.ini")

ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
"""`...` does not enter a folder that has one of these."""
BIN_LINK = "minibuild-bin"
LOGS_LINK = "minibuild-testlogs"
OUTPUT_LINK_PREFIXES = ("bazel-", "minibuild-")


def enclosing_root() -> str | None:
    """Returns the root of the workspace that the working folder is in, or else that of its project."""
    folders = list(_upwards(os.getcwd()))
    if workspace := next((folder for folder in folders if _has_file(folder, ROOT_MARKS)), None):
        return workspace
    top = next((folder for folder in folders if os.path.lexists(f"{folder}/.git")), "/")
    folders = folders[: folders.index(top) + 1]
    packaged = next((folder for folder in folders if _has_file(folder, _PACKAGING_FILES)), None)
    configured = next(filter(_configures_pytest, folders), None)
    # Tests need both the code and pytest's configuration, so the outer of the two is the root.
    return min(filter(None, (packaged, configured)), key=len, default=None)


def find_root() -> str:
    if root := enclosing_root():
        return root
    marks = "pyproject.toml, pytest.ini, MODULE.bazel, WORKSPACE or minibuild.toml"
    raise UsageError(
        f"{os.getcwd()} is not in a workspace or a project: no folder above it has {marks}",
        hint="change to one, or create an empty minibuild.toml at the top of your project",
    )


def is_project(root: str) -> bool:
    """Whether a root is tested as pytest would test it, rather than by BUILD files."""
    if _has_file(root, _BAZEL_MARKS):
        return False
    if not _has_file(root, ROOT_MARKS):
        return True
    for _, folders, names in os.walk(root):
        if any(mark in names or mark in folders for mark in ENVIRONMENT_MARKS):
            folders.clear()
        elif any(name in names for name in BUILD_FILES):
            return False
        folders[:] = (name for name in folders if not name.startswith(".") and name != "node_modules")
    return True


def is_output_link(path: str) -> bool:
    """Whether Bazel or minibuild made it. They do so only at the top of a workspace."""
    folder, name = os.path.split(path)
    return name.startswith(OUTPUT_LINK_PREFIXES) and os.path.islink(path) and _has_file(folder, ROOT_MARKS)


def _upwards(folder: str) -> Iterator[str]:
    yield folder
    while folder != "/":
        yield (folder := os.path.dirname(folder))


def _has_file(folder: str, names: Iterable[str]) -> bool:
    paths = (os.path.join(folder, name) for name in names)
    return any(os.path.lexists(path) and not os.path.isdir(path) for path in paths)


def _configures_pytest(folder: str) -> bool:
    present = (name for name in PYTEST_CONFIG_FILES if os.path.isfile(f"{folder}/{name}"))
    return any(re.search(PYTEST_CONFIG_FILES[name], read_if_possible(f"{folder}/{name}")) for name in present)
