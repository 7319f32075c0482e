"""From the call that declares a repository to the folder that holds its files, on this disk or fetched."""

from __future__ import annotations

import copy
import os
from collections.abc import Callable, Mapping
from typing import NamedTuple

from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Call, Host
from minibuild.loading.labels import Label
from minibuild.loading.opaque import Opaque, require_known
from minibuild.loading.overrides import LoadingSettings
from minibuild.loading.repository import Provenance, Repository
from minibuild.loading.sources import Sources
from minibuild.loading.unsupported import Unsupported

LOCAL_KINDS = ("local_repository", "new_local_repository")
_FETCHED_KINDS = ("git_repository", "http_archive", "http_file", "http_jar", "new_git_repository")


class RepositoryRoot(NamedTuple):
    root: str
    provenance: Provenance
    overlay: Mapping[str, str]


class Folders:
    def __init__(
        self,
        settings: LoadingSettings,
        sources: Sources,
        repository: Callable[[str], Repository],
        inform: Callable[[str], None],
    ) -> None:
        self._settings = settings
        self._sources = sources
        self._repository = repository
        self._inform = inform
        self._failures: dict[tuple[str, Location], BuildError] = {}
        """A repository is tried once in a command, however many files need it: each try may wait for a timeout."""

    def find(self, call: Call) -> RepositoryRoot | None:
        """Returns None for a kind of repository that is not made of files from somewhere."""
        if not has_files(call):
            return None
        require_known(call.attrs)
        if call.rule is None and call.kind in LOCAL_KINDS:
            return self._local(call)
        key = (str(call.attrs["name"]), call.location)  # Two modules may each have one of this name.
        if earlier := self._failures.get(key):
            raise copy.copy(earlier)
        try:
            return self._fetched(call)
        except Unsupported:
            raise  # What it lacks may be declared further down in WORKSPACE.
        except BuildError as error:
            self._failures[key] = copy.copy(error)
            raise

    @property
    def host(self) -> Host:
        settings = self._settings
        settings.pin(settings.repositories_folder)  # Which of them is ours is not known yet.
        return Host(
            settings.repositories_folder,
            settings.root,
            settings.environ,
            settings.downloads,
            self._path_of,
            lambda path: self._sources.read(path, path),
            self._inform,
            settings.fetching,
        )

    def _fetched(self, call: Call) -> RepositoryRoot:
        from minibuild.loading.fetching import materialise

        self._settings.pin(root := materialise(call, self.host))
        return RepositoryRoot(root, Provenance.FETCHED, {})

    def _local(self, call: Call) -> RepositoryRoot:
        path = call.attrs.get("path")
        if not isinstance(path, str):
            raise BuildError(f"{call.kind} needs a path, which is a string", call.location)
        root = existing(os.path.normpath(os.path.join(self._settings.root, path)), call.location)
        if call.kind != "new_local_repository":
            return RepositoryRoot(root, Provenance.LOCAL, {})
        file, content = call.attrs.get("build_file"), call.attrs.get("build_file_content")
        if (file is None) == (content is None):
            raise BuildError(f"{call.kind} needs either build_file or build_file_content", call.location)
        if file is not None:
            label = call.label(file)
            content = self._sources.read_text(self._path_of(label), self._repository(label.repo_name).shown(label.path))
        return RepositoryRoot(root, Provenance.LOCAL, {"BUILD.bazel": str(content)})

    def _path_of(self, label: Label) -> str:
        return self._repository(label.repo_name).absolute(label.path)


def has_files(call: Call) -> bool:
    return call.kind in LOCAL_KINDS + _FETCHED_KINDS if call.rule is None else not isinstance(call.rule, Opaque)


def existing(folder: str, location: Location) -> str:
    if not os.path.isdir(folder):
        raise BuildError(f"the repository's folder {folder} does not exist", location)
    return folder
