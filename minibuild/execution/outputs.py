"""What users find after a command: built files under minibuild-bin, and logs under minibuild-testlogs."""

from __future__ import annotations

import fcntl
import os
import re
import stat
from collections.abc import Collection, Iterable
from contextlib import AbstractContextManager, suppress

from minibuild.actions.artifacts import Executable, File, Inputs, Symlink
from minibuild.actions.depsets import EMPTY
from minibuild.actions.installations import Member
from minibuild.cache import files
from minibuild.cache.digest import Blob
from minibuild.cache.layout import Cache
from minibuild.cache.signatures import signature_of
from minibuild.execution.inputs.contents import Contents, Folder
from minibuild.execution.inputs.trees import StagedTree, is_copy_of
from minibuild.loading.labels import Label, join
from minibuild.loading.repo_names import plain_name
from minibuild.loading.root import BIN_LINK, LOGS_LINK

# The folder of one test may also hold the folders of others, as //a:b and //a/b:c show. Only these names are its own.
_OWN_LOG_ENTRY = re.compile(
    r"test\.(log|xml|outputs|warnings|coverage)|test_attempts|(shard|run)_\d+_of_\d+(_run_\d+_of_\d+)?"
)


class Outputs:
    """Other commands in this checkout write here too, so each change is made under a lock."""

    def __init__(self, workspace: str, cache: Cache, contents: Contents) -> None:
        self._cache = cache
        self._contents = contents
        self._signatures: dict[str, int] = {}
        self.bin = _link(workspace, BIN_LINK, cache.bin)
        self.logs = _link(workspace, LOGS_LINK, cache.testlogs)

    def signatures(self, paths: Iterable[str]) -> dict[str, int]:
        """Those of our own files are from when they were placed: another command may have replaced them since."""
        return {path: self._signatures.get(path) or signature_of(path) for path in paths}

    def publish_files(self, built: Iterable[File], executable: File | None) -> list[str]:
        """Returns where the user finds them. A goal's `executable` has its usual path in any configuration."""
        paths = []
        for file in built:
            content = self._contents.of(file)
            path = _in_bin(file) if file is executable else _in_configuration(file)
            destination = f"{self._cache.bin}/{path}"
            paths.append(f"{self.bin}/{path}")
            with self._locked():
                self._remove_links_above(path)
                if isinstance(content, Blob):
                    self._place(content, destination)
                elif isinstance(content, Folder):
                    self._tree(destination).update(dict(content.files))
                elif isinstance(content, Member | Symlink):
                    _make_folder(os.path.dirname(destination))
                    files.remove(destination)
                    target = content.target if isinstance(content, Symlink) else self._contents.place_of(content)
                    os.symlink(target, destination)
                _link_plain_name(destination.removesuffix(path), path, file.owner)
                self._signatures[paths[-1]] = signature_of(destination)
        return paths

    def discard(self, unbuilt: Iterable[File]) -> None:
        """Removes what an earlier command built, which would pass for the output of an action that has failed."""
        with self._locked():
            for file in unbuilt:
                self._remove_links_above(path := _in_configuration(file))
                files.remove(f"{self._cache.bin}/{path}")

    def publish_runfiles(self, program: Executable, workspace_name: str) -> str:
        """Materialises a program's runfiles beside it, and returns their folder."""
        root = f"{self._cache.bin}/{_in_bin(program.executable)}.runfiles"
        with self._locked():
            self._remove_links_above(_in_bin(program.executable))
            self._tree(root).update(self._contents.layout(Inputs(EMPTY, (("", program.runfiles),))), [workspace_name])
        return root

    def clear_logs(self, test: Label, keep: Collection[str]) -> None:
        """Removes a test's logs, except the files that are about to be written anyway."""
        folder = f"{self._cache.testlogs}/{_log_folder(test)}"
        with self._locked(), suppress(FileNotFoundError, NotADirectoryError):
            for name in os.listdir(folder):
                if _OWN_LOG_ENTRY.fullmatch(name):
                    _prune(folder, name, keep)

    def publish_log(self, test: Label, name: str, blob: Blob) -> str:
        """Returns where the user finds it."""
        path = f"{_log_folder(test)}/{name}"
        with self._locked():
            self._place(blob, destination := f"{self._cache.testlogs}/{path}")
            _link_plain_name(f"{self._cache.testlogs}/", path, test)
            self._signatures[f"{self.logs}/{path}"] = signature_of(destination)
        return f"{self.logs}/{path}"

    def _locked(self) -> AbstractContextManager[None]:
        return files.flocked(self._cache.output_base, fcntl.LOCK_EX)

    def _remove_links_above(self, path: str) -> None:
        """An earlier command's link may lie where a folder is now needed, and may lead to the user's own files."""
        folder = self._cache.bin
        for name in path.split("/")[:-1]:
            if os.path.islink(folder := f"{folder}/{name}"):
                os.unlink(folder)

    def _tree(self, root: str) -> StagedTree:
        _make_folder(os.path.dirname(root))
        return StagedTree(root, self._cache.store, self._contents.stored, linked=False)

    def _place(self, blob: Blob, destination: str) -> None:
        with suppress(OSError):
            status = os.lstat(destination)
            if stat.S_ISDIR(status.st_mode):
                files.remove(destination)
            elif is_copy_of(blob, destination, status):
                return
        _make_folder(os.path.dirname(destination))
        # The lock makes a fixed name safe, and so the next copy clears what a killed one left.
        draft = f"{self._cache.output_base}/draft"
        files.remove(draft)
        self._cache.store.copy(self._contents.stored(blob), draft)
        os.replace(draft, destination)


