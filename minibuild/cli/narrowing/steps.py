"""The flags that leave out some of the tests that the patterns select, in the order in which they act."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from minibuild.actions.plan import Plan
from minibuild.analysis.selection import Selected, select_targets
from minibuild.errors import BuildError, UsageError
from minibuild.report.summary import counted

if TYPE_CHECKING:
    from minibuild.cli.session import Session


def select(session: Session, patterns: tuple[str, ...], run_tests: bool) -> list[Selected]:
    """Applies those that need no analysis."""
    options = session.options
    if options.last_failed and not patterns:
        selected = _still_there(session, session.failures.labels())
    else:
        selected = select_targets(session.request(patterns, run_tests), session.loader, session.on_error)
    total = _tests_among(selected)
    if options.partition:
        from minibuild.cli.narrowing.partition import read_timings, share_of

        timings = read_timings(map(os.path.abspath, options.partition_timings), session.sources)
        selected, fingerprint = share_of(selected, *options.partition, timings)
        part = " of ".join(map(str, options.partition))
        session.note(f"Part {part} has {_tests_among(selected)} of {counted(total, 'test')}, by split {fingerprint}.")
        session.narrowed = total > 0
    if options.last_failed:
        failed = set(session.failures.labels())
        selected = [each for each in selected if each.runs and str(each.target.label) in failed]
        session.inform(
            f"{counted(len(selected), 'test')} failed last time." if selected else "No test failed last time."
        )
        session.narrowed = not selected
    return selected


def narrow(session: Session, plan: Plan, selected: list[Selected]) -> None:
    options = session.options
    if options.changed_since is not None:
        from minibuild.cli.narrowing.changes import keep_changed

        keep_changed(plan, selected, session, options.changed_since)
        total = _tests_among(selected)
        session.inform(f"Changes since {options.changed_since} reach {len(plan.tests)} of {counted(total, 'test')}.")
        session.narrowed |= total > 0
    if options.debug and len(plan.tests) > 1:
        flag = "--debug_shell" if options.debug_shell else "--debug"
        raise UsageError(
            f"{flag} takes one test, not {len(plan.tests)}", hint=f"name one, such as {plan.tests[0].label}"
        )


def _still_there(session: Session, labels: list[str]) -> list[Selected]:
    """A test that has been deleted is passed over, but not one whose package no longer loads."""
    selected = []
    for label in labels:
        try:
            selected += select_targets(session.request((label,), True), session.loader, _raise)
        except BuildError as error:
            if error.location:
                session.on_error(error)
    return selected


def _raise(error: BuildError) -> None:
    raise error


def _tests_among(selected: list[Selected]) -> int:
    return sum(each.runs for each in selected)
