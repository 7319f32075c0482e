"""`minibuild version`."""

from __future__ import annotations

from minibuild import __version__
from minibuild.cli.options.parser import Arguments
from minibuild.errors import ExitCode
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    console.result(f"minibuild {__version__}")
    return ExitCode.SUCCESS
