"""What may stand at the cursor, going by the tables of commands and flags. The caller drops what does not match."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from minibuild.cli.commands import COMMANDS
from minibuild.cli.completion.shells import Candidate
from minibuild.cli.options import values
from minibuild.cli.options.flags import FLAGS, Flag
from minibuild.cli.options.rc_files import RcFiles
from minibuild.cli.options.spellings import split_flags
from minibuild.cli.options.startup import Startup, split_startup
from minibuild.errors import UsageError
from minibuild.loading.root import enclosing_root

_PLACEHOLDER = "\0"
"""Stands for the word at the cursor while the parser decides whether that is the value of a flag."""


def candidates(before: Sequence[str], word: str) -> Iterable[Candidate]:
    startup, rest = split_startup([*before, _PLACEHOLDER])
    if not rest:
        return _paths(word) if before[-1] == "--bazelrc" else ()
    if len(rest) == 1:
        if word.startswith("-"):
            return _startup_options(word)
        return _commands()
    return _TypedCommand(rest[0], rest[1:-1], startup).candidates(word)


class _TypedCommand:
    def __init__(self, name: str, typed: Sequence[str], startup: Startup) -> None:
        self._name = name
        self._command = COMMANDS[name]
        self._typed = typed
        self._startup = startup
        self._flags = {name: flag for name, flag in FLAGS.items() if flag.group in self._command.flag_groups}

    def candidates(self, word: str) -> Iterable[Candidate]:
        given, words = split_flags([*self._typed, _PLACEHOLDER], with_pytests=True)
        if _PLACEHOLDER not in words:
            self._typed = self._typed[:-1]
            return self._values(given[-1].name, word)
        if "--" in self._typed or not word.startswith("-"):
            return self._operands(words[:-1], word)
        spelling, equals, text = word.partition("=")
        return _after(f"{spelling}=", self._values(spelling[2:], text)) if equals else self._spellings(word)

    def _spellings(self, word: str) -> Iterator[Candidate]:
        yield Candidate("--help", "Show the flags of this command.")
        for name, flag in self._flags.items():
            yield Candidate(f"--{name}{'=' if flag.argument else ''}", flag.help)
            if not flag.argument and word.startswith("--n"):  # They would double the whole list.
                yield Candidate(f"--no{name}", f"The opposite of --{name}.")

    def _operands(self, earlier: Sequence[str], word: str) -> Iterable[Candidate]:
        if self._name == "run" and earlier:
            return _paths(word)
        if self._command.takes_targets:
            minus = "-" if word.startswith("-") else ""
            return _after(minus, self._labels(word.removeprefix(minus), self._name))
        if self._name == "query":
            last = re.split(r"[\s(,]", word)[-1]
            return _after(word.removesuffix(last), self._labels(last))
        if self._name == "info":
            from minibuild.cli.commands.info import FACTS

            return map(Candidate, FACTS)
        if earlier:
            return ()
        return _commands() if self._name == "help" else _choices(self._command.usage.rpartition(" ")[2])

    def _values(self, name: str, text: str) -> Iterable[Candidate]:
        """Goes by how help shows the value, so that a new flag needs nothing here."""
        if name == "config":
            return self._configs()
        flag = self._flags.get(name)
        if flag is None:
            return ()
        listed = text[: text.rfind(",") + 1]
        match flag.argument:
            case "":
                return _switch_values(flag, text)
            case "FILE" | "PATH" | "PATH[:TARGET]" | "FOLDER":
                return _paths(text, only_folders=flag.argument == "FOLDER")
            case "NAME=PATH" | "NAME=LABEL" if "=" in text:
                key, _, rest = text.partition("=")
                is_path = flag.argument.endswith("PATH")
                return _after(f"{key}=", _paths(rest, only_folders=True) if is_path else self._labels(rest))
            case "LABEL" | "PATTERNS" | "COMMAND":
                kind = "run" if flag.argument == "COMMAND" else "build"
                return _after(listed, self._labels(text.removeprefix(listed), kind))
            case "SIZES" | "TIMEOUTS" | "KINDS":
                minus = "-" if text.startswith("-", len(listed)) else ""
                return _after(listed + minus, map(Candidate, _members(flag.argument)))
            case "NAME[=VALUE]":
                return map(Candidate, os.environ)
            case "REVISION":
                return _revisions()
        return _choices(flag.argument)

    def _configs(self) -> Iterator[Candidate]:
        files = RcFiles(enclosing_root())
        with suppress(UsageError):  # The lines before a mistake are still worth offering.
            files.read_all(self._startup, os.environ)
        sections = ("common", *self._command.rc_sections)
        return (Candidate(line.config) for line in files.lines if line.config and line.section in sections)

    def _labels(self, word: str, command: str = "build") -> Iterable[Candidate]:
        from minibuild.cli.completion.labels import Labels

        return Labels(self._name, self._typed, self._startup).candidates(word, command)


def _after(prefix: str, found: Iterable[Candidate]) -> Iterator[Candidate]:
    return (candidate._replace(text=prefix + candidate.text) for candidate in found)


def _commands() -> Iterator[Candidate]:
    return (Candidate(name, command.purpose) for name, command in COMMANDS.items())


def _startup_options(word: str) -> Iterator[Candidate]:
    if word.startswith("--bazelrc="):
        yield from _after("--bazelrc=", _paths(word.partition("=")[2]))
        return
    yield from map(Candidate, ("--help", "--version", "--bazelrc="))
    for name, default in Startup._field_defaults.items():
        if isinstance(default, bool):
            yield Candidate(f"--no{name}" if default else f"--{name}")


def _choices(shown: str) -> Iterator[Candidate]:
    """Of `explicit|disabled|forced=N`, the parts in lower case."""
    return (Candidate(match[0]) for part in shown.split("|") if (match := re.match(r"[a-z_]+=?", part)))


def _switch_values(flag: Flag[Any], text: str) -> Iterable[Candidate]:
    if flag.read is values.switch_or_path:
        return _paths(text)
    return _choices("yes|no|auto" if flag.read is values.tristate else "true|false")


def _members(argument: str) -> Iterable[str]:
    from minibuild.execution.devices.kinds import KINDS
    from minibuild.loading.rule_class import TIMEOUT_OF_SIZE

    return KINDS if argument == "KINDS" else TIMEOUT_OF_SIZE if argument == "SIZES" else TIMEOUT_OF_SIZE.values()


def _paths(text: str, only_folders: bool = False) -> Iterator[Candidate]:
    folder = text[: text.rfind("/") + 1]
    with os.scandir(os.path.expanduser(folder) or ".") as entries:
        for entry in entries:
            if not entry.name.startswith(".") or text.startswith(".", len(folder)):
                if os.path.isdir(entry):
                    yield Candidate(f"{folder}{entry.name}/")
                elif not only_folders:
                    yield Candidate(folder + entry.name)


def _revisions() -> Iterable[Candidate]:
    import subprocess

    listed = subprocess.run(["git", "for-each-ref", "--format=%(refname:short)"], capture_output=True, text=True)
    return map(Candidate, ("HEAD", *listed.stdout.split()))
