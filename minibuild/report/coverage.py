"""Merges what the processes of all tests measured, and has coverage.py report on it by workspace paths."""

from __future__ import annotations

import glob
import io
import json
import os
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import coverage
from coverage.exceptions import CoverageException, CoverageWarning, NoDataError
from coverage.results import display_covered, should_fail_under

from minibuild.errors import BuildError
from minibuild.execution.results import TestResult
from minibuild.execution.test_command import COVERAGE

Warn = Callable[[str], None]

# The workspace's settings for these describe a measurement of its own, not the one that was made.
_OVERRIDES: dict[str, Any] = {
    "paths": {},
    "report:contexts": None,
    "report:ignore_errors": True,
    "run:plugins": [],
    "run:relative_files": False,
}


class Measurement:
    """What ran in the main repository. Its paths are those of the workspace's own files."""

    def __init__(self, results: Iterable[TestResult], workspace_name: str, root: str, warn: Warn) -> None:
        self.lines: dict[str, set[int]] = defaultdict(set)
        self.arcs: dict[str, set[tuple[int, int]]] = defaultdict(set)
        self.has_arcs = False
        self.modules: set[tuple[str, str]] = set()
        """Each name that was imported, with its file."""

        def locate(runfiles_path: str) -> str:
            return root + runfiles_path.removeprefix(workspace_name)

        for result in results:
            for record in _records(result):
                if record["displaced"]:
                    warn(f"{result.label} starts a coverage.py of its own, and what ran meanwhile is not counted")
                for path, lines in record["lines"].items():
                    self.lines[locate(path)].update(lines)
                for path, arcs in record.get("arcs", {}).items():
                    self.arcs[locate(path)].update(map(tuple, arcs))
                self.has_arcs |= "arcs" in record
                self.modules.update((name, locate(path)) for name, path in record["modules"].items())


class CoverageTotal(NamedTuple):
    table: str
    percent: float
    precision: int
    has_gaps: bool
    """Whether a source could not be parsed, and the settings do not allow that."""

    def shortfall(self, fail_under: float) -> str | None:
        """Says how the total misses a threshold. coverage.py decides, by its own rounding."""
        wanted = f"fail_under = {fail_under:g}"
        if fail_under and self.has_gaps:
            return f"the total coverage lacks a source that cannot be parsed, so it does not count for {wanted}"
        if should_fail_under(self.percent, fail_under, self.precision):
            return f"the total coverage of {display_covered(self.percent, self.precision)}% is less than {wanted}"
        return None


@contextmanager
def coverage_in(root: str, warn: Warn, file: str | None, overrides: Mapping[str, Any]) -> Iterator[coverage.Coverage]:
    """Yields coverage.py with the workspace's settings. It finds those, and relative names, by the working folder."""
    before = os.getcwd()
    os.chdir(root)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", CoverageWarning)
            warnings.showwarning = lambda message, *_, **__: warn(f"coverage.py: {message}")
            reporter = coverage.Coverage(data_file=None, config_file=file or True)
            for option, value in overrides.items():
                reporter.set_option(option, value)
            yield reporter
    except (CoverageException, ValueError) as error:
        raise BuildError(f"coverage.py cannot go on: {error}") from None
    finally:
        os.chdir(before)


def write_reports(
    reporter: coverage.Coverage, measurement: Measurement, files: Collection[str], lcov: str, html: str
) -> CoverageTotal | None:
    """Returns None if there is no source to report on."""
    os.makedirs(os.path.dirname(lcov), exist_ok=True)
    config = reporter.config
    ignores_errors, omitted = config.ignore_errors, [*config.run_omit, *(config.report_omit or ())]
    for option, value in {**_OVERRIDES, "report:omit": omitted}.items():
        reporter.set_option(option, value)
    data = reporter.get_data()
    if measurement.has_arcs:
        data.add_arcs({path: measurement.arcs[path] for path in files})
    else:
        data.add_lines({path: measurement.lines[path] for path in files})
    data.touch_files(files)
    try:
        with warnings.catch_warnings(record=True) as caught:
            reporter.lcov_report(outfile=lcov)
            reporter.html_report(directory=html)
            percent = reporter.report(file=(table := io.StringIO()))
    except NoDataError:
        open(lcov, "w").close()  # An earlier report must not pass for this one.
        return None
    finally:
        for warning in caught:
            warnings.warn(warning.message, stacklevel=1)
    has_gaps = not ignores_errors and any("couldnt-parse" in str(warning.message) for warning in caught)
    return CoverageTotal(table.getvalue(), percent, config.precision, has_gaps)


def _records(result: TestResult) -> Iterator[dict[str, Any]]:
    for attempts in result.parts:
        for path in glob.glob(f"{glob.escape(os.path.dirname(attempts[-1].log))}/{COVERAGE}/*.json"):
            with open(path, "rb") as file, suppress(ValueError):  # Its process was killed while it wrote.
                yield json.load(file)
