"""`minibuild devices`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import suppress

from minibuild.cli import machine_flags
from minibuild.cli.options import values
from minibuild.cli.options.config import Config, read_config
from minibuild.cli.options.parser import Arguments
from minibuild.errors import ExitCode, UsageError
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.devices.kinds import ACCELERATORS
from minibuild.execution.devices.leases import holder_prefix
from minibuild.execution.devices.locks import LockFolder
from minibuild.loading.root import find_root
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    root = None
    with suppress(UsageError):  # The question makes sense outside a workspace too.
        root = find_root(os.getcwd())
    config = read_config(root, arguments.options.profile) if root else Config()
    # The reason why a probe failed is part of the answer, and needs no warning besides.
    inventory = machine_flags.inventory(arguments.options, config, os.environ, lambda problem: None)
    console.result(f"cpu: {values.host_cpus()} cores")
    for kind in ACCELERATORS:
        console.result("\n".join(describe(kind.name, inventory, LockFolder(os.environ))))
    return ExitCode.SUCCESS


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
