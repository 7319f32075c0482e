"""`minibuild build`."""

from __future__ import annotations

import os

from minibuild.cli.parser import Arguments
from minibuild.cli.session import Session
from minibuild.report.console import Console
from minibuild.report.terminal import shorten


def main(arguments: Arguments, console: Console) -> int:
    session = Session(arguments.options, console, os.environ)
    plan = session.plan(arguments.words)
    summary = session.execute(plan, lay_programs=True)
    if len(plan.goals) == 1:
        for label, paths in summary.built.items():
            console.message(f"Target {label} up-to-date{':' if paths else ' (nothing to build)'}")
            for path in paths:
                console.message(f"  {shorten(path)}")
    code = session.conclude_build(summary)
    if not code:
        session.inform("Build completed successfully")
    return code
