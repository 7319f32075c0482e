"""Finds the machine's C and C++ compiler, and all that it is made of.

Every file is looked at through `Sources`, and every variable through the watched environment. So an upgrade, or another
`CC`, is noticed by the build state as well as by the keys.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from minibuild.actions.artifacts import HostTools
from minibuild.analysis.environment import AnalysisEnvironment
from minibuild.builtins.cc.probe import CannotCompile, CompilerFacts, probe
from minibuild.cache.digest import hash_value
from minibuild.cache.records import Records
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.probes import EXECUTABLE
from minibuild.loading.sources import Sources
from minibuild.loading.unsupported import Unsupported

_FORMAT = 1
_USUAL_NAMES = ("gcc", "cc", "clang")
_SYSTEM_FOLDERS = ("usr", "bin", "sbin", "lib", "lib32", "lib64", "libx32", "nix")
"""Every sandbox shows these."""


class HostCompiler(NamedTuple):
    family: str
    """Either "gcc" or "clang"."""
    c: tuple[str, ...]
    """The start of a command line, as are the next three."""
    cxx: tuple[str, ...] | None
    """None if it compiles only C."""
    linker: tuple[str, ...]
    archiver: tuple[str, ...]
    runtime_libraries: tuple[str, ...]
    """What ends the command line of a link."""
    linker_lists_inputs: bool
    """Whether it knows --dependency-file. Otherwise the system's libraries cannot be in a key."""
    tools: HostTools


def host_compiler(environment: AnalysisEnvironment) -> HostCompiler:
    """Raises Unsupported if there is none."""
    found = environment.derive(()).shared(_look_up)
    if isinstance(found, str):
        raise Unsupported(found, hint="install gcc or clang, or set CC to one")
    return found


def _look_up(environment: AnalysisEnvironment) -> HostCompiler | str:
    loader = environment.loader
    with loader.dependencies.scope(EVERYTHING):
        try:
            return _CompilerSearch(loader.workspace.repo_environ, loader.workspace.sources, loader.memos).run()
        except CannotCompile as error:
            return f"there is no C compiler: {error}"


class _CompilerSearch:
    def __init__(self, environ: Mapping[str, str], sources: Sources, memos: Records) -> None:
        self._environ = environ
        self._sources = sources
        self._memos = memos
        self._path = [folder for folder in environ.get("PATH", os.defpath).split(os.pathsep) if os.path.isabs(folder)]

    def run(self) -> HostCompiler:
        c = self._named_by("CC") or self._first_of(_USUAL_NAMES)
        named_cxx = self._named_by("CXX")
        archiver = self._named_by("AR") or self._first_of((f"{os.path.dirname(c[0])}/ar", "ar", "llvm-ar"))
        cxx = named_cxx or c  # As in Bazel. The driver tells the language by the file's name.
        facts = self._facts(c, cxx, archiver)
        digests = [self._sources.system_digest(path) for path in facts.files]
        programs = [*c, *cxx, *archiver, *facts.programs]
        path = tuple(dict.fromkeys(os.path.dirname(each) for each in programs if os.path.isabs(each)))
        folders = self._to_show([*path, *map(os.path.dirname, facts.files), *facts.includes, *facts.libraries])
        search_paths = (tuple(facts.includes), tuple(facts.libraries))
        tools = HostTools(hash_value((facts.version, digests, search_paths)), path, folders, search_paths)
        libraries = ("-lstdc++", "-lm") if facts.has_cxx and not named_cxx else ("-lm",)
        linker = (*cxx, *facts.linker_flags)
        cxx_if_any = cxx if facts.has_cxx else None
        return HostCompiler(facts.family, c, cxx_if_any, linker, archiver, libraries, facts.lists_inputs, tools)

    def _facts(self, c: tuple[str, ...], cxx: tuple[str, ...], archiver: tuple[str, ...]) -> CompilerFacts:
        """They are kept for as long as the files that they name are the same."""
        key = hash_value(("compiler", _FORMAT, c, cxx, archiver, self._path))
        if stored := self._memos.read_json(key):
            facts = CompilerFacts(*stored["facts"])
            if facts.has_cxx and [self._sources.system_digest(path) for path in facts.files] == stored["digests"]:
                return facts
        facts = probe(c, cxx, archiver, self._path, self._which)
        self._sources.incomplete |= not facts.has_cxx  # Installing g++ changes no file that is known.
        self._memos.write_json(
            key, {"facts": facts, "digests": [self._sources.system_digest(path) for path in facts.files]}
        )
        return facts

    def _named_by(self, variable: str) -> tuple[str, ...] | None:
        text = self._environ.get(variable, "")
        try:
            words = [text] if os.path.isfile(text) else shlex.split(text)
        except ValueError as error:
            raise CannotCompile(f"cannot split {variable} into words: {str(error).lower()}") from None
        if not words:
            return None
        if (program := self._which(words[0])) is None:
            raise CannotCompile(f"{variable} is '{text}', which names no program")
        # In `ccache gcc`, the second word is a program too.
        rest = (
            word if word.startswith("-") or place else self._which(word) or word for place, word in enumerate(words[1:])
        )
        return (program, *rest)

    def _first_of(self, names: Iterable[str]) -> tuple[str, ...]:
        if program := next(filter(None, map(self._which, names)), None):
            return (program,)
        raise CannotCompile(f"PATH has none of {', '.join(name for name in names if '/' not in name)}")

    def _which(self, name: str) -> str | None:
        places = [os.path.abspath(name)] if "/" in name else [f"{folder.rstrip('/')}/{name}" for folder in self._path]
        programs = (each for each in places if self._sources.probe("kind", each) == EXECUTABLE)
        return next((each for each in programs if os.access(each, os.X_OK)), None)

    def _to_show(self, folders: Iterable[str]) -> tuple[str, ...]:
        """Returns what a sandbox must show besides the system: a whole installation, unless that is the user's home."""
        home, found = f"{self._environ.get('HOME', '')}/", set()
        for folder in {spelling for each in folders for spelling in (os.path.normpath(each), os.path.realpath(each))}:
            prefix, _, name = folder.rpartition("/")
            if folder.split("/")[1] not in _SYSTEM_FOLDERS and os.path.isdir(folder):
                is_installation = name == "bin" and not home.startswith(f"{prefix}/") and os.path.isdir(f"{prefix}/lib")
                found.add(prefix if is_installation else folder)
        return tuple(sorted(each for each in found if not any(each.startswith(f"{other}/") for other in found)))
