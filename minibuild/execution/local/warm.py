"""The servers that have preloaded modules: one for each set of packages, sandbox and environment, and few at a time."""

from __future__ import annotations

import itertools
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from functools import cached_property
from typing import NamedTuple

import trio

from minibuild.cache.temporaries import temporary_folder
from minibuild.execution.host.levels import Level
from minibuild.execution.local.bytecode import UNCOMPILED_LIST, UNCOMPILED_LIST_VARIABLE, take_uncompiled_list
from minibuild.execution.local.channel import Channel
from minibuild.execution.local.forkserver import ForkServer, make_places
from minibuild.execution.local.launch import CannotPreload, Launch, Mount, Places, Preload

# Each server holds hundreds of megabytes.
_MOST_IDLE = 2

# These variables are hidden from the preloading import, or no two tests could share a server.
PER_TEST = (
    *("TEST_TARGET", "TEST_BINARY", "TEST_SIZE", "TEST_TIMEOUT", "TEST_RUN_NUMBER", "TEST_RANDOM_SEED"),
    *("TEST_SHARD_", "TEST_TOTAL_SHARDS", "GTEST_SHARD_", "GTEST_TOTAL_SHARDS", "MINIBUILD_"),
)


class _Key(NamedTuple):
    preload: Preload
    level: Level
    network: bool
    env: tuple[tuple[str, str], ...]
    cwd: str
    mounts: tuple[Mount, ...]
    hidden: tuple[str, ...]


class _Warm:
    def __init__(self) -> None:
        self.starting = trio.Lock()
        self.channel: Channel | None = None
        self.refusal: str | None = None
        self.users = 0


class WarmServers:
    def __init__(self, python: str, slots: str) -> None:
        self._python = python
        self._slots = slots
        self._servers: dict[_Key, _Warm] = {}
        """The one that was used last comes last."""
        self._uncompiled = b""
        self._cleanup = ExitStack()
        self._numbers = itertools.count()

    def new_tmp(self) -> str:
        """Returns a place for a launch's temporary folder that a server in Landlock can reach."""
        return f"{self._tmp}/{next(self._numbers):x}"

    def take_uncompiled(self) -> bytes:
        """Returns the list of the sources that servers have had to compile, once."""
        found, self._uncompiled = self._uncompiled, b""
        return found

    @asynccontextmanager
    async def server_for(self, level: Level, places: Places, launch: Launch) -> AsyncIterator[Channel | None]:
        """Yields None if the launch has no modules to preload."""
        if not launch.preload:
            yield None
            return
        env = tuple(sorted(self._shared_variables(level, places, launch).items()))
        key = _Key(launch.preload, level, launch.network, env, launch.cwd, tuple(launch.mounts), tuple(launch.hidden))
        warm = self._servers[key] = self._servers.pop(key, _Warm())
        warm.users += 1
        try:
            async with warm.starting:
                if not warm.channel and not warm.refusal:
                    await self._trim(_MOST_IDLE)
                    with temporary_folder() as folder:
                        warm.refusal = await self._preload(warm, key, launch.timeout, folder)
            if warm.refusal:
                unit, _, reason = warm.refusal.rpartition("\n")
                raise CannotPreload([unit] if unit in key.preload.units else key.preload.units, reason)
            yield warm.channel
        finally:
            warm.users -= 1

    @cached_property
    def _tmp(self) -> str:
        return self._cleanup.enter_context(temporary_folder())

    async def close(self) -> None:
        with self._cleanup:
            await self._trim(0)

    async def _trim(self, most_idle: int) -> None:
        while len(idle := [warm for warm in self._servers.values() if warm.channel and not warm.users]) > most_idle:
            channel, idle[0].channel = idle[0].channel, None
            assert channel
            await channel.close()

    def _shared_variables(self, level: Level, places: Places, launch: Launch) -> dict[str, str]:
        # Only namespaces give every test the same paths.
        own = () if level is Level.NAMESPACES else (places.root, places.tmp, places.home, places.out)
        env = dict(launch.env)
        if "PATH" in env and launch.preload:
            env["PATH"] = env["PATH"].replace(f"{launch.venv}/bin", f"{launch.preload.venv}/bin")
        return {
            name: value
            for name, value in env.items()
            if not name.startswith(PER_TEST) and not any(folder in value for folder in own)
        }

    async def _preload(self, warm: _Warm, key: _Key, timeout: float | None, folder: str) -> str | None:
        """Returns why there is no server, if there is none."""
        tree, scratch = f"{folder}/tree", f"{folder}/scratch"
        channel = None
        try:
            os.makedirs(f"{tree}/{key.cwd}")
            os.mkdir(scratch)
            with make_places(key.level, tree, scratch) as places, trio.move_on_after(timeout or float("inf")):
                env = {**dict(key.env), UNCOMPILED_LIST_VARIABLE: f"{places.out}/{UNCOMPILED_LIST}"}
                reach = (self._slots, self._tmp) if key.level is Level.LANDLOCK else ()
                mounts = (*key.mounts, *(Mount(each, each, writable=True) for each in reach))
                if key.level is not Level.NAMESPACES:
                    env = {"HOME": places.home, "TMPDIR": places.tmp, **env}
                channel = Channel(server := ForkServer(self._python, env, preloading=True))
                launch = Launch(key.preload.units, env, key.cwd, os.devnull, mounts=mounts, hidden=key.hidden)
                request = server.encode(key.level, tree, scratch, places, launch._replace(preload=key.preload))
                if isinstance(outcome := await channel.preload(key.level, key.network, request), str):
                    return outcome
                warm.channel, channel = channel, None
                self._uncompiled += take_uncompiled_list(places.host_out)
                return None
            return "the import took longer than the test's timeout"
        finally:
            if channel:
                channel.server.kill()
                await channel.close()
