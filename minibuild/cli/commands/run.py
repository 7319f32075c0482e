"""`minibuild run`."""

from __future__ import annotations

import os
import signal
from dataclasses import replace

from minibuild.actions.artifacts import Invocation
from minibuild.actions.plan import Goal, Plan
from minibuild.cache import files
from minibuild.cli.options.parser import Arguments
from minibuild.cli.session import Session
from minibuild.errors import BuildError, UsageError
from minibuild.execution import test_command
from minibuild.execution.commands import OUT, TMP, fill_in
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    if not arguments.words:
        raise UsageError("name the target to run", hint="minibuild run //pkg:program -- ARGUMENT...")
    pattern, *words = arguments.words
    session = Session(arguments, console, os.environ)
    plan = session.plan((pattern,))
    session.describe(len(plan.goals), None)
    goal, invocation = _the_program(plan, pattern)
    plan.goals = [goal]
    summary = session.execute(plan, materialise_runfiles=True)
    if code := session.conclude_build(summary):
        return code

    runfiles = summary.runfiles[str(goal.label)]
    folder = f"{runfiles}/{plan.workspace_name}"
    testing = session.settings(materialise_runfiles=True).testing
    env = {name: value for name, value in os.environ.items() if not name.startswith("RUNFILES_")}
    env |= {**invocation.env, "BUILD_WORKSPACE_DIRECTORY": session.root, "BUILD_WORKING_DIRECTORY": os.getcwd()}
    env |= {"PWD": folder, "RUNFILES_DIR": runfiles}
    if goal.test:
        scratch = f"{session.cache.output_base}/run"
        files.remove(scratch)
        for name in ("tmp", test_command.UNDECLARED_OUTPUTS):
            os.makedirs(f"{scratch}/{name}")
        variables = test_command.variables_of(goal.test, runfiles, plan.workspace_name, testing)
        env |= testing.env
        env |= {name: fill_in(value, {OUT: scratch, TMP: f"{scratch}/tmp"}) for name, value in variables.items()}
        words = [*testing.args, *words]
    own = (f"{runfiles}/{invocation.program.executable.runfiles_path}", *invocation.args, *words)
    argv = test_command.wrap(own, testing.run_under, plan.wrapper, runfiles)
    session.cache.pins.hand_on()
    os.chdir(folder)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(argv[0], argv, env)
    except OSError as error:
        raise BuildError(f"cannot run {goal.label}: {error.strerror}", hint="a script needs a #! line") from None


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
