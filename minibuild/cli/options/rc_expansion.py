"""Puts the flags of one command in order: the lines that it inherits, then its own, with each --config expanded."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from minibuild.cli.options.rc_files import DEEPEST_NESTING, RcLine
from minibuild.cli.options.spellings import Given, split_flags
from minibuild.errors import UsageError, did_you_mean

MAX_EXPANDED_WORDS = 10_000
"""Configs that each name the next twice would otherwise grow without bound."""

_PLATFORM_SWITCH = "enable_platform_specific_config"
_PLATFORM = {"darwin": "macos", "win32": "windows"}.get(sys.platform, sys.platform.rstrip("0123456789"))


class Expansion:
    def __init__(self, lines: Sequence[RcLine], sections: Sequence[str]) -> None:
        self.used: list[RcLine] = []
        self.words: list[str] = []
        """What the lines hold besides flags: target patterns, as a rule."""
        self._sections = ("common", *sections)
        self._word_count = 0
        self._by_config: dict[str | None, list[RcLine]] = {}
        for line in lines:
            self._by_config.setdefault(line.config, []).append(line)

    def flags(self, defaults: Sequence[RcLine], typed: Sequence[Given]) -> list[Given]:
        """Returns every flag from the weakest to the strongest. `defaults` outrank the files."""
        flags = self._of_lines([*self._lines_of(None), *defaults], ()) + self._expand(typed, ())
        # As in Bazel, the platform's config takes the place of the last mention of its switch.
        last = max((index for index, flag in enumerate(flags) if flag.name == _PLATFORM_SWITCH), default=None)
        if last is not None and str(flags[last].text).lower() in ("true", "yes", "t", "y", "1"):
            flags[last + 1 : last + 1] = self._of_lines(self._lines_of(_PLATFORM), (_PLATFORM,))
        return flags

    def _lines_of(self, config: str | None) -> list[RcLine]:
        """A more specific command outranks a more general one, wherever its lines stand."""
        lines = [line for line in self._by_config.get(config, ()) if line.section in self._sections]
        return sorted(lines, key=lambda line: self._sections.index(line.section))

    def _of_lines(self, lines: Iterable[RcLine], within: tuple[str, ...]) -> list[Given]:
        expanded = []
        for line in lines:
            self.used.append(line)
            self._word_count += 1 + len(line.words)
            if self._word_count > MAX_EXPANDED_WORDS:
                problem = f"the flags come to more than the limit of {MAX_EXPANDED_WORDS:,} words"
                raise UsageError(problem, line.location, "a config is inserted anew each time that it is named")
            flags, words = split_flags(line.words, line.location)
            self.words += words
            expanded += self._expand(flags, within)
        return expanded

    def _expand(self, flags: Iterable[Given], within: tuple[str, ...]) -> list[Given]:
        expanded = []
        for flag in flags:
            expanded.append(flag)
            if flag.name != "config":
                continue
            name = flag.text or ""
            if name in within:
                cycle = " -> ".join((*within[within.index(name) :], name))
                raise UsageError(f"these configs include each other: {cycle}", flag.location)
            if len(within) > DEEPEST_NESTING:
                raise UsageError(f"configs are nested more than {DEEPEST_NESTING} deep", flag.location)
            if not (lines := self._lines_of(name)):
                raise self._undefined(name, flag)
            expanded += self._of_lines(lines, (*within, name))
        return expanded

    def _undefined(self, name: str, flag: Given) -> UsageError:
        command = self._sections[-1]
        if other := next(iter(self._by_config.get(name, ())), None):
            hint = f"{other.location} defines it for '{other.section}'; common:{name} would serve every command"
            return UsageError(f"the config '{name}' is not defined for '{command}'", flag.location, hint)
        suggestion = did_you_mean(name, filter(None, self._by_config))
        hint = suggestion or f"define it with a line that starts with {command}:{name}"
        return UsageError(f"no .bazelrc defines the config '{name}'", flag.location, hint)
