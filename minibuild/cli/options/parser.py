"""Gives a command its options, from the .bazelrc files, minibuild.toml and the command line."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from minibuild.cache.files import read_if_possible
from minibuild.cli.commands import find_command
from minibuild.cli.options import bazel_flags, values
from minibuild.cli.options.bazel_flags import SYNONYMS, Takes
from minibuild.cli.options.config import Config, read_config
from minibuild.cli.options.flags import FLAGS, Flag, Options
from minibuild.cli.options.pytest_flags import HABITS, Habit
from minibuild.cli.options.rc_expansion import Expansion
from minibuild.cli.options.rc_files import RcFiles, RcLine
from minibuild.cli.options.spellings import LABEL_STARTS, Given, split_flags
from minibuild.cli.options.startup import Startup
from minibuild.errors import BuildError, Location, UsageError, did_you_mean
from minibuild.loading.root import enclosing_root, is_project

_SHORT_LIVED = ("incompatible_", "experimental_")
"""Every release of Bazel adds and drops such flags, so no table can tell a misspelt one from a real one."""
_FOR_DEBUGGING = {
    "cache_test_results": False,
    "debug": True,
    "flaky_test_attempts": (),
    "fork_tests": False,  # The streams of a warm interpreter are made for a file.
    "runs_per_test": (),
    "test_output": "streamed",
}


class Arguments(NamedTuple):
    command: str
    options: Options
    words: list[str]
    """Those that are not flags, and all after `--`."""
    notes: list[str]
    warnings: list[str]
    settings_files: list[str]
    """The .bazelrc and minibuild.toml files that were read."""
    again: Callable[..., Arguments]
    """Reads the same command line anew. Takes the `move` of `parse`."""


def parse(
    name: str, argv: Sequence[str], startup: Startup, environ: Mapping[str, str], move: Callable[[str], str] = str
) -> Arguments:
    """`move` maps each path of the checkout to that of another copy, whose files then count."""
    command = find_command(name)
    # A command that needs a workspace says so itself, after any mistake in its flags has been reported.
    root = enclosing_root() if command.rc_sections else None
    root = root and move(root)
    in_project = bool(root and "-k" in argv and is_project(root))
    typed, words = split_flags(argv, with_pytests="workflow" in command.flag_groups, in_project=in_project)
    files = RcFiles(root)
    if command.rc_sections:
        files.read_all(startup._replace(bazelrc=tuple(map(move, startup.bazelrc))), environ)
    expansion = Expansion(files.lines, command.rc_sections or (name,))
    profile = next((flag.text for flag in reversed(typed) if flag.name == "profile"), None)
    config = read_config(root, profile, move) if root else Config()
    source = profile or os.path.basename(config.paths[-1] if config.paths else "")
    configured = [RcLine("common", None, config.flags, Location(source))] if config.flags else []
    flags = expansion.flags(configured, typed)
    options = _Assignment(name, root, files.warnings).options_from(flags)
    if "build" not in command.rc_sections or command.takes_targets:
        words = expansion.words + words

    again = partial(parse, name, argv, startup, environ)
    arguments = Arguments(name, options, words, [], files.warnings, [*files.paths, *config.paths], again)
    if root and config.tests and not is_project(root):
        problem = "[tests] is for projects without BUILD files, and has no effect here"
        fix = "give the targets these attributes in their BUILD files, and remove the table"
        arguments.warnings.append(f"{config.tests[0].location}: {problem}\n  {fix}")
    if options.announce_rc:
        arguments.notes.extend(map(_announcement, expansion.used))
    if (command.takes_targets or name == "query") and (missed := bazel_flags.missed(options.foreign)):
        arguments.warnings.append(f"ignoring {', '.join(missed)}, which minibuild lacks: Bazel's outcome may differ")
    if root and (options.remote_cache or options.remote_executor):
        from minibuild.cli.remotes import drop_unusable

        arguments.warnings.extend(drop_unusable(options))
    if "sandbox" in command.flag_groups:
        _follow_strategies(arguments)
    if options.debug or options.debug_shell or options.pdb:
        options.given |= _FOR_DEBUGGING
    if options.pdb:
        options.given["test_keep_going"] = False
    if "-k" in argv[:-1]:
        options.after_k = argv[argv.index("-k") + 1]
    return arguments


def parse_what_works(name: str, argv: Sequence[str], startup: Startup, environ: Mapping[str, str]) -> Arguments:
    """For the commands that must work while a .bazelrc or minibuild.toml is broken.

    Goes without the first if it must, and then without both. The result's `again` raises what was wrong.
    """
    whole = partial(parse, name, argv, startup, environ)
    try:
        return whole()
    except UsageError:
        without_rc = partial(parse, name, argv, Startup(ignore_all_rc_files=True), environ)
        for attempt in (without_rc, partial(without_rc, lambda path: os.devnull)):
            with suppress(UsageError):
                return attempt()._replace(again=whole)
        raise


def _announcement(line: RcLine) -> str:
    config = "" if line.config is None else f":{line.config}"
    words = [_without_secret(word, before) for before, word in zip(("", *line.words), line.words, strict=False)]
    return f"{line.location}: {line.section}{config} {shlex.join(words)}"


def _without_secret(word: str, before: str) -> str:
    if before.startswith("--") and before.endswith("_header"):
        return "***"
    flag = re.match(r"--[\w-]+=", word)
    name, value = (flag[0], word[flag.end() :]) if flag else ("", word)
    if name.endswith("_header="):
        return f"{name}***"
    # A server's address needs no scheme, and a password may hold any character.
    if "://" in value or (name[:-1] or before).endswith(("_cache", "_executor", "_backend", "_downloader")):
        value = re.sub(r"(?s)^(.*?://)?.*@", r"\1***@", value)
        value = re.sub(r"(?s)\?.*", "?***", value)
    return name + value


def _follow_strategies(arguments: Arguments) -> None:
    """Bazel's strategies choose only what our own flags leave open, so no file can undo a demanded sandbox."""
    options = arguments.options
    if options.foreign.get("test_strategy") == ("exclusive",):
        options.given.setdefault("local_test_jobs", 1)
    if "sandbox_level" not in options.given and (flag := bazel_flags.flag_against_sandbox(options.foreign)):
        options.given["sandbox_level"] = "process"
        arguments.notes.append(f"{flag} turns the sandbox off. --sandbox_level=auto keeps it.")


