"""Turns flags into what the machine is told about its interpreter, its sandbox and its devices."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from minibuild.cli.options.config import Config
from minibuild.cli.options.flags import Options
from minibuild.errors import UsageError
from minibuild.execution.host.levels import Level
from minibuild.execution.local.launch import Limits, Mount
from minibuild.execution.settings import SandboxSettings

if TYPE_CHECKING:
    from minibuild.execution.devices.inventory import Inventory


def requested_python(options: Options, config: Config) -> str | None:
    typed = options.python
    if typed and ("/" in typed or os.path.isdir(typed)):
        return os.path.abspath(os.path.expanduser(typed))
    return typed or config.python


def isolation(options: Options) -> SandboxSettings:
    mounts = [Mount(source, target) for source, target in options.sandbox_add_mount_pair]
    mounts += [Mount(path, path, writable=True) for path in options.sandbox_writable_path]
    for mount in mounts:
        if not os.path.exists(mount.source):
            raise UsageError(f"cannot show {mount.source} in the sandbox: it does not exist")
    level = None if options.sandbox_level == "auto" else Level(options.sandbox_level)
    limits = Limits(**{name: value for name in Limits._fields if (value := getattr(options, name)) is not None})
    return SandboxSettings(level, options.sandbox_default_allow_network, tuple(mounts), limits)


def inventory(options: Options, config: Config, environ: Mapping[str, str], warn: Callable[[str], None]) -> Inventory:
    from minibuild.execution.devices.inventory import DeviceSettings, Inventory

    declared = config.local_devices if options.local_devices is None else options.local_devices
    elsewhere = (options.remote_devices or options.device) if options.remote_executor else ()
    return Inventory(DeviceSettings(declared, options.device, options.tests_per_device, elsewhere), environ, warn)
