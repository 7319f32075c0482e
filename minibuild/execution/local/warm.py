"""The servers that have preloaded modules: one for each set of packages, sandbox and environment, and few at a time."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import NamedTuple

import trio

from minibuild.cache.temporaries import temporary_folder
from minibuild.execution.host.levels import Level
from minibuild.execution.local.channel import Channel
from minibuild.execution.local.forkserver import ForkServer, make_places
from minibuild.execution.local.launch import Launch, Mount, Places, Preload

# Each server holds hundreds of megabytes.
_MOST_IDLE = 2

# These variables are hidden from the preloading import, or no two tests could share a server.
_PER_TEST = (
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
        self.refused = False
        self.users = 0


class WarmServers:
    def __init__(self, python: str, warn: Callable[[str], None]) -> None:
        self._python = python
        self._warn = warn
        self._servers: dict[_Key, _Warm] = {}
        """The one that was used last comes last."""

    @asynccontextmanager
    async def server_for(self, level: Level, places: Places, launch: Launch) -> AsyncIterator[Channel | None]:
        """Yields None if the launch has no modules to preload, or if they cannot be preloaded."""
        if not launch.preload:
            yield None
            return
        env = tuple(sorted(self._shared_variables(level, places, launch).items()))
        key = _Key(launch.preload, level, launch.network, env, launch.cwd, tuple(launch.mounts), tuple(launch.hidden))
        warm = self._servers[key] = self._servers.pop(key, _Warm())
        warm.users += 1
        try:
            async with warm.starting:
                if not warm.channel and not warm.refused:
                    await self._trim(_MOST_IDLE)
                    if refusal := await self._start(warm, key, launch.timeout):
                        warm.refused = True
                        self._warn(f"not preloading {', '.join(key.preload.modules)}: {refusal}")
            yield warm.channel
        finally:
            warm.users -= 1

    async def close(self) -> None:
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
        if "PATH" in env:
            env["PATH"] = env["PATH"].replace(f"{launch.venv}/bin", os.path.dirname(self._python))
        return {
            name: value
            for name, value in env.items()
            if not name.startswith(_PER_TEST) and not any(folder in value for folder in own)
        }

    async def _start(self, warm: _Warm, key: _Key, timeout: float | None) -> str | None:
        """Returns why there is no server, if there is none."""
        if key.level is Level.LANDLOCK:
            return "a server could not leave Landlock again, so the import would have no sandbox"
        with temporary_folder() as folder:
            return await self._preload(warm, key, timeout, folder)

    async def _preload(self, warm: _Warm, key: _Key, timeout: float | None, folder: str) -> str | None:
        tree, scratch = f"{folder}/tree", f"{folder}/scratch"
        channel = None
        try:
            os.makedirs(f"{tree}/{key.cwd}")
            os.mkdir(scratch)
            with make_places(key.level, tree, scratch) as places, trio.move_on_after(timeout or float("inf")):
                env: Mapping[str, str] = dict(key.env)
                if key.level is not Level.NAMESPACES:
                    env = {"HOME": places.home, "TMPDIR": places.tmp, **env}
                channel = Channel(server := ForkServer(self._python, env, preloading=True))
                launch = Launch(key.preload.modules, env, key.cwd, os.devnull, mounts=key.mounts, hidden=key.hidden)
                request = server.encode(key.level, tree, scratch, places, launch._replace(preload=key.preload))
                if isinstance(outcome := await channel.preload(key.level, key.network, request), str):
                    return outcome
                warm.channel, channel = channel, None
                return None
            return "the import took longer than the test's timeout"
        finally:
            if channel:
                channel.server.kill()
                await channel.close()