class _Assignment:
    """Decides what each flag means: one of ours, a build setting, one of Bazel's, or a mistake."""

    def __init__(self, command: str, root: str | None, warnings: list[str]) -> None:
        self._command = command
        self._warnings = warnings
        self._groups = find_command(command).flag_groups
        self._root = root
        self._options = Options()

    def options_from(self, flags: Sequence[Given]) -> Options:
        for given in flags:
            name, prefix = SYNONYMS.get(given.name, (given.name, ""))
            text = given.text or ""
            if name == "profile" and given.location:
                continue  # In a file this is Bazel's flag, which names a trace to write.
            if name in FLAGS:
                self._set_ours(FLAGS[name], prefix + text, given)
            elif setting := self._as_build_setting(given):
                self._options.build_settings += (setting,)
            elif self._takes_pytests(given) and (habit := HABITS.get(_spelling(given))):
                self._follow(habit, given)
            elif takes := bazel_flags.command_flags().get(name):
                self._set_foreign(name, takes, text)
            elif not (given.location and name.removeprefix("no").startswith(_SHORT_LIVED)):
                raise self._unknown(given)
        return self._options

    def _takes_pytests(self, given: Given) -> bool:
        return "workflow" in self._groups and not given.location

    def _follow(self, habit: Habit, given: Given) -> None:
        if habit.advice:
            raise UsageError(f"{_spelling(given)} is a flag of pytest that minibuild does not take", hint=habit.advice)
        if given.text is not None and not habit.takes_value:
            raise UsageError(f"{_spelling(given)} takes no value")
        for name, _, text in (flag.partition("=") for flag in habit.flags):
            self._set_ours(FLAGS[name], text.format(given.text), given)

    def _set_ours(self, flag: Flag[Any], text: str, given: Given) -> None:
        if flag.group not in self._groups:
            if given.location:
                return  # `common` lines hold the flags of every command.
            hint = f"see: minibuild help {self._command}"
            raise UsageError(f"--{given.name} is not a flag of '{self._command}'", hint=hint)
        is_override = flag.name in ("override_repository", "override_module")
        try:
            value: Any = flag.read(text.replace("%workspace%", self._root) if is_override and self._root else text)
        except ValueError as expected:
            shown = "" if flag.name.endswith("_header") else f", not '{given.text}'"
            problem = f"{_spelling(given)} takes {expected}{shown}"
            # Bazel takes more values than we can use, and its servers are never needed for a verdict.
            if flag.group == "remote" and flag.argument and given.location and flag.name in bazel_flags.command_flags():
                self._warnings.append(f"{given.location}: ignoring a flag, since {problem}")
                return
            raise UsageError(problem, given.location) from None
        if flag.repeats:
            earlier = self._options.given.get(flag.name, ())
            withdraws = is_override and not value[1]
            value = tuple(pair for pair in earlier if pair[0] != value[0]) if withdraws else (*earlier, value)
        self._options.given[flag.name] = value
        (self._options.typed.discard if given.location else self._options.typed.add)(flag.name)

    def _as_build_setting(self, given: Given) -> tuple[str, str | None] | None:
        if given.name.startswith(LABEL_STARTS):
            return given.name, given.text
        if given.name.startswith("-"):
            return None
        aliases = self._module_aliases(given.name) | dict(self._options.flag_alias)
        if given.name in aliases:
            return aliases[given.name], given.text
        if given.name.startswith("no") and given.name[2:] in aliases and given.text is None:
            return aliases[given.name[2:]], "false"
        return None

    def _module_aliases(self, name: str) -> dict[str, str]:
        """Finding them takes running Starlark, which most command lines must be spared."""
        text = read_if_possible(f"{self._root}/MODULE.bazel") if self._root else b""
        bare = name.removeprefix("no")
        is_unknown = name not in bazel_flags.command_flags() and not bare.startswith(_SHORT_LIVED)
        if not (self._root and text and (is_unknown or (b"flag_alias" in text and os.fsencode(bare) in text))):
            return {}
        from minibuild.loading.flag_aliases import flag_aliases

        try:
            return flag_aliases(self._root)
        except BuildError as error:
            raise UsageError(error.message, error.location, error.hint) from None

    def _set_foreign(self, name: str, takes: Takes, text: str) -> None:
        if takes is Takes.NOTHING:
            with suppress(ValueError):  # Some switches also take a word, such as `auto`.
                text = "true" if values.boolean(text) else "false"
        foreign = self._options.foreign
        foreign[name] = (*foreign.get(name, ()), text) if takes is Takes.VALUES else (text,)

    def _unknown(self, given: Given) -> UsageError:
        spelling = f"--{given.name}"
        if {given.name, given.name.removeprefix("no")} & bazel_flags.startup_options().keys():
            return UsageError(f"{spelling} is a startup option", given.location, "put it before the command")
        is_switch = {name: takes is Takes.NOTHING for name, takes in bazel_flags.command_flags().items()}
        is_switch |= {name: not flag.argument for name, flag in FLAGS.items()}
        known = [*is_switch, *dict(self._options.flag_alias), *(f"no{name}" for name in is_switch if is_switch[name])]
        hint = did_you_mean(spelling, (f"--{name}" for name in known))
        if self._takes_pytests(given) and "_" not in given.name:  # It may be a plugin's, or a conftest.py's.
            hint = did_you_mean(spelling, [*(f"--{name}" for name in known), *HABITS])
            word = spelling if given.text is None else f"{spelling}=VALUE"
            hint = f"{f'{hint} Or, ' if hint else ''}to give it to pytest, write --pytest_arg={word}"
        return UsageError(f"there is no flag {spelling}", given.location, hint)


def _spelling(given: Given) -> str:
    return given.name if given.name.startswith("-") else f"--{given.name}"
