"""`minibuild help`."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Any

from minibuild.cli.commands import COMMANDS, find_command
from minibuild.cli.options.flags import FLAGS, Flag
from minibuild.cli.options.parser import Arguments
from minibuild.errors import ExitCode
from minibuild.report.console import Console

_PATTERNS = """
Patterns:
  //pkg:name   One target. //pkg alone means //pkg:pkg.
  //pkg:all    Every rule in a package. //pkg:* adds its files.
  //pkg/...    Every rule in a package and beneath it.
  :name, ...   The same, starting from the current folder.
  -- A -B      A without B.
  pkg/t.py     For test and coverage: the tests of a file or a folder. pkg/t.py::test_x is one case.
"""


def main(arguments: Arguments, console: Console) -> int:
    console.result("\n".join(_on_command(arguments.words[0]) if arguments.words else _overview()))
    return ExitCode.SUCCESS


def spelling(flag: Flag[Any]) -> str:
    long = f"--{flag.name}={flag.argument}" if flag.argument else f"--[no]{flag.name}"
    return f"{long}, -{flag.short}" if flag.short else long


def description(flag: Flag[Any]) -> str:
    if flag.repeats:
        return f"{flag.help} May be repeated."
    if flag.default is True:
        return f"{flag.help} On by default."
    default = ",".join(flag.default) if type(flag.default) is tuple else flag.default
    return f"{flag.help} The default is {default}." if default else flag.help


def _overview() -> Iterator[str]:
    yield "Usage: minibuild COMMAND [FLAGS] [PATTERN...]\n\nCommands:"
    yield from (f"  {name:12} {command.purpose}" for name, command in COMMANDS.items())
    yield _PATTERNS
    yield "For the flags of a command: minibuild help COMMAND"


def _on_command(name: str) -> Iterator[str]:
    command = find_command(name)
    yield f"Usage: minibuild {name} {command.usage}\n\n{command.purpose}"
    for group in reversed(command.flag_groups):
        yield f"\n{group.capitalize()} flags:"
        for flag in FLAGS.values():
            if flag.group == group:
                yield f"  {spelling(flag)}\n{textwrap.indent(textwrap.fill(description(flag), 90), ' ' * 6)}"
