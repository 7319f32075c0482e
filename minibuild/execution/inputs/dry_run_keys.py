"""Computes keys without building anything: a generated file is represented by the action that makes it."""

from __future__ import annotations

from collections.abc import Callable

from minibuild.actions.artifacts import Copy, File, Inputs, Spawn
from minibuild.actions.installations import Development, Hub, Packages, Venv
from minibuild.actions.plan import Goal, Plan, Test
from minibuild.cache.digest import Digest, hash_value
from minibuild.execution import building, test_command
from minibuild.execution.host.machine import Machine
from minibuild.execution.inputs.action_keys import ActionKey, Identity, KeyBuilder, KeyFields
from minibuild.execution.inputs.contents import Contents
from minibuild.execution.settings import ExecutionSettings


class DryRunKeys:
    def __init__(
        self,
        plan: Plan,
        settings: ExecutionSettings,
        contents: Contents,
        machine: Machine,
        choices: KeyFields,
        is_same_hub: Callable[[Hub], bool],
        declared_packages: Digest,
    ) -> None:
        """`choices` are the settings that choose the surroundings. `is_same_hub` compares with the other revision.

        `declared_packages` stands for the interpreter's own packages, of which only today's are installed.
        """
        self._plan = plan
        self._settings = settings
        self._contents = contents
        self._machine = machine
        self._declared_packages = declared_packages
        self._is_same_hub = is_same_hub
        self._spawns: dict[Spawn, Identity] = {}
        self._describer = KeyBuilder(
            plan.workspace_name, self._identify, lambda requirements: {**choices, "a tag": requirements}
        )
        self.nodes = self._describer.nodes

    def of(self, target: Test | Goal) -> ActionKey:
        if isinstance(target, Goal):
            self._describe_makers(inputs := target.inputs)
            return self._describer.inputs(inputs)
        self._describe_makers(inputs := test_command.inputs_of(target, self._plan))
        part = test_command.Part(0, test_command.shard_count(target, self._settings.testing))
        command = test_command.command_for(target, part, inputs, self._plan, self._settings, self._machine.devices)
        judged_by = {**test_command.judged_by(self._settings.testing), "the attribute flaky": target.flaky}
        return self._describer.command(command, judged_by)

    def _describe_makers(self, inputs: Inputs) -> None:
        """From the bottom up, since chains of actions can be deeper than Python's stack."""
        pending = self._contents.prerequisites(inputs)
        while pending:
            spawn = pending.pop()
            if spawn in self._spawns:
                continue
            if unknown := [each for each in self._contents.prerequisites(spawn.inputs) if each not in self._spawns]:
                pending += (spawn, *unknown)
            else:
                description = self._describer.command(building.command_for(spawn, self._settings))
                self._spawns[spawn] = Identity([("", description.key)], description.inputs)

    def _pinned(self, packages: Packages) -> Digest:
        """Only a lock that differs is worth installing, to learn which distributions the program gets from it."""
        if all(self._is_same_hub(each.hub) for each in packages.requirements):
            return hash_value(([(each.hub.name, each.name) for each in packages.requirements], packages.runtime))
        return hash_value(self._machine.identity(packages))

    def _identify(self, file: File) -> Identity:
        copies = []
        while isinstance(origin := file.origin, Copy):
            copies.append((origin.source.path, *origin[1:]))
            file = origin.source
        if isinstance(origin, Spawn):
            identity = self._spawns[origin]
        elif isinstance(origin, Venv):
            own = self._declared_packages if origin.runtime.own_packages else None
            pytest = origin.pytest and Packages((origin.pytest,), origin.runtime)
            pinned = [self._pinned(each) for each in (origin.packages, pytest) if each]
            identity = Identity([("", hash_value(origin.runtime)), (".packages", hash_value((own, pinned)))])
        elif isinstance(origin, Packages):
            identity = Identity([("", self._pinned(origin))])
        elif isinstance(origin, Development):
            identity = Identity([("", hash_value(origin))])
        else:
            identity = self._contents.identity(file)
        if not copies:
            return identity
        return identity._replace(parts=[(name, hash_value((part, copies))) for name, part in identity.parts])
