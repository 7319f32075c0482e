"""Chooses the interpreter that a project's environment is made from."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from minibuild.cache.digest import hash_value
from minibuild.cache.records import Records
from minibuild.errors import BuildError, Location, UsageError
from minibuild.python.downloads import PythonDownloads
from minibuild.python.interpreter import Interpreter, find_interpreter, find_version
from minibuild.python.project.declarations import lookup, table_of, text_of

_MINORS = range(20, 7, -1)
_PIN = re.compile(r"^\s*(?:c?python[-@]?)?(3(?:\.\d+){0,2})\s*$", re.MULTILINE)


class BasePython:
    def __init__(
        self,
        root: str,
        environ: Mapping[str, str],
        memos: Records,
        downloads: PythonDownloads,
        warn: Callable[[str], None],
    ) -> None:
        self._root = root
        self._environ = environ
        self._memos = memos
        self._downloads = downloads
        self._warn = warn

    def choose(self) -> Interpreter:
        """Takes what .python-version names, else python3 on PATH, else the newest. It must fit requires-python."""
        key = hash_value(("requires-python", text_of(self._root, "pyproject.toml")))
        required = self._memos.remember(key, self._required)
        pin = found[1] if (found := _PIN.search(text_of(self._root, ".python-version"))) else None
        for candidate in self._candidates(pin, required):
            version = ".".join(map(str, candidate.version))
            if self._fits(version, required):
                if pin and not f"{version}.".startswith(".".join([*pin.split(".")[:2], ""])):
                    why = "which requires-python rules out" if self._find(pin) else "which this machine lacks"
                    self._warn(f"Using Python {version} instead of the {pin} of .python-version, {why}.")
                return candidate
        raise UsageError(
            f"found no Python {required or 3} on PATH, or installed by pyenv or uv",
            Location("pyproject.toml") if required else None,
            "install one, for example with `uv python install`, or pass --python",
        )

    def _candidates(self, pin: str | None, required: str) -> Iterator[Interpreter]:
        if pin:
            minor = ".".join(pin.split(".")[:2])
            yield from self._find(pin) or self._find(minor) or self._download(pin)
        with suppress(UsageError):  # pyenv's shim fails where .python-version names what is not installed.
            yield find_interpreter(None, self._root, self._environ, self._memos)
        fitting = self._memos.remember(
            hash_value(("fitting minors", required, _MINORS.start)),
            lambda: [f"3.{n}" for n in _MINORS if any(_is_in(f"3.{n}.{micro}", required) for micro in (0, 99))],
        )
        for version in fitting:
            yield from self._find(version)
        if fitting and required:  # The oldest is the one that is sure to have been released.
            yield from self._download(fitting[-1])

    def _find(self, version: str) -> list[Interpreter]:
        return [found] if (found := find_version(version, self._environ, self._memos)) else []

    def _download(self, version: str) -> list[Interpreter]:
        self._downloads.fetch(version)
        return self._find(version)

    def _required(self) -> str:
        return str(lookup(table_of(self._root, "pyproject.toml"), "project", "requires-python") or "")

    def _fits(self, version: str, required: str) -> bool:
        return bool(self._memos.remember(hash_value(("fits", version, required)), lambda: _is_in(version, required)))


def _is_in(version: str, required: str) -> bool:
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        return version in SpecifierSet(required)
    except InvalidSpecifier:
        problem = f"requires-python is {required!r}, which is no range of versions"
        raise BuildError(problem, Location("pyproject.toml"), 'write one such as ">=3.10"') from None
