"""What a compiler or a linker says that it has read, and the states of those files: in its tree, or on this machine."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from minibuild.actions.artifacts import HostTools
from minibuild.cache import files
from minibuild.cache.digest import Blob, Digest, hash_value
from minibuild.cache.store import Store
from minibuild.execution.commands import Command
from minibuild.execution.inputs.contents import Layout, spelled
from minibuild.loading.sources import Sources

_ALL_INPUTS = "its inputs"
"""Stands for a path that cannot be traced, such as one that leads through a link."""
_INCLUDABLE = re.compile(r"\.(h|hh|hpp|hxx|h\+\+|ipp|inc|inl|def|tcc|tpp|c|cc|cpp|cxx)$", re.IGNORECASE)
"""Any other input always counts, since a compiler lists only what its preprocessor reads."""
_UNLISTED = re.compile(rb"""\.incbin\b|\.include(?:\s|\\t)*[\\"]|\.include[ \t]+\w|(?<![\w-])-MMD\b""")
"""The assembler reads files of its own, and -MMD leaves out whatever is found by -isystem."""
_SEARCH_FLAG = re.compile(r"(?<!\S)(-iquote|-I|-isystem|-L)\s*(\S+)")
_INCLUDES = ("-iquote", "-I", "CPATH", "-isystem", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH")
_LIBRARIES = ("-L", "LIBRARY_PATH")
"""The flags and variables whose folders are searched before the compiler's own, in that order."""
_PROBES = [re.compile(name + rb"""\w*\s*\(\s*[<"]([^>"\n\0]+)""") for name in (b"has_include", b"HAS_INCLUDE")]
"""`__has_include`, or a macro that wraps it. A depfile does not list a header that was only asked for.

Two patterns that start with a literal are searched many times faster than one with alternatives.
"""
_WORD = re.compile(r"(?:\\[ #]|[^\s])+")


def prerequisites(depfile: bytes) -> list[str]:
    """Returns those of the first rule. Linkers add an empty rule for each, and some escape no space."""
    rule = os.fsdecode(depfile).replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
    return [re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in _WORD.findall(rule)]


class SystemFiles:
    """The headers and libraries of this machine. The build state is told of each, so that it notices an upgrade."""

    def __init__(self, sources: Sources, cache_folder: str) -> None:
        self.state = cache(self._state)
        self.probes_in = cache(self._probes_in)
        self._sources = sources
        self._cache_folder = cache_folder
        self._started = time.time_ns()

    def has(self, path: str) -> bool:
        return os.path.isabs(path) and not path.startswith(f"{self._cache_folder}/") and os.path.isfile(path)

    def are_settled(self, paths: Iterable[str]) -> bool:
        """False if one has changed during this command, so that its digest may not be of what was read."""
        try:
            return all(os.stat(path).st_ctime_ns < self._started for path in paths if os.path.isabs(path))
        except OSError:
            return False

    def _probes_in(self, path: str) -> list[str]:
        """Returns the headers that a source asks for, each as `<name>`."""
        text = files.read(path)
        return [f"<{os.fsdecode(name)}>" for pattern in _PROBES for name in pattern.findall(text)]

    def _state(self, path: str, tools: HostTools) -> str:
        """A file of the same name in a folder that is searched earlier would take its place."""
        if path.startswith("<"):
            places = (os.path.join(folder, path[1:-1]) for folder in tools.search_paths[0])
            return hash_value(list(filter(self._sources.system_digest, places)))
        rivals = list(filter(self._sources.system_digest, _earlier_places(path, tools)))
        digest = self._sources.system_digest(path)
        return hash_value((digest, rivals)) if rivals else digest


def _is_source(path: str) -> bool:
    return path.endswith(".S") or bool(_INCLUDABLE.search(path))


def _earlier_places(path: str, tools: HostTools) -> Iterator[str]:
    for folders in tools.search_paths:
        for place, folder in enumerate(folders):
            if path.startswith(f"{folder}/"):
                yield from (earlier + path[len(folder) :] for earlier in folders[:place])


def _searched(command: Command, *names: str) -> list[str]:
    """Returns the folders that these flags and variables give a command."""
    given = _SEARCH_FLAG.findall(" ".join(command.argv))
    given += [(name, folder) for name in names for folder in command.env.get(name, "").split(":") if folder]
    return [os.path.normpath(folder) for name in names for each, folder in given if each == name]


def _with_folders_of(command: Command, tools: HostTools) -> HostTools:
    includes, libraries = (
        (*filter(os.path.isabs, _searched(command, *names)), *own)
        for names, own in zip((_INCLUDES, _LIBRARIES), tools.search_paths, strict=True)
    )
    return tools._replace(search_paths=(includes, libraries))


class DepfileStates:
    def __init__(
        self,
        command: Command,
        layout: Layout,
        installed: Iterable[str],
        whole_key: Digest,
        tools: HostTools,
        system: SystemFiles,
    ) -> None:
        """`installed` are the paths of links such as that to Python's headers. The first key has all beneath them."""
        self._installed = tuple(f"{path}/" for path in installed)
        self._layout = layout
        self._whole_key = whole_key
        self._command = command
        self._tools = _with_folders_of(command, tools)
        self._system = system

    def traced(self, depfile: bytes) -> set[str]:
        """Returns the paths that a result rests on. An assembler writes no depfile."""
        found = {path for path in self._layout if not _INCLUDABLE.search(path)}
        for word in prerequisites(depfile) or [_ALL_INPUTS]:
            path = os.path.normpath(word)
            if ".." in word and os.path.isabs(word):  # It may climb out of a linked folder, as /lib is.
                path = os.path.join(os.path.realpath(os.path.dirname(word)), os.path.basename(word))
            if path.startswith(self._installed):
                continue
            found.add(path if isinstance(self._layout.get(path), Blob) or self._system.has(path) else _ALL_INPUTS)
        return found

    def unlisted(self, listed: set[str], store: Store) -> set[str]:
        """Returns the inputs that a compile may have read besides those in its depfile."""
        blobs = {path: entry for path, entry in self._layout.items() if isinstance(entry, Blob)}
        # gcc takes a copy of a header with `#pragma once` for that header, and lists only one of them.
        read = {blobs[path].digest for path in listed & blobs.keys()}
        found = {path for path, blob in blobs.items() if blob.digest in read}
        texts = [files.read(store.path(blobs[path])) for path in found if _is_source(path)]
        arguments = list(self._command.argv)
        for argument in arguments:  # It grows by each file of arguments, which may name more.
            for word in (argument, *re.findall(r"""[^\s,='"]+""", argument)):
                if (path := os.path.normpath(word.removeprefix("@"))) in blobs:
                    found.add(path)
                    text = os.fsdecode(files.read(store.path(blobs[path]))) if word.startswith("@") else argument
                    arguments += [] if text in arguments else [text]
        if any(map(_UNLISTED.search, [*texts, *map(os.fsencode, arguments)])):
            found.add(_ALL_INPUTS)
        if not any(map(os.path.isabs, listed)):  # No system header: a script around the compiler may pass -MMD.
            folders = tuple(f"{folder}/".removeprefix("./") for folder in _searched(self._command, "-isystem"))
            found.update(path for path in blobs if path.startswith(folders))
        return found

    def all_inputs(self) -> set[str]:
        """For a link, whose depfile is only there to name the system's libraries."""
        return {path for path, entry in self._layout.items() if isinstance(entry, Blob)}

    def probed(self, paths: Iterable[str], store: Store) -> set[str]:
        """Returns the system headers whose mere presence these sources ask about."""
        found: set[str] = set()
        for path in paths:
            if isinstance(entry := self._layout.get(path), Blob):
                found.update(self._system.probes_in(store.path(entry)))
            elif os.path.isabs(path):
                found.update(self._system.probes_in(path))
        return found

    def of(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: self._state(path) for path in paths}

    def differences(self, earlier: Mapping[str, str]) -> list[str]:
        changed = (path for path, old in sorted(earlier.items()) if self._state(path) != old)
        return [f"{path} changed" for path in changed if path != _ALL_INPUTS]

    def _state(self, path: str) -> str:
        if path.startswith(("/", "<")):
            return self._system.state(path, self._tools)
        entry = self._layout.get(path, self._whole_key)
        return spelled(entry) if isinstance(entry, Blob) else entry
