"""Splits words into flags and the rest, in Bazel's spellings. What a flag means is decided later."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from minibuild.cli.options import bazel_flags, pytest_flags, values
from minibuild.cli.options.bazel_flags import SYNONYMS, Takes
from minibuild.cli.options.flags import FLAGS
from minibuild.errors import Location, UsageError

_SHORT = {flag.short: flag.name for flag in FLAGS.values() if flag.short} | {"s": "subcommands", "l": "long"}
LABEL_STARTS = ("//", "@")


class HelpWanted(Exception):
    """--help stood where a flag can, and not as the value of another."""


class Given(NamedTuple):
    """One mention of a flag."""

    name: str
    """Without dashes. `no` is taken off too, unless the flag is unknown: it may yet prove to be an alias.

    One of pytest's letters keeps its dash.
    """
    text: str | None
    """None only for a build setting or an unknown flag."""
    location: Location | None
    """None on the command line."""


def split_flags(
    words: Sequence[str], location: Location | None = None, with_pytests: bool = False, in_project: bool = False
) -> tuple[list[Given], list[str]]:
    """Returns the flags, and the words that are none or come after `--`. `with_pytests` admits pytest's flags."""
    flags: list[Given] = []
    others: list[str] = []
    remaining = iter(_joined(words, with_pytests, in_project))
    for word in remaining:
        if word == "--":
            others.extend(remaining)
        elif word in ("-h", "--help") and not location:
            raise HelpWanted
        elif with_pytests and (habits := _read_pytests(word, remaining)):
            flags += habits
        elif word.startswith("-"):
            flags.append(_read_flag(word, remaining, location))
        elif word.startswith(("\u2013", "\u2014")):
            raise UsageError(f"'{word}' starts with a typographic dash", location, "a flag starts with two hyphens")
        else:
            others.append(word)
    return flags, others


def _joined(words: Sequence[str], with_pytests: bool, in_project: bool) -> list[str]:
    """--color and --curses need no value here, and take one in Bazel, where it may be the next word."""
    joined: list[str] = []
    for word in words:
        if joined and joined[-1] in ("--color", "--curses") and word in ("yes", "no", "auto") and "--" not in joined:
            joined[-1] += f"={word}"
        elif with_pytests and joined[-1:] == ["-k"] and _is_expression(word, in_project) and "--" not in joined:
            joined[-1] = f"--test_keywords={word}"
        else:
            joined.append(word)
    return joined


def _is_expression(word: str, in_project: bool) -> bool:
    """-k is --keep_going, unless an expression of pytest's follows. With BUILD files, one word is a pattern."""
    if in_project and re.fullmatch(r"\w+(\[.*\])?", word):
        return True
    has_operator = re.search(r"^\(*not[ (]|[ )](and|or)[ (]", word) and not word.startswith(("-", ":", *LABEL_STARTS))
    return bool(has_operator) and "::" not in word and not os.path.lexists(word)


def _read_pytests(word: str, remaining: Iterator[str]) -> list[Given]:
    """Gives nothing for a word that is not pytest's, or that has a meaning of Bazel's which matters."""
    spelling, equals, text = word.partition("=")
    if word.startswith("--"):
        found = [(spelling, text if equals else None)] if spelling in pytest_flags.HABITS else []
    elif not word.startswith("-") or word in ("-k", "-k-") or (spelling == "-k" and values.is_boolean(text)):
        return []
    else:
        found = [] if len(spelling) > 2 and _takes(spelling[1:]) else pytest_flags.letters(word)
    flags = []
    for name, value in found:
        if value is None and pytest_flags.HABITS[name].takes_value and (value := next(remaining, None)) is None:
            raise UsageError(f"{name} needs a value")
        flags.append(Given(name.removeprefix("--"), value, None))
    return flags


def _read_flag(word: str, remaining: Iterator[str], location: Location | None) -> Given:
    spelling, equals, text = word.partition("=")
    name, negated = _name(spelling, location)
    takes = _takes(name)
    if negated and (equals or takes not in (None, Takes.NOTHING)):
        raise UsageError(f"'{word}' is not a form of --{name}", location)
    if negated:
        return Given(name, "false", location)
    if equals or takes is None:
        return Given(name, text if equals else None, location)
    if takes is Takes.NOTHING:
        return Given(name, "true", location)
    value = next(remaining, None)
    if value is None:
        argument = FLAGS[name].argument if name in FLAGS else "VALUE"
        raise UsageError(f"{word} needs a value", location, f"write --{name}={argument}")
    return Given(name, value, location)


def _name(spelling: str, location: Location | None) -> tuple[str, bool]:
    """Returns the flag's name, and whether the spelling turns it off."""
    if spelling.startswith("--"):
        name = spelling[2:]
        # Ours are tried first in both forms, so that they never cause Bazel's table to be read.
        if name.startswith("no") and (
            name[2:] in FLAGS or name.startswith(LABEL_STARTS, 2) or (not _takes(name) and _takes(name[2:]))
        ):
            return name[2:], True
        return name, False
    if spelling[1:].removesuffix("-") in _SHORT:
        return _SHORT[spelling[1]], spelling.endswith("-")
    if spelling.startswith(("-//", "-:", "-@")):
        raise UsageError(f"'{spelling}' reads as a flag", location, "put -- before patterns that subtract")
    hint = f"did you mean '-{spelling}'?" if _takes(spelling[1:]) else None
    raise UsageError(f"there is no flag {spelling}", location, hint)


def _takes(name: str) -> Takes | None:
    flag = FLAGS.get(SYNONYMS[name][0] if name in SYNONYMS else name)
    if flag:
        return Takes.VALUE if flag.argument else Takes.NOTHING
    if name in SYNONYMS:
        name = SYNONYMS[name][0]
    return None if name.startswith(LABEL_STARTS) else bazel_flags.command_flags().get(name)
