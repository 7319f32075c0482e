"""--watch: runs a command again whenever something that it read has changed.

The file system's events only wake the loop. What decides is the content, so a save that changes nothing, an editor's
passing files and the command's own logs start no run, and an edit made during a run is not missed.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress

import watchfiles

from minibuild.cli.parser import Arguments
from minibuild.cli.session import Session
from minibuild.errors import BuildError, ExitCode, MinibuildError
from minibuild.loading.sources import Seen, Sources
from minibuild.report.console import Console

_QUIET_MILLISECONDS = 50
_POLL_MILLISECONDS = 1000
"""Also covers the moment before the watch begins, and file systems that send no events."""


def watch(arguments: Arguments, console: Console, run: Callable[[Session], int]) -> int:
    folders: Seen = {}
    files: Seen = {}
    again = False
    while True:
        session, settings = None, Sources()
        for path in arguments.settings_files:
            with suppress(BuildError):
                settings.read(path, path)
        try:
            arguments = arguments.again() if again else arguments
            with Session(arguments, console, os.environ) as session:
                if run(session) == ExitCode.INTERRUPTED:
                    return ExitCode.INTERRUPTED
        except MinibuildError as error:
            if not again and not isinstance(error, BuildError):
                raise
            console.error(error)
        if session:
            folders, files = session.footprint()
            settings.listing(session.root)  # Where .bazelrc and minibuild.toml would appear.
        else:
            folders, files = _as_they_are(folders, files)
        folders, files = folders | settings.observations()[0], files | settings.observations()[1]
        console.message(f"{console.paint('INFO:', 'green')} Watching for changes. Ctrl-C ends this.")
        _await_change(folders, files)
        console.message("")
        again = True


def _as_they_are(folders: Seen, files: Seen) -> tuple[Seen, Seen]:
    sources = Sources()
    for folder in folders:
        with suppress(BuildError):
            sources.listing(folder)
    for path in files:
        with suppress(BuildError):
            sources.read(path, path)
    return sources.observations()


def _await_change(folders: Seen, files: Seen) -> None:
    seen = Sources().confirm((folders, files))
    while seen:
        watched = sorted(filter(os.path.isdir, {*folders, *(os.path.dirname(path) or "." for path in files)}))
        options = {"step": _QUIET_MILLISECONDS, "rust_timeout": _POLL_MILLISECONDS, "yield_on_timeout": True}
        try:
            for _ in watchfiles.watch(*watched, watch_filter=None, recursive=False, **options):  # type: ignore[arg-type]
                if not (now := Sources().confirm(seen)):
                    return
                seen = now
        except OSError:  # A folder has just gone, or the system has no more watches to give.
            time.sleep(_POLL_MILLISECONDS / 1000)
            seen = Sources().confirm(seen)
