"""The flags that execution depends on."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from minibuild import regexes
from minibuild.execution.case_options import CaseOptions
from minibuild.execution.host.levels import Level
from minibuild.execution.local.launch import Limits, Mount
from minibuild.remote.settings import RemoteCaching, RemoteExecution

TIMEOUTS = {"short": 60, "moderate": 300, "long": 900, "eternal": 3600}


class SandboxSettings(NamedTuple):
    level: Level | None = None
    """None asks for the strongest that works."""
    allow_network: bool = False
    mounts: tuple[Mount, ...] = ()
    limits: Limits = Limits()


class DeviceSettings(NamedTuple):
    declared: Mapping[str, int] | None = None
    """How many there are of each kind. None asks for detection."""
    selected: tuple[str, ...] = ()
    """The kinds to run on. None of them means all."""
    tests_per_device: int = 1
    elsewhere: tuple[str, ...] = ()
    """The kinds that remote workers have."""


class MachineSettings(NamedTuple):
    python: str | None = None
    """The interpreter that the user has chosen, for all programs."""
    sandbox: SandboxSettings = SandboxSettings()
    devices: DeviceSettings = DeviceSettings()
    downloads: bool = True
    """Whether a missing version of Python may be downloaded."""
    is_project: bool = False
    """Whether there are no BUILD files."""


class PerTarget(NamedTuple):
    """A number that a flag gives to the tests whose labels match. The last entry that matches counts."""

    entries: tuple[tuple[str, int | None], ...] = ()

    def of(self, label: str) -> int | None:
        return next((number for filters, number in reversed(self.entries) if matches(label, filters)), None)


def matches(label: str, filters: str) -> bool:
    """`filters` is a comma-separated list of regular expressions, where a leading minus excludes."""
    expressions = filters.split(",")
    included = [expression.removeprefix("+") for expression in expressions if not expression.startswith("-")]
    excluded = [expression[1:] for expression in expressions if expression.startswith("-")]
    wanted = not included or any(regexes.search(expression, label) for expression in included)
    return wanted and not any(regexes.search(expression, label) for expression in excluded)


class TestSettings(NamedTuple):
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = {}
    withdrawn_env: tuple[str, ...] = ()
    """The names of --test_env==NAME. A test runs again when these change, as when any other --test_env does."""
    filter: str | None = None
    cases: CaseOptions = CaseOptions()
    timeouts: Mapping[str, int] = TIMEOUTS
    use_cache: bool = True
    by_reads: bool = False
    """Whether a pass also holds after a change to an input that the test did not read."""
    runs: PerTarget = PerTarget()
    runs_detect_flakes: bool = False
    attempts: PerTarget = PerTarget()
    shards: int | None = None
    """Replaces every test's shard_count. 0 turns sharding off."""
    check_sharding: bool = True
    check_cases: bool = True
    """Whether a failed case fails a test that exited with status 0."""
    fail_fast: bool = False
    keep_going: bool = True
    run_under: str | None = None
    """The words before the test's own. If the plan has a wrapper, they are that program's arguments."""
    fork: bool = True
    preload: tuple[str, ...] = ()
    """The modules that the user has named."""
    may_preload: bool = True
    """The modules that forked tests may find imported."""
    debug: bool = False
    """Whether the one test has the terminal, and all the time that it wants."""
    shell: bool = False
    """Whether a shell takes its place."""

    @property
    def is_filtered(self) -> bool:
        return bool(self.filter) or self.cases.filters


class ExecutionSettings(NamedTuple):
    resources: Mapping[str, float]
    """What the scheduler hands out: jobs, test_jobs, cpu, memory in MiB, and those that the user named."""
    client_env: Mapping[str, str] = {}
    action_env: Mapping[str, str] = {}
    keep_going: bool = False
    stream_output: bool = False
    explain: bool = False
    failed_first: bool = False
    materialise_runfiles: bool = False
    """Whether programs get their runfiles under minibuild-bin, which only `build` and `run` pay for."""
    testing: TestSettings = TestSettings()
    remote_cache: RemoteCaching | None = None
    remote_execution: RemoteExecution | None = None
