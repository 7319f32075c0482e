"""Lists what every test of a project sees: all that git does not ignore, and what a build has left in its packages."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from minibuild.errors import BuildError
from minibuild.loading.labels import join
from minibuild.loading.root import OUTPUT_LINK_PREFIXES
from minibuild.loading.sources import FileKind, Sources

_TOOL_FILES = frozenset(
    (
        *(".git", ".hg", ".svn", ".jj", ".DS_Store", ".coverage", ".eggs", ".direnv", ".pixi", ".nox", ".tox"),
        *("__pycache__", ".hypothesis", ".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache"),
    )
)
"""No test sees these, whatever git says."""
_UNICODE_TABLES = ".hypothesis/unicode_data"
"""The one exception: Hypothesis takes seconds to make these, in each test that lacks them."""
_EXTENSION_ENDINGS = (".so", ".dylib")
# Hooks set these, and they would point git at the wrong repository or index.
PER_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")


class Snapshot(NamedTuple):
    """Paths are relative to the project's root."""

    files: tuple[str, ...]
    links: Mapping[str, str] = {}
    """The symbolic links that stay inside the snapshot, with their targets."""
    empty_folders: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    """What else the checkout has, apart from environments and caches. A folder ends in a slash."""
    built: tuple[str, ...] = ()
    """The files and folders in it that git ignores."""


def take_snapshot(root: str, sources: Sources, environ: Mapping[str, str]) -> Snapshot:
    return _Walk(root, sources, environ).run()


class _Walk:
    def __init__(self, root: str, sources: Sources, environ: Mapping[str, str]) -> None:
        self._root = root
        self._sources = sources
        self._environ = {name: value for name, value in environ.items() if name not in PER_REPOSITORY_VARIABLES}
        self._ignored: set[str] = set()
        self._has_git = False
        self._files: list[str] = []
        self._links: dict[str, str] = {}
        self._folders: list[str] = []
        self._left_out: list[str] = []

    def run(self) -> Snapshot:
        pending = [("", False)]
        if self._sources.kind(f"{self._root}/{_UNICODE_TABLES}") is FileKind.FOLDER:
            self._ignored.add(_UNICODE_TABLES)
            pending.append((_UNICODE_TABLES, True))
        while pending:
            pending += self._visit(*pending.pop())
        present = {*self._files, *self._folders}
        links = {path: target for path in sorted(self._links) if (target := self._target_inside(path, present))}
        for path in self._links.keys() - links.keys():
            # A folder elsewhere may hold any amount of data.
            kind = self._sources.kind(f"{self._root}/{path}")
            self._files.append(path) if kind is FileKind.FILE else self._left_out.append(f"{path}/")
        filled = {path.rpartition("/")[0] for path in (*self._files, *links, *self._folders)}
        empty = tuple(sorted(folder for folder in self._folders if folder not in filled))
        built = tuple(sorted(present & self._ignored))
        return Snapshot(tuple(sorted(self._files)), links, empty, tuple(sorted(self._left_out)), built)

    def _visit(self, folder: str, in_package: bool) -> list[tuple[str, bool]]:
        """Returns the subfolders to visit, each with whether it lies in a Python package."""
        absolute = f"{self._root}/{folder}".removesuffix("/")
        listing, links = self._sources.listing(absolute), self._sources.links(absolute)
        if not folder or ".git" in listing:
            self._ask_git(folder)
        if ".gitignore" in listing:
            self._depend_on(f"{absolute}/.gitignore")
        self._folders.append(folder)
        in_package |= bool(folder) and "__init__.py" in listing
        subfolders = []
        for name in listing.keys() | links.keys():
            path, is_folder = join(folder, name), listing.get(name) not in (None, FileKind.FILE)
            if name in _TOOL_FILES or (not folder and name in links and name.startswith(OUTPUT_LINK_PREFIXES)):
                continue
            if is_folder and self._is_environment_or_cache(path):
                continue
            if path in self._ignored and not in_package and not name.endswith(_EXTENSION_ENDINGS):
                self._left_out.append(path + "/" * is_folder)
            elif name in links:
                self._links[path] = links[name]
            elif is_folder:
                subfolders.append((path, in_package))
            else:
                self._files.append(path)
        return subfolders

    def _is_environment_or_cache(self, folder: str) -> bool:
        """A test's fixture may look like one, but has no interpreter, and git does not ignore it."""
        absolute = f"{self._root}/{folder}"
        if os.path.isfile(f"{absolute}/bin/python"):
            return any(os.path.exists(f"{absolute}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
        is_cache = folder.endswith("node_modules") or os.path.isfile(f"{absolute}/CACHEDIR.TAG")
        return is_cache and (folder in self._ignored or not self._has_git)

    def _target_inside(self, link: str, present: set[str]) -> str | None:
        """Returns what the link says in the snapshot, or None if it leads out. One that dangles does so there too."""
        target, folder = self._links[link], os.path.dirname(link)
        if self._sources.kind(f"{self._root}/{link}") is None:
            return target
        real = os.path.relpath(os.path.realpath(f"{self._root}/{link}"), os.path.realpath(self._root))
        if real not in present and real != ".":
            return None
        # The snapshot lies elsewhere, so a way that leaves the root does not come back.
        leaves_root = os.path.normpath(os.path.join(folder, target)).partition("/")[0] in ("", "..")
        return os.path.relpath(f"/{real}", f"/{folder}") if leaves_root else target

    def _ask_git(self, folder: str) -> None:
        """Notes what git ignores in a checkout or a submodule."""
        absolute = os.path.join(self._root, folder)
        places = self._git(absolute, "rev-parse", "--show-cdup", "--git-path", "index", "--git-path", "info/exclude")
        if places is None:
            return
        to_top, *deciding = places.removesuffix("\n").split("\n")
        deciding += (f"{'../' * depth}.gitignore" for depth in range(1, to_top.count("/") + 1))
        for path in (*deciding, self._users_ignore_file(absolute)):
            self._depend_on(os.path.normpath(os.path.join(absolute, path)))
        listed = self._git(absolute, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        ignored = [path.removesuffix("/") for path in (listed or "").split("\0") if path]
        # A project inside an ignored folder, such as an unpacked archive, is no part of that checkout.
        if listed is not None and "." not in ignored:
            self._has_git = True
            self._ignored.update(join(folder, path) for path in ignored)

    def _users_ignore_file(self, checkout: str) -> str:
        settings = self._environ.get("XDG_CONFIG_HOME") or f"{self._environ.get('HOME', '')}/.config"
        named = self._git(checkout, "config", "--path", "core.excludesFile") or ""
        return named.removesuffix("\n") or f"{settings}/git/ignore"

    def _depend_on(self, path: str) -> None:
        with suppress(BuildError):
            if self._sources.is_file(path):
                self._sources.read(path, path)

    def _git(self, folder: str, *arguments: str) -> str | None:
        command = ["git", "-C", folder, "-c", "core.fsmonitor=false", *arguments]
        with suppress(OSError, subprocess.CalledProcessError):
            pipes = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            return os.fsdecode(subprocess.check_output(command, env=self._environ, **pipes))  # type: ignore[call-overload]
        return None
