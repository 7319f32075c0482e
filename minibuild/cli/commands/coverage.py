"""`minibuild coverage`."""

from __future__ import annotations

import os

from minibuild.analysis.instruments import measured_sources
from minibuild.cli.commands.test import run_tests
from minibuild.cli.parser import Arguments
from minibuild.cli.session import Session
from minibuild.execution.results import Summary
from minibuild.execution.settings import matches
from minibuild.loading.root import LOGS_LINK
from minibuild.report.console import Console
from minibuild.report.coverage import report_coverage
from minibuild.report.terminal import shorten


def main(arguments: Arguments, console: Console) -> int:
    return run_tests(arguments, console, _report)


def _report(session: Session, summary: Summary) -> None:
    options, plan = session.options, session.last_plan
    assert plan
    wanted = options.instrumentation_filter
    sources = measured_sources(plan, lambda label: matches(label, wanted), options.instrument_test_targets)
    if not sources:
        hint = "--instrument_test_targets adds the tests' own, and --instrumentation_filter leaves some out"
        session.warn(None, f"there is no source to report on\n  {hint}")
        if options.coverage_output:
            open(options.coverage_output, "w").close()  # An earlier report must not pass for this one.
        return
    link = f"{session.root}/{LOGS_LINK}"
    folder = f"{link if os.path.islink(link) else session.cache.testlogs}/_coverage"
    lcov = os.path.abspath(options.coverage_output or f"{folder}/coverage.lcov")
    html = os.path.abspath(options.coverage_html or f"{folder}/html")
    session.console.result("\n" + report_coverage(summary.tests, sources, session.root, lcov, html), end="")
    session.inform(f"Wrote {shorten(lcov)} and {shorten(html)}/index.html")
