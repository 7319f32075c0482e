"""Carries out a plan: builds its goals and runs its tests."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import partial

from minibuild.analysis.actions import Inputs
from minibuild.analysis.depsets import union
from minibuild.analysis.plan import Goal, Plan
from minibuild.cache.file_digests import FileDigests
from minibuild.cache.history import History
from minibuild.cache.layout import Cache
from minibuild.execution.building import start_spawn
from minibuild.execution.contents import Contents
from minibuild.execution.events import Emit, ExecutionEnded, ExecutionStarted, Notice, Severity
from minibuild.execution.machine import Machine
from minibuild.execution.outputs import Outputs
from minibuild.execution.results import TestResult, Verdict
from minibuild.execution.settings import Settings
from minibuild.execution.testing import TestRun
from minibuild.execution.work import Work
from minibuild.loading.labels import Label


@dataclass
class Summary:
    tests: list[TestResult] = field(default_factory=list)
    built: dict[Label, list[str]] = field(default_factory=dict)
    """The generated files of each goal that was built."""
    runfiles: dict[Label, str] = field(default_factory=dict)
    """The runfiles folder of each program that was laid out."""
    build_failed: bool = False
    interrupted: bool = False


def execute(plan: Plan, settings: Settings, machine: Machine, cache: Cache, emit: Emit) -> Summary:
    digests = FileDigests(cache.memos, cache.workspace_key("file digests"))
    history = History(cache.history, cache.workspace_key("durations"))
    contents = Contents(plan.workspace_name, cache.store, digests, machine)
    outputs = Outputs(machine.workspace, cache, contents)
    work = Work(settings, cache, contents, outputs, history, machine.supplier, emit, start_spawn)
    summary = Summary()
    for goal in plan.goals:
        trees = (("", goal.invocation.program.runfiles),) if goal.invocation else ()
        inputs = Inputs(union((), [goal.files, goal.needed]), trees)
        # The runfiles of every test in a large workspace are millions of files, which nobody asked to see. Nor did
        # anybody ask to download the distributions of every program.
        lay = settings.lay_programs and (goal.named or not (goal.test or work.packages_in(inputs)))
        publish = partial(_publish, goal, lay, plan, work, summary)
        work.when_built(inputs, None, publish, lambda: None, install=goal.named)
    runs = [TestRun(work, test, plan, machine.devices) for test in plan.tests]
    emit(ExecutionStarted(len(runs)))
    try:
        if jobs := work.take_jobs():
            from minibuild.execution.loop import run_jobs

            summary.interrupted = not run_jobs(jobs, work, machine)
    finally:
        emit(ExecutionEnded())
        _disown_doubtful_results(work, machine)
    digests.save()
    history.save()
    for run in runs:
        run.abandon()
    summary.tests = [run.result for run in runs if run.result]
    summary.tests += [TestResult(skip.label, Verdict.SKIPPED, reason=skip.reason) for skip in plan.skipped]
    summary.tests += [TestResult(label, Verdict.FAILED_TO_BUILD) for label in plan.broken_tests]
    summary.build_failed = work.build_failed
    return summary


def _publish(goal: Goal, lay: bool, plan: Plan, work: Work, summary: Summary) -> None:
    generated = [file for file in goal.files.to_list() if not file.is_source]
    if goal.invocation:
        program = goal.invocation.program
        if lay:
            summary.runfiles[goal.label] = work.outputs.publish_runfiles(program, plan.workspace_name)
        elif program.venv:
            generated = [file for file in generated if file is not program.executable]
    work.outputs.publish_files(generated)
    summary.built[goal.label] = [work.outputs.path_of(file) for file in generated]


def _disown_doubtful_results(work: Work, machine: Machine) -> None:
    """Packages are mounted, not copied, so one that was installed meanwhile may have been seen by any job."""
    if work.new_keys and machine.packages_changed():
        for key in work.new_keys:
            work.cache.results.forget(key)
        work.emit(Notice(Severity.WARNING, "the installed packages changed during this command, so nothing was cached"))
