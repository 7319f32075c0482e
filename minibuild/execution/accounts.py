"""Adds up the case reports of a test's shards, and checks that together they ran every case."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from minibuild.actions.plan import case_name
from minibuild.execution.case_report import CaseReport
from minibuild.execution.results import CaseTotals


def add_up(parts: Sequence[CaseReport], undeclared: Sequence[tuple[str, str]]) -> CaseTotals:
    """Takes the last attempt at each shard of each run."""
    statuses = Counter(case.status for part in parts for case in part.cases)
    matched = [part.matched for part in parts if part.matched is not None]
    left_out = list(dict.fromkeys(name for part in parts for name in part.left_out))
    if left_out and len(parts) > 1:
        # The first shard names what it did not see. If the test shards itself, another shard may have run that.
        ran = {case.name.partition(" ")[0] for part in parts for case in part.cases}
        left_out = [name for name in left_out if case_name(name) not in ran]
    return CaseTotals(
        statuses["passed"],
        statuses["skipped"],
        statuses["failed"],
        sum(matched) if matched else None,
        any(part.auto_started for part in parts),
        tuple(left_out),
        tuple((path, fix) for path, fix in undeclared if any(part.suits_pytest for part in parts)),
    )


def reason_to_skip(parts: Sequence[CaseReport], in_project: bool) -> str | None:
    """Says why no case ran, if every part gave a reason. With BUILD files, skipped cases are a pass, as in Bazel."""
    if all(part.skipped for part in parts):
        return parts[0].skipped
    return "every case was skipped" if in_project and add_up(parts, ()).only_skips else None


def shards_agree(shards: Sequence[CaseReport]) -> bool:
    """Whether all shards of one run shared out the same cases. Otherwise some may have fallen to none of them."""
    return len({shard.dealt for shard in shards}) == 1


def found_no_cases(parts: Sequence[CaseReport]) -> bool:
    """One shard may be empty, but not all of them."""
    return all(part.framework and not (part.cases or part.skipped) for part in parts)
