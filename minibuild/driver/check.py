"""Runs `check`: analyses the targets, builds their generated sources, and reports what the checker finds."""

from __future__ import annotations

from collections.abc import Sequence

from minibuild.actions.artifacts import File
from minibuild.actions.depsets import EMPTY
from minibuild.actions.plan import Goal, Plan
from minibuild.analysis.analyser import Analyser
from minibuild.analysis.context import context_of
from minibuild.analysis.providers import AnalysedTarget
from minibuild.analysis.pytest_files import PytestFiles
from minibuild.analysis.selection import select_targets
from minibuild.check.checker import Checker, Edit, Finding, is_checkable, may_use_pytest, python_sources
from minibuild.check.fixer import Fixer
from minibuild.check.scans import Scans
from minibuild.driver import pipeline
from minibuild.driver.environment import CommandEnvironment
from minibuild.errors import BuildError, ExitCode, UsageError
from minibuild.execution.events import Notice, Severity
from minibuild.loading.labels import Label
from minibuild.loading.unsupported import Unsupported
from minibuild.report.summary import counted, undeclared_pytest_files
from minibuild.starlark import Depset


def check(command: CommandEnvironment, everything: bool, fix: bool = False) -> ExitCode:
    """`everything` asks for all Python targets, and not just those with strict_deps."""
    if not command.settings.request.patterns:
        raise UsageError("check needs a pattern", hint="for the whole workspace: minibuild check //...")
    checked = examine(command, everything)
    return (_fix(command, checked, everything) if fix else checked).report()


def examine(command: CommandEnvironment, everything: bool) -> Check:
    return pipeline.analyse(command, lambda analyser: Check(command, everything).run(analyser))


def _fix(command: CommandEnvironment, checked: Check, everything: bool) -> Check:
    """Edits and checks again until nothing more can be done. Returns the last check."""
    made: list[Edit] = []
    while True:
        fixer = Fixer(command.loader, made)
        fixer.plan(checked.findings)
        if not fixer.made:
            break
        fixer.write()
        command = command.afresh()
        try:
            checked = examine(command, everything)
        except BuildError as error:
            fixer.undo()
            error.hint = "--fix has taken back the edits that led to this. Without --fix, check lists them"
            raise
        made += fixer.made
        for edit in fixer.made:
            command.notices.inform(f"{edit.rule.package.build_file}: {edit}")
    for index, finding in enumerate(checked.findings):
        if finding.edit in fixer.refused:
            why = f"--fix left {finding.target} alone: {fixer.refused[finding.edit]}"
            checked.findings[index] = finding._replace(fix=f"{finding.fix}\n  {why}")
    return checked


class Check:
    def __init__(self, command: CommandEnvironment, everything: bool) -> None:
        self.findings: list[Finding] = []
        self._checked = 0
        self._command = command
        self._everything = everything
        self._skipped: dict[str, list[Label]] = {}
        """By reason."""
        self._lack_pytest_files: dict[str, Sequence[tuple[str, str]]] = {}
        self._broken = False

    def run(self, analyser: Analyser) -> Check:
        command = self._command
        targets = self._analyse(analyser)
        scans = Scans(command.cache, command.loader.workspace.main, self._generate(targets, analyser))
        checker = Checker(analyser, command.machine, targets, scans)
        findings: set[Finding] = set()
        for target in targets:
            try:
                findings.update(checker.check(target, report_unused=self._everything))
            except BuildError as error:
                self._on_error(BuildError(error.message, error.location or target.target.location, error.hint))
        scans.save()
        self.findings, self._checked = sorted(findings, key=lambda finding: finding[:3]), len(targets)
        return self

    def _analyse(self, analyser: Analyser) -> list[AnalysedTarget]:
        """Returns the targets to check. An alias stands for its target."""
        found: dict[AnalysedTarget, None] = {}
        pytest_files = PytestFiles(analyser.loader.workspace.main)
        for target, named, _ in select_targets(self._command.settings.request, analyser.loader, self._on_error):
            try:
                analysed = analyser.analyse(target.label)
            except Unsupported as unsupported:
                if named:
                    self._on_error(unsupported.as_error())
                elif is_checkable(target) and (self._everything or target.get("strict_deps")):
                    self._skipped.setdefault(unsupported.message, []).append(target.label)
            except BuildError as error:
                self._on_error(error)
            else:
                rule = analysed.target
                if is_checkable(rule) and rule.rule_class.test and (lacking := pytest_files.undeclared(analysed)):  # noqa: SIM102
                    if may_use_pytest(analysed, analyser.loader.workspace.main):
                        self._lack_pytest_files[str(rule.label)] = lacking
                if is_checkable(rule) and (self._everything or context_of(analysed).attr("strict_deps")):
                    found[analysed] = None
        return list(found)

    def _generate(self, targets: Sequence[AnalysedTarget], analyser: Analyser) -> dict[File, str]:
        """Builds the sources that are generated, and returns where they lie."""
        sources = (file for target in targets for file in python_sources(context_of(target)))
        names = {file: Label(file.owner.package_id, file.path) for file in sources if not file.is_source}
        if not names:
            return {}
        goals = [Goal(name, Depset((file,)), EMPTY, None, None, named=True) for file, name in names.items()]
        summary = pipeline.execute(self._command, Plan(analyser.default.workspace_name, goals)).summary
        if summary.interrupted:
            raise KeyboardInterrupt
        built = summary.built or {}
        return {file: built[str(name)][0] for file, name in names.items() if str(name) in built}

    def _on_error(self, error: BuildError) -> None:
        self._broken = True
        self._command.notices.error(error)

    def report(self) -> ExitCode:
        command, findings, checked = self._command, self.findings, self._checked
        for finding in findings:
            command.emit(Notice(Severity.ERROR if finding.fails else Severity.WARNING, str(finding)))
        for warning in undeclared_pytest_files(self._lack_pytest_files.items()):
            command.notices.warn(None, warning)
        for reason, labels in sorted(self._skipped.items()):
            more = f" and {len(labels) - 1} more" if len(labels) > 1 else ""
            command.notices.warn(None, f"Skipped {min(labels)}{more}: {reason}")
        errors, skipped = sum(finding.fails for finding in findings), sum(map(len, self._skipped.values()))
        totals = [counted(errors, "error")]
        if self._everything:
            totals.append(counted(len(findings) - errors, "unused dep"))
        if skipped:
            totals.append(f"{skipped} skipped")
        command.notices.inform(f"Checked {counted(checked, 'target')}: {', '.join(totals)}.")
        if self._broken:
            command.emit(Notice(Severity.ERROR, "Some targets could not be checked."))
        elif not (checked or skipped or self._everything):
            command.notices.inform("None of these targets has strict_deps = True. --strict_deps checks them all.")
        return ExitCode.BUILD_FAILED if errors or self._broken else ExitCode.SUCCESS
