"""Finds out whether a level of isolation works on this machine, by launching a process at that level."""

from __future__ import annotations

import os
from contextlib import suppress

from minibuild.cache.disk_space import require_space
from minibuild.cache.temporaries import temporary_folder
from minibuild.errors import MachineError
from minibuild.execution.host.levels import Level
from minibuild.execution.local.forkserver import ForkServer, make_places
from minibuild.execution.local.launch import Launch, Mount

_PROBE_SECONDS = 30


def probe(python: str, level: Level) -> str | None:
    """Returns why a level does not work here, or None if it does. `python` is the interpreter of a runtime.

    This is a whole launch, since a machine may grant a namespace and then refuse what is done in it.
    """
    with temporary_folder() as folder:
        tree, scratch = f"{folder}/tree", f"{folder}/scratch"
        os.mkdir(tree)
        os.mkdir(scratch)
        # Root in a namespace cannot enter the closed folders of other users, where the interpreter may lie.
        mounts = [Mount(path, path) for path in (os.path.dirname(python), os.path.realpath(python))]
        # Any status will do: even a missing `true` is only noticed inside a finished sandbox.
        launch = Launch(["true"], {}, ".", f"{folder}/log", mounts=mounts)
        try:
            # Some interpreters find their own libpython only through this.
            server = ForkServer(python, {name: os.environ[name] for name in os.environ.keys() & {"LD_LIBRARY_PATH"}})
        except MachineError as error:
            return error.message
        try:
            with make_places(level, tree, scratch) as places, server.connect(level, network=False) as connection:
                connection.settimeout(_PROBE_SECONDS)
                reply = b""
                # A supervisor that fails early hangs up without reading the request.
                with suppress(ConnectionError):
                    connection.sendall(server.encode(level, tree, scratch, places, launch))
                with suppress(ConnectionError):
                    while chunk := connection.recv(4096):
                        reply += chunk
                if isinstance(outcome := server.decode(reply), str):
                    require_space(folder)  # A refusal is stored, so a full disk must not be taken for one.
        except TimeoutError:
            server.process.kill()
            outcome = f"the launcher gave no answer in {_PROBE_SECONDS} seconds"
        finally:
            server.hang_up()
            server.process.wait()
    return outcome if isinstance(outcome, str) else None
