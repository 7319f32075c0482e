"""A shell in the sandbox of a test, in place of the test. It has a status and no verdict."""

from __future__ import annotations

from dataclasses import replace

from minibuild.actions.plan import Plan, Test
from minibuild.execution import test_command
from minibuild.execution.commands import Job, Outcome
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.work import Work

# The arguments are the test's command line. A shell that runs a script drops PS1, so only the script can set it.
_SCRIPT = r"""
eval "run_test() { $(printf '%q ' "$@")"'"$@"; }'
export -f run_test
echo "This is the sandbox of $TEST_TARGET. To run it, type: run_test"
PS1='$TEST_TARGET \W $ ' exec bash --norc -i
"""


class DebugShell:
    def __init__(self, work: Work, test: Test, plan: Plan, devices: Inventory) -> None:
        self.status: int | None = None
        inputs = test_command.inputs_of(test, plan)

        def start() -> None:
            command = test_command.command_for(test, test_command.Part(), inputs, plan, work.settings, devices)
            command = replace(command, argv=("/bin/bash", "-c", _SCRIPT, "shell", *command.argv))
            work.submit(Job(str(test.label), command, is_test=True, expected_seconds=0, finish=self._finish))

        work.when_built(inputs, test.location, start, lambda: None)

    def _finish(self, outcome: Outcome) -> None:
        status = outcome.exit.status
        self.status = status if status >= 0 else 128 - status
