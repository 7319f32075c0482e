"""Builds one program, and says how to start it outside the sandbox."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from minibuild.actions.artifacts import Invocation
from minibuild.actions.plan import Goal, Plan
from minibuild.cache import files
from minibuild.driver import pipeline
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.selection import select
from minibuild.errors import UsageError
from minibuild.execution import test_command
from minibuild.execution.commands import OUT, TMP, fill_in
from minibuild.execution.results import Summary


class ProgramStart(NamedTuple):
    label: str
    argv: tuple[str, ...]
    env: dict[str, str]
    folder: str


def build_program(command: CommandEnvironment, words: Sequence[str]) -> tuple[Summary, ProgramStart | None]:
    plan = pipeline.make_plan(command, select(command)[0], command.notices.error)
    pipeline.describe(command, plan)
    goal, invocation = _the_program(plan, command.settings.request.patterns[0])
    summary = pipeline.execute(command, plan._replace(goals=[goal])).summary
    if summary.interrupted or summary.build_failed or command.notices.errors:
        return summary._replace(build_failed=not summary.interrupted), None

    runfiles = summary.runfiles[str(goal.label)]
    folder = f"{runfiles}/{plan.workspace_name}"
    testing = command.settings.execution.testing
    env = {name: value for name, value in os.environ.items() if not name.startswith("RUNFILES_")}
    env |= {
        **invocation.env,
        "BUILD_WORKSPACE_DIRECTORY": command.settings.root,
        "BUILD_WORKING_DIRECTORY": os.getcwd(),
    }
    env |= {"PWD": folder, "RUNFILES_DIR": runfiles}
    if goal.test:
        scratch = f"{command.cache.output_base}/run"
        files.remove(scratch)
        for name in ("tmp", test_command.UNDECLARED_OUTPUTS):
            os.makedirs(f"{scratch}/{name}")
        variables = test_command.variables_of(goal.test, runfiles, plan.workspace_name, testing)
        env |= {**testing.env, **invocation.env}
        env |= {name: fill_in(value, {OUT: scratch, TMP: f"{scratch}/tmp"}) for name, value in variables.items()}
        words = [*testing.args, *words]
    own = (f"{runfiles}/{invocation.program.executable.runfiles_path}", *invocation.args, *words)
    argv = test_command.wrap(own, testing.run_under, plan.wrapper, runfiles)
    return summary, ProgramStart(str(goal.label), argv, env, folder)


def _the_program(plan: Plan, pattern: str) -> tuple[Goal, Invocation]:
    """Returns the goal to build, with the runfiles of --run_under's target added to its own."""
    programs = [(goal, goal.invocation) for goal in plan.goals if goal.invocation]
    if len(programs) != 1:
        problem = f"{pattern} matches {len(programs)} programs" if programs else f"{pattern} is not a program"
        raise UsageError(problem, hint="name one py_binary, test or executable rule")
    [(goal, invocation)] = programs
    if plan.wrapper:
        runfiles = invocation.program.runfiles.merge(plan.wrapper.program.runfiles)
        invocation = invocation._replace(program=replace(invocation.program, runfiles=runfiles))
    return goal._replace(invocation=invocation, named=True), invocation
