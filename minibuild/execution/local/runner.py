"""Runs a command on this machine: stages its tree, launches it in a sandbox, and stores what it leaves."""

from __future__ import annotations

import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext

import trio

from minibuild.cache import files
from minibuild.cache.digest import Blob
from minibuild.cache.disk_space import require_space
from minibuild.cache.layout import Cache
from minibuild.errors import MachineError
from minibuild.execution.commands import HOME, OUT, PYTHON_BIN, ROOT, TMP, Command, Outcome, fill_in
from minibuild.execution.devices.leases import Lease
from minibuild.execution.events import Emit, LogGrew
from minibuild.execution.host.levels import Level
from minibuild.execution.host.machine import Machine
from minibuild.execution.inputs.contents import Contents
from minibuild.execution.local import bytecode
from minibuild.execution.local.compilers import Compilers
from minibuild.execution.local.launch import Exit, Launch, Mount, Places
from minibuild.execution.local.launcher import Box, Launcher
from minibuild.execution.local.programs import environments_of
from minibuild.execution.local.slots import Slots

_STREAM_INTERVAL = 0.05
_STREAM_CHUNK = 1 << 16
_STREAM_PAUSED = b"\n[minibuild: this log is long, so the rest follows when the test has ended]\n"


class LocalRunner:
    def __init__(
        self, launcher: Launcher, slots: Slots, compilers: Compilers, machine: Machine, contents: Contents, cache: Cache
    ) -> None:
        self._bytecode = bytecode.BytecodeCache(cache, compilers, machine)
        self._launcher = launcher
        self._slots = slots
        self._machine = machine
        self._contents = contents
        self._cache = cache

    async def run(self, command: Command, lease: Lease | None, stream_to: Emit | None) -> Outcome:
        level = self._machine.level_for(command.requirements)
        with self._slots.take() as slot:
            tree = slot.linked_tree if level is Level.NAMESPACES else slot.copied_tree
            folders = [] if command.cwd == "." else [command.cwd]
            layout = self._contents.layout(command.inputs)
            inputs_unchanged = tree.update(layout, folders)
            programs = environments_of(command)
            compiled = self._bytecode.folders(programs)
            await self._bytecode.precompile(command, programs, tree.root, layout)
            with self._launcher.prepare(level, tree.root, slot.scratch, bool(command.preload)) as box:
                for folder in command.folders:
                    os.mkdir(f"{box.places.host_out}/{folder}")
                launch = self._launch(command, lease, box.places, slot.log, compiled)
                async with _showing(command, launch, stream_to) as terminal:
                    exit = await _run_and_check_disk(box, launch._replace(terminal=terminal))
                uncompiled = bytecode.take_uncompiled_list(box.places.host_out) + self._launcher.warm.take_uncompiled()
                left = dict(self._collect(box.places.host_out, ""))
                log = self._cache.store.add_file(slot.log)
                slot.clear()
            if uncompiled:
                await self._bytecode.compile_missed(command, uncompiled, programs, box.places.root, layout)
            return Outcome(exit, log, left, inputs_unchanged)

    def _launch(self, command: Command, lease: Lease | None, places: Places, log: str, compiled: list[str]) -> Launch:
        machine = self._machine
        folders = {
            ROOT: places.root,
            TMP: places.tmp,
            HOME: places.home,
            OUT: places.out,
            PYTHON_BIN: os.path.dirname(machine.runtime.python),
        }
        installed = machine.folders(self._contents.installations(command.inputs))
        installed += command.host_tools.folders if command.host_tools else ()
        addresses = machine.devices.addresses(command.requirements.device) if lease else {}
        env = {**addresses, **command.env, **lease.variables} if lease else command.env
        if compiled:
            env = {**env, bytecode.UNCOMPILED_LIST_VARIABLE: f"{OUT}/{bytecode.UNCOMPILED_LIST}"}
        device, limits = command.requirements.device, machine.isolation.limits
        return Launch(
            argv=[fill_in(word, folders) for word in command.argv],
            env={name: fill_in(value, folders) for name, value in env.items()},
            cwd=command.cwd,
            log=log,
            timeout=command.timeout,
            network=machine.network_for(command.requirements),
            memory_limit=command.requirements.memory_limit,
            # The log of a terminal is written from here, and the supervisor must not cut it meanwhile.
            limits=limits._replace(max_log_size=None) if command.on_terminal else limits,
            mounts=[
                *(Mount(folder, folder) for folder in (*installed, *compiled)),
                *machine.devices.mounts(device),
                *machine.isolation.mounts,
            ],
            hidden=(machine.workspace, self._cache.folder, *machine.devices.hidden(device)),
            locks=lease.descriptors if lease else (),
            outputs=command.outputs,
            preload=command.preload,
            observe=command.observe,
            venv=command.venv and fill_in(command.venv, folders),
        )

    def _collect(self, folder: str, prefix: str) -> Iterator[tuple[str, Blob]]:
        """Links are left out: from out here they could lead to files that the process itself could not read."""
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            name = prefix + entry.name
            if entry.is_dir(follow_symlinks=False):
                yield from self._collect(entry.path, name + "/")
            elif entry.is_file(follow_symlinks=False):
                # Bazel makes every output executable, and workspaces rely on that for generated scripts.
                yield name, self._cache.store.add_file(entry.path, executable=name.startswith("outputs/"))


async def _run_and_check_disk(box: Box, launch: Launch) -> Exit:
    """Raises if the disk is full, since then a pass or failure means nothing, unless the program itself filled it."""

    def check() -> None:
        require_space(box.scratch)
        if box.level is not Level.NAMESPACES:
            require_space(os.path.dirname(box.places.tmp))

    try:
        exit = await box.run(launch)
    except MachineError:
        check()
        raise
    if not exit.overrun:
        check()
    return exit


def _showing(command: Command, launch: Launch, stream_to: Emit | None) -> AbstractAsyncContextManager[int | None]:
    if command.on_terminal:
        from minibuild.execution.local.relay import relayed

        return relayed(launch.log)
    return _streaming(launch.log, launch.limits.max_log_size, stream_to) if stream_to else nullcontext()


@asynccontextmanager
async def _streaming(log: str, max_log_size: int | None, emit: Emit) -> AsyncIterator[None]:
    # If the log grows too long, the supervisor cuts out its middle. Only this much of the start is sure to stay.
    certain = sys.maxsize if max_log_size is None else max_log_size // 4
    files.write_atomically(log, b"")
    with open(log, "rb", buffering=0) as file:

        async def pass_on(end: int) -> None:
            while data := file.read(min(_STREAM_CHUNK, end - file.tell())):
                emit(LogGrew(data))
                await trio.lowlevel.checkpoint()

        async def follow() -> None:
            while file.tell() < certain:
                await trio.sleep(_STREAM_INTERVAL)
                await pass_on(certain)
            emit(LogGrew(_STREAM_PAUSED))

        async with trio.open_nursery() as nursery:
            nursery.start_soon(follow)
            yield
            nursery.cancel_scope.cancel()
        with trio.CancelScope(shield=True):  # The test has ended, and its result must not be lost now.
            await pass_on(sys.maxsize)
