"""Lists the devices of one kind, and who holds them, for people to read."""

from __future__ import annotations

from collections.abc import Iterator

from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.devices.leases import holder_prefix
from minibuild.execution.devices.locks import LockFolder


def describe(kind: str, inventory: Inventory, locks: LockFolder) -> Iterator[str]:
    devices, absence = inventory.stock(kind)
    if not devices:
        yield f"{kind}: {absence}"
    for device in devices:
        holders = locks.holders(holder_prefix(kind, device.id))
        memory = [f"{device.memory} MiB"] if device.memory else []
        facts = [f"model {device.model}", f"driver {device.driver}", *memory]
        yield f"{kind} {device.id}: {', '.join(facts)}{'' if holders else ', free'}"
        yield from (f"  held by {holder}" for holder in holders)
