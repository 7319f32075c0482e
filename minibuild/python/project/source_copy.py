"""The copy of a project that its build runs in, so that the checkout is never written to."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from contextlib import suppress

from minibuild.cache import files
from minibuild.cache.digest import hash_file
from minibuild.cache.integrity import LONG_AGO_NS
from minibuild.cache.signatures import stamp
from minibuild.python.folders import contains
from minibuild.python.project.declarations import DECLARING_FILES, text_of

_LEFTOVERS = re.compile(r"(^|/)(\.[^/]*|__pycache__|node_modules|[^/]*\.(egg|dist)-info)(/|$)")
_BUILD_FOLDERS = ("build", "dist", "target", "_skbuild")
_NEVER_BUILT = ("test/", "tests/", "testing/", "doc/", "docs/", ".")


def git(folder: str, environ: Mapping[str, str], *arguments: str) -> str:
    """Returns nothing if git fails or is missing."""
    with suppress(OSError):
        command, env = ["git", "-C", folder, *arguments], without_repository(environ)
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        return "" if done.returncode else os.fsdecode(done.stdout).rstrip("\n")
    return ""


def without_repository(environ: Mapping[str, str]) -> dict[str, str]:
    """In a git hook these variables name the user's repository, which git would then write to."""
    bound = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
    return {name: value for name, value in environ.items() if name not in bound}


class SourceCopy:
    def __init__(self, root: str, folder: str, with_history: bool, environ: Mapping[str, str]) -> None:
        self._original = root
        self._top = folder
        self._environ = environ
        self._repository = git(root, environ, "rev-parse", "--show-toplevel") if with_history else ""
        inside = os.path.relpath(os.path.realpath(root), self._repository) if self._repository else "."
        self.root = os.path.normpath(f"{folder}/{inside}")
        self._stamps: dict[str, str] = {}
        self._digests: dict[str, str] = {}
        self._shows_reads = False

    def fill(self, listing: Iterable[str]) -> None:
        if self._repository:
            self._borrow_history()
        os.makedirs(self.root, exist_ok=True)
        # Libraries often have git ignore their lock.
        for path in dict.fromkeys([*listing, *DECLARING_FILES]):
            self._stamps[path] = stamp(f"{self._original}/{path}")
            if ".egg-info/" not in path:  # It would stand in for what the build is to find out.
                self._copy(path)
        self._shows_reads = _keeps_access_times(f"{self._top}.probe")

    def differs_from_checkout(self, paths: Iterable[str]) -> bool:
        return any(stamp(f"{self._original}/{path}") != self._stamps[path] for path in paths if path in self._stamps)

    def read(self) -> list[str]:
        """Returns the files that were read since they were copied, or else those that may have been."""
        if not self._shows_reads:
            return [path for path in self._digests if not path.startswith(_NEVER_BUILT)]
        return [path for path in self._digests if _times(f"{self.root}/{path}") != (LONG_AGO_NS, LONG_AGO_NS)]

    def helpers(self) -> list[str]:
        """Returns the modules outside any package that the build imported, as their bytecode shows."""
        found = (re.fullmatch(r"(.*/|)__pycache__/([^.]+)\..*", path) for path, _ in files.walk(self.root))
        return [f"{each[1]}{each[2]}.py" for each in found if each and f"{each[1]}__init__.py" not in self._digests]

    def generated(self) -> list[str]:
        """Returns the files that the build has added or changed, less its scratch files."""
        projects = {os.path.dirname(path) for path in self._digests if path.endswith(("pyproject.toml", "setup.py"))}
        scratch = tuple(os.path.join(project, name, "") for project in projects for name in _BUILD_FOLDERS)
        return sorted(
            path
            for path, entry in files.walk(self.root)
            if entry.is_file() and entry.stat().st_mtime_ns != LONG_AGO_NS and path not in DECLARING_FILES
            if not (_LEFTOVERS.search(path) or path.startswith(scratch))
            if path not in self._digests or hash_file(entry.path) != self._digests[path]
        )

    def _copy(self, path: str) -> None:
        source, target = f"{self._original}/{path}", f"{self.root}/{path}"
        if os.path.isfile(source) and os.access(source, os.R_OK):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if path in DECLARING_FILES and path != "setup.py":  # Not every backend takes a byte order mark.
                files.write_atomically(target, text_of(self._original, path).encode(errors="surrogateescape"))
            else:
                shutil.copyfile(source, target)
            os.chmod(target, 0o755 if os.stat(source).st_mode & 0o100 else 0o644)
            self._digests[path] = hash_file(target)
            os.utime(target, ns=(LONG_AGO_NS, LONG_AGO_NS))
        elif os.path.isdir(source) and contains(top := os.path.realpath(self._original), os.path.realpath(source)):
            os.makedirs(os.path.dirname(target), exist_ok=True)
            if os.path.islink(source) and not os.path.lexists(target):
                os.symlink(self.root + os.path.realpath(source)[len(top) :], target)

    def _borrow_history(self) -> None:
        """git takes every file for unchanged, so that it reads none, and an edit does not alter the version."""
        git("/", self._environ, "clone", "--quiet", "--shared", "--no-checkout", self._repository, self._top)
        if os.path.isdir(f"{self._top}/.git"):
            git(self._top, self._environ, "read-tree", "HEAD")
            tracked = git(self._top, self._environ, "ls-files", "-z").split("\0")[:-1]
            for start in range(0, len(tracked), 500):
                git(self._top, self._environ, "update-index", "--assume-unchanged", "--", *tracked[start : start + 500])


def _times(path: str) -> tuple[int, int] | None:
    with suppress(OSError):
        return (status := os.stat(path)).st_atime_ns, status.st_mtime_ns
    return None


def _keeps_access_times(probe: str) -> bool:
    files.write_atomically(probe, b"probe")
    os.utime(probe, ns=(LONG_AGO_NS, LONG_AGO_NS))
    files.read(probe)
    moved = os.stat(probe).st_atime_ns != LONG_AGO_NS
    os.unlink(probe)
    return moved
