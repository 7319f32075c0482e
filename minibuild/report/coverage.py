"""Merges what the processes of all tests measured, and has coverage.py report on it by workspace paths."""

from __future__ import annotations

import glob
import io
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress

import coverage
from coverage.exceptions import CoverageException, DataError

from minibuild.errors import BuildError
from minibuild.execution.contract import COVERAGE, RUNFILES
from minibuild.execution.results import TestResult


def report_coverage(results: Iterable[TestResult], sources: Mapping[str, str], root: str, lcov: str, html: str) -> str:
    """Writes the two reports, and returns the table for the terminal. `sources` is by runfiles paths."""
    lines: dict[str, set[int]] = {path: set() for path in sources.values()}
    logs = (part[-1].log for result in results for part in result.parts)
    for path in (path for log in logs for path in glob.glob(f"{glob.escape(os.path.dirname(log))}/{COVERAGE}/*")):
        data = coverage.CoverageData(path)
        with suppress(DataError):  # Its process was killed while it wrote.
            data.read()
            for measured in data.measured_files():
                if source := sources.get(measured.partition(f"/{RUNFILES}/")[2]):
                    lines[source].update(data.lines(measured) or ())
        data.close()

    # coverage.py takes the workspace's settings for exclusions, and the start of relative names, from here.
    before = os.getcwd()
    os.chdir(root)
    try:
        merged = coverage.Coverage(data_file=None)
        for option, value in (("run:plugins", []), ("run:relative_files", False), ("report:ignore_errors", True)):
            merged.set_option(option, value)
        merged.get_data().add_lines(lines)
        merged.lcov_report(outfile=lcov)
        merged.html_report(directory=html)
        merged.report(file=(table := io.StringIO()))
    except CoverageException as error:
        raise BuildError(f"coverage.py cannot report: {error}") from None
    finally:
        os.chdir(before)
    return table.getvalue()
