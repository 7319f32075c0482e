"""`minibuild check`."""

from __future__ import annotations

from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.driver.check import check
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    with open_command(arguments, console)[0] as command:
        return check(command, arguments.options.strict_deps, arguments.options.fix)
