"""The kernel's view of the devices: /sys and /dev."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from minibuild.cache.files import names_in
from minibuild.execution.local.launch import Mount


def host_path(path: str, environ: Mapping[str, str]) -> str:
    """MINIBUILD_DEVICE_ROOT names a folder whose `sys` and `dev` stand in for the machine's."""
    return environ.get("MINIBUILD_DEVICE_ROOT", "").rstrip("/") + path


def device_mounts(node_prefixes: tuple[str, ...], folders: Iterable[str], environ: Mapping[str, str]) -> list[Mount]:
    """Shows every node of a kind, since its runtime numbers devices by those that it can open."""
    dev = host_path("/dev", environ)
    nodes = [Mount(f"{dev}/{name}", f"/dev/{name}", True) for name in names_in(dev) if name.startswith(node_prefixes)]
    others = [Mount(host_path("/sys", environ), "/sys"), *(Mount(folder, folder) for folder in folders)]
    return [mount for mount in nodes + others if os.path.exists(mount.source)]
