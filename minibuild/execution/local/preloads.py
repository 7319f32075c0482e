"""Decides which modules are preloaded for a test, and runs it again without them if they would change its result."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import cache

from minibuild.actions.artifacts import File, Source
from minibuild.cache import files
from minibuild.cache.store import Store
from minibuild.errors import BuildError
from minibuild.execution.commands import Command, Outcome
from minibuild.execution.host.machine import Machine
from minibuild.execution.local.launch import Preload
from minibuild.execution.local.programs import main_environment
from minibuild.python.imports import scan

# A fork leaves this under OUT, with the reason, instead of a result. See sandbox/launcher/preload_guard.py.
_DECLINED = "preload.declined"


class Preloads:
    def __init__(self, machine: Machine, store: Store, warn: Callable[[str], None]) -> None:
        self._machine = machine
        self._store = store
        self._warn = warn
        self._modules_in = cache(_modules_in)
        self._imports = cache(_imports)

    async def run(self, command: Command, run: Callable[[Command], Awaitable[Outcome]]) -> Outcome:
        if command.preload and (preload := self._for(command, command.preload.modules)):
            outcome = await run(replace(command, preload=preload))
            if _DECLINED not in outcome.files:
                return outcome
            with open(self._store.path(outcome.files[_DECLINED]), errors="replace") as file:
                self._warn(f"not preloading {file.read()}")
        return await run(replace(command, preload=None) if command.preload else command)

    def _for(self, command: Command, modules: Sequence[str]) -> Preload | None:
        """Chooses the modules that the test's deps provide.

        Every test can import the interpreter's own packages without a dep, so one of those is chosen only if a source
        of the test imports it.
        """
        program = main_environment(command)
        if program is None or "PYTHONPATH" in command.env:
            return None
        built = self._machine.venvs.build(program.wanted)
        sites, own_sites = built.sites[:1], built.sites[1:]

        def is_wanted(top: str) -> bool:
            if any(top in self._modules_in(site) for site in sites):
                return True
            inputs = (file for _, runfiles in command.inputs.runfiles for file in runfiles.files.to_list())
            is_installed = any(top in self._modules_in(site) for site in own_sites)
            return is_installed and any(self._imports(file, top) for file in inputs)

        chosen = tuple(module for module in modules if is_wanted(module.partition(".")[0]))
        return Preload(chosen, built.path) if chosen else None


def _modules_in(site: str) -> set[str]:
    return {name.partition(".")[0] for name in files.names_in(site)}


def _imports(file: File, top: str) -> bool:
    """Whether a source file imports a top-level package, or a part of it."""
    if not isinstance(file.origin, Source) or not file.path.endswith(".py"):
        return False
    source = files.read_if_possible(file.origin.absolute_path)
    if top.encode() not in source:  # Parsing is slow, and most files can be ruled out without it.
        return False
    try:
        found = scan(source, file.path, with_names=False).imports
    except BuildError:  # It may be written for a newer Python than ours, and it does mention the package.
        return True
    return any(not each.level and each.module.partition(".")[0] == top for each in found)
