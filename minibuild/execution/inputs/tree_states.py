"""What a process would find at each path of its tree, as text that a key can hold.

A file counts by its content even if it was only examined, since its time follows from that. A folder counts by its
names and their kinds, as a listing shows them. That also covers those that were looked for in vain.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from minibuild.actions.artifacts import Inputs
from minibuild.cache.digest import Blob
from minibuild.execution.inputs.contents import Contents, spelled
from minibuild.execution.inputs.trees import files_and_folders

_ABSENT = "\0"
_FOLDER, _LINK = "/", "//"
"""What follows such a name in the state of its folder."""


class TreeStates:
    def __init__(self, inputs: Inputs, contents: Contents, workspace: str) -> None:
        """`workspace` is the folder of the main repository in the tree."""
        self.installations: list[object] = []
        """They lie outside the tree, so what is read of them is not observed."""
        self._workspace = workspace
        self._entries, folders = files_and_folders(contents.layout(inputs, self.installations), [workspace])
        self._names: dict[str, list[str]] = {folder: [] for folder in ("", *folders)}
        endings = {path: "" if isinstance(entry, Blob) else _LINK for path, entry in self._entries.items()}
        for path, ending in (endings | dict.fromkeys(folders, _FOLDER)).items():
            folder, _, name = path.rpartition("/")
            self._names[folder].append(name + ending)

    def of(self, paths: Iterable[str]) -> dict[str, str]:
        """A folder's path ends in a slash."""
        return {path: self._state(path) for path in paths}

    def differences(self, earlier: Mapping[str, str]) -> list[str]:
        found = set()
        for path, old in earlier.items():
            if (new := self._state(path)) in (old, _ABSENT):  # The folder above tells of what is gone.
                continue
            if _is_folder(path):
                before, now = ({name.removesuffix(_LINK): name for name in each.split("\0")} for each in (old, new))
                for name, _ in before.items() ^ now.items():
                    verb = "was removed" if name not in now else "changed" if name in before else "was added"
                    found |= {(path + name, verb)} if name else set()
            else:
                found.add((path, "changed"))
        return [f"{path.removeprefix(self._workspace + '/')} {verb}" for path, verb in sorted(found)]

    def _state(self, path: str) -> str:
        if _is_folder(path):
            names = self._names.get(path[:-1])
            return _ABSENT if names is None else "\0".join(sorted(names))
        entry = self._entries.get(path)
        return _ABSENT if entry is None else spelled(entry) if isinstance(entry, Blob) else f"link to {entry}"


def _is_folder(path: str) -> bool:
    return not path or path.endswith("/")
