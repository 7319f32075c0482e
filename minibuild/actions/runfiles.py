"""Runfiles: the tree of files that a program finds around itself when it runs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from minibuild.actions.artifacts import File
from minibuild.actions.depsets import EMPTY, union
from minibuild.errors import BuildError
from minibuild.starlark import Depset, Value, method

_MODULE_ENDINGS = (".py", ".pyc", ".so")


@dataclass(frozen=True, slots=True, repr=False)
class Placement(Value):
    """A file under a name other than its own."""

    type_name = "SymlinkEntry"
    fields = ("path", "target_file")

    path: str
    target_file: File


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Runfiles(Value):
    type_name = "runfiles"
    fields = ("empty_filenames", "files", "root_symlinks", "symlinks")
    empty_filenames = EMPTY

    files: Depset[File] = EMPTY
    symlinks: Depset[Placement] = EMPTY
    """Relative to the main repository's folder."""
    root_symlinks: Depset[Placement] = EMPTY
    implicit_init: bool = False
    """Whether each folder that leads to a Python module gets an empty `__init__.py`, unless it has one."""

    @method
    def merge(self, other: Runfiles) -> Runfiles:
        return merge_runfiles((), (self, other))

    @method
    def merge_all(self, other: Sequence[Runfiles]) -> Runfiles:
        return merge_runfiles((), (self, *other))

    def layout(self, workspace_name: str) -> dict[str, File | None]:
        """Maps each path in the tree to its file, or to None for an implicit `__init__.py`."""
        tree: dict[str, File | None] = {file.runfiles_path: file for file in self.files.to_list()}
        for entry in self.symlinks.to_list():
            inside = entry.path[3:] if entry.path.startswith("../") else f"{workspace_name}/{entry.path}"
            tree[inside] = entry.target_file
        if self.implicit_init:
            _add_init_files(tree, workspace_name)
        # The depsets list a program's own entries after those of the programs in its data, so its own win.
        tree.update((entry.path, entry.target_file) for entry in self.root_symlinks.to_list())
        return tree


NO_RUNFILES = Runfiles()


def merge_runfiles(files: Iterable[File], others: Sequence[Runfiles], more: Iterable[Depset[File]] = ()) -> Runfiles:
    return Runfiles(
        union(files, [*more, *[other.files for other in others]]),
        union((), [other.symlinks for other in others]),
        union((), [other.root_symlinks for other in others]),
        any(other.implicit_init for other in others),
    )


def placed(path: str, file: File) -> Placement:
    """Makes a placement whose path is sure to stay inside the tree."""
    if any(part in ("", ".", "..") for part in path.removeprefix("../").split("/")):
        raise BuildError(f"'{path}' is not a path inside a runfiles tree")
    return Placement(path, file)


def _add_init_files(tree: dict[str, File | None], workspace_name: str) -> None:
    seen = {"", workspace_name}
    for folder in {path.rpartition("/")[0] for path in tree if path.endswith(_MODULE_ENDINGS)}:
        while folder not in seen:
            seen.add(folder)
            if f"{folder}/__init__.pyc" not in tree and not folder.endswith("/__pycache__"):
                tree.setdefault(f"{folder}/__init__.py", None)
            folder = folder.rpartition("/")[0]
