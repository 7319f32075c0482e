"""What a command selects and which files it takes in, without their content.

Loading lists whole folders, so any new file changes what it has seen. The outline tells a file that a glob, a pattern
or a folder input picks up from one that merely lies next to them.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from minibuild.cli.options.parser import Arguments
from minibuild.cli.session import Session
from minibuild.errors import MinibuildError
from minibuild.execution.inputs.reach import Reach
from minibuild.loading.root import is_output_link
from minibuild.loading.sources import FileKind, Sources
from minibuild.report.console import Console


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
            reach = Reach()
            reach.add_target(each for _, _, trees in plan.targets().values() for each in trees)
            inputs += filter(sources.is_file, reach.sources)
            inputs += (path for folder in reach.folders for path in _files_under(folder, sources, ()))
    except MinibuildError as error:
        targets = str(error)
    return Outline(targets, frozenset((*arguments.settings_files, *sources.observations()[1], *inputs)))


def _files_under(folder: str, sources: Sources, above: tuple[str, ...]) -> Iterator[str]:
    if (real := os.path.realpath(folder)) in above:
        return
    for name, kind in sources.listing(folder).items():
        if kind is FileKind.FILE:
            yield f"{folder}/{name}"
        elif kind is FileKind.FOLDER or not is_output_link(f"{folder}/{name}"):
            yield from _files_under(f"{folder}/{name}", sources, (*above, real))
