"""`minibuild init`."""

from __future__ import annotations

from minibuild.cli.options.config import read_config
from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.driver.init import init
from minibuild.errors import UsageError
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    if arguments.words:
        raise UsageError("init takes no arguments", hint="run it anywhere in the project")
    with open_command(arguments, console)[0] as command:
        settings = command.settings
        # From here on it is a workspace, with the targets and the interpreter that later commands will find.
        loading, machine = settings.loading._replace(project=None), settings.machine._replace(is_project=False)
        command.settings = settings._replace(loading=loading, machine=machine)
        return init(command, read_config(settings.root, arguments.options.profile).tests)
