"""Runs processes in sandboxes from trio, through the fork servers of one interpreter."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import NamedTuple

from minibuild.errors import MachineError
from minibuild.execution.host.levels import Level
from minibuild.execution.local.channel import Channel
from minibuild.execution.local.forkserver import adopt_or_start, make_places, real_path
from minibuild.execution.local.interruption import Interruption
from minibuild.execution.local.launch import Exit, Launch, Mount, Places
from minibuild.execution.local.warm import WarmServers

__all__ = ["Box", "Exit", "Launch", "Launcher", "Level", "Mount", "Places", "open_launcher"]


@asynccontextmanager
async def open_launcher(
    python: str, env: Mapping[str, str], slots: str = "", interruption: Interruption | None = None
) -> AsyncIterator[Launcher]:
    """Starts a server in the runtime whose interpreter is `python`. No process of it outlives the block.

    `slots` holds the trees, scratch folders and logs of all launches. Only preloading under Landlock needs it.
    """
    plain, warm = Channel(adopt_or_start(python, env)), WarmServers(python, slots)
    try:
        yield Launcher(plain, warm, interruption or Interruption())
    finally:
        await warm.close()
        await plain.close()


class Launcher(NamedTuple):
    """Serves any number of launches at once."""

    plain: Channel
    warm: WarmServers
    interruption: Interruption

    @contextmanager
    def prepare(self, level: Level, tree: str, scratch: str, preloads: bool = False) -> Iterator[Box]:
        """Makes the folders for one run in `scratch`, an empty folder, and leaves it empty again.

        Namespaces never change `tree`. The weaker levels work in it, so it must share no files with the store.
        """
        tree, scratch = real_path(tree), real_path(scratch)
        may_preload = preloads and level is Level.LANDLOCK
        with make_places(level, tree, scratch, self.warm.new_tmp() if may_preload else None) as places:
            yield Box(self, level, tree, scratch, places)


class Box(NamedTuple):
    """The sandbox of one run."""

    launcher: Launcher
    level: Level
    tree: str
    scratch: str
    places: Places

    async def run(self, launch: Launch) -> Exit:
        """However this ends, by cancellation too, the process and its descendants are dead by then.

        Raises CannotPreload, and runs nothing, if there can be no server with the launch's modules.
        """
        async with self.launcher.warm.server_for(self.level, self.places, launch) as warm:
            channel, launch = warm or self.launcher.plain, launch._replace(preload=None)
            request = channel.server.encode(self.level, self.tree, self.scratch, self.places, launch)
            outcome = await channel.run(self.level, launch, request, self.launcher.interruption)
            if isinstance(outcome, str):
                raise MachineError(f"cannot run a process at sandbox level '{self.level.value}': {outcome}")
            return outcome
