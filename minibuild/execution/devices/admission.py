"""Keeps a test that needs an absent or unselected device from running anywhere else."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from minibuild.actions.plan import Plan, Skip
from minibuild.errors import BuildError
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.devices.kinds import need_of
from minibuild.execution.placement import runs_remotely
from minibuild.loading.overrides import Wheel
from minibuild.remote.settings import RemoteExecution

_SEE_DEVICES = "`minibuild devices` shows what this machine has"


def admit(
    plan: Plan,
    inventory: Inventory,
    wheels: Sequence[Wheel],
    remote: RemoteExecution | None,
    on_error: Callable[[BuildError], None],
) -> Plan:
    """As with any unsupported target, a wildcard or a suite skips such a test, and naming it is an error."""
    inventory.check_selection()
    tests, skipped, broken = [], [*plan.skipped], [*plan.broken_tests]
    for test in plan.tests:
        try:
            need = need_of(test.tags)
            is_sent = runs_remotely(test.tags, need.kind, bool(test.exec_properties), remote)
            # With such a wheel the test would run on the CPU, and pass.
            unfit = [wheel for wheel in wheels if wheel.devices and need.kind not in wheel.devices]
            reason = (
                f"{unfit[0].distribution} has no code for {need.kind}"
                if unfit
                else inventory.why_unavailable(need, is_sent)
            )
            advice = f"name another wheel with --prebuilt={unfit[0].name}=REQUIREMENT" if unfit else _SEE_DEVICES
            if reason and test.named:
                raise BuildError(reason, hint=advice)
        except BuildError as error:
            broken.append(test.label)
            on_error(BuildError(f"{test.label} cannot run: {error.message}", test.location, error.hint))
            continue
        if reason:
            skipped.append(Skip(test.label, f"{reason}; {advice}"))
        else:
            tests.append(test)
    return plan._replace(tests=tests, skipped=skipped, broken_tests=broken)
