"""Finds the cache folder, and names its parts. docs/reference/cache.md describes the format."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress

from minibuild.cache import temporaries
from minibuild.cache.digest import Digest, hash_value
from minibuild.cache.disk_space import is_writable
from minibuild.cache.records import Records
from minibuild.cache.results import MirroredResults, Results
from minibuild.errors import MachineError

FORMAT_VERSION = 1


def default_folder(environ: Mapping[str, str]) -> str:
    if chosen := environ.get("MINIBUILD_CACHE"):
        return os.path.abspath(chosen)
    # Importing platformdirs takes a seventh of a cached command's time, so a cache in the usual place is simply used.
    usual = os.path.join(environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "minibuild")
    if os.path.isabs(usual) and (environ.get("XDG_CACHE_HOME") or os.path.isdir(usual)):
        return usual
    from platformdirs import user_cache_dir

    try:
        return user_cache_dir("minibuild")
    except RuntimeError:  # The user has no home, as is common in containers. `usable_folder` finds a substitute.
        return "/.cache/minibuild"


def usable_folder(environ: Mapping[str, str], warn: Callable[[str], None]) -> str:
    """Returns a substitute if the cache cannot be written. It holds logs and programs, so it outlasts the command."""
    wanted = default_folder(environ)
    if is_writable(versioned(wanted)):
        return wanted
    spare = f"{temporaries.parent()}/minibuild-cache-{os.geteuid()}"
    hint = "make it writable, or set MINIBUILD_CACHE to another folder"
    with suppress(OSError):
        os.makedirs(spare, 0o700, exist_ok=True)
        status = os.lstat(spare)
        # Anyone could have made a folder of this name, and put passes in it.
        if stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid() and not status.st_mode & 0o077:
            warn(f"cannot write to the cache {wanted}, so {spare} stands in for it\n  {hint}")
            return spare
    raise MachineError(f"cannot write to the cache {wanted}", hint=hint)


def versioned(folder: str) -> str:
    return f"{os.path.realpath(folder)}/v{FORMAT_VERSION}"


def disk_cache_root(typed: str, workspace: str) -> str:
    """As in Bazel, a relative path starts from the workspace. Bazel may be using the same folder."""
    return versioned(os.path.join(workspace, os.path.expanduser(typed), "minibuild"))


class Cache:
    """The cache as one workspace uses it. All but `output_base` is shared with the user's other checkouts."""

    def __init__(self, folder: str, workspace: str, disk_cache: str, warn: Callable[[str], None]) -> None:
        self.folder = os.path.realpath(folder)
        self.root = root = versioned(folder)
        self.results = (
            MirroredResults(root, disk_cache_root(disk_cache, workspace), warn) if disk_cache else Results(root)
        )
        self.store = self.results.store
        self.pins = self.results.pins
        self.memos = Records(f"{self.root}/memos", self.pins)
        """Records that only save time: compiled Starlark, file digests, the answers of probes."""
        self.history = Records(f"{self.root}/history")
        self.runtimes = f"{self.root}/runtimes"
        self.venvs = f"{self.root}/venvs"
        self.environments = f"{self.root}/environments"
        self.bytecode = f"{self.root}/bytecode"
        self.repositories = f"{self.root}/repositories"
        self.output_base = f"{self.root}/workspaces/{hash_value(workspace)[:16]}"
        self.bin = f"{self.output_base}/bin"
        self.testlogs = f"{self.output_base}/testlogs"
        self.slots = f"{self.output_base}/slots"
        self._workspace = workspace
        self.pins.pin(self.output_base)

    def workspace_key(self, *subject: object) -> Digest:
        """The key of a record that concerns this checkout alone."""
        return hash_value((self._workspace, subject))
