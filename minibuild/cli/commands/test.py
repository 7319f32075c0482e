"""`minibuild test`, and `minibuild coverage`."""

from __future__ import annotations

from functools import partial

from minibuild.cli.options.parser import Arguments
from minibuild.cli.reports import Reports
from minibuild.cli.terminal import Listeners, open_command
from minibuild.driver import pipeline
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.state import BuildState
from minibuild.errors import ExitCode, MinibuildError
from minibuild.execution.events import Notice, Severity
from minibuild.execution.results import Summary, Verdict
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
    try:
        if command.settings.request.coverage:
            plan, summary = pipeline.build_everything(command, state)
        else:
            summary = pipeline.build(command, state, with_cases=shows_cases or reports.need_cases)
    except MinibuildError as error:
        reports.write(Summary([], build_failed=True), error.exit_code, error)
        raise
    if summary.shell_status is not None:
        return summary.shell_status
    for warning in undeclared_pytest_files((r.label, r.totals.undeclared_pytest_files) for r in summary.tests):
        listeners(Notice(Severity.WARNING, warning))
    code = listeners.conclude_build(summary)
    if summary.tests:
        print_summary(summary.tests, options.test_summary, bool(options.test_filter), console)
        if plan and not summary.interrupted:
            from minibuild.driver.coverage import CoverageSettings, report_coverage

            wanted = CoverageSettings(*(getattr(options, flag) for flag in CoverageSettings._fields))
            report_coverage(command, plan, summary, wanted, console)
    code = code or _exit_code(arguments, summary, listeners)
    reports.write(summary, code)
    return code


def _exit_code(arguments: Arguments, summary: Summary, emit: Listeners) -> ExitCode:
    options, results = arguments.options, summary.tests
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
        if not arguments.words and not options.target_pattern_file:
            problem += "\n  name some, or test them all with: minibuild test //..."
    elif options.test_filter and matched and not any(matched):
        problem = f"--test_filter={options.test_filter} matches no case of any test"
    else:
        return ExitCode.SUCCESS
    emit(Notice(Severity.ERROR, problem))
    return ExitCode.NO_TESTS
