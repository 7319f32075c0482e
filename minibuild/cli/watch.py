"""--watch: runs a command again and again, each time with its settings read anew."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable
from contextlib import suppress

from minibuild.cli.options.config import FILE_NAME, PROJECT_FILE
from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import Listeners, open_command
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.graph import Graph
from minibuild.driver.state import BuildState, Footprint
from minibuild.driver.watch import await_change
from minibuild.errors import BuildError, ExitCode, MinibuildError, UsageError
from minibuild.loading.overrides import LoadingSettings
from minibuild.loading.root import find_root
from minibuild.loading.sources import Sources
from minibuild.report.console import Console
from minibuild.starlark.mutability import forget_frozen_values

Round = Callable[[Arguments, CommandEnvironment, Listeners, BuildState], int]

_REPORT_FLAGS = ("junit_xml", "json_report", "html_report", "trace", "coverage_output", "coverage_html")


def watch(arguments: Arguments, console: Console, run: Round) -> int:
    root, first = find_root(), True
    try:
        while True:
            settings_files, loading, state = Sources(), LoadingSettings(root), None
            _read(
                settings_files,
                f"{root}/.bazelrc",
                f"{root}/{FILE_NAME}",
                f"{root}/{PROJECT_FILE}",
                *arguments.settings_files,
            )
            _read(settings_files, arguments.options.target_pattern_file or "")
            try:
                arguments = arguments if first else arguments.again()
                _read(settings_files, *arguments.settings_files)
                command, listeners = open_command(arguments, console)
                with command:
                    loading, state = command.settings.loading, BuildState(command)
                    if run(arguments, command, listeners, state) == ExitCode.INTERRUPTED:
                        return ExitCode.INTERRUPTED
            except MinibuildError as error:
                if first and isinstance(error, UsageError) and not error.location:
                    raise  # No edit mends the command line.
                console.error(error)
                if error.location and not state:
                    _read(settings_files, os.path.join(root, error.location.file))
            table, graph = state.footprint() if state else (Sources().table(), Graph())
            graph.add(settings_files.dependencies, set())
            footprint = Footprint(table.merged(settings_files.table()), graph)
            command = listeners = state = None  # type: ignore[assignment]
            forget_frozen_values()
            gc.collect()  # The collector is set for a command that ends soon.
            console.message(f"{console.paint('INFO:', 'green')} Watching for changes. Ctrl-C ends this.")
            await_change(
                footprint, loading, [path for flag in _REPORT_FLAGS if (path := getattr(arguments.options, flag))]
            )
            console.message("")
            first = False
    except KeyboardInterrupt:
        console.message("")
        return ExitCode.INTERRUPTED


def _read(sources: Sources, *paths: str) -> None:
    for path in map(os.path.abspath, filter(None, paths)):
        with suppress(BuildError):
            if sources.is_file(path):
                sources.read(path, path)
