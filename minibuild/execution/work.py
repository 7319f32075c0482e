"""Tracks which actions wait for which, looks each up in the cache when it is ready, and hands on the misses as jobs.

Nothing here knows of trio. Whatever is ready consults the cache at once, and only a miss becomes a job, so a command
that is fully cached is over before a scheduler exists. Only installing blocks, and that comes before the first job.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from minibuild.actions.artifacts import Inputs, Spawn
from minibuild.actions.installations import Packages, Venv
from minibuild.cache.digest import Blob, Digest
from minibuild.cache.history import History
from minibuild.cache.layout import Cache
from minibuild.cache.results import Result
from minibuild.errors import BuildError, Location
from minibuild.execution.commands import Job, Lookup
from minibuild.execution.critical_path import CriticalPath
from minibuild.execution.events import Emit, Explained, Notice, Severity
from minibuild.execution.host.package_installer import PackageInstaller
from minibuild.execution.inputs.action_keys import ActionKey, KeyBuilder
from minibuild.execution.inputs.contents import Contents
from minibuild.execution.inputs.depfiles import SystemFiles
from minibuild.execution.inputs.explain_log import ExplainLog
from minibuild.execution.inputs.tree_states import TreeStates
from minibuild.execution.outputs import Outputs
from minibuild.execution.requirements import ExecutionRequirements
from minibuild.execution.settings import ExecutionSettings
from minibuild.execution.test_command import RUNFILES


@dataclass(eq=False)
class _Waiter:
    proceed: Callable[[], None]
    give_up: Callable[[], None]
    location: Location | None
    packages: list[Packages]
    missing: int = 0


class Work:
    def __init__(
        self,
        settings: ExecutionSettings,
        cache: Cache,
        contents: Contents,
        key_builder: KeyBuilder,
        outputs: Outputs,
        history: History,
        system_files: SystemFiles,
        installer: PackageInstaller,
        emit: Emit,
        start_spawn: Callable[[Work, Spawn], None],
    ) -> None:
        self.settings = settings
        self.cache = cache
        self.contents = contents
        self.key_builder = key_builder
        self.explain_log = ExplainLog(cache.memos, cache.workspace_key("last runs"), key_builder.nodes)
        self.outputs = outputs
        self.history = history
        self.system_files = system_files
        self.emit = emit
        self.stopped = False
        """Set when a failure should end the command, running jobs included."""
        self.failed_cases = 0
        self.build_failed = False
        self.lost: set[str] = set()
        """The titles of the jobs that a remote executor failed to run."""
        self.volatile: set[Spawn] = set()
        self.new_keys: list[Digest] = []
        self.shareable: list[Digest] = []
        """Those of them that are for the remote cache."""
        self._supplier = installer
        self._start_spawn = start_spawn
        self._jobs: list[Job | Lookup] = []
        self._builds: list[tuple[Spawn, Job]] = []
        self._critical_path = CriticalPath(history)
        self._ready: deque[Callable[[], None]] = deque()
        """Steps go through this queue, so that a long chain of actions needs no deep stack."""
        self._waiters: dict[Spawn, list[_Waiter]] = {}
        self._awaiting_packages: list[_Waiter] = []
        """These wait until nothing else is ready, so that all their distributions are installed together."""
        self._succeeded: dict[Spawn, bool] = {}
        self._reported: set[str] = set()
        self._states: tuple[Inputs, TreeStates] | None = None

    def when_built(
        self,
        inputs: Inputs,
        location: Location | None,
        proceed: Callable[[], None],
        give_up: Callable[[], None],
        install: bool = True,
        user: Spawn | float = 0,
    ) -> None:
        """Calls `proceed` once the inputs exist, or `give_up` if they cannot be made or `proceed` raises an error.

        `user` is the action that waits, or the seconds of a test.
        """
        prerequisites = self.contents.prerequisites(inputs)
        if any(self._succeeded.get(spawn) is False for spawn in prerequisites):
            self._ready.append(give_up)
            return
        unbuilt = sorted((s for s in prerequisites if s not in self._succeeded), key=lambda s: s.outputs[0].path)
        packages = self.packages_in(inputs) if install else []
        waiter = _Waiter(proceed, give_up, location, packages, len(unbuilt) + 1)
        for spawn in unbuilt:
            if spawn not in self._waiters:
                self._waiters[spawn] = []
                self._ready.append(partial(self._start_spawn, self, spawn))
            self._waiters[spawn].append(waiter)
            self._critical_path.add_user(spawn, user)
        if packages:
            self._awaiting_packages.append(waiter)
        else:
            self._arrived(waiter, True)

    def is_volatile(self, inputs: Inputs) -> bool:
        """Whether these inputs are made, however indirectly, by an action that runs every time."""
        return bool(self.volatile) and not self.volatile.isdisjoint(self.contents.prerequisites(inputs))

    def packages_in(self, inputs: Inputs) -> list[Packages]:
        found = (each.packages if isinstance(each, Venv) else each for each in self.contents.installations(inputs))
        return [each for each in found if isinstance(each, Packages) and each.requirements]

    def spawn_ended(self, spawn: Spawn, succeeded: bool) -> None:
        self._succeeded[spawn] = succeeded
        for waiter in self._waiters.pop(spawn):
            self._arrived(waiter, succeeded)

    def submit(self, job: Job) -> None:
        self._jobs.append(job)

    def submit_build(self, spawn: Spawn, job: Job) -> None:
        """Its `expected_seconds` become those of the longest chain that it starts, once all that waits is known."""
        self._builds.append((spawn, job))

    def take_jobs(self) -> list[Job | Lookup]:
        """Does all that can be done without running a process, and returns the jobs that this brought up."""
        while (self._ready or self._awaiting_packages) and not self.stopped:
            if self._ready:
                self._ready.popleft()()
            else:
                self._install()
        builds = (replace(job, expected_seconds=self._critical_path.seconds_from(spawn)) for spawn, job in self._builds)
        jobs, self._jobs, self._builds = [*self._jobs, *builds], [], []
        return [] if self.stopped else jobs

    def fail(self, error: BuildError) -> None:
        self._report(error)
        self.stopped |= not self.settings.keep_going

    def fail_remotely(self, job: Job, problem: str) -> None:
        self.lost.add(job.title)
        self.fail(BuildError(problem))

    def remember(
        self, key: Digest, requirements: ExecutionRequirements, files: Mapping[str, Blob], **details: object
    ) -> None:
        """Stores a result. Its files are in the store already."""
        self.cache.results.put(key, Result(dict(files), details))
        self.new_keys.append(key)
        if (remote := self.settings.remote_cache) and remote.upload and requirements.shares and requirements.uploads:
            self.shareable.append(key)

    def after_looking_up(
        self, keys: Sequence[Digest], requirements: ExecutionRequirements, proceed: Callable[[], None]
    ) -> None:
        """Calls `proceed` once the local cache has whatever a remote one has under these keys."""
        remote = self.settings.remote_cache
        asks = remote and remote.accept and requirements.cacheable and requirements.shares
        results = self.cache.results
        if wanted := [key for key in keys if asks and not self.recall(key) and not results.was_withdrawn(key)]:
            self._jobs.append(Lookup(wanted, partial(self._ready.append, proceed)))
        else:
            proceed()

    def recall(self, key: Digest) -> Result | None:
        return self.cache.results.get(key)

    def states_of(self, inputs: Inputs) -> TreeStates:
        """Only the last is kept, since each is as large as a tree."""
        if not self._states or self._states[0] is not inputs:
            workspace = f"{RUNFILES}/{self.contents.workspace_name}"
            self._states = (inputs, TreeStates(inputs, self.contents, workspace))
        return self._states[1]

    def warn_once(self, text: str) -> None:
        if text not in self._reported:
            self._reported.add(text)
            self.emit(Notice(Severity.WARNING, text))

    def account_for(
        self,
        name: str,
        key: Digest,
        description: ActionKey,
        runs: bool,
        why: str | None = None,
        changed_reads: Callable[[], list[str]] = list,
    ) -> None:
        """Records an action's key for --explain. `why` is a reason for it to run whatever the cache holds."""
        if runs and self.settings.explain:
            changes = changed_reads() or self.explain_log.changes(name, key, description)
            gone = (
                "it has not run in this checkout" if changes is None else "no pass is stored: it failed, or was evicted"
            )
            self.emit(Explained(f"{name} runs", [*filter(None, [why]), *(changes or ())] or [gone]))
        self.explain_log.note(name, key, description)

    def _report(self, error: BuildError) -> None:
        if error.message not in self._reported:
            self._reported.add(error.message)
            self.emit(Notice(Severity.ERROR, str(error)))
        self.build_failed = True

    def _install(self) -> None:
        """A distribution that cannot be installed stops only those who need it, even without --keep_going."""
        waiters, self._awaiting_packages = self._awaiting_packages, []
        self._supplier.provide(packages for waiter in waiters for packages in waiter.packages)
        for waiter in waiters:
            try:
                for packages in waiter.packages:
                    self._supplier.distributions(packages)
            except BuildError as error:
                self._report(error)
                self._arrived(waiter, False)
            else:
                self._arrived(waiter, True)

    def _arrived(self, waiter: _Waiter, succeeded: bool) -> None:
        """Notes the end of one thing that it waits for: an action, or the installing of its packages."""
        if waiter.missing > 0:
            waiter.missing = waiter.missing - 1 if succeeded else -1
            if waiter.missing <= 0:
                self._ready.append(partial(self._proceed, waiter))

    def _proceed(self, waiter: _Waiter) -> None:
        if waiter.missing < 0:
            waiter.give_up()
            return
        try:
            waiter.proceed()
        except BuildError as error:
            error.location = error.location or waiter.location
            self.fail(error)
            waiter.give_up()
