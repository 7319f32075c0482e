"""The interface of one kind of device. A new kind is a module that implements it, and a line in `kinds.py`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from minibuild.cache.files import names_in
from minibuild.execution.local.launch import Mount

UNKNOWN = "unknown"


class Device(NamedTuple):
    id: str
    """What its kind's runtime calls it. It is in no key."""
    model: str = UNKNOWN
    driver: str = UNKNOWN
    memory: int | None = None
    """In MiB."""
    uuid: str = ""
    chosen_as: str = ""
    """The UUID that the test is given, if the caller chose it so, or if its index is in doubt."""


class ProbeError(Exception):
    """Detection went wrong, as opposed to finding nothing. The message is for the user."""


class NoProbe(ProbeError):
    """The means of detection is not installed, as on most machines without such devices."""


class DeviceKind:
    """This base is the CPU: no tag asks for it, and it has nothing to detect, lease or mount."""

    name = "cpu"
    tags: tuple[str, ...] = ()
    """Each asks for one slot."""
    counted_tags: tuple[str, ...] = ()
    """Each, followed by `:N`, asks for N whole devices."""
    visibility_variable = ""
    """Lists the devices that a process may use. Every accelerator needs one, since a lease is handed over in it."""
    shareable = False
    when_absent: Mapping[str, str] = {}
    """What the tests of every other kind are told, so that they do not go looking for this one."""
    driver_folders: tuple[str, ...] = ()
    """Folders of this kind alone, which the tests of every other kind do not see."""
    worker_probe = ""
    """A shell command that succeeds on a remote worker only if it has such a device."""

    def detect(self, environ: Mapping[str, str], warn: Callable[[str], None]) -> list[Device]:
        """Returns all that work, without using the network. Warns if only some do. Raises ProbeError."""
        return []

    def variables(self, devices: Sequence[Device], sharers: int, environ: Mapping[str, str]) -> dict[str, str]:
        """Returns the defaults for a test that runs on one of `devices`, with `sharers` tests on it in all."""
        return {}

    def addresses(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Returns the defaults that only say where this host's services are. Their values are in no key."""
        return {}

    def mounts(self, environ: Mapping[str, str]) -> list[Mount]:
        return []


def host_path(path: str, environ: Mapping[str, str]) -> str:
    """MINIBUILD_DEVICE_ROOT names a folder whose `sys` and `dev` stand in for the machine's."""
    return environ.get("MINIBUILD_DEVICE_ROOT", "").rstrip("/") + path


def device_mounts(node_prefixes: tuple[str, ...], folders: Iterable[str], environ: Mapping[str, str]) -> list[Mount]:
    """Shows every node of a kind, since its runtime numbers devices by those that it can open."""
    dev = host_path("/dev", environ)
    nodes = [Mount(f"{dev}/{name}", f"/dev/{name}", True) for name in names_in(dev) if name.startswith(node_prefixes)]
    others = [Mount(host_path("/sys", environ), "/sys"), *(Mount(folder, folder) for folder in folders)]
    return [mount for mount in nodes + others if os.path.exists(mount.source)]
