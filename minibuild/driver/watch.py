"""--watch: waits until something that a command depended on has changed.

The file system's events only wake the loop. What decides is the build state's own comparison, so a save that changes
nothing, an editor's passing files and the command's own logs start no run, and an edit made during a run is not missed.
"""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

import watchfiles

from minibuild.driver.state import Footprint
from minibuild.loading.overrides import LoadingSettings
from minibuild.loading.sources import FileChanges, FileTable, Sources

_QUIET_MILLISECONDS = 50
_POLL_MILLISECONDS = 1000
"""Also covers the moment before the watch begins, and file systems that send no events."""


def await_change(footprint: Footprint, settings: LoadingSettings, reports: Sequence[str]) -> None:
    """A glob may match the command's own `reports`, and each run would then start the next, so these do not count."""
    table = footprint.table
    own = tuple(f"{os.path.abspath(path)}/" for path in reports)

    def has_changed() -> bool:
        nonlocal table
        sources = Sources()
        contents, entries = sources.compare(table)
        changes = FileChanges(
            [path for path in contents if not f"{path}/".startswith(own)],
            {path: is_folder for path, is_folder in entries.items() if not f"{path}/".startswith(own)},
        )
        seeds = footprint.graph.seeds(changes, sources, settings)
        table = sources.table()
        return any(seeds)

    options = {"step": _QUIET_MILLISECONDS, "rust_timeout": _POLL_MILLISECONDS, "yield_on_timeout": True}
    while not has_changed():
        folders = _folders_of(table)
        try:
            for _ in watchfiles.watch(*folders, watch_filter=None, recursive=False, **options):  # type: ignore[arg-type]
                if has_changed():
                    return
                if _folders_of(table) != folders:
                    break
        except (OSError, RuntimeError):  # A folder has just gone, or the system has no more watches to give.
            time.sleep(_POLL_MILLISECONDS / 1000)


def _folders_of(table: FileTable) -> set[str]:
    return set(filter(os.path.isdir, {*table.folders, *map(os.path.dirname, table.files)}))