def remove_links(workspace: str) -> None:
    for name in (BIN_LINK, LOGS_LINK):
        if os.path.islink(path := f"{workspace}/{name}"):
            os.unlink(path)


def _link(workspace: str, name: str, folder: str) -> str:
    """Returns the link, or the folder itself if the workspace is read-only or has a file of that name."""
    os.makedirs(folder, exist_ok=True)
    path = f"{workspace}/{name}"
    try:
        if os.path.lexists(path) and os.readlink(path) != folder:
            os.unlink(path)
        if not os.path.lexists(path):
            os.symlink(folder, path)
    except OSError:
        return folder
    return path


def _link_plain_name(top: str, path: str, owner: Label) -> None:
    """Release 0.1.0 named a repository's folder by its plain name. Of two that share it, the last built has it."""
    name = owner.repo_name
    if (plain := plain_name(name)) != name:
        link = f"{top}{path.partition('external/')[0]}external/{plain}"
        if not os.path.islink(link) or os.readlink(link) != name:
            files.remove(link)
            os.symlink(name, link)


def _prune(root: str, path: str, keep: Collection[str]) -> None:
    if path in keep:
        return
    whole, prefix = f"{root}/{path}", path + "/"
    inside = {name for name in keep if name.startswith(prefix)}
    if inside and stat.S_ISDIR(os.lstat(whole).st_mode):
        for name in os.listdir(whole):
            _prune(root, prefix + name, inside)
    else:
        files.remove(whole)


def _make_folder(path: str) -> None:
    """An output of an earlier command may be in the way, if a file has since become a folder."""
    if not os.path.isdir(path):
        _make_folder(os.path.dirname(path))
        with suppress(FileNotFoundError, IsADirectoryError, PermissionError):
            os.unlink(path)
        os.makedirs(path, exist_ok=True)


def _in_bin(file: File) -> str:
    return file.path if file.is_source else file.path.split("/", 3)[3]


def _in_configuration(file: File) -> str:
    """The files of the command line's own configuration lie at the top, and those of each other one in a folder."""
    _, marker, suffix = file.bin_folder.removesuffix("/bin").partition("-ST-")
    return f"_configurations/{suffix}/{_in_bin(file)}" if marker else _in_bin(file)


def _log_folder(test: Label) -> str:
    return join(test.workspace_root, test.path)
