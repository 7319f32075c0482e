"""Refuses more runs of tests than a command can hold. Each is described, and has its key, before the first starts."""

from __future__ import annotations

import os
import resource
from collections.abc import Sequence

from minibuild.actions.plan import Test
from minibuild.errors import UsageError
from minibuild.execution.settings import TestSettings
from minibuild.execution.test_command import shard_count

_MOST_RUNS = 1_000_000
_BYTES_OF_A_RUN = 10 << 10


def check_run_count(tests: Sequence[Test], testing: TestSettings) -> None:
    total = sum(shard_count(test, testing) * (testing.runs.of(str(test.label)) or 1) for test in tests)
    limit = min(_MOST_RUNS, _memory() // _BYTES_OF_A_RUN)
    if total > limit:
        why = "" if limit == _MOST_RUNS else " that this machine's memory allows"
        problem = f"the tests and their shards come to {total:,} runs, which is over the limit of {limit:,}{why}"
        hint = "select fewer tests, or lower --runs_per_test or --test_sharding_strategy=forced=N"
        raise UsageError(problem, hint=hint)


def _memory() -> int:
    installed, allowed = (
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        resource.getrlimit(resource.RLIMIT_AS)[0],
    )
    return installed if allowed == resource.RLIM_INFINITY else min(installed, allowed)
