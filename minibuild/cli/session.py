"""One command in one workspace: puts the stages together, each when it is first needed."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from minibuild.cli import translate
from minibuild.cli.flags import Options
from minibuild.cli.opening import Opened
from minibuild.errors import BuildError, ExitCode
from minibuild.execution.devices.admission import admit
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.events import Notice, Severity
from minibuild.execution.executor import Summary, execute
from minibuild.execution.machine import Machine
from minibuild.python.interpreter import Interpreter, find_interpreter
from minibuild.report.console import Console
from minibuild.report.summary import counted

if TYPE_CHECKING:
    from minibuild.analysis.plan import Plan
    from minibuild.loading.labels import Label


class Session(Opened):
    def __init__(self, options: Options, console: Console, environ: Mapping[str, str]) -> None:
        super().__init__(options, console, environ)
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
        isolation, pinned = translate.isolation(self.options), bool(self.options.python or self.config.python)
        devices = Inventory(translate.devices(self.options, self.config), self.environ, partial(self.warn, None))
        return Machine(
            self.interpreter, isolation, devices, self.root, self.cache, self.emit, pinned=pinned, environ=self.environ
        )

    def plan(self, patterns: Sequence[str], run_tests: bool = False) -> Plan:
        from minibuild.analysis.analyser import Analyser
        from minibuild.analysis.planner import make_plan

        request = translate.request(self.options, patterns, self.folder, run_tests)
        analyser = Analyser(self.loader, translate.configuration(self.options), self.warn, self.machine.supplier.unpack)
        plan = make_plan(request, analyser, self._on_error)
        if run_tests:
            admit(plan, self.machine.devices, self._on_error)
        targets = counted(len(plan.goals) + len(plan.tests), "target")
        tests = f", {len(plan.tests)} to test" if run_tests else ""
        self.inform(f"Analysed {targets}{tests} ({counted(self.loader.package_count, 'package')} loaded).")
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

    def _on_error(self, error: BuildError) -> None:
        if not self.options.keep_going:
            raise error
        if str(error) not in self._errors:
            self._errors.add(str(error))
            self.emit(Notice(Severity.ERROR, str(error)))

    def _advise_on_import(self, module: str, test: Label) -> str | None:
        from minibuild.analysis.suppliers import advise_on_import

        return advise_on_import(module, test, self.loader)
