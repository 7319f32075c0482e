"""The commands. Each has a module of its name with a `main`, which is imported only when it is asked for."""

from __future__ import annotations

from typing import NamedTuple

from minibuild.errors import UsageError, did_you_mean


class Command(NamedTuple):
    usage: str
    purpose: str
    flag_groups: tuple[str, ...]
    rc_sections: tuple[str, ...] = ()
    """The lines of a .bazelrc that apply after the `common` ones, in order. With none, no file is read."""


_BUILDING = ("general", "build", "sandbox", "device", "test")

COMMANDS = {
    "test": Command("[FLAGS] PATTERN...", "Build and run tests.", _BUILDING, ("build", "test")),
    "build": Command("[FLAGS] PATTERN...", "Build targets into minibuild-bin.", _BUILDING, ("build",)),
    "run": Command(
        "[FLAGS] TARGET [-- ARGUMENT...]", "Build a program and run it, without a sandbox.", _BUILDING, ("build", "run")
    ),
    "query": Command(
        "[FLAGS] EXPRESSION", "Answer a question about the graph of targets.", ("general", "query"), ("query",)
    ),
    "clean": Command(
        "[--expunge]", "Remove this workspace's outputs and logs.", (*_BUILDING, "clean"), ("build", "clean")
    ),
    "info": Command(
        "[FLAGS] [KEY...]", "Show the workspace's folders, interpreter and sandbox.", _BUILDING, ("build", "info")
    ),
    "devices": Command("[FLAGS]", "Show this machine's devices, and who holds them.", _BUILDING, ("build", "test")),
    "version": Command("", "Show minibuild's version.", ("general",)),
    "help": Command("[COMMAND]", "Show the commands, or the flags of one.", ("general",)),
}


def find_command(name: str) -> Command:
    if name not in COMMANDS:
        raise UsageError(f"there is no command '{name}'", hint=did_you_mean(name, COMMANDS) or "see: minibuild help")
    return COMMANDS[name]
