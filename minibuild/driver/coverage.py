"""Reports on the lines that the tests of `minibuild coverage` ran."""

from __future__ import annotations

import os
from functools import partial
from typing import NamedTuple

from minibuild.actions.artifacts import Source
from minibuild.actions.plan import Plan
from minibuild.driver.environment import CommandEnvironment
from minibuild.execution.results import Summary
from minibuild.execution.settings import matches
from minibuild.loading.root import LOGS_LINK
from minibuild.report.console import Console
from minibuild.report.coverage import SETTINGS_FILES, merge, write_reports
from minibuild.report.terminal import shorten
from minibuild.starlark import Depset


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
    sources = _measured_sources(plan, settings)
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


def _measured_sources(plan: Plan, settings: CoverageSettings) -> dict[str, str]:
    """Maps the runfiles path of each Python source of the main repository that a test can import to its own path."""
    own = {file.path for test in plan.tests for file in test.files.to_list() if not settings.instrument_test_targets}
    reached = Depset((), [test.invocation.program.runfiles.files for test in plan.tests])
    return {
        file.runfiles_path: file.origin.absolute_path
        for file in reached.to_list()
        if isinstance(file.origin, Source) and file.extension == "py" and not file.owner.repo_name
        if file.path not in own and matches(str(file.owner), settings.instrumentation_filter)
    }
