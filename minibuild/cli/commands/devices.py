"""`minibuild devices`."""

from __future__ import annotations

import os
from contextlib import suppress

from minibuild.cli import hardware, values
from minibuild.cli.config import Config, read_config
from minibuild.cli.parser import Arguments
from minibuild.errors import ExitCode, UsageError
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
    inventory = hardware.inventory(arguments.options, config, os.environ, lambda problem: None)
    locks = LockFolder(os.environ)
    console.result(f"cpu: {values.host_cpus()} cores")
    for kind in (kind.name for kind in ACCELERATORS):
        devices, absence = inventory.stock(kind)
        if not devices:
            console.result(f"{kind}: {absence}")
        for device in devices:
            holders = locks.holders(holder_prefix(kind, device.id))
            facts = [
                f"model {device.model}",
                f"driver {device.driver}",
                *([f"{device.memory} MiB"] if device.memory else []),
            ]
            console.result(f"{kind} {device.id}: {', '.join(facts)}{'' if holders else ', free'}")
            for holder in holders:
                console.result(f"  held by {holder}")
    return ExitCode.SUCCESS
