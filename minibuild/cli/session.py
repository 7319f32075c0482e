"""One command in one workspace: puts the stages together, each when it is first needed."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING

from minibuild.cache.digest import Blob
from minibuild.cache.history import Failures
from minibuild.cli import machine_flags
from minibuild.cli.ledger import Entry, Ledger
from minibuild.cli.opening import Opened
from minibuild.cli.options.flags import Options
from minibuild.cli.options.parser import Arguments
from minibuild.errors import BuildError, ExitCode, UsageError
from minibuild.execution.events import Notice, Severity
from minibuild.execution.host.machine import Machine
from minibuild.execution.results import Summary
from minibuild.execution.settings import ExecutionSettings
from minibuild.loading.sources import Seen
from minibuild.python.interpreter import Interpreter, find_interpreter
from minibuild.report.console import Console
from minibuild.report.summary import counted
from minibuild.text_files import read_text

if TYPE_CHECKING:
    from minibuild.actions.plan import Plan
    from minibuild.analysis.analyser import Analyser
    from minibuild.analysis.selection import BuildRequest, Selected


class Session(Opened):
    def __init__(self, arguments: Arguments, console: Console, environ: Mapping[str, str]) -> None:
        super().__init__(arguments, console, environ)
        self.terminal.advise_on_import = self._advise_on_import
        self.failures = Failures(self.cache.history, self.cache.workspace_key("failures"))
        self.last_plan: Plan | None = None
        self.narrowed = False
        """Whether a flag has left out tests for a reason that makes it no mistake to be left with none."""
        self._errors: set[str] = set()
        self._started = time.monotonic()
        self._ledger: Ledger | None = None
        self._inputs: Mapping[str, tuple[int, Blob]] = {}
        if isinstance(path := self.options.explain, str):
            from minibuild.report.explanations import ExplanationFile

            self.listeners.append(ExplanationFile(os.path.join(self.root, path)))
            self.terminal.shows_reasons = False

    @cached_property
    def interpreter(self) -> Interpreter:
        requested = machine_flags.requested_python(self.options, self.config)
        return find_interpreter(requested, self.root, self.environ, self.cache.memos)

    @cached_property
    def machine(self) -> Machine:
        isolation, pinned = machine_flags.isolation(self.options), bool(self.options.python or self.config.python)
        devices = partial(machine_flags.inventory, self.options, self.config, self.environ, partial(self.warn, None))
        return Machine(
            self.interpreter, isolation, devices, self.root, self.cache, self.emit, pinned=pinned, environ=self.environ
        )

    @cached_property
    def patterns(self) -> tuple[str, ...]:
        return _patterns(self.options, self.arguments.words)

    def carry_out(self, run_tests: bool, in_detail: bool = False) -> Summary:
        """Builds or tests the patterns, planning only what has changed since this command line last ran.

        `in_detail` asks for the cases and logs of cached tests too.
        """
        patterns = self.patterns
        ledger = self._ledger = None if in_detail else self._ledger_for(patterns, run_tests)
        stale = ledger.stale_entries() if ledger else None
        if ledger is None or stale is None:
            plan = self.plan(patterns, run_tests)
            self.describe(len(plan.goals) + len(plan.tests), len(plan.tests) if run_tests else None)
            summary = self.execute(plan, materialise_runfiles=not run_tests)
            if ledger and self._is_repeatable(summary):
                ledger.start_page(plan, summary, self.notices)
                ledger.settle(summary)
            return summary

        self.replay(ledger.notices)
        self.narrowed = self.options.partition is not None and ledger.has_tests
        settled = list(ledger.settled_results())
        tests = sum(entry.runs for entry in stale) + sum(bool(result.parts) for result in settled)
        part = self.plan(patterns, run_tests, stale) if stale else None
        self.describe(ledger.target_count, tests if run_tests else None)
        if part is None:
            ledger.keep_signatures()
            return Summary(settled)
        summary = self.execute(part, materialise_runfiles=not run_tests)
        if self._is_repeatable(summary):
            ledger.settle(summary)
        return summary._replace(tests=settled + summary.tests, built=None)

    def plan(self, patterns: tuple[str, ...], run_tests: bool = False, only: Sequence[Entry] | None = None) -> Plan:
        from minibuild.analysis.selection import Selected
        from minibuild.cli import remotes
        from minibuild.cli.narrowing import steps
        from minibuild.execution.devices.admission import admit
        from minibuild.loading.labels import Label, PackageId

        if only is None:
            selected = steps.select(self, patterns, run_tests)
        else:
            labels = {Label(PackageId(*entry.label[:2]), entry.label[2]): entry for entry in only}
            selected = [Selected(self.loader.target(label), entry.named, entry.runs) for label, entry in labels.items()]
        plan = self.last_plan = self.analyse(selected, run_tests, self.on_error)
        if run_tests:
            steps.narrow(self, plan, selected)
            admit(plan, self.machine.devices, self.prebuilt.wheels, remotes.execution(self.options), self.on_error)
        return plan

    def request(self, patterns: tuple[str, ...], run_tests: bool) -> BuildRequest:
        from minibuild.cli import translate

        return translate.request(self.options, patterns, self.folder, run_tests, self.arguments.command == "coverage")

    def analyser(self) -> Analyser:
        from minibuild.analysis.analyser import Analyser
        from minibuild.cli import translate

        configuration = translate.configuration(self.options, self.prebuilt)
        return Analyser(self.loader, configuration, self.warn, self.machine.installer.unpack)

    def analyse(self, selected: Sequence[Selected], run_tests: bool, on_error: Callable[[BuildError], None]) -> Plan:
        from minibuild.analysis.planner import make_plan

        return make_plan(self.request((), run_tests), selected, self.analyser(), on_error)

    def settings(self, materialise_runfiles: bool) -> ExecutionSettings:
        from minibuild.cli import translate

        return translate.settings(self.options, self.environ, materialise_runfiles, self.config.preload)

    def footprint(self) -> Seen:
        """Returns the files that the command has depended on, as it found them."""
        recorded = self._ledger.footprint() if self._ledger else {}
        inputs = {path: (current, blob.digest) for path, (current, blob) in self._inputs.items()}
        return recorded | self.sources.observations()[1] | inputs

    def describe(self, targets: int, tests: int | None) -> None:
        packages = counted(self.loader.package_count if "loader" in vars(self) else 0, "package")
        self.inform(
            f"Analysed {counted(targets, 'target')}{'' if tests is None else f', {tests} to test'} ({packages} loaded)."
        )

    def execute(self, plan: Plan, materialise_runfiles: bool) -> Summary:
        from minibuild.execution.executor import execute

        summary = execute(plan, self.settings(materialise_runfiles), self.machine, self.cache, self.emit)
        self._inputs = summary.sources
        return summary._replace(build_failed=summary.build_failed or bool(self._errors))

    def conclude_build(self, summary: Summary) -> ExitCode:
        self.inform(f"Elapsed time: {time.monotonic() - self._started:.3f}s")
        if summary.interrupted:
            self.emit(Notice(Severity.ERROR, "Interrupted. The results that were finished are kept."))
            return ExitCode.INTERRUPTED
        if summary.build_failed:
            self.emit(Notice(Severity.ERROR, "Build did NOT complete successfully"))
            return ExitCode.REMOTE_PROBLEM if summary.remote_failed else ExitCode.BUILD_FAILED
        return ExitCode.SUCCESS

    def _ledger_for(self, patterns: tuple[str, ...], run_tests: bool) -> Ledger | None:
        """There is none for a command that runs every test, picks them by the past, or shows more than their times."""
        options = self.options
        shows_details = options.test_output in ("all", "streamed") or options.test_summary in ("detailed", "testcase")
        narrows = options.changed_since is not None or options.last_failed
        if run_tests and (shows_details or narrows or options.cache_test_results is False):
            return None
        flags = (sorted(options.without_secrets().items()), options.build_settings, options.foreign)
        key = self.cache.workspace_key("ledger", run_tests, self.folder, patterns, flags, self.config)
        return Ledger(key, self.cache, self.sources, self.environ, self.machine)

    def _is_repeatable(self, summary: Summary) -> bool:
        """A build of one target is left out, so that it can always say where its files are."""
        trouble = summary.build_failed or summary.interrupted or not summary.inputs_unchanged
        lone = not summary.tests and summary.built is not None and len(summary.built) == 1 and not self.replaying
        return not (trouble or lone or (self.narrowed and not summary.tests) or self.sources.incomplete)

    def on_error(self, error: BuildError) -> None:
        if not self.options.keep_going:
            raise error
        if str(error) not in self._errors:
            self._errors.add(str(error))
            self.emit(Notice(Severity.ERROR, str(error)))

    def _advise_on_import(self, module: str, test: str) -> str | None:
        from minibuild.check.module_owners import advise_on_import

        return advise_on_import(module, test, self.loader)


def _patterns(options: Options, words: Sequence[str]) -> tuple[str, ...]:
    path = options.target_pattern_file
    if not path:
        return tuple(words)
    if words:
        raise UsageError("targets were given both on the command line and in --target_pattern_file")
    try:
        lines = read_text(path, path, UsageError, may_be_pipe=True).split("\n")
    except OSError as error:
        raise UsageError(f"cannot read --target_pattern_file {path}: {error.strerror}") from None
    return tuple(pattern for line in lines if (pattern := line.partition("#")[0].strip()))
