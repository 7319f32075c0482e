"""Decides the verdict of one attempt from its exit status and its files, and combines those of shards and runs."""

from __future__ import annotations

from collections.abc import Sequence

from minibuild.execution.case_report import CaseReport
from minibuild.execution.commands import Command, Outcome
from minibuild.execution.local.launch import Exit
from minibuild.execution.results import Verdict
from minibuild.execution.test_command import INFRASTRUCTURE_FAILURE, PREMATURE_EXIT, SHARD_STATUS


def abnormal_end(exit: Exit, command: Command) -> str | None:
    if exit.timed_out:
        return f"it was stopped at its timeout of {command.timeout} s"
    if exit.overrun:
        return exit.overrun
    if exit.status < 0:
        import signal

        return f"it was killed by signal {-exit.status} ({signal.strsignal(-exit.status)})"
    return f"it exited with status {exit.status}" if exit.status else None


def judge(outcome: Outcome, command: Command, case_report: CaseReport, must_shard: bool) -> tuple[Verdict, str | None]:
    """Returns the verdict of one attempt, and the reason unless it passed."""
    problem = abnormal_end(outcome.exit, command)
    if outcome.exit.timed_out:
        return Verdict.TIMEOUT, problem
    if not problem and case_report.problem:
        problem = f"it exited with status 0, but {case_report.problem}"
    if not problem and PREMATURE_EXIT in outcome.files:
        problem = "it exited with status 0, but left TEST_PREMATURE_EXIT_FILE behind"
    if not problem and INFRASTRUCTURE_FAILURE in outcome.files:
        problem = "it reported a failure in TEST_INFRASTRUCTURE_FAILURE_FILE"
    if not problem and must_shard and SHARD_STATUS not in outcome.files:
        problem = "it did not touch TEST_SHARD_STATUS_FILE, so every shard would do all the work: remove shard_count"
    return (Verdict.FAILED if problem else Verdict.PASSED), problem


def combine(shards: Sequence[Sequence[Sequence[Verdict]]], runs_detect_flakes: bool) -> Verdict:
    """Takes the verdicts by shard, then by run, then by attempt."""
    verdicts = []
    for runs in shards:
        of_runs = [Verdict.FLAKY if tries[-1].is_success and len(tries) > 1 else tries[-1] for tries in runs]
        mixed = len({verdict.is_success for verdict in of_runs}) > 1
        verdicts += [Verdict.FLAKY] if runs_detect_flakes and mixed else of_runs
    return max(verdicts, key=list(Verdict).index)
