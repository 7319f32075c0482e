"""Reports on the lines that the tests of `minibuild coverage` ran."""

from __future__ import annotations

import os
from functools import partial
from typing import NamedTuple

from minibuild.actions.plan import Plan
from minibuild.analysis.coverage import measured_sources
from minibuild.driver.environment import CommandEnvironment
from minibuild.execution.results import Summary
from minibuild.execution.settings import matches
from minibuild.loading.root import LOGS_LINK
from minibuild.report.console import Console
from minibuild.report.coverage import SETTINGS_FILES, merge, write_reports
from minibuild.report.terminal import shorten


class CoverageSettings(NamedTuple):
    """Each is the flag of its name."""

    instrumentation_filter: str
    instrument_test_targets: bool
    coverage_output: str | None
    coverage_html: str | None


def report_coverage(
    command: CommandEnvironment, plan: Plan, summary: Summary, settings: CoverageSettings, console: Console
) -> None:
    root = command.settings.root
    sources = measured_sources(
        plan, lambda label: matches(label, settings.instrumentation_filter), settings.instrument_test_targets
    )
    for name in SETTINGS_FILES:  # So that --watch follows them.
        if command.sources.is_file(path := f"{root}/{name}"):
            command.sources.read(path, name)
    link = f"{root}/{LOGS_LINK}"
    folder = f"{link if os.path.islink(link) else command.cache.testlogs}/_coverage"
    lcov = os.path.abspath(settings.coverage_output or f"{folder}/coverage.lcov")
    html = os.path.abspath(settings.coverage_html or f"{folder}/html")
    warn = partial(command.notices.warn, None)
    table = write_reports(merge(summary.tests, sources, warn), root, lcov, html, warn)
    if table is None:
        hint = "--instrument_test_targets adds the tests' own; --instrumentation_filter and `omit` leave some out"
        warn(f"there is no source to report on\n  {hint}")
        return
    console.result(f"\n{table}", end="")
    command.notices.inform(f"Wrote {shorten(lcov)} and {shorten(html)}/index.html")
