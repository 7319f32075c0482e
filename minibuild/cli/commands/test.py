"""`minibuild test`, and `minibuild coverage`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from minibuild.analysis.configuration import BuildRequest
from minibuild.cli.options.flags import Options
from minibuild.cli.options.parser import Arguments
from minibuild.cli.reports import Reports
from minibuild.cli.terminal import Listeners, open_command
from minibuild.driver import pipeline
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.state import BuildState
from minibuild.errors import ExitCode, MinibuildError
from minibuild.execution.events import Notice, Severity
from minibuild.execution.results import Summary, TestResult, Verdict
from minibuild.loading.paths import path_of
from minibuild.report.console import Console
from minibuild.report.summary import counted, print_summary, undeclared_pytest_files


def main(arguments: Arguments, console: Console) -> int:
    if arguments.options.watch:
        from minibuild.cli.watch import watch

        return watch(arguments, console, partial(_test, console))
    command, listeners = open_command(arguments, console)
    with command:
        return _test(console, arguments, command, listeners, BuildState(command))


def _test(
    console: Console, arguments: Arguments, command: CommandEnvironment, listeners: Listeners, state: BuildState
) -> int:
    options, plan = arguments.options, None
    reports = Reports(arguments, console, command.settings.root, listeners)
    shows_cases = options.test_output in ("all", "streamed") or options.test_summary == "detailed"
    is_filtered = bool(options.test_filter) or any("::" in word for word in command.settings.request.patterns)
    try:
        if command.settings.request.coverage:
            plan, summary = pipeline.build_everything(command, state)
        else:
            summary = pipeline.build(command, state, with_cases=shows_cases or is_filtered or reports.need_cases)
    except MinibuildError as error:
        reports.write(Summary([], build_failed=True), error.exit_code, error)
        raise
    if summary.shell_status is not None:
        return summary.shell_status
    for warning in undeclared_pytest_files((r.label, r.totals.undeclared_pytest_files) for r in summary.tests):
        listeners(Notice(Severity.WARNING, warning))
    code = listeners.conclude_build(summary)
    if summary.tests:
        print_summary(summary.tests, options.test_summary, is_filtered, console)
        if plan and not summary.interrupted:
            from minibuild.driver.coverage import CoverageSettings, report_coverage

            wanted = CoverageSettings(*(getattr(options, flag) for flag in CoverageSettings._fields))
            if problem := report_coverage(command, plan, summary, wanted, console):
                listeners(Notice(Severity.ERROR, problem))
                code = code or ExitCode.TESTS_FAILED
    code = code or _exit_code(options, command.settings.request, summary, listeners)
    reports.write(summary, code)
    return code


def _exit_code(options: Options, request: BuildRequest, summary: Summary, emit: Listeners) -> ExitCode:
    results = summary.tests
    if any(not result.verdict.is_success and result.verdict is not Verdict.SKIPPED for result in results):
        return ExitCode.TESTS_FAILED
    skipped = sum(result.verdict is Verdict.SKIPPED or result.totals.only_skips for result in results)
    if skipped and options.fail_on_skipped:
        emit(Notice(Severity.ERROR, f"Skipped {counted(skipped, 'test')}, which --fail_on_skipped forbids"))
        return ExitCode.TESTS_FAILED
    if results and skipped == len(results):
        emit(Notice(Severity.WARNING, "Every test was skipped. To make that a failure, add --fail_on_skipped"))
    matched = [r.totals.matched for r in results if r.totals.matched is not None and r.verdict is not Verdict.SKIPPED]
    if summary.narrowed:  # The tests or cases that were asked for may be among those left out.
        return ExitCode.SUCCESS
    if not results:
        problem = "No test targets were found, yet testing was requested"
    elif unknown := _unknown_node_id(request, results):
        problem = f"there is no case {unknown}"
    elif options.test_filter and matched and not any(matched):
        problem = f"--test_filter={options.test_filter} matches no case of any test"
    else:
        return ExitCode.SUCCESS
    emit(Notice(Severity.ERROR, problem))
    return ExitCode.NO_TESTS


def _unknown_node_id(request: BuildRequest, results: Sequence[TestResult]) -> str | None:
    """A file that was skipped as a whole may have any case."""
    node_ids = [word for word in request.patterns if "::" in word]
    if not node_ids or any(result.verdict is Verdict.SKIPPED and not result.totals.matched for result in results):
        return None
    from minibuild.actions.plan import case_name

    ran = [f"{case.name} " for result in results for attempt in result.attempts for case in attempt.case_report.cases]
    for word in node_ids:
        name = case_name(f"{path_of(word, request.folder)}::{word.partition('::')[2]}")
        if not any(each.startswith((f"{name}.", f"{name}[", f"{name} ")) for each in ran):
            return word
    return None
