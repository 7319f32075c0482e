"""Keeps a test that needs an absent or unselected device from running anywhere else."""

from __future__ import annotations

from collections.abc import Callable

from minibuild.analysis.plan import Plan, Skip
from minibuild.errors import BuildError
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.devices.kinds import need_of


def admit(plan: Plan, inventory: Inventory, on_error: Callable[[BuildError], None]) -> None:
    """As with any obstacle, a wildcard or a suite skips such a test, and naming it is an error."""
    inventory.check_selection()
    tests, plan.tests = plan.tests, []
    for test in tests:
        try:
            obstacle = inventory.obstacle(need_of(test.tags))
            if obstacle and test.named:
                raise BuildError(obstacle, hint="`minibuild devices` shows what this machine has")
        except BuildError as error:
            plan.broken_tests.append(test.label)
            on_error(BuildError(f"{test.label} cannot run: {error.message}", test.location, error.hint))
            continue
        if obstacle:
            plan.skipped.append(Skip(test.label, obstacle))
        else:
            plan.tests.append(test)
