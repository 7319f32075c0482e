"""The reports that a command's flags and surroundings ask for. Each is imported only when it is wanted."""

from __future__ import annotations

import importlib
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from minibuild.cli.options.flags import Options
from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import Listeners
from minibuild.errors import MinibuildError, UsageError
from minibuild.execution.events import Event, ExecutionStarted, Notice, Severity
from minibuild.execution.results import Summary
from minibuild.report.console import Console

if TYPE_CHECKING:
    from minibuild.report.destinations import Destination
    from minibuild.report.run import Run

_MODULES = {"junit_xml": "junit", "json_report": "json_report", "html_report": "html_report", "trace": "trace"}
"""For each flag, the module of `minibuild.report` whose `render` makes its file."""


class Reports:
    def __init__(self, arguments: Arguments, console: Console, root: str, listeners: Listeners) -> None:
        options = arguments.options
        asked = {flag: path for flag in _MODULES if (path := getattr(options, flag))}
        on_github = os.environ.get("GITHUB_ACTIONS") == "true"
        self.need_cases = bool(asked.keys() - {"trace"})
        """Whether the cases of cached tests are wanted."""
        self._arguments = arguments
        self._console = console
        self._root = root
        self._emit = listeners
        self._for_github = on_github if options.github_actions is None else options.github_actions
        self._destinations: list[Destination] = []
        if on_github or self._for_github:
            console.refuse_workflow_commands()
        if asked or self._for_github:
            from minibuild.report.recorder import Recorder

            self._recorder = Recorder()
            listeners.all += [self._recorder, self._clear_when_running]
            self._prepare(asked)

    def write(self, summary: Summary, exit_code: int, error: MinibuildError | None = None) -> None:
        if not (self._destinations or self._for_github):
            return
        if error:
            self._recorder.errors.append(str(error))
        run = self._account(summary, exit_code)
        if self._for_github:
            self._tell_github(run)
        problems = []
        for destination in self._destinations:
            try:
                destination.write(importlib.import_module(f"minibuild.report.{_MODULES[destination.flag]}").render(run))
                self._emit(Notice(Severity.INFO, f"Wrote {destination.typed}"))
            except MinibuildError as problem:
                problems.append(problem)
        # A lost report fails a green command, but never hides why a red one failed.
        fatal = problems.pop() if problems and not exit_code else None
        for other in problems:
            self._emit(Notice(Severity.ERROR, str(other)))
        if fatal:
            raise fatal

    def _prepare(self, asked: dict[str, str]) -> None:
        """Removes every earlier report before it complains of any path."""
        from minibuild.report.destinations import Destination

        # Last run's timings may be in the very file that this run's will replace.
        still_to_read = {os.path.realpath(path) for path in self._arguments.options.partition_timings}
        problems = []
        for flag, path in asked.items():
            try:
                destination = Destination(flag, path)
                if destination.path not in still_to_read:
                    destination.clear()
            except UsageError as problem:
                problems.append(problem)
                continue
            same = (other for other in self._destinations if other.path == destination.path)
            problems += (UsageError(f"--{other.flag} and --{flag} name the same file, {path}") for other in same)
            self._destinations.append(destination)
        if problems:
            raise problems[0]

    def _clear_when_running(self, event: Event) -> None:
        if isinstance(event, ExecutionStarted):
            for destination in self._destinations:
                destination.clear()

    def _account(self, summary: Summary, exit_code: int) -> Run:
        from minibuild.report.run import RunBuilder
        from minibuild.report.secrets import Secrets

        editor = RunBuilder(self._root, Secrets(_given_values(self._arguments.options), os.environ))
        command = " ".join(["minibuild", self._arguments.command, *self._arguments.words])
        return editor.run(command, exit_code, summary.tests, self._recorder)

    def _tell_github(self, run: Run) -> None:
        from minibuild.report import github

        github.announce(run, self._console, self._root, os.environ.get("GITHUB_WORKSPACE") or self._root)
        if path := os.environ.get("GITHUB_STEP_SUMMARY"):
            try:
                with open(path, "a", encoding="utf-8") as file:
                    file.write(github.step_summary(run))
            except OSError as error:
                self._emit(Notice(Severity.WARNING, f"cannot write the step summary {path}: {error.strerror}"))


def _given_values(options: Options) -> Iterator[tuple[str, str]]:
    """The variables and headers of all flags, whether or not minibuild acts on them."""
    for flag, given in (*options.given.items(), *options.foreign.items()):
        if flag.endswith(("_env", "_header")) and isinstance(given, tuple | list):
            for item in given:
                name, value = item.partition("=")[::2] if isinstance(item, str) else item
                yield name, value or os.environ.get(name, "")
