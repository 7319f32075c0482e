"""One command in one workspace: puts the stages together, each when it is first needed."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from minibuild.cache.layout import Cache, default_folder
from minibuild.cli import translate
from minibuild.cli.config import read_config
from minibuild.cli.flags import Options
from minibuild.errors import BuildError, ExitCode, Location
from minibuild.execution.events import Notice, Severity
from minibuild.execution.executor import Summary, execute
from minibuild.execution.machine import Machine
from minibuild.loading.root import find_root
from minibuild.python.interpreter import Interpreter, find_interpreter
from minibuild.report.console import Console
from minibuild.report.terminal import Terminal

if TYPE_CHECKING:
    from minibuild.analysis.plan import Plan
    from minibuild.loading.labels import Label
    from minibuild.loading.loader import Loader


class Session:
    def __init__(self, options: Options, console: Console, environ: Mapping[str, str]) -> None:
        self.options = options
        self.environ = environ
        self.root = find_root(os.getcwd())
        self.cache = Cache(default_folder(environ), self.root)
        self.config = read_config(self.root)
        live = console.err.isatty() and environ.get("TERM") != "dumb" if options.curses is None else options.curses
        self.emit = Terminal(console, options.test_output, live)
        self.emit.advise_on_import = self._advise_on_import
        self._errors: set[str] = set()
        self._started = time.monotonic()

    @cached_property
    def interpreter(self) -> Interpreter:
        typed = self.options.python
        if typed and ("/" in typed or os.path.isdir(typed)):
            typed = os.path.abspath(os.path.expanduser(typed))
        return find_interpreter(typed or self.config.python, self.root, self.environ, self.cache.memos)

    @cached_property
    def machine(self) -> Machine:
        return Machine(self.interpreter, translate.isolation(self.options), self.root, self.cache, self.emit)

    @cached_property
    def loader(self) -> Loader:
        from minibuild.analysis.vocabulary import VOCABULARY
        from minibuild.loading.loader import Loader
        from minibuild.loading.programs import Programs
        from minibuild.loading.sources import Sources
        from minibuild.loading.workspace import Workspace

        programs = Programs(self.cache.memos)
        workspace = Workspace(self.root, Sources(), programs)
        allow_empty_globs = not self.options.incompatible_disallow_empty_glob
        return Loader(workspace, programs, VOCABULARY, self._print, allow_empty_globs)

    def plan(self, patterns: Sequence[str], run_tests: bool = False) -> Plan:
        from minibuild.analysis.analyser import Analyser
        from minibuild.analysis.planner import make_plan

        folder = os.getcwd()[len(self.root) :].lstrip("/")
        request = translate.request(self.options, patterns, folder, run_tests)
        analyser = Analyser(self.loader, translate.configuration(self.options), self._warn)
        plan = make_plan(request, analyser, self._on_error)
        targets, tests = len(plan.goals) + len(plan.tests), len(plan.tests)
        self.inform(
            f"Analysed {targets} targets, {tests} of them to test ({self.loader.package_count} packages loaded)."
        )
        return plan

    def execute(self, plan: Plan, lay_programs: bool = False) -> Summary:
        settings = translate.settings(self.options, self.environ, lay_programs)
        summary = execute(plan, settings, self.machine, self.cache, self.emit)
        summary.build_failed |= bool(self._errors)
        return summary

    def conclude_build(self, summary: Summary) -> ExitCode:
        self.inform(f"Elapsed time: {time.monotonic() - self._started:.3f}s")
        if summary.interrupted:
            self.emit(Notice(Severity.ERROR, "Interrupted. The results that were finished are kept."))
            return ExitCode.INTERRUPTED
        if summary.build_failed:
            self.emit(Notice(Severity.ERROR, "Build did NOT complete successfully"))
            return ExitCode.BUILD_FAILED
        return ExitCode.SUCCESS

    def inform(self, text: str) -> None:
        self.emit(Notice(Severity.INFO, text))

    def _on_error(self, error: BuildError) -> None:
        if not self.options.keep_going:
            raise error
        if str(error) not in self._errors:
            self._errors.add(str(error))
            self.emit(Notice(Severity.ERROR, str(error)))

    def _print(self, location: Location, text: str) -> None:
        self.emit(Notice(Severity.DEBUG, f"{location}: {text}"))

    def _warn(self, location: Location, text: str) -> None:
        self.emit(Notice(Severity.WARNING, f"{location}: {text}"))

    def _advise_on_import(self, module: str, test: Label) -> str | None:
        from minibuild.analysis.suppliers import advise_on_import

        return advise_on_import(module, test, self.loader)
