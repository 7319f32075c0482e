"""`minibuild run`."""

from __future__ import annotations

import os
import signal

from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.driver.run import build_program
from minibuild.errors import BuildError, UsageError
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    if not arguments.words:
        raise UsageError("name the target to run", hint="minibuild run //pkg:program -- ARGUMENT...")
    command, listeners = open_command(arguments, console)
    summary, start = build_program(command, arguments.words[1:])
    code = listeners.conclude_build(summary)
    if start is None:
        return code
    command.cache.pins.hand_on()
    os.chdir(start.folder)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(start.argv[0], start.argv, start.env)
    except OSError as error:
        raise BuildError(f"cannot run {start.label}: {error.strerror}", hint="a script needs a #! line") from None
