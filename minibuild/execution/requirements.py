"""What an action's tags ask of the machine."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from minibuild.errors import BuildError
from minibuild.execution.devices.kinds import DeviceRequest, need_of
from minibuild.remote.settings import Properties

UNCACHEABLE = "it is tagged no-cache or external"

_AMOUNT = r"(\d{1,20}(?:\.\d+)?)"
_CPU = re.compile(rf"cpu:{_AMOUNT}")
_RESOURCE = re.compile(rf"resources:([^:]+):{_AMOUNT}")
_MEMORY = re.compile(rf"requires-mem:{_AMOUNT}(?:([kmgt])i?b?)?", re.IGNORECASE)
_MEBIBYTES_IN = {"k": 1 / 1024, "m": 1, "g": 1024, "t": 1024**2}
_FORMS = {
    "cpu": "cpu:N",
    "resources": "resources:NAME:N",
    "requires-mem": "requires-mem:N, in MiB or with a unit such as 20g",
}


class ExecutionRequirements(NamedTuple):
    resources: Mapping[str, float]
    exclusive: bool
    sandboxed: bool
    network: bool | None
    """None leaves it to the command's default."""
    cacheable: bool
    memory_limit: int | None
    """In bytes."""
    device: DeviceRequest = DeviceRequest()
    shares: bool = True
    """Whether a remote cache may answer for it."""
    uploads: bool = True
    platform: Properties | None = None
    """Set if it runs on a remote worker."""


def requirements_of_test(tags: Sequence[str]) -> ExecutionRequirements:
    """Only tests get devices. Macros also hand their tags to build actions, which have no use for one."""
    return requirements_of(tags)._replace(device=need_of(tags))


def requirements_of(tags: Sequence[str]) -> ExecutionRequirements:
    resources = {"cpu": 1.0}
    memory_limit = None
    for tag in tags:
        if (kind := tag.partition(":")[0]) not in _FORMS or kind == tag:
            continue
        if match := _CPU.fullmatch(tag):
            resources["cpu"] = float(match[1])
        elif match := _RESOURCE.fullmatch(tag):
            resources[match[1]] = float(match[2])
        elif match := _MEMORY.fullmatch(tag):
            resources["memory"] = float(match[1]) * _MEBIBYTES_IN[(match[2] or "m").lower()]
            memory_limit = int(resources["memory"] * 2**20)
        else:
            raise BuildError(f"cannot read the tag '{tag}'", hint=f"write {_FORMS[kind]}")
    return ExecutionRequirements(
        resources,
        exclusive="exclusive" in tags or "exclusive-if-local" in tags,
        sandboxed="local" not in tags and "no-sandbox" not in tags,
        network=False if "block-network" in tags else True if "requires-network" in tags else None,
        cacheable="no-cache" not in tags and "external" not in tags,
        memory_limit=memory_limit,
        shares=not any(tag in tags for tag in ("no-remote", "no-remote-cache", "local")),
        uploads="no-remote-cache-upload" not in tags,
    )
