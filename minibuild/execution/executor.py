"""Runs a plan: builds its goals and runs its tests."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

from minibuild.actions.plan import Goal, Plan
from minibuild.cache.history import Failures, History
from minibuild.cache.layout import Cache
from minibuild.execution.building import start_spawn
from minibuild.execution.commands import Job, Lookup
from minibuild.execution.events import Emit, ExecutionEnded, ExecutionStarted, Notice, Severity
from minibuild.execution.host.machine import Machine
from minibuild.execution.inputs.action_keys import KeyBuilder, KeyFields
from minibuild.execution.inputs.contents import Contents
from minibuild.execution.inputs.depfiles import SystemFiles
from minibuild.execution.outputs import Outputs
from minibuild.execution.requirements import ExecutionRequirements
from minibuild.execution.results import Execution, Summary, TestResult, Verdict
from minibuild.execution.run_limit import check_run_count
from minibuild.execution.settings import ExecutionSettings
from minibuild.execution.shell import DebugShell
from minibuild.execution.test_command import server_variables
from minibuild.execution.testing import TestRun
from minibuild.execution.work import Work
from minibuild.loading.sources import Sources


class _Built(NamedTuple):
    """What the goals have come to so far, by their labels."""

    files: dict[str, list[str]]
    runfiles: dict[str, str]
    products: dict[str, list[str] | None]


def execute(
    plan: Plan, settings: ExecutionSettings, machine: Machine, cache: Cache, sources: Sources, emit: Emit
) -> Execution:
    check_run_count(plan.tests, settings.testing)
    history = History(cache.history, cache.workspace_key("durations"))
    contents = Contents(plan.workspace_name, cache.store, sources, machine)
    outputs = Outputs(machine.workspace, cache, contents)
    key_builder = KeyBuilder(plan.workspace_name, contents.identity, partial(_surroundings, machine, settings))
    system = SystemFiles(sources, cache.folder)
    work = Work(settings, cache, contents, key_builder, outputs, history, system, machine.installer, emit, start_spawn)
    built = _Built({}, {}, {})
    interrupted = False
    for goal in plan.goals:
        inputs = goal.inputs
        # The runfiles of every test in a large workspace are millions of files, which nobody asked to see. Nor did
        # anybody ask to download the distributions of every program.
        lay = settings.materialise_runfiles and (goal.named or not (goal.test or work.packages_in(inputs)))
        publish = partial(_publish, goal, lay, plan, work, built)
        work.when_built(inputs, None, publish, lambda: None, install=goal.named)
    shell = DebugShell(work, plan.tests[0], plan, machine.devices) if settings.testing.shell and plan.tests else None
    first = set(Failures(cache.history, cache.workspace_key("failures")).labels() if settings.failed_first else ())
    tests_to_run = {str(test.label): test for test in plan.tests if not shell}
    runs = {label: TestRun(work, test, plan, machine.devices, label in first) for label, test in tests_to_run.items()}
    emit(ExecutionStarted(len(runs)))
    try:
        if jobs := work.take_jobs():
            interrupted = not _run(jobs, work, machine)
    finally:
        emit(ExecutionEnded())
        _disown_doubtful_results(work, machine)
    sources.save_digests()
    history.save()
    work.explain_log.save()
    for run in runs.values():
        run.abandon()
    tests = [run.result for run in runs.values() if run.result]
    tests += [TestResult(str(skip.label), Verdict.SKIPPED, reason=skip.reason) for skip in plan.skipped]
    tests += [TestResult(str(label), Verdict.FAILED_TO_BUILD) for label in plan.broken_tests]
    made = built.products
    for label, run in runs.items():  # A test may also be a goal, for its validations.
        own, more = run.products, made.get(label, [])
        made[label] = None if own is None or more is None else own + more
    products = {label: None if paths is None else outputs.signatures(paths) for label, paths in made.items()}
    ending = (work.build_failed, interrupted, shell.status if shell else None, bool(work.lost))
    return Execution(Summary(tests, built.files, built.runfiles, *ending), products, contents.inputs_unchanged)


def _surroundings(machine: Machine, settings: ExecutionSettings, requirements: ExecutionRequirements) -> KeyFields:
    remote = settings.remote_execution
    return machine.surroundings(requirements, remote and remote.python)


def _run(jobs: list[Job | Lookup], work: Work, machine: Machine) -> bool:
    from minibuild.execution.local.compilers import Compilers
    from minibuild.execution.local.forkserver import start_early

    with Compilers() as compilers:
        # Both warm up on another core while trio is imported.
        if any(isinstance(job, Job) and job.command.requirements.platform is None for job in jobs):
            start_early(machine.runtime.python, server_variables(work.settings))
            compilers.start_early(machine.pythons.default)
        from minibuild.execution.loop import run_jobs

        return run_jobs(jobs, work, machine, compilers)


def _publish(goal: Goal, lay: bool, plan: Plan, work: Work, built: _Built) -> None:
    name = str(goal.label)
    generated = [file for file in goal.files.to_list() if not file.is_source]
    if goal.invocation:
        program = goal.invocation.program
        if lay:
            built.runfiles[name] = work.outputs.publish_runfiles(program, plan.workspace_name)
        elif program.venv:
            generated = [file for file in generated if file is not program.executable]
    built.files[name] = work.outputs.publish_files(generated, goal.invocation and goal.invocation.program.executable)
    if name in built.runfiles or any(file.is_directory for file in generated) or work.is_volatile(goal.inputs):
        built.products[name] = None  # No signature vouches for all that is in a folder, or for a fresh run.
    elif generated or work.contents.prerequisites(goal.inputs):
        built.products[name] = built.files[name]


def _disown_doubtful_results(work: Work, machine: Machine) -> None:
    """Packages are mounted, not copied, so one that was installed meanwhile may have been seen by any job."""
    if work.new_keys and machine.packages_changed():
        for key in work.new_keys:
            work.cache.results.forget(key)
        work.emit(Notice(Severity.WARNING, "the installed packages changed during this command, so nothing was cached"))
