"""The kinds of device, and which of them a test's tags ask for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from minibuild.errors import BuildError
from minibuild.execution.devices.cuda import Cuda
from minibuild.execution.devices.kind import DeviceKind
from minibuild.execution.devices.tpu import Tpu

CPU = DeviceKind()
ACCELERATORS = (Cuda(), Tpu())
KINDS = {kind.name: kind for kind in (CPU, *ACCELERATORS)}

_EVERY_DEVICE = ("multiaccelerator", "tpu_pod")


class DeviceRequest(NamedTuple):
    kind: str = CPU.name
    whole: int = 0
    """How many devices it needs to itself. 0 stands for one slot on a device."""
    every: bool = False
    """Whether it takes all of the kind, however many there are."""


def need_of(tags: Sequence[str]) -> DeviceRequest:
    requirements = [need for kind in ACCELERATORS if (need := _need_of_kind(kind, tags))]
    if len(requirements) > 1:
        kinds = " and ".join(need.kind for need in requirements)
        raise BuildError(f"its tags ask for both {kinds}", hint="declare one test for each kind of device")
    return requirements[0] if requirements else DeviceRequest()


def _need_of_kind(kind: DeviceKind, tags: Sequence[str]) -> DeviceRequest | None:
    counts = []
    for tag in tags:
        name, colon, count = tag.partition(":")
        if colon and name in kind.counted_tags:
            if not (count.isascii() and count.isdecimal() and len(count) <= 20 and int(count)):
                raise BuildError(f"cannot read the tag '{tag}'", hint=f"write {name}:N, where N is 1 or more")
            counts.append(int(count))
        elif tag in kind.tags:
            counts.append(0)
    return DeviceRequest(kind.name, max(counts), any(tag in tags for tag in _EVERY_DEVICE)) if counts else None
