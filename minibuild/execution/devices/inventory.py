"""The devices that this command may use, and what a test that runs on them is given."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

from minibuild.errors import UsageError
from minibuild.execution.devices.kind import Device, DeviceKind, NoProbe, ProbeError
from minibuild.execution.devices.kinds import ACCELERATORS, CPU, KINDS, DeviceRequest
from minibuild.execution.local.launch import Mount
from minibuild.execution.settings import DeviceSettings


class Stock(NamedTuple):
    """The devices of one kind."""

    devices: tuple[Device, ...]
    absence: str = ""
    """Why there is none."""


class Inventory:
    """A kind is probed only when something asks about it."""

    def __init__(self, settings: DeviceSettings, environ: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self._settings = settings
        self._environ = environ
        self._warn = warn
        self._stocks: dict[str, Stock] = {}

    def stock(self, kind: str) -> Stock:
        if kind not in self._stocks:
            self._stocks[kind] = self._take_stock(KINDS[kind])
        return self._stocks[kind]

    @property
    def probed(self) -> list[str]:
        return list(self._stocks)

    def description(self, kind: str) -> str:
        """A text that changes whenever the devices of a kind, their variables or the reason for their absence do."""
        devices, absence = self.stock(kind)
        need = DeviceRequest(kind)
        return repr((devices, (self.default_variables(need), sorted(self.addresses(need))) if devices else absence))

    def slots(self, kind: str) -> int:
        return self._settings.tests_per_device if KINDS[kind].shareable else 1

    def check_selection(self) -> None:
        for kind in self._settings.selected:
            if kind not in (CPU.name, *self._settings.elsewhere) and not self.stock(kind).devices:
                hint = f"leave {kind} out, or declare the devices with --local_devices={kind}:N"
                raise UsageError(f"--device asks for {kind}, and there is none: {self.stock(kind).absence}", hint=hint)

    def why_unavailable(self, need: DeviceRequest, remote: bool = False) -> str | None:
        """Returns why a test cannot run, if it cannot."""
        selected = self._settings.selected
        if selected and need.kind not in selected:
            return f"it needs {need.kind}, which --device={','.join(selected)} leaves out"
        if need.kind == CPU.name or remote:
            return None
        devices, absence = self.stock(need.kind)
        if not devices:
            return f"it needs a {need.kind} device, and there is none: {absence}"
        if need.whole > len(devices):
            return f"it needs {need.whole} {need.kind} devices, and this machine has {len(devices)}"
        return None

    def whole_devices(self, need: DeviceRequest) -> int:
        return len(self.stock(need.kind).devices) if need.every else need.whole

    def default_variables(self, need: DeviceRequest) -> dict[str, str]:
        """The variables that a target or the user may set otherwise."""
        if need.kind == CPU.name:
            return {}
        sharers = 1 if self.whole_devices(need) else self.slots(need.kind)
        return KINDS[need.kind].variables(self.stock(need.kind).devices, sharers, self._environ)

    def addresses(self, need: DeviceRequest) -> dict[str, str]:
        """More defaults, of which a key has only the names."""
        return KINDS[need.kind].addresses(self._environ)

    def fixed_variables(self, need: DeviceRequest) -> dict[str, str]:
        """The variables that keep a test off the devices that it does not hold."""
        others = (kind for kind in ACCELERATORS if kind.name != need.kind)
        return {"TEST_DEVICE": need.kind, **{name: value for k in others for name, value in k.when_absent.items()}}

    def identity(self, need: DeviceRequest) -> tuple[object, ...]:
        """The devices' part in a key. It names every model that the test might get, since the lease comes later."""
        if need.kind == CPU.name:
            return ()
        models = sorted({(device.model, device.driver) for device in self.stock(need.kind).devices})
        return (need.kind, self.whole_devices(need), models, *sorted(self.addresses(need)))

    def mounts(self, need: DeviceRequest) -> list[Mount]:
        return KINDS[need.kind].mounts(self._environ)

    def hidden(self, need: DeviceRequest) -> list[str]:
        return [folder for kind in ACCELERATORS if kind.name != need.kind for folder in kind.driver_folders]

    def _take_stock(self, kind: DeviceKind) -> Stock:
        declared = self._settings.declared
        count = None if declared is None else declared.get(kind.name, 0)
        if count == 0:
            return Stock((), "--local_devices declares none")
        absence = "none was detected"
        try:
            found = kind.detect(self._environ, self._warn)
        except ProbeError as error:
            found, absence = [], str(error)
            # With a declared number, the probe would only have told the models.
            if count is None and not isinstance(error, NoProbe):
                self._warn(
                    f"cannot detect {kind.name} devices: {error}\n  declare them with --local_devices={kind.name}:N"
                )
        allowed = self._environ.get(kind.visibility_variable)
        if allowed is not None and (found or count):
            found = _visible(found, allowed, trust=count is not None)
            absence = f"{kind.visibility_variable} allows none"
        elif count:
            known = {device.id for device in found}
            found += [Device(str(index)) for index in range(count) if str(index) not in known]
        return Stock(tuple(found[:count]), absence)


def _visible(found: list[Device], allowed: str, trust: bool) -> list[Device]:
    """As in CUDA, a UUID may be cut short, and the list ends at its first entry that names no one device."""
    visible: dict[str, Device] = {}
    for name in (entry.strip() for entry in allowed.split(",")):
        is_uuid = name.startswith(("GPU-", "MIG-"))
        if is_uuid:
            matches = [d._replace(chosen_as=d.uuid) for d in found if (d.uuid or d.id).startswith(name)]
        else:
            matches = [d for d in found if d.id == name]
        if not matches and trust and (is_uuid or name.isdecimal()):
            matches = [Device(name)]
        if len(matches) != 1:
            break
        visible[matches[0].id] = matches[0]
    return list(visible.values())
