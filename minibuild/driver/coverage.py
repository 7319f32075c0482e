"""Reports on the code that the tests of `minibuild coverage` ran, and holds the total against the threshold."""

from __future__ import annotations

import os
from functools import partial
from typing import NamedTuple

from coverage.config import CoverageConfig

from minibuild.actions.artifacts import Source
from minibuild.actions.plan import Plan
from minibuild.driver.environment import CommandEnvironment
from minibuild.errors import BuildError
from minibuild.execution.results import Summary
from minibuild.execution.settings import matches
from minibuild.loading.project.pytest_config import read_pytest_config
from minibuild.loading.project.pytest_cov import FAIL_UNDER, PytestCov, read_pytest_cov
from minibuild.loading.root import LOGS_LINK
from minibuild.report.console import Console
from minibuild.report.coverage import CoverageTotal, Measurement, coverage_in, write_reports
from minibuild.report.coverage_sources import choose_files, names_files
from minibuild.report.terminal import shorten
from minibuild.starlark import Depset

_SETTINGS_FILES = (".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml")


class CoverageSettings(NamedTuple):
    """Each is the flag of its name."""

    instrumentation_filter: str
    instrument_test_targets: bool
    coverage_output: str | None
    coverage_html: str | None
    coverage_fail_under: float | None


def measures_branches(command: CommandEnvironment) -> bool:
    """The one setting of coverage.py that reaches tests. A mistake in any of them shows here, before tests run."""
    root, cov = command.settings.root, _pytest_cov(command)
    names = cov.settings_file, command.environ.get("COVERAGE_RCFILE"), *_SETTINGS_FILES
    for name in filter(None, names):  # For --watch to follow.
        if command.sources.is_file(path := os.path.join(root, name)):
            command.sources.read(path, name)
    with coverage_in(root, partial(command.notices.warn, None), cov.settings_file, cov.overrides) as reporter:
        config = reporter.config
    if not 0 <= config.fail_under <= 100:
        raise BuildError(
            f"fail_under = {config.fail_under:g} in {_origin_of_threshold(config, cov)} is not from 0 to 100"
        )
    if config.plugins:
        command.notices.warn(None, f"coverage.py's plugins are not loaded: {', '.join(config.plugins)}")
    return config.branch


def report_coverage(
    command: CommandEnvironment, plan: Plan, summary: Summary, settings: CoverageSettings, console: Console
) -> str | None:
    """Returns why the command fails, if the total is too low."""
    root, warn = command.settings.root, partial(command.notices.warn, None)
    link = f"{root}/{LOGS_LINK}"
    folder = f"{link if os.path.islink(link) else command.cache.testlogs}/_coverage"
    lcov = os.path.abspath(settings.coverage_output or f"{folder}/coverage.lcov")
    html = os.path.abspath(settings.coverage_html or f"{folder}/html")
    measurement = Measurement(summary.tests, plan.workspace_name, root, warn)
    cov = _pytest_cov(command)
    with coverage_in(root, warn, cov.settings_file, cov.overrides) as reporter:
        files = _reported_files(command, plan, settings, reporter.config, measurement)
        total = write_reports(reporter, measurement, files, lcov, html)
    if total:
        console.result(f"\n{total.table}", end="")
        command.notices.inform(f"Wrote {shorten(lcov)} and {shorten(html)}/index.html")
    else:
        hint = "--instrument_test_targets adds the tests' own; --instrumentation_filter and `omit` leave some out"
        warn(f"there is no source to report on\n  {hint}")
        total = CoverageTotal("", 0, reporter.config.precision, has_gaps=False)

    if settings.coverage_fail_under is not None:
        return total.shortfall(settings.coverage_fail_under)
    problem = total.shortfall(reporter.config.fail_under)
    if problem and _runs_a_part(command, plan):
        hint = f"to enforce it, add --coverage_fail_under={reporter.config.fail_under:g}"
        warn(f"{problem}, which is not enforced since only some of the tests ran\n  {hint}")
        return None
    return problem and f"{problem} in {_origin_of_threshold(reporter.config, cov)}"


def _pytest_cov(command: CommandEnvironment) -> PytestCov:
    """pytest-cov is turned off in a project without BUILD files, so this command takes over its options."""
    is_project = command.settings.machine.is_project
    return read_pytest_cov(read_pytest_config(command.loader.workspace.main)) if is_project else PytestCov()


def _origin_of_threshold(config: CoverageConfig, cov: PytestCov) -> str:
    return str(cov.origin) if FAIL_UNDER in cov.overrides else shorten(str(config.config_file))


def _runs_a_part(command: CommandEnvironment, plan: Plan) -> bool:
    """Whether cases or tests of the targets that were named have been left out. Marks, like tags, define a suite."""
    narrowing, testing = command.settings.narrowing, command.settings.execution.testing
    is_split = narrowing.partition and narrowing.partition[1] > 1
    is_filtered = testing.filter or testing.cases.keywords or any(test.cases for test in plan.tests)
    return bool(is_split or is_filtered or narrowing.last_failed or narrowing.changed_since is not None)


def _reported_files(
    command: CommandEnvironment, plan: Plan, settings: CoverageSettings, config: CoverageConfig, ran: Measurement
) -> list[str]:
    """Where coverage.py's settings choose, the total is the one that their threshold was set for."""
    root = command.settings.root
    reached = Depset((), [test.invocation.program.runfiles.files for test in plan.tests]).to_list()
    labels = {
        path: str(file.owner)
        for file in reached
        if file.extension == "py" and not file.owner.repo_name
        if file.origin == Source(path := f"{root}/{file.short_path}")
    }
    if names_files(config) or (
        command.settings.machine.is_project and (config.config_file or _pytest_cov(command).origin)
    ):
        chosen = choose_files(config, ran, labels, partial(command.notices.warn, None))
    else:
        own = {f"{root}/{file.short_path}" for test in plan.tests for file in test.files.to_list()}
        chosen = labels.keys() - (set() if settings.instrument_test_targets else own)

    def label_of(path: str) -> str:
        return labels.get(path) or "//{}:{}".format(*os.path.split(os.path.relpath(path, root)))

    return sorted(path for path in chosen if matches(label_of(path), settings.instrumentation_filter))
