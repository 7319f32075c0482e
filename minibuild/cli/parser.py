"""Reads the words of a command line, in Bazel's spellings."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from minibuild.cli.flags import FLAGS, Flag, Options
from minibuild.errors import UsageError, did_you_mean

_SHORT = {flag.short: flag for flag in FLAGS.values() if flag.short}


class HelpWanted(Exception):
    """--help stood where a flag can, and not as the value of another."""


class Arguments(NamedTuple):
    options: Options
    words: list[str]
    """Those that are not flags, and all after `--`."""


def parse(command: str, groups: Collection[str], argv: Sequence[str]) -> Arguments:
    arguments = Arguments(Options(), [])
    remaining = iter(argv)
    for word in remaining:
        if word == "--":
            arguments.words.extend(remaining)
        elif word in ("-h", "--help"):
            raise HelpWanted
        elif word.startswith("-"):
            flag, text = _read_flag(word, remaining)
            if flag.group not in groups:
                raise UsageError(f"--{flag.name} is not a flag of '{command}'", hint=f"see: minibuild help {command}")
            _assign(arguments.options, flag, text)
        else:
            arguments.words.append(word)
    return arguments


def _read_flag(word: str, remaining: Iterator[str]) -> tuple[Flag[Any], str]:
    spelling, equals, text = word.partition("=")
    flag, negated = _find(spelling)
    if negated and (equals or flag.argument):
        raise UsageError(f"'{word}' is not a form of --{flag.name}")
    if equals:
        return flag, text
    if not flag.argument:
        return flag, "no" if negated else "yes"
    value = next(remaining, None)
    if value is None:
        raise UsageError(f"{word} needs a value", hint=f"write --{flag.name}={flag.argument}")
    return flag, value


def _find(spelling: str) -> tuple[Flag[Any], bool]:
    name = spelling.removeprefix("--")
    if name in FLAGS:
        return FLAGS[name], False
    if name.startswith("no") and name[2:] in FLAGS:
        return FLAGS[name[2:]], True
    if spelling[1:].removesuffix("-") in _SHORT:
        return _SHORT[spelling[1]], spelling.endswith("-")
    if spelling.startswith(("-//", "-:", "-@")):
        raise UsageError(f"'{spelling}' reads as a flag", hint="put -- before patterns that subtract")
    known = [f"--{prefix}{flag.name}" for flag in FLAGS.values() for prefix in ("", "no")[: 1 if flag.argument else 2]]
    raise UsageError(f"there is no flag {spelling}", hint=did_you_mean(spelling, known))


def _assign(options: Options, flag: Flag[Any], text: str) -> None:
    try:
        value = flag.read(text)
    except ValueError as expected:
        raise UsageError(f"--{flag.name} takes {expected}, not '{text}'") from None
    options.given[flag.name] = (*options.given.get(flag.name, ()), value) if flag.repeats else value
