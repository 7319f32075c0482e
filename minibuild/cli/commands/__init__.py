"""The commands. Each has a module of its name with a `main`, which is imported only when it is asked for."""

from __future__ import annotations

from typing import NamedTuple

from minibuild.errors import UsageError, did_you_mean


class Subcommand(NamedTuple):
    usage: str
    purpose: str
    flag_groups: tuple[str, ...]
    rc_sections: tuple[str, ...] = ()
    """The lines of a .bazelrc that apply after the `common` ones, in order. With none, no file is read."""
    takes_targets: bool = False
    """Whether the patterns in a .bazelrc apply."""
    survives_settings: bool = False
    """Whether it goes on without a .bazelrc or minibuild.toml that is broken."""


_BUILDING = ("general", "cache", "remote", "build", "sandbox", "device", "test")
_TESTING = (*_BUILDING, "workflow", "report")
_PATTERNS = "[FLAGS] PATTERN..."
_ANY_PATTERNS = "[FLAGS] [PATTERN...]"

COMMANDS = {
    "test": Subcommand(_ANY_PATTERNS, "Build and run tests.", _TESTING, ("build", "test"), True),
    "coverage": Subcommand(
        _ANY_PATTERNS,
        "Run tests, and report which lines ran.",
        (*_TESTING, "coverage"),
        ("build", "test", "coverage"),
        True,
    ),
    "build": Subcommand(_PATTERNS, "Build targets into minibuild-bin.", _BUILDING, ("build",), True),
    "run": Subcommand(
        "[FLAGS] TARGET [-- ARGUMENT...]",
        "Build a program and run it, without a sandbox.",
        _BUILDING,
        ("build", "run"),
        True,
    ),
    "query": Subcommand(
        "[FLAGS] EXPRESSION", "Answer a question about the graph of targets.", ("general", "query"), ("query",)
    ),
    "check": Subcommand(_PATTERNS, "Compare imports with deps.", (*_BUILDING, "check"), ("build",), True),
    "fetch": Subcommand(
        _ANY_PATTERNS,
        "Make the repositories that targets need, and build nothing.",
        (*_BUILDING, "fetch"),
        ("build", "test", "fetch"),
    ),
    "init": Subcommand("[FLAGS]", "Write BUILD files for the folders of code that have none.", _BUILDING, ("build",)),
    "ide": Subcommand(
        _ANY_PATTERNS,
        "Point pyright, mypy and VS Code at what targets can import.",
        (*_BUILDING, "ide"),
        ("build",),
    ),
    "cache": Subcommand(
        "[FLAGS] stats|gc", "Show what the cache holds, or bring it within its size.", ("general", "cache"), ("build",)
    ),
    "clean": Subcommand(
        "[--expunge]", "Remove this workspace's outputs and logs.", (*_BUILDING, "clean"), ("build", "clean")
    ),
    "info": Subcommand(
        "[FLAGS] [KEY...]", "Show the workspace's folders, interpreter and sandbox.", _BUILDING, ("build", "info")
    ),
    "devices": Subcommand("[FLAGS]", "Show this machine's devices, and who holds them.", _BUILDING, ("build", "test")),
    "doctor": Subcommand(
        "[FLAGS]",
        "Check the interpreter, sandbox, devices and cache, and say what to fix.",
        _BUILDING,
        ("build", "test"),
        survives_settings=True,
    ),
    "completion": Subcommand("bash|zsh|fish", "Print the script that makes a shell complete minibuild.", ("general",)),
    "version": Subcommand("", "Show minibuild's version.", ("general",)),
    "help": Subcommand("[COMMAND]", "Show the commands, or the flags of one.", ("general",)),
}


def find_command(name: str) -> Subcommand:
    if name not in COMMANDS:
        raise UsageError(f"there is no command '{name}'", hint=did_you_mean(name, COMMANDS) or "see: minibuild help")
    return COMMANDS[name]
