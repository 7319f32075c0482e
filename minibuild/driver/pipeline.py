"""The stages of `build` and `test`: select targets, analyse them into a plan, and execute that.

A stage is imported when it is first needed, so a command in which nothing has changed pays for none.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

from minibuild.driver import last_failed
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.state import BuildState, Replan
from minibuild.errors import BuildError, UsageError
from minibuild.execution.events import AttemptEnded, Event, Hint
from minibuild.execution.results import Execution, Summary
from minibuild.report.summary import counted

if TYPE_CHECKING:
    from minibuild.actions.installations import DistributionPart
    from minibuild.actions.plan import Plan
    from minibuild.analysis.analyser import Analyser
    from minibuild.analysis.selection import Selected

_T = TypeVar("_T")


def build(command: CommandEnvironment, state: BuildState, with_cases: bool = False) -> Summary:
    """Builds or tests the patterns, and plans only what has changed since these settings were last used.

    `with_cases` asks for the cases and logs of cached tests too.
    """
    replan = state.invalidate(with_cases)
    planned = _plan_again(command, state, replan) if replan else None
    if replan is None or planned is None:
        return build_everything(command, state)[1]
    targets, tests = state.counts()
    _announce(command, targets, tests, len(command.loader.packages) if replan.has_loaded else 0)
    for result in replan.cached if with_cases else ():
        for attempt in result.attempts:
            command.emit(AttemptEnded(result.label, attempt))
    execution = execute(command, planned[0]) if planned else Execution(Summary([]))
    state.save(execution)
    summary = execution.summary
    return _concluded(command, summary._replace(tests=replan.cached + summary.tests, built=None), state.narrowed)


def build_everything(command: CommandEnvironment, state: BuildState) -> tuple[Plan, Summary]:
    from minibuild.driver.selection import select

    selected, narrowed = select(command)
    plan = make_plan(command, selected, command.notices.error)
    if (revision := command.settings.narrowing.changed_since) is not None:
        from minibuild.driver.changed_since import keep_changed

        plan = keep_changed(command, plan, selected, revision, make_plan)
        narrowed |= any(each.runs for each in selected)
    if command.settings.narrowing.only_failed_cases:
        plan = last_failed.only_failed_cases(command, plan)
    testing = command.settings.execution.testing
    if testing.debug and len(plan.tests) > 1 and (testing.shell or not testing.cases.pdb):
        flag = "--debug_shell" if testing.shell else "--debug"
        hint = f"name one, such as {plan.tests[0].label}"
        raise UsageError(f"{flag} takes one test, not {len(plan.tests)}", hint=hint)
    plan = _admitted(command, plan)
    state.start_afresh(selected, plan, narrowed)
    describe(command, plan)
    execution = execute(command, plan)
    state.save(execution)
    return plan, _concluded(command, execution.summary, narrowed)


def analyse_everything(command: CommandEnvironment) -> Summary:
    """All of `build --nobuild`. It leaves the build state alone, since nothing is up to date afterwards."""
    from minibuild.driver.selection import select

    selected, narrowed = select(command)
    describe(command, make_plan(command, selected, command.notices.error))
    return _concluded(command, Summary([]), narrowed)


def analyse(command: CommandEnvironment, work: Callable[[Analyser], _T]) -> _T:
    """Calls `work` with an analyser. If that needs a distribution's files, installs them and calls it again."""
    from minibuild.analysis.analyser import Analyser
    from minibuild.analysis.environment import NotInstalled
    from minibuild.builtins.prebuilt.stand_ins import prebuilt_wheels

    installed: dict[DistributionPart, dict[str, str] | BuildError] = {}
    analyser = Analyser(command.loader, command.settings.configuration, installed, prebuilt_wheels)
    while True:
        try:
            return work(analyser)
        except NotInstalled as missing:
            try:
                installed[missing.part] = command.machine.installer.unpack(*missing.part)
            except BuildError as error:
                installed[missing.part] = error


def make_plan(
    command: CommandEnvironment, selected: Sequence[Selected], on_error: Callable[[BuildError], None]
) -> Plan:
    from minibuild.analysis import planner

    request = command.settings.request
    if request.coverage:
        from minibuild.driver.coverage import measures_branches

        request = request._replace(branch_coverage=measures_branches(command))
    return analyse(command, lambda analyser: planner.make_plan(request, selected, analyser, on_error))


def execute(command: CommandEnvironment, plan: Plan) -> Execution:
    from minibuild.execution import executor

    if command.settings.request.analyse_only:
        raise BuildError("--nobuild stops before anything can run", hint="add --build, or use `minibuild build`")
    unadvised = {str(test.label): test for test in plan.tests}

    def emit(event: Event) -> None:
        command.emit(event)
        if isinstance(event, AttemptEnded) and not event.attempt.verdict.is_success and event.label in unadvised:
            from minibuild.driver.advice import advise

            for text in advise(unadvised.pop(event.label), event.attempt, plan.workspace_name, command):
                command.emit(Hint(text))

    settings = command.settings.execution._replace(client_env=command.environ)
    # A plan's inputs are accounted for by their labels.
    with command.sources.dependencies.scope(None):
        return executor.execute(plan, settings, command.machine, command.cache, command.sources, emit)


def describe(command: CommandEnvironment, plan: Plan) -> None:
    _announce(command, len(plan.goals) + len(plan.tests), len(plan.tests), len(command.loader.packages))


def _plan_again(command: CommandEnvironment, state: BuildState, replan: Replan) -> list[Plan] | None:
    """Returns the plan of the invalidated targets if there are any, or None if only a whole plan will do."""
    if not replan.selected:
        return []
    plan = _admitted(command, make_plan(command, replan.selected, command.notices.error))
    return [plan] if state.add_plan(replan.selected, plan) else None


def _admitted(command: CommandEnvironment, plan: Plan) -> Plan:
    from minibuild.execution.devices.admission import admit

    settings = command.settings
    if not settings.request.run_tests:
        return plan
    if settings.execution.testing.cases.filters:
        from minibuild.driver.selection import skip_other_programs

        plan = skip_other_programs(plan, settings.execution.testing.cases)
    wheels, remote = settings.loading.wheels, settings.execution.remote_execution
    return admit(plan, command.machine.devices, wheels, remote, command.notices.error)


def _announce(command: CommandEnvironment, targets: int, tests: int, packages: int) -> None:
    to_test = f", {tests} to test" if command.settings.request.run_tests else ""
    command.notices.inform(f"Analysed {counted(targets, 'target')}{to_test} ({counted(packages, 'package')} loaded).")


def _concluded(command: CommandEnvironment, summary: Summary, narrowed: bool) -> Summary:
    """Also brings the list for --last_failed up to date."""
    summary = summary._replace(build_failed=summary.build_failed or bool(command.notices.errors), narrowed=narrowed)
    last_failed.remember(command, summary)
    return summary
