"""What users find after a command: built files under minibuild-bin, and logs under minibuild-testlogs."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress

from minibuild.analysis.actions import Executable, File, Inputs
from minibuild.analysis.depsets import EMPTY
from minibuild.analysis.installations import Member
from minibuild.cache import files
from minibuild.cache.digest import Blob
from minibuild.cache.layout import Cache
from minibuild.execution.inputs.contents import Contents, Folder
from minibuild.execution.inputs.trees import Tree, is_copy_of
from minibuild.loading.labels import Label, join
from minibuild.loading.root import BIN_LINK, LOGS_LINK

# The folder of one test may also hold the folders of others, as //a:b and //a/b:c show. Only these names are its own.
_OWN_LOG_ENTRY = re.compile(
    r"test\.(log|xml|outputs|warnings|coverage)|test_attempts|(shard|run)_\d+_of_\d+(_run_\d+_of_\d+)?"
)


class Outputs:
    def __init__(self, workspace: str, cache: Cache, contents: Contents) -> None:
        self._cache = cache
        self._contents = contents
        self.bin = _link(workspace, BIN_LINK, cache.bin)
        self.logs = _link(workspace, LOGS_LINK, cache.testlogs)

    def path_of(self, file: File) -> str:
        return f"{self.bin}/{_in_bin(file)}"

    def publish_files(self, built: Iterable[File]) -> None:
        for file in built:
            content = self._contents.of(file)
            destination = f"{self._cache.bin}/{_in_bin(file)}"
            if isinstance(content, Blob):
                self._place(content, destination)
            elif isinstance(content, Folder):
                self._tree(destination).update(dict(content.files))
            elif isinstance(content, Member):
                _make_folder(os.path.dirname(destination))
                files.remove(destination)
                os.symlink(self._contents.place_of(content), destination)

    def publish_runfiles(self, program: Executable, workspace_name: str) -> str:
        """Lays a program's runfiles beside it, and returns their folder."""
        root = f"{self._cache.bin}/{_in_bin(program.executable)}.runfiles"
        with files.locked(f"{self._cache.output_base}/bin.lock"):
            self._tree(root).update(self._contents.layout(Inputs(EMPTY, (("", program.runfiles),))), [workspace_name])
        return root

    def clear_logs(self, test: Label, keep: Collection[str]) -> None:
        """Removes a test's logs, except the files that are about to be written anyway."""
        folder = f"{self._cache.testlogs}/{_log_folder(test)}"
        with suppress(FileNotFoundError, NotADirectoryError):
            for name in os.listdir(folder):
                if _OWN_LOG_ENTRY.fullmatch(name):
                    _prune(folder, name, keep)

    def publish_log(self, test: Label, name: str, blob: Blob) -> str:
        """Returns where the user finds it."""
        path = f"{_log_folder(test)}/{name}"
        self._place(blob, f"{self._cache.testlogs}/{path}")
        return f"{self.logs}/{path}"

    def _tree(self, root: str) -> Tree:
        _make_folder(os.path.dirname(root))
        return Tree(root, self._cache.store, self._contents.stored, linked=False)

    def _place(self, blob: Blob, destination: str) -> None:
        with suppress(OSError):
            status = os.lstat(destination)
            if stat.S_ISDIR(status.st_mode):
                files.remove(destination)
            elif is_copy_of(blob, destination, status):
                return
        _make_folder(os.path.dirname(destination))
        temporary = files.temporary_beside(destination)
        self._cache.store.copy(self._contents.stored(blob), temporary)
        os.replace(temporary, destination)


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


def _log_folder(test: Label) -> str:
    return join(test.workspace_root, test.path)
