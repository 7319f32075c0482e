"""Selects the targets of a command: by its patterns, and then by the flags that need no analysis."""

from __future__ import annotations

from minibuild.actions.plan import Plan, Skip
from minibuild.analysis.selection import Selected, select_targets
from minibuild.driver.environment import CommandEnvironment
from minibuild.errors import BuildError
from minibuild.execution.case_options import CaseOptions
from minibuild.report.summary import counted


def select(command: CommandEnvironment) -> tuple[list[Selected], bool]:
    """Also returns whether a flag has left tests out, so that it is no mistake to be left with none."""
    request, narrowing, notices = command.settings.request, command.settings.narrowing, command.notices
    if narrowing.last_failed and not request.patterns:
        selected = _still_there(command, command.failures.labels())
        if not selected and narrowing.only_failed_cases:
            selected = select_targets(request._replace(patterns=("...",)), command.loader, notices.error)
    else:
        selected = select_targets(request, command.loader, notices.error)
    total, narrowed = tests_among(selected), False
    if narrowing.partition:
        from minibuild.driver.partition import read_timings, share_of

        timings = read_timings(narrowing.partition_timings, command.sources)
        selected, fingerprint = share_of(selected, *narrowing.partition, timings)
        part = " of ".join(map(str, narrowing.partition))
        notices.note(f"Part {part} has {tests_among(selected)} of {counted(total, 'test')}, by split {fingerprint}.")
        narrowed = total > 0
    if narrowing.last_failed:
        failed = set(command.failures.labels())
        failing = [each for each in selected if each.runs and str(each.target.label) in failed]
        if failing or not narrowing.only_failed_cases:
            notices.inform(f"{counted(len(failing), 'test') if failing else 'No test'} failed last time.")
            selected, narrowed = failing, not failing
        else:  # As under pytest's --lf.
            notices.inform("No test failed last time, so all run.")
    return selected, narrowed


def skip_other_programs(plan: Plan, options: CaseOptions) -> Plan:
    """Only a Python test can be told which cases to run, or to list them. Any other runs whole, or not at all."""
    tests, skipped = [], list(plan.skipped)
    for test in plan.tests:
        if not (test.invocation.program.venv or options.selects_whole(str(test.label))):
            skipped.append(Skip(test.label, "not a Python test, so only its label was matched"))
        elif options.collect_only and not test.invocation.program.venv:
            skipped.append(Skip(test.label, "not a Python test, so it cannot list its cases"))
        else:
            tests.append(test)
    return plan._replace(tests=tests, skipped=skipped)


def tests_among(selected: list[Selected]) -> int:
    return sum(each.runs for each in selected)


def raise_error(error: BuildError) -> None:
    raise error


def _still_there(command: CommandEnvironment, labels: list[str]) -> list[Selected]:
    """A test that has been deleted is passed over, but not one whose package no longer loads."""
    selected = []
    for label in labels:
        try:
            selected += select_targets(
                command.settings.request._replace(patterns=(label,)), command.loader, raise_error
            )
        except BuildError as error:
            if error.location:
                command.notices.error(error)
    return selected
