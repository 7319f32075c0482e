"""--changed_since: plans the same targets in another revision, and keeps those whose keys differ.

Whatever cannot be compared counts as changed.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import TypeVar

from minibuild.actions.installations import Hub
from minibuild.actions.plan import Goal, Plan, Test
from minibuild.analysis.selection import Selected
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.cache import files
from minibuild.cache.digest import Digest
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.revisions import Checkout
from minibuild.driver.selection import tests_among
from minibuild.errors import BuildError, UsageError
from minibuild.execution.events import Explained
from minibuild.execution.inputs.action_keys import differences
from minibuild.execution.inputs.contents import Contents
from minibuild.execution.inputs.dry_run_keys import DryRunKeys
from minibuild.loading.labels import Label
from minibuild.loading.project.repository import ProjectRepository
from minibuild.python.declared import declared_packages, declaring_files
from minibuild.report.summary import counted

_Target = TypeVar("_Target", Test, Goal)
_MakePlan = Callable[[CommandEnvironment, Sequence[Selected], Callable[[BuildError], None]], Plan]


def keep_changed(
    command: CommandEnvironment, plan: Plan, selected: list[Selected], revision: str, make_plan: _MakePlan
) -> Plan:
    checkout = Checkout(command.settings.root, command.environ)
    commit = checkout.commit(revision)
    folder = f"{command.cache.output_base}/revision"
    with files.locked(f"{folder}/lock"):
        checkout.export(commit, tree := f"{folder}/tree", f"{folder}/indexes")

        def move(path: str) -> str:
            inside = os.path.relpath(os.path.realpath(path), checkout.top)
            return path if inside.split("/")[0] == ".." else os.path.normpath(f"{tree}/{inside}")

        # Such a file is no part of any revision, so both sides get the same.
        for path in (*command.settings.files, *declaring_files(command.settings.root, checkout.top)):
            if not os.path.lexists(move(path)) and not checkout.is_tracked(path):
                os.makedirs(os.path.dirname(move(path)), exist_ok=True)
                shutil.copyfile(path, move(path))
        if isinstance(main := command.loader.workspace.main, ProjectRepository):
            _copy_what_git_lacks(main, move)
        try:
            before = CommandEnvironment(
                command.settings.for_copy(move), command.environ, lambda event: None, command.cache
            )
            if command.settings.machine.is_project:  # The copy has no .venv, and must not have an environment made.
                before.machine = command.machine
            earlier = make_plan(before, list(_same_targets(selected, before)), lambda error: None)
        except (BuildError, UsageError) as error:
            command.notices.warn(None, f"every test counts as changed, since {revision} cannot be loaded: {error}")
        else:
            declared = (
                declared_packages(command.settings.root, checkout.top),
                declared_packages(before.settings.root, tree),
            )
            comparison = _Comparison(command, plan, before, earlier, revision, declared)
            plan = plan._replace(
                goals=list(comparison.changed(plan.goals, earlier.goals)),
                tests=list(comparison.changed(plan.tests, earlier.tests)),
                skipped=sorted(set(plan.skipped) - set(earlier.skipped), key=str),
            )
            for side in command, before:
                side.sources.save_digests()
    total = counted(tests_among(selected), "test")
    command.notices.inform(f"Changes since {revision} reach {len(plan.tests)} of {total}.")
    return plan


def _copy_what_git_lacks(project: ProjectRepository, move: Callable[[str], str]) -> None:
    """No revision has an empty folder, or what a build has left in a package."""
    built = tuple(f"{path}/" for path in project.snapshot.built)
    with suppress(OSError):  # The revision has a file in the way, and so differs anyhow.
        for folder in project.snapshot.empty_folders:
            os.makedirs(move(project.absolute(folder)), exist_ok=True)
        for path in (project.absolute(file) for file in project.snapshot.files if f"{file}/".startswith(built)):
            if not os.path.lexists(move(path)):
                os.makedirs(os.path.dirname(move(path)), exist_ok=True)
                shutil.copy(path, move(path))


def _same_targets(selected: list[Selected], command: CommandEnvironment) -> Iterator[Selected]:
    loader = command.loader
    for each in selected:
        with suppress(BuildError):
            yield each._replace(target=loader.target(each.target.label))


class _Comparison:
    def __init__(
        self,
        now: CommandEnvironment,
        plan: Plan,
        before: CommandEnvironment,
        earlier: Plan,
        revision: str,
        declared: tuple[Digest, Digest],
    ) -> None:
        self._command = now
        self._revision = revision

        @cache
        def is_same(name: str) -> bool:
            with suppress(BuildError):
                hubs = [hubs_of(side.loader).find(name) for side in (now, before)]
                return all(hubs) and _pinned(hubs[0]) == _pinned(hubs[1])
            return False

        self._new = self._keys(now, plan, lambda hub: is_same(hub.name), declared[0])
        self._old = self._keys(before, earlier, lambda hub: is_same(hub.name), declared[1])

    def changed(self, targets: Sequence[_Target], earlier: Sequence[_Target]) -> Iterator[_Target]:
        by_label: dict[Label, _Target] = {target.label: target for target in earlier}
        for target in targets:
            if reasons := self._reasons(target, by_label.get(target.label)):
                if isinstance(target, Test):
                    self._command.emit(Explained(f"{target.label} differs from {self._revision}", reasons))
                yield target

    def _reasons(self, target: _Target, earlier: _Target | None) -> list[str]:
        if earlier is None:
            return ["it is new, or could not be built there"]
        try:
            old, new = self._old.of(earlier), self._new.of(target)
        except BuildError as error:
            return [f"it cannot be compared, since {error.message}"]
        return [] if old.key == new.key else differences(old, self._old.nodes, new, self._new.nodes)

    def _keys(
        self, side: CommandEnvironment, plan: Plan, is_same_hub: Callable[[Hub], bool], declared: Digest
    ) -> DryRunKeys:
        machine, settings = self._command.machine, side.settings
        python = (settings.machine.python or "").removeprefix(settings.root).removeprefix(self._command.settings.root)
        choices = {"the choice of interpreter": python, "the sandbox": settings.machine.sandbox}
        contents = Contents(plan.workspace_name, side.cache.store, side.sources, machine)
        execution = settings.execution._replace(client_env=side.environ)
        return DryRunKeys(plan, execution, contents, machine, choices, is_same_hub, declared)


def _pinned(hub: Hub | None) -> object:
    """All of a hub but the places in its locks."""
    assert hub
    return [
        (
            lock.python,
            lock.options,
            lock.indexes,
            lock.edits,
            {name: [pin[:-1] for pin in pins] for name, pins in lock.pins.items()},
        )
        for lock in hub.locks
    ]
