"""Connects a command to the terminal: opens its environment, and words how its build ended."""

from __future__ import annotations

import os
import time

from minibuild.cli import translate
from minibuild.cli.options.parser import Arguments
from minibuild.driver.environment import CommandEnvironment
from minibuild.errors import ExitCode
from minibuild.execution.events import Emit, Event, Notice, Severity
from minibuild.execution.results import Summary
from minibuild.report.console import Console
from minibuild.report.terminal import ExplanationFile, Terminal


class Listeners:
    """All who hear a command's events. The first is the terminal."""

    def __init__(self, first: Emit) -> None:
        self.all = [first]
        self._started = time.monotonic()

    def __call__(self, event: Event) -> None:
        for listener in self.all:
            listener(event)

    def conclude_build(self, summary: Summary) -> ExitCode:
        self(Notice(Severity.INFO, f"Elapsed time: {time.monotonic() - self._started:.3f}s"))
        if summary.interrupted:
            self(Notice(Severity.ERROR, "Interrupted. The results that were finished are kept."))
            return ExitCode.INTERRUPTED
        if summary.build_failed:
            self(Notice(Severity.ERROR, "Build did NOT complete successfully"))
            return ExitCode.REMOTE_PROBLEM if summary.remote_failed else ExitCode.BUILD_FAILED
        return ExitCode.SUCCESS


def open_command(arguments: Arguments, console: Console) -> tuple[CommandEnvironment, Listeners]:
    options, settings = arguments.options, translate.settings(arguments)
    live = console.err.isatty() and os.environ.get("TERM") != "dumb" if options.curses is None else options.curses
    terminal = Terminal(console, settings.root, options.test_output, live)
    terminal.every_reason = options.verbose_explanations
    listeners = Listeners(terminal)
    if isinstance(path := options.explain, str):
        listeners.all.append(ExplanationFile(os.path.join(settings.root, path)))
        terminal.shows_reasons = False
    return CommandEnvironment(settings, os.environ, listeners), listeners
