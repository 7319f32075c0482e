"""Google's TPU chips, as the PCI bus shows them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence

from minibuild.cache.files import names_in, read_if_possible
from minibuild.execution.devices.kind import UNKNOWN, Device, DeviceKind, device_mounts, host_path
from minibuild.execution.local.launch import Mount

_GOOGLE = "0x1ae0"
# Google's virtual network and disk controllers have the same vendor, so the device's id must match too.
_MODELS = {"0x0027": "v3", "0x005e": "v4", "0x0062": "v5p", "0x0063": "v5e", "0x006f": "v6e", "0x0076": "7x"}
# Where these are missing, libtpu asks the cloud's metadata server, which a sandbox cannot reach.
_SETTING = re.compile(r"(LIB)?TPU_.*|ALT|WRAP|(CHIPS_PER_)?HOST_BOUNDS")
_ADDRESSES = ("TPU_RUNTIME_METRICS_PORTS", "VBAR_CONTROL_SERVICE_URL")


class Tpu(DeviceKind):
    name = "tpu"
    tags = ("jax_test_tpu", "requires-tpu", "tpu")
    worker_probe = "ls /dev/accel[0-9]* || ls /dev/vfio/[0-9]*"
    counted_tags = ("requires-tpu",)
    visibility_variable = "TPU_VISIBLE_CHIPS"
    when_absent: Mapping[str, str] = {"TPU_SKIP_MDS_QUERY": "1"}

    def detect(self, environ: Mapping[str, str], warn: Callable[[str], None]) -> list[Device]:
        bus = host_path("/sys/bus/pci/devices", environ)
        folders = [f"{bus}/{name}" for name in names_in(bus) if _read(f"{bus}/{name}/vendor") == _GOOGLE]
        chips = [(folder, _MODELS[model]) for folder in folders if (model := _read(f"{folder}/device")) in _MODELS]
        return [Device(str(index), f"TPU {model}", _driver(folder)) for index, (folder, model) in enumerate(chips)]

    def variables(self, devices: Sequence[Device], sharers: int, environ: Mapping[str, str]) -> dict[str, str]:
        unwanted = (self.visibility_variable, *_ADDRESSES)
        settings = {name: value for name, value in environ.items() if _SETTING.fullmatch(name) and name not in unwanted}
        return {**settings, "ALLOW_MULTIPLE_LIBTPU_LOAD": "true"}

    def addresses(self, environ: Mapping[str, str]) -> dict[str, str]:
        return {name: value for name, value in environ.items() if name in _ADDRESSES}

    def mounts(self, environ: Mapping[str, str]) -> list[Mount]:
        return device_mounts(("accel", "vfio"), (), environ)


def _driver(folder: str) -> str:
    """This is the kernel's part. The rest is libtpu, which is one of the test's packages."""
    if not os.path.islink(f"{folder}/driver"):
        return UNKNOWN
    return f"{os.path.basename(os.readlink(f'{folder}/driver'))} {_read(f'{folder}/driver/module/version')}".strip()


def _read(path: str) -> str:
    return read_if_possible(path)[:100].decode(errors="replace").strip()
