"""The levels of isolation: which of them work on this machine, and how to get a stronger one."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from enum import Enum

_PROBE_SECONDS = 30


class Level(Enum):
    """From the strongest to the weakest."""

    NAMESPACES = "namespaces"
    LANDLOCK = "landlock"
    PROCESS = "process"


def probe(python: str, level: Level) -> str | None:
    """Returns why a level does not work here, or None if it does. `python` is the interpreter of a runtime.

    This is a whole launch, since a machine may grant a namespace and then refuse what is done in it.
    """
    # A fully cached command needs only `Level`, and must not pay for these.
    from minibuild.cache.disk_space import require_room
    from minibuild.cache.temporaries import temporary_folder
    from minibuild.errors import MachineError
    from minibuild.execution.local.forkserver import ForkServer, make_places
    from minibuild.execution.local.launch import Launch, Mount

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
                    require_room(folder)  # A refusal is remembered, so it must not be for a passing cause.
        except TimeoutError:
            server.process.kill()
            outcome = f"the launcher gave no answer in {_PROBE_SECONDS} seconds"
        finally:
            server.hang_up()
            server.process.wait()
    return outcome if isinstance(outcome, str) else None


def how_to_strengthen(reason: str) -> str:
    """Returns what the user can do about the reason that `probe` gave for refusing namespaces."""
    if sys.platform != "linux":
        return "namespaces need Linux: run minibuild in a Linux container or virtual machine"
    # The kernel reports its limit on namespaces as a full disk.
    if _setting("user/max_user_namespaces") == "0" or reason.startswith("cannot create namespaces: No space"):
        return "allow user namespaces: sudo sysctl user.max_user_namespaces=15000"
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        options = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))
        return f"start the container with {options}"
    if _setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
        return "allow user namespaces: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
    if _setting("kernel/unprivileged_userns_clone") == "0":
        return "allow user namespaces: sudo sysctl kernel.unprivileged_userns_clone=1"
    return "allow this user to create user namespaces and to mount in them; docs/sandbox.md says how"


def _setting(name: str) -> str | None:
    try:
        with open(f"/proc/sys/{name}") as file:
            return file.read().strip()
    except OSError:
        return None
