"""Hands out slots on devices, and whole devices, among all the commands on a host.

A device has three sorts of lock. A test that shares it holds `use` shared and one `slot` exclusively, and a test that
has it whole holds `use` exclusively. A lease is taken all at once or not at all, so no holder ever waits.

The third lock is a reservation, which keeps a waiting test from starving. After a short wait, a test reserves as many
devices as it needs. Nobody else may start on those, so they become free. Devices are reserved in the order of their
ids, which rules out a deadlock. The short wait is needed for fairness: without it a busy command would pass each device
from one of its own tests to the next, and another command would only ever see it taken.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.devices.kinds import KINDS, DeviceRequest
from minibuild.execution.devices.locks import LockFolder, unlock, write_note

POLL_SECONDS = 0.05
"""Another process does not say when it frees a device, so a waiter asks this often."""
_PATIENCE_SECONDS = 2.5 * POLL_SECONDS
_RESERVATION = "claim"
"""The suffix of the lock file, which every release on a host must agree on."""


class Lease(NamedTuple):
    kind: str
    devices: tuple[str, ...]
    descriptors: tuple[int, ...]
    """The locks. Whoever keeps a copy open keeps the devices taken, even if minibuild dies."""

    @property
    def variables(self) -> dict[str, str]:
        return {KINDS[self.kind].visibility_variable: ",".join(self.devices)}


@dataclass
class _Wait:
    waiter: object
    since: float
    wanted: list[str] = field(default_factory=list)
    reservations: dict[str, int] = field(default_factory=dict)


class Leases:
    """One command has at most one waiter for each kind: the job at the head of its queue."""

    def __init__(self, inventory: Inventory, locks: LockFolder, inform: Callable[[str], None]) -> None:
        self._inventory = inventory
        self._locks = locks
        self._inform = inform
        self._waits: dict[str, _Wait] = {}
        self._granted: set[str] = set()
        """The kinds that this command has leased before. A wait is not announced: our own tests may hold it."""

    def try_to_lease(self, need: DeviceRequest, waiter: object, title: str, now: float) -> Lease | None:
        """Never blocks. After None, the caller must ask again for this kind, or call `close`."""
        kind, whole = need.kind, self._inventory.whole_devices(need)
        if kind in self._waits and self._waits[kind].waiter is not waiter:
            self._stop_waiting(kind)
        wait = self._waits.setdefault(kind, _Wait(waiter, now))
        # The least busy first, which spreads tests over the devices before it stacks them.
        devices = sorted((d.id for d in self._inventory.stock(kind).devices), key=lambda d: self._load(kind, d))
        taken: dict[str, tuple[int, int]] = {}
        for device in devices:
            is_free = device in wait.reservations or not self._locks.is_held(_name(kind, device, _RESERVATION))
            if is_free and (descriptors := self._take(kind, device, bool(whole))):
                taken[device] = descriptors
            if len(taken) == max(whole, 1):
                self._stop_waiting(kind)
                for _, slot in taken.values():
                    write_note(slot, f"{title}, process {os.getpid()}")
                self._granted.add(kind)
                names = {d.id: d.chosen_as or d.id for d in self._inventory.stock(kind).devices}
                return Lease(kind, tuple(names[d] for d in sorted(taken, key=_in_order)), sum(taken.values(), ()))
        _unlock_all(sum(taken.values(), ()))
        if now - wait.since >= _PATIENCE_SECONDS:
            if not wait.wanted and kind not in self._granted:
                self._inform(f"Waiting for a {kind} device. `minibuild devices` shows who holds them.")
            wait.wanted = wait.wanted or sorted(devices[: max(whole, 1)], key=_in_order)
            self._reserve(kind, wait)
        return None

    def release(self, lease: Lease) -> None:
        _unlock_all(lease.descriptors)

    def close(self) -> None:
        for kind in list(self._waits):
            self._stop_waiting(kind)

    def _load(self, kind: str, device: str) -> int:
        return sum(self._locks.is_held(_name(kind, device, f"slot{n}")) for n in range(self._inventory.slots(kind)))

    def _take(self, kind: str, device: str, whole: bool) -> tuple[int, int] | None:
        slots = 1 if whole else self._inventory.slots(kind)
        # A command that allows one test on a device must not meet the tests of one that allows several.
        use = self._locks.lock(_name(kind, device, "use"), shared=slots > 1)
        if use is None:
            return None
        for number in range(slots):
            if (slot := self._locks.lock(_name(kind, device, f"slot{number}"))) is not None:
                return use, slot
        unlock(use)
        return None

    def _reserve(self, kind: str, wait: _Wait) -> None:
        for device in wait.wanted[len(wait.reservations) :]:
            descriptor = self._locks.lock(_name(kind, device, _RESERVATION))
            if descriptor is None:
                return
            wait.reservations[device] = descriptor

    def _stop_waiting(self, kind: str) -> None:
        _unlock_all(self._waits.pop(kind).reservations.values())


def describe(kind: str, inventory: Inventory, locks: LockFolder) -> Iterator[str]:
    """Lists the devices of one kind, and who holds them, for people to read."""
    devices, absence = inventory.stock(kind)
    if not devices:
        yield f"{kind}: {absence}"
    for device in devices:
        holders = locks.holders(_name(kind, device.id, "slot"))
        memory = [f"{device.memory} MiB"] if device.memory else []
        facts = [f"model {device.model}", f"driver {device.driver}", *memory]
        yield f"{kind} {device.id}: {', '.join(facts)}{'' if holders else ', free'}"
        yield from (f"  held by {holder}" for holder in holders)


def _name(kind: str, device: str, lock: str) -> str:
    return f"{kind}-{device.replace('/', '_')}.{lock}"


def _in_order(device: str) -> tuple[int, str]:
    return len(device), device


def _unlock_all(descriptors: Iterable[int]) -> None:
    for descriptor in descriptors:
        unlock(descriptor)
