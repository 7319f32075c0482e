"""The lists of cases that --collect_only and --durations print."""

from __future__ import annotations

import os
from collections.abc import Sequence

from minibuild.execution.results import TestResult
from minibuild.report.console import Console, one_line
from minibuild.report.summary import counted


def print_collected(results: Sequence[TestResult], root: str, console: Console) -> None:
    """Each line can be given back as an argument. A test that cannot list its cases goes by its label."""
    lines = []
    for result in sorted(results, key=lambda result: result.label):
        for path, colons, case in (name.partition("::") for a in result.attempts for name in a.case_report.listed):
            lines.append(f"{os.path.relpath(os.path.join(root, path))}::{case}" if colons else path)
    lines = list(dict.fromkeys(lines))
    cases = len(lines)
    lines += sorted(result.label for result in results if result.totals.matched is None)
    others = f", and {counted(len(lines) - cases, 'test')} whose cases are not known" if len(lines) > cases else ""
    if lines:
        console.result("\n".join(map(one_line, lines)))
    console.message(f"Collected {counted(cases, 'case')}{others}.")


def print_slowest(results: Sequence[TestResult], count: int, console: Console) -> None:
    """A count of 0 means all."""
    cases = [case for result in results for part in result.parts for case in part[-1].case_report.cases]
    if slowest := sorted(cases, key=lambda case: -case.seconds)[: count or None]:
        lines = [f"{case.seconds:8.2f}s {one_line(case.name)}" for case in slowest]
        console.result("\n".join([f"The slowest {counted(len(slowest), 'case')}:", *lines, ""]))
