"""Chooses how many shards a slow file gets in a project without BUILD files, from how long its cases last took."""

from __future__ import annotations

from collections.abc import Sequence

from minibuild.actions.plan import Test
from minibuild.cache.history import History
from minibuild.execution.case_report import Case
from minibuild.execution.requirements import requirements_of_test
from minibuild.execution.settings import ExecutionSettings

_SECONDS_OF_A_SHARD = 2.5
"""Each shard repeats the file's imports and fixtures, so a shorter one gains little."""
_MOST_SHARDS = 50
_NEVER = 0


class AutoSharding:
    def __init__(self, test: Test, source: str, history: History, settings: ExecutionSettings) -> None:
        """`source` stands for the file's content. An edited file runs whole, since a case may break a later one."""
        self._history = history
        self._passed_whole, self._source = f"{test.label} passed whole at", int(source[:12], 16)
        self._useful, self._last = f"{test.label} useful shards", f"{test.label} last shards"
        self._most = max(int(min(settings.resources["test_jobs"], settings.resources["cpu"], _MOST_SHARDS)), 1)

    @staticmethod
    def applies(test: Test, settings: ExecutionSettings) -> bool:
        testing, needs = settings.testing, requirements_of_test(test.tags)
        is_declared = test.shard_count > 0 or testing.shards is not None
        is_partial = (
            testing.filter or any(testing.cases) or test.cases or testing.args or testing.debug or testing.fail_fast
        )
        # Shards that share the machine's network or its files could get in each other's way.
        is_alone = needs.sandboxed and not (needs.exclusive or needs.network or needs.device.kind != "cpu")
        return test.in_project and is_alone and not (is_declared or is_partial or testing.runs.of(str(test.label)))

    def counts(self) -> list[int]:
        """Returns the number of shards to run, and then those under which earlier passes may be stored."""
        useful, last = (int(self._history.seconds(name) or 1) for name in (self._useful, self._last))
        if self._history.seconds(self._passed_whole) != self._source:
            useful = 1
        return list(dict.fromkeys([min(useful, self._most), last, 1]))

    def record(self, shards: int, cases: Sequence[Case], passed: bool) -> None:
        """A file that fails runs whole until it is mended, since a failure in shards takes a second run."""
        self._history.record(self._last, shards)
        if passed and shards == 1:
            self._history.record(self._passed_whole, self._source)
        if self._history.seconds(self._useful) != _NEVER:
            times = [case.seconds for case in cases]
            useful = round(sum(times) / max(_SECONDS_OF_A_SHARD, *times, 0) - 0.25) if passed else 1
            self._history.record(self._useful, max(useful, 1))

    def give_up(self, shards: int) -> None:
        self._history.record(self._last, shards)
        self._history.record(self._useful, _NEVER)
