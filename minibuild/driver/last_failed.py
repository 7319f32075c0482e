"""Keeps the list of what has failed, and narrows a plan to the cases on it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from minibuild.driver.environment import CommandEnvironment
from minibuild.execution.results import Summary, TestResult, Verdict

if TYPE_CHECKING:
    from minibuild.actions.plan import Plan, Test

_MOST_BYTES_OF_NAMES = 60_000  # They have to fit in one environment variable.
_LEAVE_CASES_OUT = ("--deselect", "--ignore", "-k", "-m")


def only_failed_cases(command: CommandEnvironment, plan: Plan) -> Plan:
    """A test without a list of cases stays whole, and one that node ids have narrowed stays as it is."""
    failed = command.failures.cases() if command.settings.configuration.test_harness else {}

    def narrowed(test: Test) -> Test:
        cases = tuple(failed.get(str(test.label), ()))
        return test._replace(cases=cases, only_failed_cases=True) if cases and not test.cases else test

    return plan._replace(tests=[narrowed(test) for test in plan.tests])


def remember(command: CommandEnvironment, summary: Summary) -> None:
    """Only a pass of all its cases takes a test off the list."""
    settings = command.settings
    testing = settings.execution.testing
    if summary.shell_status is not None or testing.cases.collect_only:
        return
    decided = [result for result in summary.tests if _is_decided(result, summary)]
    if not decided:
        return
    is_filtered = settings.is_filtered or any(word.startswith(_LEAVE_CASES_OUT) for word in testing.cases.pytest_args)
    before, outcomes = command.failures.cases(), {}
    for result in decided:
        succeeded = result.verdict.is_success or result.verdict is Verdict.SKIPPED
        if succeeded and result.label not in before:
            continue
        ran = {case.name for part in result.parts for case in part[-1].case_report.cases}
        unseen = [name for name in before.get(result.label, ()) if name not in ran]
        # Nothing tells whether an argument leaves cases out, except that one which failed is missing.
        is_partial = is_filtered or result.only_failed_cases or (settings.narrowing.has_arguments and bool(unseen))
        if succeeded:
            outcomes[result.label] = unseen if is_partial else None
        else:
            stays_whole = is_partial and result.label in before and not before[result.label]
            stopped_early = testing.fail_fast or testing.cases.max_failures or not testing.keep_going
            failed = [] if stays_whole else _failed_cases(result)
            outcomes[result.label] = failed and _if_few({*failed, *(unseen if is_partial or stopped_early else ())})
    command.failures.record(outcomes)


def _is_decided(result: TestResult, summary: Summary) -> bool:
    if result.verdict is Verdict.SKIPPED:
        return bool(result.parts)
    # Any test that a build error has kept from running may be the one that needs the broken target.
    return result.verdict is not Verdict.NO_STATUS or summary.build_failed


def _failed_cases(result: TestResult) -> list[str]:
    """Returns none if the test failed in some other way too."""
    names: list[str] = []
    for attempt in (part[-1] for part in result.parts if not part[-1].verdict.is_success):
        report = attempt.case_report
        failed = [case.name for case in report.cases if case.status == "failed"]
        if attempt.verdict is not Verdict.FAILED or not (failed and report.framework) or report.unfinished:
            return []
        names += failed
    return names


def _if_few(names: set[str]) -> list[str]:
    return sorted(names) if len("\n".join(names).encode(errors="replace")) <= _MOST_BYTES_OF_NAMES else []
