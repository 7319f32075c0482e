"""From a request to a plan: analyses each selected target, and sorts it into build, test, skip or error."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from minibuild.actions.artifacts import Invocation, Test
from minibuild.actions.depsets import EMPTY, union
from minibuild.actions.plan import Goal, Plan, Skip
from minibuild.analysis.analyser import Analyser
from minibuild.analysis.providers import AnalysedTarget, ExecutionInfo, PyInfo
from minibuild.analysis.pytest_files import PytestFiles
from minibuild.analysis.selection import BuildRequest, Selected
from minibuild.errors import BuildError
from minibuild.loading.labels import Label
from minibuild.loading.patterns import parse_pattern
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported


def make_plan(
    request: BuildRequest, targets: Sequence[Selected], analyser: Analyser, on_error: Callable[[BuildError], None]
) -> Plan:
    """`on_error` raises the error to stop the command, or returns to keep going."""
    plan = Plan(analyser.workspace_name)
    pytest_files = PytestFiles(analyser.loader.workspace.main)
    for selected in targets:
        label = selected.target.label
        try:
            _add(plan, selected, analyser.analyse(label), pytest_files)
        except BuildError as error:
            if isinstance(error, Unsupported) and not selected.named:
                if selected.runs:
                    plan.skipped.append(Skip(label, error.message))
                continue
            on_error(error.as_error() if isinstance(error, Unsupported) else error)
            if selected.runs:
                plan.broken_tests.append(label)
    if request.wrapper:
        plan.wrapper = _wrapper(request.wrapper, request.folder, analyser)
    if request.coverage:
        from minibuild.analysis.coverage import coverage_library

        plan.coverage_library = coverage_library()
    return plan


def _add(plan: Plan, selected: Selected, analysed: AnalysedTarget, pytest_files: PytestFiles) -> None:
    target = selected.target
    test = _test(target, analysed, selected.named) if isinstance(target, Rule) and target.rule_class.test else None
    if test and selected.runs:
        plan.tests.append(replace(test, undeclared_pytest_files=pytest_files.undeclared(analysed)))
        if analysed.validations:
            plan.goals.append(Goal(target.label, EMPTY, analysed.validations, None, None, named=False))
    else:
        python = analysed.providers.get(PyInfo)
        needed = union((), [analysed.validations, python.get("transitive_sources") if python else EMPTY])
        plan.goals.append(Goal(target.label, analysed.files, needed, analysed.invocation, test, selected.named))


def _test(rule: Rule, analysed: AnalysedTarget, named: bool) -> Test:
    assert analysed.invocation
    tags = (*rule.tags, "local") if rule.get("local") else rule.tags
    if execution := analysed.providers.get(ExecutionInfo):
        tags = (*tags, *execution.get("requirements"))
    size, timeout, flaky = rule.get("size"), rule.get("timeout"), rule.get("flaky")
    shards = analysed.shard_count
    return Test(
        rule.label,
        rule.location,
        analysed.files,
        analysed.invocation,
        size,
        timeout,
        flaky,
        shards,
        tags,
        analysed.exec_properties,
        named,
    )


def _wrapper(text: str, folder: str, analyser: Analyser) -> Invocation:
    pattern = parse_pattern(text, analyser.loader, folder)
    label = Label(pattern.package, pattern.name)
    try:
        invocation = analyser.analyse(label).invocation
    except Unsupported as obstacle:
        raise obstacle.as_error() from None
    if invocation is None:
        raise BuildError(f"--run_under names {label}, which is not a program")
    return invocation
