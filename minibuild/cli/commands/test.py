"""`minibuild test`, and `minibuild coverage`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from minibuild.cli.options.flags import Options
from minibuild.cli.options.parser import Arguments
from minibuild.cli.reports import Reports
from minibuild.cli.terminal import Listeners, open_command
from minibuild.driver import pipeline
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.settings import Settings
from minibuild.driver.state import BuildState
from minibuild.errors import ExitCode, MinibuildError
from minibuild.execution.events import Notice, Severity
from minibuild.execution.results import Summary, TestResult, Verdict
from minibuild.loading.paths import path_of
from minibuild.report.case_lists import print_collected, print_slowest
from minibuild.report.console import Console
from minibuild.report.summary import counted, print_summary, some_of, undeclared_pytest_files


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
    shows_cases |= options.durations is not None or command.settings.narrowing.has_arguments
    is_filtered = command.settings.is_filtered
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
    if "pytest_arg" in options.typed:
        _warn_of_unused_arguments(options.pytest_arg, summary.tests, listeners)
    code = listeners.conclude_build(summary)
    if options.collect_only:
        print_collected([r for r in summary.tests if _is_wanted(r, command.settings)], command.settings.root, console)
    elif summary.tests:
        if options.durations is not None:
            print_slowest(summary.tests, options.durations, console)
        print_summary(summary.tests, options.test_summary, is_filtered, console)
        if plan and not summary.interrupted:
            from minibuild.driver.coverage import CoverageSettings, report_coverage

            wanted = CoverageSettings(*(getattr(options, flag) for flag in CoverageSettings._fields))
            if problem := report_coverage(command, plan, summary, wanted, console):
                listeners(Notice(Severity.ERROR, problem))
                code = code or ExitCode.TESTS_FAILED
    code = code or _exit_code(options, command, summary, listeners)
    reports.write(summary, code)
    return code


def _warn_of_unused_arguments(arguments: Sequence[str], results: Sequence[TestResult], emit: Listeners) -> None:
    others = sorted(
        r.label for r in results if r.parts and all(a.case_report.framework != "pytest" for a in r.attempts)
    )
    # No other runner captures output unless it is told to.
    if others and (unused := [word for word in arguments if word not in ("-s", "-vv")]):
        emit(Notice(Severity.WARNING, f"{some_of(others)} ran without pytest, and so without {' '.join(unused)}"))


def _is_wanted(result: TestResult, settings: Settings) -> bool:
    """Whether it is or has a case that --test_keywords and --test_marks select."""
    if result.totals.matched is None:
        return settings.execution.testing.cases.selects_whole(result.label)
    return bool(result.totals.matched)


def _has_no_case(result: TestResult) -> bool:
    """Whether pytest ran, and had no case even to skip. By itself it would end with status 5."""
    totals = result.totals
    return result.verdict is Verdict.SKIPPED and bool(result.parts) and not (totals.matched or totals.skipped)


def _exit_code(options: Options, command: CommandEnvironment, summary: Summary, emit: Listeners) -> ExitCode:
    results, settings = summary.tests, command.settings
    if any(not result.verdict.is_success and result.verdict is not Verdict.SKIPPED for result in results):
        return ExitCode.TESTS_FAILED
    # To --fail_on_skipped, a test that the command itself has left out is none.
    asked = [r for r in results if not options.collect_only and (r.parts or _is_wanted(r, settings))]
    skipped = sum(result.verdict is Verdict.SKIPPED or result.totals.only_skips for result in asked)
    if skipped and options.fail_on_skipped:
        emit(Notice(Severity.ERROR, f"Skipped {counted(skipped, 'test')}, which --fail_on_skipped forbids"))
        return ExitCode.TESTS_FAILED
    if asked and skipped == len(asked):
        emit(Notice(Severity.WARNING, "Every test was skipped. To make that a failure, add --fail_on_skipped"))
    matched = [r.totals.matched for r in results if r.totals.matched is not None and r.verdict is not Verdict.SKIPPED]
    if summary.narrowed:  # The tests or cases that were asked for may be among those left out.
        return ExitCode.SUCCESS
    if not results:
        problem = "No test targets were found, yet testing was requested"
    elif unknown := _unknown_node_id(command, results):
        problem = f"there is no case {unknown}"
    elif settings.execution.testing.cases.filters and not any(_is_wanted(result, settings) for result in results):
        given = {"--test_keywords": options.test_keywords, "--test_marks": options.test_marks}
        words = " with ".join(f"{flag}={expression.text!r}" for flag, expression in given.items() if expression)
        problem = f"{words} matches no case of any test" if words else "no case was collected"
    elif options.test_filter and matched and not any(matched):
        problem = f"--test_filter={options.test_filter} matches no case of any test"
    elif settings.machine.is_project and all(map(_has_no_case, results)):
        problem = "pytest found no case to run in any file"
    else:
        return ExitCode.SUCCESS
    emit(Notice(Severity.ERROR, problem))
    return ExitCode.NO_TESTS


def _unknown_node_id(command: CommandEnvironment, results: Sequence[TestResult]) -> str | None:
    request = command.settings.request
    words = {
        f"{path_of(word, request.folder)}::{word.partition('::')[2]}": word for word in request.patterns if "::" in word
    }
    reports = [attempt.case_report for result in results for attempt in result.attempts] if words else []
    if not (unknown := words.keys() - {name for report in reports for name in report.found}):
        return None
    from minibuild.actions.plan import case_name
    from minibuild.analysis.naming import node_ids

    # A test that was skipped as a whole may have any case, and one that ran whole was not asked for any.
    holders = node_ids(request, command.loader)
    skipped = (result.label for result in results if result.verdict is Verdict.SKIPPED and not result.totals.matched)
    unknown -= {node_id for label in skipped for node_id in holders.get(label, ())}
    ran = [f"{case.name} " for report in reports for case in report.cases]
    for node_id in sorted(unknown):
        name = case_name(node_id)
        if not any(each.startswith((f"{name}.", f"{name}[", f"{name} ")) for each in ran):
            return words[node_id]
    return None
