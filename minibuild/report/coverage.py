"""Merges what the processes of all tests measured, and has coverage.py report on it by workspace paths."""

from __future__ import annotations

import glob
import io
import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import coverage
from coverage.exceptions import CoverageException, NoDataError

from minibuild.errors import BuildError
from minibuild.execution.results import TestResult
from minibuild.execution.test_command import COVERAGE

SETTINGS_FILES = (".coveragerc", ".coveragerc.toml", "setup.cfg", "tox.ini", "pyproject.toml")

Lines = dict[str, set[int]]
Warn = Callable[[str], None]

# The workspace's settings for these describe a measurement of its own, not the one that was made.
_OVERRIDES: dict[str, Any] = {
    "paths": {},
    "report:contexts": None,
    "report:ignore_errors": True,
    "run:branch": False,
    "run:plugins": [],
    "run:relative_files": False,
}


def merge(results: Iterable[TestResult], sources: Mapping[str, str], warn: Warn) -> Lines:
    """Returns the lines that ran in each source. `sources` maps runfiles paths to the files' own."""
    lines: Lines = {path: set() for path in sources.values()}
    for result in results:
        for record in _records(result):
            if record["displaced"]:
                warn(f"{result.label} starts a coverage.py of its own, and what ran meanwhile is not counted")
            for path in record["lines"].keys() & sources.keys():
                lines[sources[path]].update(record["lines"][path])
    return lines


def write_reports(lines: Lines, root: str, lcov: str, html: str, warn: Warn) -> str | None:
    """Returns the table for the terminal, or None if there is no source to report on."""
    os.makedirs(os.path.dirname(lcov), exist_ok=True)
    # coverage.py takes its settings, and the start of relative names, from the working folder.
    with _inside(root), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", coverage.exceptions.CoverageWarning)
        try:
            return _report(lines, lcov, html)
        except NoDataError:
            open(lcov, "w").close()  # An earlier report must not pass for this one.
            return None
        except CoverageException as error:
            raise BuildError(f"coverage.py cannot report: {error}") from None
        finally:
            for warning in caught:
                warn(f"coverage.py: {warning.message}")


def _records(result: TestResult) -> Iterator[dict[str, Any]]:
    for attempts in result.parts:
        for path in glob.glob(f"{glob.escape(os.path.dirname(attempts[-1].log))}/{COVERAGE}/*.json"):
            with open(path, "rb") as file, suppress(ValueError):  # Its process was killed while it wrote.
                yield json.load(file)


def _report(lines: Lines, lcov: str, html: str) -> str:
    merged = coverage.Coverage(data_file=None)
    omitted = [*merged.config.run_omit, *(merged.config.report_omit or ())]
    for option, value in {**_OVERRIDES, "report:omit": omitted}.items():
        merged.set_option(option, value)
    merged.get_data().add_lines(lines)
    merged.lcov_report(outfile=lcov)
    merged.html_report(directory=html)
    merged.report(file=(table := io.StringIO()))
    return table.getvalue()


@contextmanager
def _inside(folder: str) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)
