"""`minibuild test`."""

from __future__ import annotations

import os
from collections.abc import Callable

from minibuild.cli.options.parser import Arguments
from minibuild.cli.reports import Reports
from minibuild.cli.session import Session
from minibuild.errors import ExitCode, MinibuildError
from minibuild.execution.events import Notice, Severity
from minibuild.execution.results import Summary, Verdict
from minibuild.report.console import Console
from minibuild.report.summary import counted, print_summary, undeclared_pytest_files

Epilogue = Callable[[Session, Summary], None]


def main(arguments: Arguments, console: Console) -> int:
    return run_tests(arguments, console)


def run_tests(arguments: Arguments, console: Console, epilogue: Epilogue | None = None) -> int:
    """`epilogue` follows the table of verdicts."""
    if arguments.options.watch:
        from minibuild.cli.watch.rounds import watch

        return watch(arguments, console, lambda session: _test(session, epilogue))
    with Session(arguments, console, os.environ) as session:
        return _test(session, epilogue)


def _test(session: Session, epilogue: Epilogue | None) -> int:
    options = session.options
    reports = Reports(session)
    try:
        summary = session.carry_out(run_tests=True, in_detail=reports.need_details or epilogue is not None)
    except MinibuildError as error:
        reports.write(Summary([], build_failed=True), error.exit_code, error)
        raise
    if summary.shell_status is not None:
        return summary.shell_status
    # Any test that a build error has kept from running may be the one that needs the broken target.
    undecided = (Verdict.SKIPPED,) if summary.build_failed else (Verdict.SKIPPED, Verdict.NO_STATUS)
    decided = {result.label: result.verdict.is_success for result in summary.tests if result.verdict not in undecided}
    decided |= {result.label: True for result in summary.tests if result.verdict is Verdict.SKIPPED and result.parts}
    session.failures.update(decided, whole=not options.test_filter)
    for warning in undeclared_pytest_files((r.label, r.account.undeclared_pytest_files) for r in summary.tests):
        session.emit(Notice(Severity.WARNING, warning))
    code = session.conclude_build(summary)
    if summary.tests:
        print_summary(summary.tests, options.test_summary, bool(options.test_filter), session.console)
        if epilogue and not summary.interrupted:
            epilogue(session, summary)
    code = code or _exit_code(session, summary)
    reports.write(summary, code)
    return code


def _exit_code(session: Session, summary: Summary) -> ExitCode:
    options, results = session.options, summary.tests
    if any(not result.verdict.is_success and result.verdict is not Verdict.SKIPPED for result in results):
        return ExitCode.TESTS_FAILED
    skipped = sum(result.verdict is Verdict.SKIPPED or result.account.only_skips for result in results)
    if skipped and options.fail_on_skipped:
        session.emit(Notice(Severity.ERROR, f"Skipped {counted(skipped, 'test')}, which --fail_on_skipped forbids"))
        return ExitCode.TESTS_FAILED
    if results and skipped == len(results):
        session.emit(Notice(Severity.WARNING, "Every test was skipped. To make that a failure, add --fail_on_skipped"))
    matched = [r.account.matched for r in results if r.account.matched is not None and r.verdict is not Verdict.SKIPPED]
    if session.narrowed:  # The tests or cases that were asked for may be among those left out.
        return ExitCode.SUCCESS
    if not results:
        problem = "No test targets were found, yet testing was requested"
        if not session.arguments.words and not options.target_pattern_file:
            problem += "\n  name some, or test them all with: minibuild test //..."
    elif options.test_filter and matched and not any(matched):
        problem = f"--test_filter={options.test_filter} matches no case of any test"
    else:
        return ExitCode.SUCCESS
    session.emit(Notice(Severity.ERROR, problem))
    return ExitCode.NO_TESTS
