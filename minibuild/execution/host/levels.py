"""The levels of isolation: what they are, and how to get a stronger one."""

from __future__ import annotations

import os
import sys
from enum import Enum

from minibuild.cache.files import read_if_possible


class Level(Enum):
    """From the strongest to the weakest."""

    NAMESPACES = "namespaces"
    LANDLOCK = "landlock"
    PROCESS = "process"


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
    return "allow this user to create user namespaces and to mount in them; docs/reference/sandbox.md says how"


def _setting(name: str) -> str:
    return read_if_possible(f"/proc/sys/{name}").decode().strip()
