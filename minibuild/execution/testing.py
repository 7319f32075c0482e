"""Runs one test target, with all its shards, runs and attempts, or takes them from the cache."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from minibuild.actions.plan import Plan, Test
from minibuild.cache.digest import Blob, Digest, hash_value
from minibuild.cache.history import ShardTimes
from minibuild.cache.results import Result
from minibuild.execution import accounts, balancing, suite_fallback, test_command
from minibuild.execution.auto_sharding import AutoSharding
from minibuild.execution.balancing import BY_FUNCTION, IN_TURN, UNDIVIDED, Split
from minibuild.execution.case_report import Case, CaseReport, read_case_report
from minibuild.execution.commands import Command, Job, Outcome
from minibuild.execution.devices.inventory import Inventory
from minibuild.execution.events import AttemptEnded, Notice, Severity, TestEnded
from minibuild.execution.fallback_xml import fallback_xml
from minibuild.execution.passes import Passes
from minibuild.execution.requirements import UNCACHEABLE
from minibuild.execution.results import Attempt, TestResult, Verdict
from minibuild.execution.suite_fallback import RunAgain, SuiteFallback
from minibuild.execution.test_command import Part
from minibuild.execution.verdicts import combine, judge
from minibuild.execution.work import Work
from minibuild.loading.labels import join

_LOG = "test.log"
_FLAKY_ATTEMPTS = 3
_LOG_BYTES_IN_XML = 64 * 1024
GUESSED_SECONDS = {"small": 1, "medium": 10, "large": 100, "enormous": 1000}


class _Trial(NamedTuple):
    passes: dict[Part, Passes]
    command: Command
    outcome: Outcome


class TestRun:
    def __init__(self, work: Work, test: Test, plan: Plan, devices: Inventory, goes_first: bool) -> None:
        self._work = work
        self._test = test
        self._plan = plan
        self._devices = devices
        self._goes_first = goes_first
        self._testing = testing = work.settings.testing
        self._inputs = test_command.inputs_of(test, plan)
        name = str(test.label)
        self._runs = testing.runs.of(name) or 1
        self._allowed_attempts = testing.attempts.of(name) or (
            _FLAKY_ATTEMPTS if test.flaky and not testing.debug else 1
        )
        self._shards = test_command.shard_count(test, testing)
        self._auto: AutoSharding | None = None
        self._fallback: SuiteFallback[_Trial] | None = None
        self._with_suite = False
        self._choices: list[dict[Part, Passes]] = []
        """For each number of shards that it may have."""
        self._passes: dict[Part, Passes] = {}
        self._attempts: dict[Part, list[Attempt]] = {}
        self._unfinished: set[Part] = set()
        self._split = IN_TURN
        self._reusable = False
        self._failed_in_shards = False
        self._published: list[str] = []
        self.result: TestResult | None = None
        give_up = partial(self._end, Verdict.FAILED_TO_BUILD)
        seconds = work.history.seconds(self._history_name(Part(0, self._shards))) or 0
        work.when_built(self._inputs, test.location, self._start, give_up, user=seconds)

    @property
    def _is_filtered(self) -> bool:
        return self._testing.is_filtered or bool(self._test.cases)

    @property
    def products(self) -> list[str] | None:
        """The logs and stored results of a pass that the next command would take from the cache."""
        if self._work.is_volatile(self._inputs):
            return None
        if not (self._reusable and self.result and self.result.verdict in (Verdict.PASSED, Verdict.SKIPPED)):
            return None
        return [
            *self._published,
            *(path for passes in self._passes.values() for path in self._work.cache.results.paths(passes.key)),
        ]

    def abandon(self) -> None:
        """Gives a result to a test that the command did not finish. One failed shard is enough to fail it."""
        if self.result is None:
            ended = [tries[-1].verdict for part, tries in self._attempts.items() if part not in self._unfinished]
            self._end(next((verdict for verdict in ended if not verdict.is_success), Verdict.NO_STATUS))

    def _start(self) -> None:
        work = self._work
        if self._test.in_project:
            source = hash_value([work.contents.identity(file) for file in self._test.files.to_list() if file.is_source])
            if AutoSharding.applies(self._test, work.settings):
                self._auto = AutoSharding(self._test, source, work.history, work.settings)
            fallback = SuiteFallback[_Trial](str(self._test.label), source, work.history, work.warn_once)
            self._with_suite = fallback.with_suite
            self._fallback = fallback if self._runs == 1 and not self._testing.debug else None
        choices = [self._passes_of(shards) for shards in (self._auto.counts() if self._auto else [self._shards])]
        every = [passes for choice in choices for passes in choice.values()]
        forced = self._why_it_must_run(every[0].command)
        self._reusable = forced is None

        def look_up(keys_of: Callable[[Passes], Iterable[Digest]], proceed: Callable[[], None]) -> None:
            is_asked = self._reusable and work.settings.remote_cache
            keys = [key for passes in every for key in keys_of(passes)] if is_asked else []
            work.after_looking_up(keys, every[0].command.requirements, proceed)

        proceed = partial(self._recall_or_run, choices, forced)
        look_up(Passes.first_keys, partial(look_up, Passes.keys_by_reads, proceed))

    def _passes_of(self, shards: int) -> dict[Part, Passes]:
        test, work = self._test, self._work
        parts = (Part(shard, shards, run, self._runs) for shard in range(shards) for run in range(self._runs))
        passes = {}
        for part in parts:
            command = test_command.command_for(test, part, self._inputs, self._plan, work.settings, self._devices)
            if self._with_suite:
                command = replace(command, env={**command.env, suite_fallback.VARIABLE: "1"})
            passes[part] = Passes(work, command)
        return passes

    def _adopt(self, passes: dict[Part, Passes]) -> None:
        self._passes, self._shards = passes, next(iter(passes)).shards
        self._attempts, self._unfinished = {part: [] for part in passes}, set(passes)

    def _recall_or_run(self, choices: list[dict[Part, Passes]], forced: str | None) -> None:
        """Takes the first number of shards whose passes are all stored, or else the first of all."""
        work, self._choices = self._work, choices
        for passes in (*choices[1:], choices[0]):
            self._adopt(passes)
            stored = {part: found for part in passes if self._reusable and (found := passes[part].recall())}
            if self._shards > 1:
                stored = self._choose_split(stored)
            if len(stored) == len(passes):
                break
        first, runs = next(iter(passes.values())), len(stored) < len(passes)
        changes = partial(_changed_reads, choices)
        work.account_for(str(self._test.label), first.whole_key, first.description, runs, forced, changes)
        kept = {join(part.describe("_", "_"), name) for part in stored for name in stored[part].files}
        work.outputs.clear_logs(self._test.label, kept)
        for part, (files, details) in stored.items():
            case_report, log = CaseReport.from_store(details), self._publish(part, files)
            self._add(
                part, Attempt(self._title(part), Verdict.PASSED, details["seconds"], log, case_report, cached=True)
            )
        for part in passes:
            if part not in stored:
                self._submit(part)

    def _why_it_must_run(self, command: Command) -> str | None:
        if not self._testing.use_cache:
            return "stored results are not to be used"
        if self._runs > 1:
            return "--runs_per_test asks for several runs"
        return None if command.requirements.cacheable else UNCACHEABLE

    def _choose_split(self, stored: dict[Part, Result]) -> dict[Part, Result]:
        """Returns the stored shards that ran under the chosen split."""
        if stored:
            self._split, parts = balancing.reusable({part: _split_of(found) for part, found in stored.items()})
            return {part: stored[part] for part in parts}
        if not self._is_filtered:  # A split that is even for all cases may put all that match in one shard.
            names = [self._history_name(Part(shard, self._shards)) for shard in range(self._shards)]
            self._split = balancing.balance([self._work.history.shard_times(name) for name in names])
        return {}

    def _submit(self, part: Part) -> None:
        command = self._passes[part].command
        if self._split and part.shards > 1:
            command = replace(command, env={**command.env, balancing.VARIABLE: self._split})
        history = self._work.history
        seconds = history.seconds(self._history_name(part)) or history.seconds(self._history_name(Part()))
        expected = GUESSED_SECONDS[self._test.size] if seconds is None else seconds
        withdrawn = self._work.cache.results.was_withdrawn(self._passes[part].whole_key)
        fresh = not self._reusable or bool(self._attempts[part]) or withdrawn

        def passed(outcome: Outcome) -> bool:
            return self._judge(part, command, outcome)[0] is Verdict.PASSED

        finish = partial(self._weigh if self._fallback and part.shards == 1 else self._finish, part, command)
        title, first = self._title(part), self._goes_first
        self._work.submit(Job(title, command, True, expected, finish, passed, fresh, self._give_up, first))

    def _give_up(self) -> None:
        if self.result is None:
            self._end(Verdict.FAILED_TO_BUILD)

    def _judge(self, part: Part, command: Command, outcome: Outcome) -> tuple[Verdict, str | None, CaseReport]:
        store = self._work.cache.store
        paths = [store.path(b) if (b := outcome.files.get(n)) else "" for n in (test_command.REPORT, test_command.XML)]
        case_report = read_case_report(*paths)
        if not self._testing.check_cases:
            case_report = case_report._replace(problem=None)
        return *judge(outcome, command, case_report, part.shards > 1 and self._testing.check_sharding), case_report

    def _weigh(self, part: Part, command: Command, outcome: Outcome) -> None:
        assert self._fallback
        verdict, _, case_report = self._judge(part, command, outcome)
        step = self._fallback.after(_Trial(self._passes, command, outcome), verdict, case_report)
        if isinstance(step, RunAgain):
            self._with_suite = step.with_suite
            self._adopt(self._passes_of(1))
            self._submit(part)
        else:
            self._fallback = None
            self._adopt(step.passes)
            self._finish(part, step.command, step.outcome)

    def _finish(self, part: Part, command: Command, outcome: Outcome) -> None:
        seconds = outcome.exit.seconds
        verdict, problem, case_report = self._judge(part, command, outcome)
        files = self._files_to_keep(outcome, problem)
        number = len(self._attempts[part]) + 1
        if verdict is not Verdict.PASSED:
            self._withdraw_passes(part)
        elif number == 1 and outcome.inputs_unchanged and command.requirements.cacheable:
            reads, facts = self._reads(command, outcome), case_report.to_store()
            self._passes[part].remember(reads, files, seconds=seconds, split=self._split, **facts)
        if not (self._is_filtered or self._testing.debug):
            self._record_times(part, seconds, case_report, verdict)

        if self._auto and part.shards > 1 and (verdict is Verdict.FAILED or self._failed_in_shards):
            self._run_whole_after(part)
            return
        if verdict is Verdict.PASSED or number == self._allowed_attempts:
            log, origin = self._publish(part, files), (outcome.cached, outcome.remote)
            self._add(part, Attempt(self._title(part), verdict, seconds, log, case_report, problem, *origin))
            return
        stem = f"test_attempts/attempt_{number}"
        log = self._publish(part, {f"{stem}.log": files[_LOG], f"{stem}.xml": files[test_command.XML]})
        self._add(part, Attempt(self._title(part), verdict, seconds, log, case_report, problem), last=False)
        self._submit(part)

    def _reads(self, command: Command, outcome: Outcome) -> list[str] | None:
        if command.observe and outcome.exit.reads is None:
            if command.requirements.sandboxed or outcome.remote:
                why = outcome.exit.unobserved or "they ran on a remote worker"
                problem = f"cannot see what tests read, so any change to their inputs runs them again: {why}"
            else:
                tag = "no-sandbox" if "no-sandbox" in self._test.tags else "local"
                problem = f"{self._test.label} is tagged {tag}, which hides what it reads"
                problem += ", so any change to its inputs runs it again"
            self._work.warn_once(problem)
        return None if outcome.exit.reads is None else os.fsdecode(outcome.exit.reads).split("\0")

    def _run_whole_after(self, shard: Part) -> None:
        """Nobody asked for these shards, and a case may rely on the ones before it. So only the whole file can fail."""
        self._failed_in_shards = True
        self._unfinished.remove(shard)
        if not self._unfinished:
            self._work.outputs.clear_logs(self._test.label, ())
            self._published, self._split = [], IN_TURN
            self._adopt(self._passes_of(1))
            self._submit(Part())

    def _withdraw_passes(self, failed: Part) -> None:
        """These inputs have now been seen to fail, so no earlier pass of the same cases speaks for them.

        Under another split, any shard may have held those cases. So may one that only a server has.
        """
        # Repeated runs never come from the cache, and going through them all for each failure would be quadratic.
        choices = [{failed: self._passes[failed]}] if self._runs > 1 else [self._passes, *self._choices]
        for part, passes in (item for choice in choices for item in choice.items()):
            for key in passes.all_keys():
                is_sibling = part != failed and part.shards == failed.shards
                if not (is_sibling and (found := self._work.recall(key)) and _split_of(found) == self._split):
                    self._work.cache.results.withdraw(key)

    def _record_times(self, part: Part, seconds: float, case_report: CaseReport, verdict: Verdict) -> None:
        history, name = self._work.history, self._history_name(part)
        history.record(name, seconds)
        # An empty shard is news. One that died before its first case is not.
        if self._split in (BY_FUNCTION, UNDIVIDED):
            return  # The next edit may let the shards agree.
        if case_report.timings or (part.shards > 1 and case_report.framework and verdict is Verdict.PASSED):
            history.record_shard_times(name, ShardTimes(self._split, dict(case_report.timings)))

    def _files_to_keep(self, outcome: Outcome, problem: str | None) -> dict[str, Blob]:
        """The log comes first."""
        store = self._work.cache.store
        kept = (test_command.XML, test_command.WARNINGS, test_command.UNDECLARED_OUTPUTS, test_command.COVERAGE)
        files = {_LOG: outcome.log} | {name: b for name, b in outcome.files.items() if name.partition("/")[0] in kept}
        if test_command.XML not in files:
            with open(store.path(outcome.log), "rb") as log:
                log.seek(max(os.fstat(log.fileno()).st_size - _LOG_BYTES_IN_XML, 0))
                tail = log.read().decode(errors="replace")
            files[test_command.XML] = store.add_bytes(
                fallback_xml(self._test.label.path, outcome.exit.seconds, problem, tail)
            )
        return files

    def _publish(self, part: Part, files: Mapping[str, Blob]) -> str:
        """Returns the path of the first file."""
        folder = part.describe("_", "_")
        paths = [self._work.outputs.publish_log(self._test.label, join(folder, n), blob) for n, blob in files.items()]
        self._published += paths
        return paths[0]

    def _add(self, part: Part, attempt: Attempt, last: bool = True) -> None:
        passes = self._passes[part]
        self._attempts[part].append(attempt := attempt._replace(key=passes.key, folder=passes.command.cwd))
        self._work.emit(AttemptEnded(str(self._test.label), attempt))
        if not last:
            return
        self._unfinished.remove(part)
        testing = self._testing
        if not (attempt.verdict.is_success or testing.keep_going or testing.runs_detect_flakes):
            self._work.stopped = True
        if testing.cases.max_failures and not attempt.verdict.is_success:
            self._work.failed_cases += max(sum(case.status == "failed" for case in attempt.case_report.cases), 1)
            self._work.stopped |= self._work.failed_cases >= testing.cases.max_failures
        if not self._unfinished:
            self._conclude()

    def _conclude(self) -> None:
        testing = self._testing
        by_part = [[attempt.verdict for attempt in tries] for tries in self._attempts.values()]
        by_shard = [by_part[start : start + self._runs] for start in range(0, len(by_part), self._runs)]
        verdict, reason = combine(by_shard, testing.runs_detect_flakes), None
        last = [tries[-1] for tries in self._attempts.values()]
        case_report = [attempt.case_report for attempt in last]
        if testing.check_cases and all(attempt.verdict.is_success for attempt in last):
            agree = all(accounts.shards_agree(case_report[run :: self._runs]) for run in range(self._runs))
            if not agree and self._split != UNDIVIDED:
                self._run_again_coarser()
                return
            found = {name for each in case_report for name in each.found}
            if self._test.only_failed_cases and not (testing.is_filtered or found.issuperset(self._test.cases)):
                self._run_all_cases()
                return
            if self._shards > 1 and not self._is_filtered and accounts.found_no_cases(case_report):
                verdict, reason = Verdict.FAILED, "none of its shards found a case"
                for key in (key for passes in self._passes.values() for key in passes.all_keys()):
                    self._work.cache.results.withdraw(key)
            elif verdict is Verdict.PASSED and (reason := accounts.reason_to_skip(case_report, self._test.in_project)):
                verdict = Verdict.SKIPPED
        if self._auto and not all(attempt.cached for attempt in last):
            self._learn_shards(self._auto, verdict, [case for each in case_report for case in each.cases])
        self._end(verdict, reason)
        self._work.stopped |= not (verdict.is_success or verdict is Verdict.SKIPPED or testing.keep_going)

    def _learn_shards(self, auto: AutoSharding, verdict: Verdict, cases: list[Case]) -> None:
        if self._failed_in_shards and verdict.is_success:
            problem = f"{self._test.label} failed in shards and then passed whole, so it runs whole from now on"
            self._work.warn_once(f"{problem}\n  a case relies on an earlier one, or is flaky")
        if (self._failed_in_shards and verdict.is_success) or self._split == UNDIVIDED:
            auto.give_up(self._shards)
        else:
            auto.record(self._shards, cases, verdict.is_success)

    def _run_all_cases(self) -> None:
        """A case that failed may have been renamed, and would then pass by not running."""
        text = f"{self._test.label} no longer has every case that failed, so it runs whole"
        self._work.emit(Notice(Severity.INFO, text))
        self._test = self._test._replace(cases=(), only_failed_cases=False)
        self._shards = test_command.shard_count(self._test, self._testing)
        self._published, self._split, self._attempts = [], IN_TURN, {}
        self._start()

    def _run_again_coarser(self) -> None:
        self._split = balancing.coarser(self._split)
        remedy = "with each function in one shard" if self._split == BY_FUNCTION else "with every case in every shard"
        text = f"the shards of {self._test.label} found different cases, so it runs again {remedy}"
        hint = "give its cases and their parameters the same names and values in every process"
        self._work.emit(Notice(Severity.WARNING, f"{text}\n  {hint}"))
        for part, passes in self._passes.items():
            for key in passes.all_keys():
                self._work.cache.results.forget(key)
            self._attempts[part] = []
            self._unfinished.add(part)
            self._submit(part)

    def _end(self, verdict: Verdict, reason: str | None = None) -> None:
        if not any(self._attempts.values()):
            self._work.outputs.clear_logs(self._test.label, ())
        parts = tuple(tuple(tries) for tries in self._attempts.values() if tries)
        is_lost = verdict is Verdict.NO_STATUS and not self._work.lost.isdisjoint(map(self._title, self._unfinished))
        reason = "the remote executor failed to run it" if is_lost else reason
        totals = accounts.add_up([tries[-1].case_report for tries in parts], self._test.undeclared_pytest_files)
        test = self._test
        if test.only_failed_cases and verdict.is_success:
            reason = "only the cases that failed last time ran"
        self.result = TestResult(str(test.label), verdict, parts, reason, totals, test.location, test.only_failed_cases)
        self._work.emit(TestEnded(self.result))

    def _title(self, part: Part) -> str:
        which = part.describe(" ", ", ")
        return f"{self._test.label} ({which})" if which else str(self._test.label)

    def _history_name(self, part: Part) -> str:
        return f"{self._test.label} {part.shard}/{part.shards}"


def _changed_reads(choices: list[dict[Part, Passes]]) -> list[str]:
    changes = (change for choice in choices for passes in choice.values() for change in passes.changes())
    return list(dict.fromkeys(changes))


def _split_of(stored: Result) -> Split:
    return Split(stored.details.get("split", IN_TURN))
