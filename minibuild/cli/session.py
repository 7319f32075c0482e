"""One command in one workspace: puts the stages together, each when it is first needed."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from minibuild.cli import hardware
from minibuild.cli.flags import Options
from minibuild.cli.ledger import Entry, Ledger
from minibuild.cli.opening import Opened
from minibuild.errors import BuildError, ExitCode, UsageError
from minibuild.execution.events import Notice, Severity
from minibuild.execution.machine import Machine
from minibuild.execution.results import Summary
from minibuild.loading.sources import decode_text
from minibuild.python.interpreter import Interpreter, find_interpreter
from minibuild.report.console import Console
from minibuild.report.summary import counted

if TYPE_CHECKING:
    from minibuild.analysis.plan import Plan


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
        isolation, pinned = hardware.isolation(self.options), bool(self.options.python or self.config.python)
        devices = partial(hardware.inventory, self.options, self.config, self.environ, partial(self.warn, None))
        return Machine(
            self.interpreter, isolation, devices, self.root, self.cache, self.emit, pinned=pinned, environ=self.environ
        )

    def carry_out(self, words: Sequence[str], run_tests: bool) -> Summary:
        """Builds or tests some patterns, planning only what has changed since this command line last ran."""
        patterns = _patterns(self.options, words)
        ledger = self._ledger(patterns, run_tests)
        stale = ledger.stale_entries() if ledger else None
        if ledger is None or stale is None:
            plan = self.plan(patterns, run_tests)
            self.describe(len(plan.goals) + len(plan.tests), len(plan.tests) if run_tests else None)
            summary = self.execute(plan, lay_programs=not run_tests)
            if ledger and self._is_repeatable(summary):
                ledger.start_page(plan, summary, self.notices)
                ledger.settle(summary)
            return summary

        self.replay(ledger.notices)
        settled = list(ledger.settled_results())
        tests = sum(entry.runs for entry in stale) + sum(bool(result.parts) for result in settled)
        part = self.plan(patterns, run_tests, stale) if stale else None
        self.describe(ledger.target_count, tests if run_tests else None)
        if part is None:
            ledger.keep_signatures()
            return Summary(settled)
        summary = self.execute(part, lay_programs=not run_tests)
        if self._is_repeatable(summary):
            ledger.settle(summary)
        return summary._replace(tests=settled + summary.tests, built=None)

    def plan(self, patterns: tuple[str, ...], run_tests: bool = False, only: Sequence[Entry] | None = None) -> Plan:
        from minibuild.analysis.analyser import Analyser
        from minibuild.analysis.planner import make_plan
        from minibuild.analysis.selection import Selected, select_targets
        from minibuild.cli import translate
        from minibuild.execution.devices.admission import admit
        from minibuild.loading.labels import Label, PackageId

        loader, request = self.loader, translate.request(self.options, patterns, self.folder, run_tests)
        if only is None:
            selected = select_targets(request, loader, self._on_error)
        else:
            labels = {Label(PackageId(*entry.label[:2]), entry.label[2]): entry for entry in only}
            selected = [Selected(loader.target(label), entry.named, entry.runs) for label, entry in labels.items()]
        analyser = Analyser(loader, translate.configuration(self.options), self.warn, self.machine.supplier.unpack)
        plan = make_plan(request, selected, analyser, self._on_error)
        if run_tests:
            admit(plan, self.machine.devices, self._on_error)
        return plan

    def describe(self, targets: int, tests: int | None) -> None:
        packages = counted(self.loader.package_count if "loader" in vars(self) else 0, "package")
        self.inform(
            f"Analysed {counted(targets, 'target')}{'' if tests is None else f', {tests} to test'} ({packages} loaded)."
        )

    def execute(self, plan: Plan, lay_programs: bool) -> Summary:
        from minibuild.cli import translate
        from minibuild.execution.executor import execute

        settings = translate.settings(self.options, self.environ, lay_programs, self.config.preload)
        summary = execute(plan, settings, self.machine, self.cache, self.emit)
        return summary._replace(build_failed=summary.build_failed or bool(self._errors))

    def conclude_build(self, summary: Summary) -> ExitCode:
        self.inform(f"Elapsed time: {time.monotonic() - self._started:.3f}s")
        if summary.interrupted:
            self.emit(Notice(Severity.ERROR, "Interrupted. The results that were finished are kept."))
            return ExitCode.INTERRUPTED
        if summary.build_failed:
            self.emit(Notice(Severity.ERROR, "Build did NOT complete successfully"))
            return ExitCode.BUILD_FAILED
        return ExitCode.SUCCESS

    def _ledger(self, patterns: tuple[str, ...], run_tests: bool) -> Ledger | None:
        """There is none for a command that runs every test anyway, or that shows more of a pass than its time."""
        options = self.options
        shows_details = options.test_output in ("all", "streamed") or options.test_summary in ("detailed", "testcase")
        if run_tests and (shows_details or options.cache_test_results is False):
            return None
        flags = (sorted(options.given.items()), options.build_settings, options.foreign)
        key = self.cache.workspace_key("ledger", run_tests, self.folder, patterns, flags, self.config)
        return Ledger(key, self.cache, self.sources, self.environ, self.machine)

    def _is_repeatable(self, summary: Summary) -> bool:
        """A build of one target is left out, so that it can always say where its files are."""
        trouble = summary.build_failed or summary.interrupted or not summary.faithful
        lone = not summary.tests and summary.built is not None and len(summary.built) == 1 and not self.replaying
        return not (trouble or lone or self.sources.incomplete)

    def _on_error(self, error: BuildError) -> None:
        if not self.options.keep_going:
            raise error
        if str(error) not in self._errors:
            self._errors.add(str(error))
            self.emit(Notice(Severity.ERROR, str(error)))

    def _advise_on_import(self, module: str, test: str) -> str | None:
        from minibuild.analysis.suppliers import advise_on_import

        return advise_on_import(module, test, self.loader)


def _patterns(options: Options, words: Sequence[str]) -> tuple[str, ...]:
    path = options.target_pattern_file
    if not path:
        return tuple(words)
    if words:
        raise UsageError("targets were given both on the command line and in --target_pattern_file")
    try:
        with open(path, "rb") as file:
            lines = decode_text(file.read()).split("\n")
    except OSError as error:
        raise UsageError(f"cannot read --target_pattern_file {path}: {error.strerror}") from None
    return tuple(pattern for line in lines if (pattern := line.partition("#")[0].strip()))
