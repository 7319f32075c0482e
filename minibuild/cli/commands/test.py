"""`minibuild test`."""

from __future__ import annotations

import os

from minibuild.cli.parser import Arguments
from minibuild.cli.session import Session
from minibuild.errors import ExitCode
from minibuild.execution.events import Notice, Severity
from minibuild.execution.results import Verdict
from minibuild.report.console import Console
from minibuild.report.summary import counted, print_summary


def main(arguments: Arguments, console: Console) -> int:
    options = arguments.options
    session = Session(options, console, os.environ)
    summary = session.carry_out(arguments.words, run_tests=True)
    code = session.conclude_build(summary)
    results = summary.tests
    if results:
        print_summary(results, options.test_summary, bool(options.test_filter), console)
    if code:
        return code
    if any(not result.verdict.is_success and result.verdict is not Verdict.SKIPPED for result in results):
        return ExitCode.TESTS_FAILED
    skipped = sum(result.verdict is Verdict.SKIPPED for result in results)
    if skipped and options.fail_on_skipped:
        session.emit(Notice(Severity.ERROR, f"Skipped {counted(skipped, 'test')}, which --fail_on_skipped forbids"))
        return ExitCode.TESTS_FAILED
    matched = [result.matched for result in results if result.matched is not None]
    if not results:
        problem = "No test targets were found, yet testing was requested"
        if not arguments.words and not options.target_pattern_file:
            problem += "\n  name some, or test them all with: minibuild test //..."
    elif options.test_filter and matched and not any(matched):
        problem = f"--test_filter={options.test_filter} matches no case of any test"
    else:
        return ExitCode.SUCCESS
    session.emit(Notice(Severity.ERROR, problem))
    return ExitCode.NO_TESTS
