"""`minibuild build`."""

from __future__ import annotations

import os

from minibuild.cli.options.parser import Arguments
from minibuild.cli.session import Session
from minibuild.report.console import Console
from minibuild.report.terminal import shorten


def main(arguments: Arguments, console: Console) -> int:
    with Session(arguments, console, os.environ) as session:
        summary = session.carry_out(run_tests=False)
    if summary.built and len(summary.built) == 1 and not summary.build_failed:
        for label, paths in summary.built.items():
            console.message(f"Target {label} up-to-date{':' if paths else ' (nothing to build)'}")
            for path in paths:
                console.message(f"  {shorten(path)}")
    code = session.conclude_build(summary)
    if not code:
        session.inform("Build completed successfully")
    return code
