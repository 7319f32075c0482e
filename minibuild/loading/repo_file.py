"""REPO.bazel: the defaults of every package in a repository, and the folders that hold none."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NoReturn

from minibuild import starlark
from minibuild.errors import BuildError, Location
from minibuild.starlark import Builtin, Dialect, Thread, current_thread


class RepoFile:
    def __init__(self, source: bytes, shown: str) -> None:
        self.package_arguments: Mapping[str, object] = {}
        """Those of `repo()`, which takes what `package()` does."""
        self.location: Location | None = None
        """Of that call."""
        self._ignored: re.Pattern[str] | None = None
        if source.strip():
            functions = {"repo": self._repo, "ignore_directories": self._ignore_directories}
            run_alone(source, shown, {name: Builtin(name, each, is_method=True) for name, each in functions.items()})  # type: ignore[arg-type]

    def ignores(self, folder: str) -> bool:
        return self._ignored is not None and bool(folder) and self._ignored.match(folder + "/") is not None

    def _repo(self, **arguments: object) -> None:
        if self.location:
            raise BuildError("repo() was already called", hint="merge the two calls")
        self.package_arguments, self.location = arguments, current_thread().outermost_location()

    def _ignore_directories(self, dirs: Sequence[str]) -> None:
        if self._ignored:
            raise BuildError("ignore_directories() was already called", hint="merge the two calls")
        self._ignored = re.compile("|".join(map(_expression, dirs)) or "(?!)")


def run_alone(source: bytes, shown: str, functions: Mapping[str, object], context: object = None) -> None:
    """Runs a file that loads no other, for those who have no loader."""

    def load(text: str, location: Location) -> NoReturn:
        raise BuildError(f"{shown} cannot load other files", location)

    program = starlark.compile_file(source, shown, Dialect.WORKSPACE)
    starlark.execute(program, functions, Thread(context, lambda location, text: None), load, _export)


def _export(name: str, value: object) -> None:
    """No value of such a file needs to know its name."""


def _expression(pattern: str) -> str:
    """Matches the start of a path whose every folder ends in a slash."""
    segments = pattern.removesuffix("/").split("/")
    if any(each in ("", ".", "..") for each in segments):
        raise BuildError(f"invalid pattern '{pattern}'", hint="write a path relative to the folder of this file")
    return "".join(
        "(?:[^/]+/)*" if each == "**" else re.escape(each).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") + "/"
        for each in segments
    )
