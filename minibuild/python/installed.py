"""Describes the packages installed for an interpreter: their part in cache keys, and what to mount for them."""

from __future__ import annotations

import os
from typing import NamedTuple

from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.records import Records
from minibuild.errors import MachineError
from minibuild.python.editable import PATH_FILE_SUFFIXES, Pointer, holds_build_files, read_path_file
from minibuild.python.folders import contains, is_too_wide, outermost, private_folders
from minibuild.python.interpreter import Interpreter
from minibuild.python.trees import TreeHasher


class InstalledPackages(NamedTuple):
    """All that an interpreter's own environment adds to the standard library."""

    digest: Digest
    """By content and without absolute paths, so that two environments with the same packages agree."""
    folders: tuple[str, ...]
    """What to mount: folders, and the file of an editable install that is a lone module."""
    sites: tuple[str, ...]
    excluded: tuple[str, ...]
    """Editable installs of the workspace's own code, which must reach a test through its deps alone."""
    excluded_hooks: tuple[str, ...] = ()
    """The `.pth` and `.start` files that are not run, because their code would make something excluded importable."""


def installed_packages(interpreter: Interpreter, workspace: str, records: Records) -> InstalledPackages:
    survey = _Survey(interpreter, workspace, records)
    digest = hash_value([survey.site(folder) for folder in interpreter.site_dirs])
    return InstalledPackages(
        digest=digest,
        folders=outermost([*interpreter.site_dirs, *survey.editable_folders, *survey.trees.linked_folders]),
        sites=interpreter.site_dirs,
        excluded=tuple(sorted(survey.excluded)),
        excluded_hooks=tuple(survey.excluded_hooks),
    )


class _Survey:
    """Digests site folders and the editable installs in them, noting what it meets."""

    def __init__(self, interpreter: Interpreter, workspace: str, records: Records) -> None:
        self._workspace = os.path.realpath(workspace)
        self._prefix = os.path.realpath(interpreter.prefix)
        self._private = private_folders(None, workspace)
        self.trees = TreeHasher(records, self._private)
        self.editable_folders: set[str] = set()
        self.excluded: set[str] = set()
        self.excluded_hooks: list[str] = []

    def site(self, folder: str) -> Digest:
        try:
            names = set(os.listdir(folder))
        except OSError as error:
            raise MachineError(
                f"cannot list the installed packages in {folder}: {error.strerror}",
                hint="make the folder readable, or choose another environment with --python",
            ) from None

        # Files that hold paths are digested by what they point at, not by their bytes.
        by_meaning = {name for name in names if name.endswith((*PATH_FILE_SUFFIXES, ".egg-link"))}
        path_files = []
        for name in sorted(name for name in by_meaning if name.endswith(PATH_FILE_SUFFIXES)):
            file = read_path_file(folder, name)
            by_meaning.update(file.hook_files)
            excluded = [pointer for pointer in file.pointers if self._is_workspace_code(pointer.path)]
            if any(pointer.by_code for pointer in excluded):
                self.excluded_hooks.append(file.path)
                excluded = file.pointers
            self.excluded.update(pointer.path for pointer in excluded)
            targets = [None if pointer in excluded else self._editable(pointer) for pointer in file.pointers]
            path_files.append((name, file.text, targets))
        return hash_value((path_files, self.trees.digest(folder, names - by_meaning - {"__pycache__"})))

    def _is_workspace_code(self, path: str) -> bool:
        real = os.path.realpath(path)
        if contains(real, self._workspace):
            return True
        # `pip install -e git+...` clones into the environment, which may itself lie in the workspace.
        in_environment = contains(self._prefix, real) and not contains(self._prefix, self._workspace)
        return contains(self._workspace, real) and not in_environment and holds_build_files(real)

    def _editable(self, pointer: Pointer) -> Digest:
        path, (folder, names) = pointer.path, pointer.entries()
        if is_too_wide(path, self._private):
            names = [name for name in names if not is_too_wide(os.path.join(folder, name), self._private)]
            self.editable_folders.update(os.path.join(folder, name) for name in names)
        else:
            self.editable_folders.add(path)
        return self.trees.digest(folder, names, scope=path)
