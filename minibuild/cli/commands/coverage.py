"""`minibuild coverage`."""

from __future__ import annotations

import os
from functools import partial

from minibuild.analysis.coverage import measured_sources
from minibuild.cli.commands.test import run_tests
from minibuild.cli.options.parser import Arguments
from minibuild.cli.session import Session
from minibuild.execution.results import Summary
from minibuild.execution.settings import matches
from minibuild.loading.root import LOGS_LINK
from minibuild.report.console import Console
from minibuild.report.coverage import SETTINGS_FILES, merge, write_reports
from minibuild.report.terminal import shorten


def main(arguments: Arguments, console: Console) -> int:
    return run_tests(arguments, console, _report)


def _report(session: Session, summary: Summary) -> None:
    options, plan = session.options, session.last_plan
    assert plan
    wanted = options.instrumentation_filter
    sources = measured_sources(plan, lambda label: matches(label, wanted), options.instrument_test_targets)
    for name in SETTINGS_FILES:  # So that --watch follows them.
        if session.sources.is_file(path := f"{session.root}/{name}"):
            session.sources.read(path, name)
    link = f"{session.root}/{LOGS_LINK}"
    folder = f"{link if os.path.islink(link) else session.cache.testlogs}/_coverage"
    lcov = os.path.abspath(options.coverage_output or f"{folder}/coverage.lcov")
    html = os.path.abspath(options.coverage_html or f"{folder}/html")
    warn = partial(session.warn, None)
    table = write_reports(merge(summary.tests, sources, warn), session.root, lcov, html, warn)
    if table is None:
        hint = "--instrument_test_targets adds the tests' own; --instrumentation_filter and `omit` leave some out"
        warn(f"there is no source to report on\n  {hint}")
        return
    session.console.result(f"\n{table}", end="")
    session.inform(f"Wrote {shorten(lcov)} and {shorten(html)}/index.html")
