"""--watch: runs a command again whenever something that it depends on has changed.

The file system's events only wake the loop. What decides is the content of the files that were read, and the command's
outline. So a save that changes nothing, an editor's passing files and the command's own logs start no run, and an edit
made during a run is not missed.
"""

from __future__ import annotations

import gc
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

import watchfiles

from minibuild.cli.options.config import FILE_NAME
from minibuild.cli.options.parser import Arguments
from minibuild.cli.session import Session
from minibuild.cli.watch.outline import Outline, draw_outline
from minibuild.errors import BuildError, ExitCode, MinibuildError, UsageError
from minibuild.loading.root import find_root
from minibuild.loading.sources import Seen, Sources
from minibuild.report.console import Console

_QUIET_MILLISECONDS = 50
_POLL_MILLISECONDS = 1000
"""Also covers the moment before the watch begins, and file systems that send no events."""
_REPORT_FLAGS = ("junit_xml", "json_report", "html_report", "trace", "coverage_output", "coverage_html")


def watch(arguments: Arguments, console: Console, run: Callable[[Session], int]) -> int:
    root, first = find_root(os.getcwd()), True
    try:
        while True:
            basis = _Basis(arguments, console, root)
            session = None
            try:
                arguments = arguments if first else arguments.again()
                with Session(arguments, console, os.environ) as session:
                    if run(session) == ExitCode.INTERRUPTED:
                        return ExitCode.INTERRUPTED
            except MinibuildError as error:
                if first and isinstance(error, UsageError) and not error.location:
                    raise  # No edit mends the command line.
                console.error(error)
                if error.location:
                    basis.add_files([os.path.join(root, error.location.file)])
            basis.complete(arguments, session)
            gc.collect()  # The collector is set for a command that ends soon.
            console.message(f"{console.paint('INFO:', 'green')} Watching for changes. Ctrl-C ends this.")
            basis.await_change()
            console.message("")
            first = False
    except KeyboardInterrupt:
        console.message("")
        return ExitCode.INTERRUPTED


class _Basis:
    """What one run rests on. It is begun before the run, and completed after it."""

    def __init__(self, arguments: Arguments, console: Console, root: str) -> None:
        self._arguments = arguments
        self._console = console
        self._began = time.time_ns()
        self._folders: Seen = {}
        self._files: Seen = {}
        self._outline: Outline | None = None
        self._executables: set[str] = set()
        self._outdated = False
        self._root = root
        self._always = [f"{root}/.bazelrc", f"{root}/{FILE_NAME}"]
        self.add_files([*self._always, *arguments.settings_files, arguments.options.target_pattern_file or ""])

    def add_files(self, paths: Iterable[str]) -> None:
        """Takes those that are not yet known as they are now."""
        sources = Sources()
        for path in filter(None, paths):
            if (path := os.path.abspath(path)) not in self._files:
                with suppress(BuildError):
                    sources.read(path, path)
        self._files |= sources.observations()[1]

    def complete(self, arguments: Arguments, session: Session | None) -> None:
        self._arguments = arguments
        self._files = (session.footprint() if session else {}) | self._files
        self._outline = self._draw_outline()
        # The run may have stopped before it came to these, or they may have appeared since it looked.
        unread = self._outline.files - self._files.keys()
        self.add_files(unread)
        self._files = {path: seen for path, seen in self._files.items() if not self._is_report(path)}
        self._executables = self._find_executables()
        self._outdated = any(_changed_since(path, self._began) for path in unread)

    def await_change(self) -> None:
        options = {"step": _QUIET_MILLISECONDS, "rust_timeout": _POLL_MILLISECONDS, "yield_on_timeout": True}
        while not self._outdated and self._holds():
            folders = self._folders_to_watch()
            try:
                for _ in watchfiles.watch(*folders, watch_filter=None, recursive=False, **options):  # type: ignore[arg-type]
                    if not self._holds():
                        return
                    if self._folders_to_watch() != folders:
                        break
            except (OSError, RuntimeError):  # A folder has just gone, or the system has no more watches to give.
                time.sleep(_POLL_MILLISECONDS / 1000)

    def _holds(self) -> bool:
        files = Sources().confirm(({}, self._files))
        if files is None or self._find_executables() != self._executables:
            return False
        self._files = files[1]
        if folders := Sources().confirm((self._folders, {})):
            self._folders = folders[0]
            return True
        return self._draw_outline() == self._outline

    def _draw_outline(self) -> Outline:
        """Also notes the listings that it rests on."""
        sources = Sources()
        with suppress(BuildError):
            sources.listing(self._root)  # Where settings would appear.
        targets, files = draw_outline(self._arguments, self._console, sources)
        self._folders = sources.observations()[0]
        files |= set(filter(os.path.isfile, self._always))
        return Outline(targets, frozenset(os.path.abspath(path) for path in files if not self._is_report(path)))

    def _is_report(self, path: str) -> bool:
        """A glob may match the command's own reports, and each run would then start the next."""
        reports = filter(None, (getattr(self._arguments.options, flag) for flag in _REPORT_FLAGS))
        return any(f"{path}/".startswith(f"{os.path.abspath(report)}/") for report in reports)

    def _find_executables(self) -> set[str]:
        return {path for path in self._files if os.access(path, os.X_OK)}

    def _folders_to_watch(self) -> set[str]:
        return set(filter(os.path.isdir, {*self._folders, *map(os.path.dirname, self._files)}))


def _changed_since(path: str, nanoseconds: int) -> bool:
    try:
        return nanoseconds <= os.stat(path).st_ctime_ns <= time.time_ns()
    except OSError:
        return True
