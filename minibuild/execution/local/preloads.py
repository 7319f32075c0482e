"""Decides what is preloaded for each test, and runs a test again without it if that could have changed its result.

What is chosen, and what is remembered, is in no key: `sandbox/preloading` sees to it that a test cannot tell.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from minibuild.actions.artifacts import File, Source
from minibuild.cache import files
from minibuild.cache.digest import Digest, hash_value
from minibuild.execution.commands import Command, Job, Outcome
from minibuild.execution.devices.kinds import CPU
from minibuild.execution.events import Explained
from minibuild.execution.host.machine import Machine
from minibuild.execution.host.venvs import BuiltVenv
from minibuild.execution.local.import_guesses import PLUGINS, PYTEST, ImportGuesses, cost_of
from minibuild.execution.local.launch import CannotPreload, Preload
from minibuild.execution.local.programs import main_environment
from minibuild.execution.local.warm import PER_TEST
from minibuild.execution.scheduler import Batch
from minibuild.execution.work import Work

# A fork leaves one of these under OUT if its result does not count. See sandbox/preloading/declining.py.
_DECLINED = "preload.declined"
_AWAITED = "preload.awaited"

_EVERY_TEST = "*"
_FEWEST_TESTS = 3
_COST_OF_A_SERVER = 150
"""In milliseconds, besides its imports."""
_DECLINES_TO_GIVE_UP = 2

Units = frozenset[str]


class _QueuedTest(NamedTuple):
    """A test that may be forked from a preloading server."""

    label: str
    venv: str
    sites: tuple[str, ...]
    sharing: Digest
    """Tests can share a server only if this is equal."""
    named: Units
    guessed: Units


class Preloads:
    def __init__(self, machine: Machine, work: Work, warn: Callable[[str], None]) -> None:
        self._machine = machine
        self._work = work
        self._warn = warn
        self._guesses = ImportGuesses()
        self._mentions = cache(_mentions)
        # With no more tests than run at once, each would only wait for the server.
        self._at_once = int(min(work.settings.resources["jobs"], work.settings.resources["cpu"]))
        self._fewest = max(_FEWEST_TESTS, self._at_once + 1)
        self._begun: set[tuple[Digest, Units]] = set()
        self._unseen: list[Job] = []
        self._candidates: dict[Job, _QueuedTest] = {}
        self._choices: dict[Job, Units] = {}
        self._considered = 0
        self._precedents: dict[tuple[Digest, Units], Units] = {}
        """What the last choice made of each set of fit units."""
        self._unfit: dict[str, dict[str, list[str]]] = {}
        """For each environment and test, the families of the units that it has declined."""
        self._learnt: set[str] = set()
        self._served: Counter[tuple[str, str]] = Counter()
        self._declined: Counter[tuple[str, str]] = Counter()

    def batch(self, jobs: list[Job]) -> Mapping[Job, Batch]:
        """Chooses for jobs that have just been queued, and returns those that share a server."""
        if not self._work.settings.testing.may_preload:
            return {}
        self._unseen += [
            job for job in jobs if job.is_test and job.command.venv and "PYTHONPATH" not in job.command.env
        ]
        is_worth_a_look = len(self._unseen) + len(self._candidates) >= self._fewest
        if not self._unseen or not (is_worth_a_look or self._work.settings.testing.preload):
            return {}
        jobs, self._unseen = self._unseen, []
        self._candidates.update((job, found) for job in jobs if (found := self._candidate(job.command)))
        # Jobs may arrive one by one, as a remote cache answers, and choosing anew for each would take quadratic time.
        if len(self._candidates) > self._considered * 1.1:
            self._choose()
        for job in jobs:
            if job not in self._choices and (test := self._candidates.get(job)):
                self._choices[job] = self._precedents.get((test.sharing, self._fit_units(test)), test.named)
        batches: dict[Hashable, list[Job]] = {}
        for job in jobs:
            if units := self._choices.get(job):
                batches.setdefault((self._candidates[job].sharing, units), []).append(job)
        return {
            job: batch
            for number, members in enumerate(batches.values(), 1)
            for batch in [Batch(max(each.expected_seconds for each in members), number)]
            for job in members
        }

    async def run(self, job: Job, run: Callable[[Command], Awaitable[Outcome]]) -> Outcome:
        while (units := self._choices.get(job)) and not self._goes_ahead(job, units):
            test = self._candidates[job]
            try:
                outcome = await run(replace(job.command, preload=Preload(_in_order(units), test.venv)))
            except CannotPreload as error:
                self._report(test, error.units, "", error.reason)
                self._remember(test, _EVERY_TEST, error.units)
                self._choose()
                continue
            if _DECLINED not in outcome.files and _AWAITED not in outcome.files:
                self._served.update({(test.venv, _family(unit)) for unit in units})
                return outcome
            self._note_decline(test, units, outcome)
            break
        return await run(replace(job.command, preload=None) if job.command.preload else job.command)

    def save(self) -> None:
        for venv in self._learnt:
            self._work.cache.memos.write_json(self._key(venv), self._unfit[venv])

    def _goes_ahead(self, job: Job, units: Units) -> bool:
        """The first and longest test of a server does its own imports, on a core that would idle while that starts."""
        test = self._candidates[job]
        is_first = (test.sharing, units) not in self._begun
        self._begun.add((test.sharing, units))
        return is_first and self._at_once > 1 and not test.named

    def _candidate(self, command: Command) -> _QueuedTest | None:
        if (program := main_environment(command)) is None:
            return None
        built, requirements = self._machine.venvs.build(program.wanted), command.requirements
        named = frozenset(self._named(command, built))
        # A declining test has run in part, which must leave no trace. Devices may not survive a fork.
        may_guess = requirements.sandboxed and not self._machine.network_for(requirements)
        may_guess &= requirements.device.kind == CPU.name and not self._work.settings.stream_output
        guessed = self._guesses.guess(command, program, built.sites) if may_guess else ()
        if not named and not guessed:
            return None
        if built.path not in self._unfit:
            self._unfit[built.path] = self._work.cache.memos.read_json(self._key(built.path)) or {}
        env = sorted(item for item in command.env.items() if item[0] != "PATH" and not item[0].startswith(PER_TEST))
        sharing = hash_value((built.path, requirements.sandboxed, self._machine.network_for(requirements), env))
        return _QueuedTest(command.env["TEST_TARGET"], built.path, built.sites, sharing, named, frozenset(guessed))

    def _named(self, command: Command, built: BuiltVenv) -> Iterable[str]:
        """Yields the modules that the user named, if the test's deps provide them or a source of it mentions them."""
        for module in command.preload.units if command.preload else ():
            top = module.partition(".")[0]
            declared, *own = ({name.partition(".")[0] for name in files.names_in(site)} for site in built.sites)
            inputs = (file for _, runfiles in command.inputs.runfiles for file in runfiles.files.to_list())
            if top in declared:
                yield module
            elif any(self._has_module(root, top) for root in built.editable_roots):
                problem = "it is this workspace's own code, which each test imports from its own inputs"
                self._warn(f"not preloading {module}: {problem}\n  in `preload`, name the packages that it imports")
            elif any(top in each for each in own) and any(self._mentions(f, top) for f in inputs):
                yield module

    def _has_module(self, root: str, name: str) -> bool:
        path = os.path.join(self._machine.workspace, root, name)
        return os.path.isfile(f"{path}.py") or any(each.endswith(".py") for each in files.names_in(path))

    def _choose(self) -> None:
        groups: dict[Digest, dict[Job, Units]] = {}
        for job, test in self._candidates.items():
            groups.setdefault(test.sharing, {})[job] = self._fit_units(test)
        for sharing, fit in groups.items():
            self._choices |= self._merged(dict(fit))
            self._precedents |= {(sharing, units): self._choices[job] for job, units in fit.items()}
        self._considered = len(self._candidates)

    def _fit_units(self, test: _QueuedTest) -> Units:
        unfit = {*self._unfit[test.venv].get(_EVERY_TEST, ()), *self._unfit[test.venv].get(test.label, ())}
        unfit |= {PLUGINS} if PYTEST in unfit else set()
        # What the user has named is tried again by each command, which then gives its warning again.
        declined = {family for family in unfit if self._declined[test.venv, family]}
        named = {unit for unit in test.named if _family(unit) not in declined}
        return frozenset(named | {u for u in test.guessed if unfit.isdisjoint((_family(u), u.partition(".")[0]))})

    def _merged(self, choices: dict[Job, Units]) -> dict[Job, Units]:
        """Each distinct set takes a server. So a set gives up its rarest unit until the rest are worth one."""
        popularity = Counter(unit for units in choices.values() for unit in units)
        for size in range(max(map(len, choices.values())), 0, -1):
            counts = Counter(choices.values())
            for job, units in choices.items():
                test = self._candidates[job]
                if len(units) == size and (optional := units - test.named):
                    # Plugins go before pytest, and a module before its package.
                    rarest = min(optional, key=lambda unit: (popularity[unit], -len(unit), unit))
                    server = _COST_OF_A_SERVER + sum(cost_of(unit, test.sites) for unit in units)
                    is_free = size > 1 and popularity[rarest] == len(choices)  # The server is needed anyway.
                    pays = is_free or counts[units] * cost_of(rarest, test.sites) >= server
                    if counts[units] < self._fewest or not pays:
                        choices[job] = units - {rarest}
        return choices

    def _note_decline(self, test: _QueuedTest, units: Units, outcome: Outcome) -> None:
        blob = outcome.files.get(_DECLINED) or outcome.files[_AWAITED]
        names, _, reason = files.read(self._work.cache.store.path(blob)).decode(errors="replace").partition("\n")
        blamed = units.intersection(names.split(",")) or units
        # A test that fails early never comes to its imports, which says nothing of its next run.
        if _DECLINED in outcome.files or outcome.exit.status == 0:
            self._report(test, blamed, " for some tests", reason)
            self._remember(test, test.label, blamed)
            excess = self._declined - self._served
            hopeless = [
                unit for unit in blamed - test.named if excess[test.venv, _family(unit)] >= _DECLINES_TO_GIVE_UP
            ]
            for other in self._candidates.values() if hopeless else ():
                if other.sharing == test.sharing:
                    self._remember(other, other.label, hopeless)
            self._choose()

    def _report(self, test: _QueuedTest, units: Collection[str], scope: str, reason: str) -> None:
        self._declined.update({(test.venv, _family(unit)) for unit in units})
        if named := sorted(test.named.intersection(units)):
            self._warn(f"not preloading {', '.join(named)}{scope}: {reason}")
        if self._work.settings.explain:
            self._work.emit(Explained(f"{test.label} runs without preloading {', '.join(sorted(units))}", [reason]))

    def _remember(self, test: _QueuedTest, label: str, units: Iterable[str]) -> None:
        unfit = self._unfit[test.venv]
        unfit[label] = sorted({*unfit.get(label, ()), *map(_family, units)})
        self._learnt.add(test.venv)

    def _key(self, venv: str) -> Digest:
        return self._work.cache.workspace_key("unfit for preloading", venv)


def _family(unit: str) -> str:
    """The modules inside one package tend to be unfit for the same reason, so they are remembered as one."""
    top, dot, _ = unit.partition(".")
    return f"{top}.*" if dot else top


def _in_order(units: Units) -> tuple[str, ...]:
    """pytest comes first, as in a test, so that it can rewrite the asserts of its plugins."""
    return tuple(sorted(units, key=lambda unit: (unit != PYTEST, unit != PLUGINS, unit)))


def _mentions(file: File, top: str) -> bool:
    if not isinstance(file.origin, Source) or not file.path.endswith(".py"):
        return False
    line = rf"^[ \t]*(from +{top}\b|import +([\w. ]+, *)*{top}\b)".encode()
    return bool(re.search(line, files.read_if_possible(file.origin.absolute_path), re.M))
