"""`minibuild info`."""

from __future__ import annotations

from collections.abc import Callable

from minibuild import __version__
from minibuild.cli.options.parser import Arguments
from minibuild.cli.terminal import open_command
from minibuild.driver.environment import CommandEnvironment
from minibuild.errors import ExitCode, UsageError, did_you_mean
from minibuild.report.console import Console

FACTS: dict[str, Callable[[CommandEnvironment], str]] = {
    "cache": lambda command: command.cache.folder,
    "minibuild-bin": lambda command: command.cache.bin,
    "minibuild-testlogs": lambda command: command.cache.testlogs,
    "output_base": lambda command: command.cache.output_base,
    "python": lambda command: command.machine.interpreter.executable,
    "python_origin": lambda command: command.machine.interpreter.origin,
    "python_version": lambda command: ".".join(map(str, command.machine.interpreter.version)),
    "release": lambda command: f"release {__version__}",
    "sandbox": lambda command: command.machine.level.value,
    "workspace": lambda command: command.settings.root,
}


def main(arguments: Arguments, console: Console) -> int:
    command, _ = open_command(arguments, console)
    for key in arguments.words or FACTS:
        fact = FACTS.get(key.replace("bazel-", "minibuild-"))
        if fact is None:
            raise UsageError(f"'info' has no key '{key}'", hint=did_you_mean(key, FACTS) or ", ".join(FACTS))
        console.result(fact(command) if len(arguments.words) == 1 else f"{key}: {fact(command)}")
    return ExitCode.SUCCESS
