"""`minibuild fetch`."""

from __future__ import annotations

from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.driver.pipeline import make_plan
from minibuild.driver.selection import select
from minibuild.errors import ExitCode, UsageError
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    for name in arguments.options.repo:
        if not name.startswith("@") or "/" in name or ":" in name:
            raise UsageError(f"--repo takes a name such as @data, not '{name}'")
    with open_command(arguments, console)[0] as command:
        workspace = command.loader.workspace
        for name in arguments.options.repo:
            workspace.repository(workspace.main.label(f"{name}//:all").repo_name)
        if command.settings.request.patterns:
            make_plan(command, select(command)[0], command.notices.error)
        if command.notices.errors or command.sources.incomplete:
            return ExitCode.BUILD_FAILED
        command.notices.inform("The repositories are up to date.")
    return ExitCode.SUCCESS
