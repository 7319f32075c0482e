"""`minibuild ide`."""

from __future__ import annotations

from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.driver.ide import configure_tools
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    command, listeners = open_command(arguments, console)
    with command:
        summary = configure_tools(command, arguments.options.ide_tools)
    return listeners.conclude_build(summary)
