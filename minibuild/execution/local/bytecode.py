"""Fills the bytecode cache: before a job with the sources that it is likely to import, and after it with any others.

`sandbox/bytecode.py` has the format and reads it. Nothing here can fail a job, which compiles what it does not find.
"""

from __future__ import annotations

import json
import marshal
import os
from collections.abc import Sequence
from contextlib import suppress

import trio

from minibuild.cache import files
from minibuild.cache.digest import Blob, hash_value
from minibuild.cache.layout import Cache
from minibuild.execution.commands import ROOT, Command
from minibuild.execution.host.machine import Machine
from minibuild.execution.host.pythons import Python
from minibuild.execution.inputs.contents import Layout
from minibuild.execution.local.compilers import Compilers, Sites, end
from minibuild.execution.local.programs import ProgramEnvironment
from minibuild.python.folders import contains

UNCOMPILED_LIST = "minibuild.uncompiled"
"""The file under OUT in which a job's interpreters name the sources that they had to compile."""
UNCOMPILED_LIST_VARIABLE = "MINIBUILD_UNCOMPILED"

_REWRITTEN = "pytest"
_UNCOMPILED_LIST_LIMIT = 1 << 24
_MARSHAL_VERSION = 2


class BytecodeCache:
    def __init__(self, cache: Cache, compilers: Compilers, machine: Machine) -> None:
        self._python_for = machine.pythons.serving
        self._machine = machine
        self._cache = cache
        self._compilers = compilers
        self._rewritten: set[tuple[str, frozenset[str]]] = set()

    def folders(self, programs: Sequence[ProgramEnvironment]) -> list[str]:
        """Returns what a sandbox must show for these programs to find their bytecode."""
        folders = sorted({self._folder(self._python_for(program.wanted.runtime)) for program in programs})
        for folder in folders:
            self._cache.pins.pin(folder)
            if not os.path.isdir(folder):
                with suppress(OSError):
                    os.unlink(folder)
                os.makedirs(folder, exist_ok=True)
        return folders

    async def precompile(
        self, command: Command, programs: Sequence[ProgramEnvironment], tree: str, layout: Layout
    ) -> None:
        """Compiles each main file and what it imports, the first time that it is run. `tree` holds the layout."""
        for program in programs:
            # A Python test may never start the programs in its data.
            if command.venv in (None, f"{ROOT}/{program.venv}"):
                python = self._python_for(program.wanted.runtime)
                mark = f"{self._folder(python)}/{hash_value(self._identity(program, layout))}.foreseen"
                if not os.path.exists(mark) and await self._ask(python, [f"{tree}/{program.venv}"], []):
                    with suppress(OSError):
                        os.close(files.create(mark))

    async def compile_missed(
        self, command: Command, uncompiled: bytes, programs: Sequence[ProgramEnvironment], root: str, layout: Layout
    ) -> None:
        """Compiles the sources that a job had to compile itself. `root` is where the job saw its tree.

        They are read from the store, or where they are installed, so nothing that the job wrote gets into the cache.
        """
        missed: dict[str, set[str]] = {}
        pythons = {self._python_for(program.wanted.runtime): program.wanted.runtime for program in programs}
        installed = [folder for python in pythons for folder in python.interpreter.folders]
        installed += [
            f for python, wanted in pythons.items() if wanted.own_packages for f in python.own_packages.folders
        ]
        venvs = [self._machine.venvs.build(program.wanted) for program in programs]
        installed += [venv.path for venv in venvs]
        for entry in set(uncompiled.split(b"\0")):
            identity, _, path = os.fsdecode(entry).partition(":")
            path = os.path.normpath(path)
            if isinstance(blob := layout.get(path.removeprefix(f"{root}/")), Blob):
                missed.setdefault(identity, set()).add(self._cache.store.path(blob))
            elif any(contains(folder, path) for folder in installed) and os.path.isfile(path):
                missed.setdefault(identity, set()).add(path)
        for python in pythons:
            if paths := missed.pop(python.interpreter.identity, None):
                await self._ask(python, [], sorted(paths))
        # The compiler must import pytest first, which is worth it only in a run of many tests.
        if command.preload and (paths := missed.get(_REWRITTEN)):
            # Which of several programs asked is not known. An entry serves only the pytest that made it.
            for program, venv in zip(programs, venvs, strict=True):
                sites = (*venv.sites, *filter(None, [venv.fallback_pytest]))
                holder = next((site for site in sites if os.path.isdir(f"{site}/_pytest")), None)
                if holder and (holder, frozenset(paths)) not in self._rewritten:
                    self._rewritten.add((holder, frozenset(paths)))
                    await self._ask(self._python_for(program.wanted.runtime), [], sorted(paths), sites)

    def _folder(self, python: Python) -> str:
        return f"{self._cache.bytecode}/{python.interpreter.identity}"

    def _identity(self, program: ProgramEnvironment, layout: Layout) -> object:
        """The program's description, and the content of its main file."""
        description = layout.get(f"{program.venv}.json")
        # A rule may have put any file at that path.
        with suppress(OSError, ValueError, LookupError, TypeError):
            if isinstance(description, Blob):
                fields = json.loads(files.read(self._cache.store.path(description)))
                main = os.path.join(os.path.dirname(program.venv), fields["runfiles"], fields["main"] or "")
                return description, layout.get(os.path.normpath(main))
        return description

    async def _ask(self, python: Python, venvs: list[str], paths: list[str], sites: Sites = ()) -> bool:
        """Returns whether the compiler finished. It is killed if it did not, or if the job was cancelled."""
        request = marshal.dumps([[*map(os.fsencode, names)] for names in (venvs, paths)], _MARSHAL_VERSION)
        try:
            process = self._compilers.take(python, sites)
        except OSError:
            return False
        assert process.stdin and process.stdout
        answered = False
        try:
            with suppress(OSError):
                unsent = memoryview(request)
                while unsent:
                    await trio.lowlevel.wait_writable(process.stdin)
                    unsent = unsent[process.stdin.write(unsent) or 0 :]
                await trio.lowlevel.wait_readable(process.stdout)
                answered = bool(process.stdout.read(1))
        finally:
            if answered:
                self._compilers.give_back(python, sites, process)
            else:
                end(process)
        return answered


def take_uncompiled_list(out: str) -> bytes:
    """Removes the list of uncompiled sources from a job's output folder, and returns its content."""
    path = f"{out}/{UNCOMPILED_LIST}"
    try:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            os.unlink(path)
            return file.read(_UNCOMPILED_LIST_LIMIT) or b""
    except OSError:
        return b""
