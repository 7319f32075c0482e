"""What a command selects and which files it takes in, without their content.

Loading lists whole folders, so any new file changes what it has seen. The outline tells a file that a glob, a pattern
or a folder input picks up from one that merely lies next to them.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from minibuild.analysis.actions import Copy, File, Source, Spawn
from minibuild.analysis.plan import Plan
from minibuild.cli.parser import Arguments
from minibuild.cli.session import Session
from minibuild.errors import MinibuildError
from minibuild.loading.root import OUTPUT_LINK_PREFIXES
from minibuild.loading.sources import Kind, Sources
from minibuild.report.console import Console
from minibuild.starlark import Depset


class Outline(NamedTuple):
    targets: object
    """What the plan holds, or the error that there is in its place."""
    files: frozenset[str]
    """The settings, the BUILD and .bzl files, and the inputs that exist."""


def draw_outline(arguments: Arguments, console: Console, sources: Sources) -> Outline:
    """Plans the command without a word. What that depends on is added to `sources`."""
    targets: object
    inputs: list[str] = []
    try:
        arguments = arguments.again()
        arguments.options.given.pop("explain", None)  # Its file is the real command's to write.
        with Session(arguments, console, os.environ) as session:
            session.listeners, session.sources = [], sources
            plan = session.plan(session.patterns, run_tests=True)
            tests = {test.label: (test.invocation.args, test.invocation.env) for test in plan.tests}
            targets = (tests, {goal.label for goal in plan.goals}, set(plan.skipped), set(plan.broken_tests))
            for path, is_directory in _inputs_of(plan):
                inputs += _files_under(path, sources, ()) if is_directory else [path] * sources.is_file(path)
    except MinibuildError as error:
        targets = str(error)
    return Outline(targets, frozenset((*arguments.settings_files, *sources.observations()[1], *inputs)))


def _inputs_of(plan: Plan) -> Iterator[tuple[str, bool]]:
    """Yields the path of each source, and whether it is a folder."""
    pending: list[Depset[Any]] = [
        depset for _, _, inputs in plan.targets().values() for each in inputs for depset in each.depsets()
    ]
    seen: set[Depset[Any] | Spawn] = set()
    while pending:
        if (depset := pending.pop()) in seen:
            continue
        seen.add(depset)
        pending += depset.transitive
        for element in depset.direct:
            file = element if isinstance(element, File) else element.target_file
            while isinstance(file.origin, Copy):
                file = file.origin.source
            if isinstance(file.origin, Source):
                yield file.origin.absolute_path, file.is_directory
            elif isinstance(file.origin, Spawn) and file.origin not in seen:
                seen.add(file.origin)
                pending += file.origin.inputs.depsets()


def _files_under(folder: str, sources: Sources, above: tuple[str, ...]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in above:
        return
    for name, kind in sources.listing(folder).items():
        if kind is Kind.FILE:
            yield f"{folder}/{name}"
        elif kind is Kind.FOLDER or not name.startswith(OUTPUT_LINK_PREFIXES):
            yield from _files_under(f"{folder}/{name}", sources, (*above, real))
