"""`minibuild clean`."""

from __future__ import annotations

from minibuild.cache.cleaning import cleaned
from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.errors import ExitCode, UsageError
from minibuild.execution.outputs import remove_links
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    if arguments.words:
        raise UsageError(f"'clean' takes no targets, but was given {arguments.words[0]}")
    command, _ = open_command(arguments, console)
    with cleaned(command.cache, arguments.options.expunge, command.notices.inform):
        remove_links(command.settings.root)
    if arguments.options.expunge:
        command.notices.inform("Removed the whole cache.")
    else:
        command.notices.inform(
            "Removed this workspace's outputs and logs. Cached results stay: --expunge removes those too."
        )
    return ExitCode.SUCCESS
