"""--changed_since: plans the same targets in another revision, and keeps those whose descriptions differ.

Whatever cannot be compared counts as changed.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from minibuild.actions.artifacts import Test
from minibuild.actions.installations import Hub
from minibuild.actions.plan import Goal, Plan
from minibuild.analysis.selection import Selected
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.cache import files
from minibuild.cache.file_digests import FileDigests
from minibuild.cli import machine_flags
from minibuild.cli.narrowing.revisions import Checkout
from minibuild.errors import BuildError, UsageError
from minibuild.execution.events import Explained
from minibuild.execution.inputs.action_keys import differences
from minibuild.execution.inputs.contents import Contents
from minibuild.execution.inputs.dry_run_keys import DryRunKeys
from minibuild.loading.labels import Label

if TYPE_CHECKING:
    from minibuild.cli.session import Session

_Target = TypeVar("_Target", Test, Goal)


def keep_changed(plan: Plan, selected: list[Selected], session: Session, revision: str) -> None:
    checkout = Checkout(session.root, session.environ)
    commit = checkout.commit(revision)
    folder = f"{session.cache.output_base}/revision"
    with files.locked(f"{folder}/lock"):
        checkout.export(commit, tree := f"{folder}/tree", f"{folder}/indexes")

        def move(path: str) -> str:
            inside = os.path.relpath(os.path.realpath(path), checkout.top)
            return path if inside.split("/")[0] == ".." else os.path.normpath(f"{tree}/{inside}")

        # Such a file is no part of any revision, so both sides get the same.
        for path in session.arguments.settings_files:
            if not os.path.lexists(move(path)) and not checkout.is_tracked(path):
                os.makedirs(os.path.dirname(move(path)), exist_ok=True)
                shutil.copyfile(path, move(path))
        try:
            before = session.moved(move)
            earlier = before.analyse(list(_same_targets(selected, before)), True, lambda error: None)
        except (BuildError, UsageError) as error:
            session.warn(None, f"every test counts as changed, since {revision} cannot be loaded: {error}")
            return
        comparison = _Comparison(session, plan, before, earlier, revision)
        plan.goals = list(comparison.changed(plan.goals, earlier.goals))
        plan.tests = list(comparison.changed(plan.tests, earlier.tests))
        plan.skipped = sorted(set(plan.skipped) - set(earlier.skipped), key=str)
        comparison.close()


def _same_targets(selected: list[Selected], session: Session) -> Iterator[Selected]:
    loader = session.loader
    for each in selected:
        with suppress(BuildError):
            yield each._replace(target=loader.target(each.target.label))


class _Comparison:
    def __init__(self, now: Session, plan: Plan, before: Session, earlier: Plan, revision: str) -> None:
        self._session = now
        self._revision = revision
        self._digests: list[FileDigests] = []

        @cache
        def is_same(name: str) -> bool:
            with suppress(BuildError):
                hubs = [hubs_of(side.loader).find(name) for side in (now, before)]
                return all(hubs) and _pinned(hubs[0]) == _pinned(hubs[1])
            return False

        self._new = self._blueprints(now, plan, lambda hub: is_same(hub.name))
        self._old = self._blueprints(before, earlier, lambda hub: is_same(hub.name))

    def changed(self, targets: list[_Target], earlier: list[_Target]) -> Iterator[_Target]:
        by_label: dict[Label, _Target] = {target.label: target for target in earlier}
        for target in targets:
            if reasons := self._reasons(target, by_label.get(target.label)):
                if isinstance(target, Test):
                    self._session.emit(Explained(f"{target.label} differs from {self._revision}", reasons))
                yield target

    def close(self) -> None:
        for digests in self._digests:
            digests.save()

    def _reasons(self, target: _Target, earlier: _Target | None) -> list[str]:
        if earlier is None:
            return ["it is new, or could not be built there"]
        try:
            old, new = self._old.of(earlier), self._new.of(target)
        except BuildError as error:
            return [f"it cannot be compared, since {error.message}"]
        return [] if old.key == new.key else differences(old, self._old.nodes, new, self._new.nodes)

    def _blueprints(self, side: Session, plan: Plan, is_same_hub: Callable[[Hub], bool]) -> DryRunKeys:
        machine, store = self._session.machine, side.cache.store
        self._digests.append(FileDigests(side.cache.memos, side.cache.workspace_key("file digests", side.root)))
        python = side.options.python or (side.config.python or "").removeprefix(side.root)
        choices = {"the choice of interpreter": python, "the sandbox": machine_flags.isolation(side.options)}
        contents = Contents(plan.workspace_name, store, self._digests[-1], machine)
        return DryRunKeys(
            plan, side.settings(materialise_runfiles=False), contents, machine.devices, choices, is_same_hub
        )


def _pinned(hub: Hub | None) -> object:
    """All of a hub but the places in its locks."""
    assert hub
    return [
        (lock.python, lock.options, lock.edits, {name: [pin[:-1] for pin in pins] for name, pins in lock.pins.items()})
        for lock in hub.locks
    ]
