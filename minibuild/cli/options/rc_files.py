"""Finds the .bazelrc files and reads them into lines of words, with each import in its place."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from minibuild.cli.options.startup import Startup
from minibuild.errors import Location, UsageError, did_you_mean
from minibuild.text_files import read_text

DEEPEST_NESTING = 100
"""Of imports and of configs. Far beyond any real use, and well within Python's stack."""
MAX_IMPORTS = 1000
MAX_WORDS = 100_000
"""In all files together. Files that each import the next twice would otherwise grow without bound."""

_SYSTEM_FILE = "/etc/bazel.bazelrc"
_IMPORTS = ("import", "try-import", "try-import-if-bazel-version")
_SECTIONS = (
    *("always", "common", "startup", "build", "clean", "help", "info", "query", "run", "test", "version"),
    *("analyze-profile", "aquery", "canonicalize-flags", "config", "coverage", "cquery", "dump", "fetch", "license"),
    *("mobile-install", "mod", "print_action", "shutdown", "sync", "vendor"),
)
# As in Bazel and unlike in a shell: a backslash escapes within either quote, and the end of the line closes a quote.
_PIECE = r"""'((?:\\.?|[^'\\])*)'?|"((?:\\.?|[^"\\])*)"?|((?:\\.?|[^\s'"\\#])+)"""
_WORD = rf"#.*|(?:{_PIECE})+"
_CURLY_QUOTES = ("\u2018", "\u201c")


class RcLine(NamedTuple):
    section: str
    """A command, or `common`, which also stands for `always`."""
    config: str | None
    words: tuple[str, ...]
    location: Location


class RcFiles:
    def __init__(self, root: str | None) -> None:
        self.lines: list[RcLine] = []
        self.warnings: list[str] = []
        self.paths: list[str] = []
        self._root = root
        self._reading: dict[str, str] = {}
        """The real path of each file whose import is under way, and its name in messages."""
        self._word_count = 0

    def read_all(self, startup: Startup, environ: Mapping[str, str]) -> None:
        if startup.ignore_all_rc_files:
            return
        usual = (
            startup.system_rc and _SYSTEM_FILE,
            startup.workspace_rc and self._root and f"{self._root}/.bazelrc",
            startup.home_rc and environ.get("HOME") and f"{environ['HOME']}/.bazelrc",
        )
        paths = [path for path in usual if path and self._is_there(path)]
        named = len(paths)
        for path in (*filter(None, environ.get("BAZELRC", "").split(",")), *startup.bazelrc):
            if path == os.devnull:
                break
            paths.append(os.path.abspath(os.path.expanduser(path)))
        # A workspace may be the home folder, and its file still counts once.
        for path in {os.path.realpath(path): path for path in paths}.values():
            self._read(path, None, may_be_pipe=path in paths[named:])

    def _shown(self, path: str) -> str:
        return path.removeprefix(f"{self._root}/") if self._root else path

    def _is_there(self, path: str) -> bool:
        """For a file that may be missing. As in Bazel, one that is broken is passed over too, but not in silence."""
        if os.path.isfile(path) and os.access(path, os.R_OK):
            return True
        if os.path.lexists(path) and os.path.realpath(path) != os.devnull:
            try:
                read_text(path, path, UsageError)
            except OSError as error:
                self.warnings.append(f"ignoring {self._shown(path)}: {error.strerror}")
        return False

    def _read(self, path: str, importer: Location | None, may_be_pipe: bool = False) -> None:
        shown = self._shown(path)
        try:
            text = read_text(path, shown, UsageError, may_be_pipe)
        except OSError as error:
            hint = "try-import passes over a file that is missing" if importer else None
            raise UsageError(f"cannot read {shown}: {error.strerror}", importer, hint) from None
        self.paths.append(path)
        real = os.path.realpath(path)
        if real in self._reading:
            cycle = [*self._reading.values(), shown][list(self._reading).index(real) :]
            raise UsageError("these files import each other: " + " -> ".join(cycle), importer)
        if len(self._reading) > DEEPEST_NESTING:
            raise UsageError(f"imports are nested more than {DEEPEST_NESTING} deep", importer)
        if len(self.paths) > MAX_IMPORTS:
            raise UsageError(f"there are more imports than the limit of {MAX_IMPORTS:,}", importer)
        self._reading[real] = shown
        for number, line in _logical_lines(text):
            if words := split_words(line):
                self._word_count += len(words)
                if self._word_count > MAX_WORDS:
                    problem = f"the .bazelrc files have more than the limit of {MAX_WORDS:,} words"
                    raise UsageError(problem, Location(shown, number))
                self._add(words[0], words[1:], Location(shown, number))
        del self._reading[real]

    def _add(self, head: str, words: list[str], location: Location) -> None:
        section, colon, config = head.partition(":")
        if head in _IMPORTS:
            self._import(head, words, location)
        elif section not in _SECTIONS:
            # Only a warning, as in Bazel: a later version may have more commands.
            hint = did_you_mean(section, (*_SECTIONS, *_IMPORTS)) or "start it with a command, such as build or common"
            self.warnings.append(f"{location}: ignoring this line, since '{section}' is not a command\n  {hint}")
        else:
            if any(part.startswith(_CURLY_QUOTES) for word in words for part in word.split("=")):
                self.warnings.append(f"{location}: curly quotes do not quote\n  use straight quotes")
            section = "common" if section == "always" else section
            self.lines.append(RcLine(section, config if colon else None, tuple(words), location))

    def _import(self, directive: str, words: list[str], location: Location) -> None:
        conditional = directive.endswith("version")
        if len(words) != 1 + conditional:
            problem = f"{directive} takes {'a condition and ' if conditional else ''}one path"
            raise UsageError(problem, location, "put a path that has spaces in quotes")
        if conditional and not _version_holds(words[0], location):
            return
        base = self._root or os.getcwd()
        path = os.path.join(base, words[-1].replace("%workspace%", base, 1))
        if directive == "import" or self._is_there(path):
            self._read(path, location)


def split_words(line: str) -> list[str]:
    if not any(special in line for special in "'\"\\"):
        return line.partition("#")[0].split()  # Most files then never pay for compiling the expressions.
    words = (match[0] for match in re.finditer(_WORD, line) if not match[0].startswith("#"))
    return [unquoted for word in words if (unquoted := re.sub(_PIECE, _unquoted, word))]


def _unquoted(piece: re.Match[str]) -> str:
    return re.sub(r"\\(.?)", r"\1", piece[1] or piece[2] or piece[3] or "")


def _logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Joins each line that ends in a backslash to the next, and numbers the whole by its first."""
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        parts.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            yield number - len(parts) + 1, "".join(parts)
            parts = []


def _version_holds(condition: str, location: Location) -> bool:
    from minibuild.loading.loader import BAZEL_VERSION

    match = re.fullmatch(r"(<=?|>=?|==|!=|~)(\d{1,9}(?:\.\d{1,9}){0,2})(?:[-+].*)?", condition)
    if not match:
        raise UsageError(f"'{condition}' is not a condition on a version", location, "write one such as >=8.0.0")
    ours, theirs = ([int(part) for part in version.split(".")] for version in (BAZEL_VERSION, match[2]))
    whole = [*theirs, 0, 0][:3]
    if match[1] == "~":
        return ours >= whole and ours[: min(len(theirs), 2)] == theirs[:2]
    if match[1] == "!=":
        return ours != whole
    return ("<" if ours < whole else ">" if ours > whole else "=") in match[1]
