"""`minibuild build`."""

from __future__ import annotations

from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.driver import pipeline
from minibuild.driver.state import BuildState
from minibuild.report.console import Console
from minibuild.report.terminal import shorten


def main(arguments: Arguments, console: Console) -> int:
    command, listeners = open_command(arguments, console)
    with command:
        if command.settings.request.analyse_only:
            summary = pipeline.analyse_everything(command)
        else:
            summary = pipeline.build(command, BuildState(command))
    if summary.built and len(summary.built) == 1 and not summary.build_failed:
        for label, paths in summary.built.items():
            console.message(f"Target {label} up-to-date{':' if paths else ' (nothing to build)'}")
            for path in paths:
                console.message(f"  {shorten(path)}")
    code = listeners.conclude_build(summary)
    if not code:
        command.notices.inform("Build completed successfully")
    return code
