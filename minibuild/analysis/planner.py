"""From a request to a plan: analyses each selected target, and sorts it into build, test, skip or error."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from importlib.util import find_spec

from minibuild.actions.artifacts import File, Invocation, Placement, Runfiles, Source, Text
from minibuild.actions.depsets import EMPTY, union
from minibuild.actions.plan import COVERAGE_LIBRARY, Goal, Plan, Skip, Test
from minibuild.analysis.analyser import Analyser
from minibuild.analysis.configuration import BuildRequest
from minibuild.analysis.providers import AnalysedTarget, ExecutionInfo, PyInfo
from minibuild.analysis.pytest_files import PytestFiles
from minibuild.analysis.selection import Selected, named_cases
from minibuild.errors import BuildError
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.patterns import parse_pattern
from minibuild.loading.project.repository import ProjectRepository
from minibuild.loading.targets import Rule
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import Depset


def make_plan(
    request: BuildRequest, targets: Sequence[Selected], analyser: Analyser, on_error: Callable[[BuildError], None]
) -> Plan:
    """`on_error` raises the error to stop the command, or returns to keep going."""
    goals, tests, skipped, broken = [], [], [], []
    dependencies, pytest_files = analyser.loader.dependencies, PytestFiles(analyser.loader.workspace.main)
    cases = named_cases(request, analyser.loader)
    for target, named, runs in targets:
        label = target.label
        if not named and target.kind == "proto_library":
            continue  # Most serve other languages, and their descriptor sets are not worth installing protoc for.
        try:
            with dependencies.scope(label):
                analysed = analyser.analyse(label)
                undeclared = pytest_files.undeclared(analysed) if runs else ()
        except BuildError as error:
            if isinstance(error, Unsupported) and not named:
                skipped += [Skip(label, error.skip_reason)] if runs else []
            else:
                on_error(error.as_error() if isinstance(error, Unsupported) else error)
                broken += [label] if runs else []
            continue
        test = _test(target, analysed, named) if isinstance(target, Rule) and target.rule_class.test else None
        if test and runs:
            if "requires-fakeroot" in test.tags:
                problem = f"{label} is tagged requires-fakeroot, but a sandbox does not make it root"
                with dependencies.scope(label):
                    analyser.loader.messages.warn(
                        test.location, f'{problem}\n  add the tag "no-sandbox", and run as root'
                    )
            tests.append(test._replace(undeclared_pytest_files=undeclared, cases=cases.get(str(label), ())))
            if analysed.validations:
                goals.append(Goal(label, EMPTY, analysed.validations, None, None, named=False))
        else:
            python = analysed.providers.get(PyInfo)
            needed = union((), [analysed.validations, python.get("transitive_sources") if python else EMPTY])
            goals.append(Goal(label, analysed.files, needed, analysed.invocation, test, named))
    wrapper = _wrapper(request.wrapper, request.folder, analyser) if request.wrapper else None
    coverage = _coverage_library(request.branch_coverage) if request.coverage else None
    return Plan(analyser.default.workspace_name, goals, tests, skipped, broken, wrapper, coverage)


def _test(rule: Rule, analysed: AnalysedTarget, named: bool) -> Test:
    assert analysed.invocation
    tags = (*rule.tags, "local") if rule.get("local") else rule.tags
    if execution := analysed.providers.get(ExecutionInfo):
        tags = (*tags, *execution.get("requirements"))
    size, timeout, flaky = rule.get("size"), rule.get("timeout"), rule.get("flaky")
    shards, in_project = analysed.shard_count, isinstance(rule.package.repository, ProjectRepository)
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
        seconds=rule.get("_seconds") if in_project else None,
        in_project=in_project,
    )


def _wrapper(text: str, folder: str, analyser: Analyser) -> Invocation:
    pattern = parse_pattern(text, analyser.loader, folder)
    label = Label(pattern.package, pattern.name)
    try:
        invocation = analyser.analyse(label).invocation
    except Unsupported as unsupported:
        raise unsupported.as_error() from None
    if invocation is None:
        raise BuildError(f"--run_under names {label}, which is not a program")
    return invocation


def _coverage_library(branches: bool) -> Runfiles:
    """minibuild's own coverage.py, as inputs like any others: they are in the key, and go wherever the test does."""
    spec = find_spec("coverage")
    if spec is None or not spec.submodule_search_locations:
        raise BuildError("the package coverage is missing", hint="install minibuild again")
    [folder] = spec.submodule_search_locations
    owner = Label(PackageId(COVERAGE_LIBRARY, ""), "coverage")
    names = sorted(name for name in os.listdir(folder) if name.endswith((".py", ".so")))
    files = [File(owner, f"coverage/{name}", "", "", Source(f"{folder}/{name}")) for name in names]
    files += [File(owner, "measure_branches", "", "", Text(""))] if branches else []
    return Runfiles(root_symlinks=Depset([Placement(file.runfiles_path, file) for file in files]))
