"""Decides which of the workspace's preloaded modules a test gets, and takes them back from a test that declines."""

from __future__ import annotations

import os
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace

from minibuild.actions.artifacts import File, Source
from minibuild.actions.depsets import gather
from minibuild.actions.installations import Packages, WantedRuntime
from minibuild.cache.store import Store
from minibuild.execution.commands import Command, Outcome
from minibuild.execution.host.machine import Machine
from minibuild.execution.local.launch import Preload

# A fork leaves this under OUT, with the reason, instead of a result. See sandbox/launcher/preload_guard.py.
_DECLINED = "preload.declined"


class Preloads:
    def __init__(self, modules: Sequence[str], machine: Machine, store: Store, warn: Callable[[str], None]) -> None:
        self._machine = machine
        self._store = store
        self._warn = warn
        self._imports = {
            top: re.compile(rf"^[ \t]*(?:from|import(?:[^\n#]*,)?)[ \t]*\b{re.escape(top)}\b".encode(), re.MULTILINE)
            for top in map(_top, modules)
        }
        self._imported_by = gather(self._scan)
        self._listings: dict[str, set[str]] = {}

    async def run(self, command: Command, run: Callable[[Command], Awaitable[Outcome]]) -> Outcome:
        if command.preload and (preload := self._for(command, command.preload.modules)):
            outcome = await run(replace(command, preload=preload))
            if _DECLINED not in outcome.files:
                return outcome
            with open(self._store.path(outcome.files[_DECLINED]), errors="replace") as file:
                self._warn(f"not preloading {file.read()}")
        return await run(replace(command, preload=None) if command.preload else command)

    def _for(self, command: Command, modules: Sequence[str]) -> Preload | None:
        """A distribution is declared in deps. All can import the interpreter's own packages, so there imports count."""
        if "PYTHONPATH" in command.env:
            return None
        sites: list[str] = []
        own_sites: Sequence[str] = ()
        excluded: tuple[str, ...] = ()
        for origin in _installations_of_program(command):
            if isinstance(origin, Packages):
                sites = [f"{to}/site-packages" for _, to in sorted(self._machine.install(origin).links.items())]
            elif origin.own_packages:
                own = self._machine.pythons.serving(origin).own_packages
                own_sites, excluded = own.sites, (*own.excluded, *own.excluded_hooks)
        tops = {top for top in self._imports if self._has(sites, top)}
        if offered := {top for top in self._imports.keys() - tops if self._has(own_sites, top)}:
            for _, runfiles in command.inputs.runfiles:
                tops.update(offered.intersection(self._imported_by(runfiles.files)))
        chosen = tuple(module for module in modules if _top(module) in tops)
        return Preload(chosen, (*sites, *own_sites), excluded) if chosen else None

    def _has(self, sites: Sequence[str], top: str) -> bool:
        for site in sites:
            if site not in self._listings:
                names = os.listdir(site) if os.path.isdir(site) else ()
                self._listings[site] = {name.partition(".")[0] for name in names}
        return any(top in self._listings[site] for site in sites)

    def _scan(self, file: File) -> tuple[str, ...]:
        if not isinstance(file.origin, Source) or not file.path.endswith(".py"):
            return ()
        try:
            with open(file.origin.absolute_path, "rb") as source:
                text = source.read()
        except OSError:
            return ()
        return tuple(top for top, statement in self._imports.items() if top.encode() in text and statement.search(text))


def _installations_of_program(command: Command) -> Iterator[WantedRuntime | Packages]:
    """The runfiles may also hold other programs, each with packages of its own."""
    for _, runfiles in command.inputs.runfiles:
        for entry in runfiles.root_symlinks.to_list():
            origin, venv = entry.target_file.origin, entry.path.removesuffix(".packages")
            if isinstance(origin, WantedRuntime | Packages) and str(command.venv).endswith(f"/{venv}"):
                yield origin


def _top(module: str) -> str:
    return module.partition(".")[0]
