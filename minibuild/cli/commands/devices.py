"""`minibuild devices`."""

from __future__ import annotations

import os

from minibuild.cli import translate
from minibuild.cli.options import values
from minibuild.cli.options.config import Config, read_config
from minibuild.cli.options.parser import Arguments
from minibuild.errors import ExitCode
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.devices.kinds import ACCELERATORS
from minibuild.execution.devices.leases import describe
from minibuild.execution.devices.locks import LockFolder
from minibuild.loading.root import enclosing_root
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    root = enclosing_root()  # The question makes sense outside a workspace too.
    config = read_config(root, arguments.options.profile) if root else Config()
    # The reason why a probe failed is part of the answer, and needs no warning besides.
    inventory = Inventory(translate.machine(arguments.options, config).devices, os.environ, lambda problem: None)
    console.result(f"cpu: {values.host_cpus()} cores")
    for kind in ACCELERATORS:
        console.result("\n".join(describe(kind.name, inventory, LockFolder(os.environ))))
    return ExitCode.SUCCESS
