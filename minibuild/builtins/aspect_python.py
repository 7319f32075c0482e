"""What aspect_rules_py's macros start from: the Python rules, with that rule set's own attributes and ways."""

from __future__ import annotations

import copy
import posixpath
from collections.abc import Callable, Sequence

from minibuild.actions.artifacts import File
from minibuild.actions.depsets import union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, Provider
from minibuild.builtins import python
from minibuild.builtins.general import DATA
from minibuild.errors import BuildError
from minibuild.loading.attributes import BOOL, LABEL, STRING, STRING_LIST, Attribute
from minibuild.loading.rule_class import RuleClass
from minibuild.starlark import Namespace

_VirtualInfo = Provider("VirtualInfo", ("virtual_deps", "resolved"))
"""The names that libraries leave to their users to supply, and those that have been supplied."""


def _library(context: RuleContext, more_sources: Sequence[File] = ()) -> AnalysedTarget:
    result = python.library(context, more_sources)
    infos = [dep.providers[_VirtualInfo] for dep in context.targets("deps") if _VirtualInfo in dep.providers]
    result.providers[_VirtualInfo] = _VirtualInfo.instance(
        {name: union(context.attr(name), [info.get(name) for info in infos]) for name in ("virtual_deps", "resolved")}
    )
    return result


def _program(context: RuleContext) -> AnalysedTarget:
    return _started_at(context, None if context.attr("main_module") else _main(context))


def _interpreter(context: RuleContext) -> AnalysedTarget:
    return _started_at(context, None)


def _started_at(context: RuleContext, main: File | None) -> AnalysedTarget:
    result = _library(context, [main] if main and main not in context.files("srcs") else ())
    virtual = result.providers[_VirtualInfo]
    if missing := sorted({*virtual.get("virtual_deps").to_list()} - {*virtual.get("resolved").to_list()}):
        hint = f'add resolutions = {{"{missing[0]}": "@pypi//{missing[0]}"}}, or another label'
        raise BuildError(f"nothing supplies its virtual deps: {', '.join(missing)}", hint=hint)
    if context.attr("package_collisions") == "error":
        problem = (
            'package_collisions = "error" is not checked: of two distributions with one file, the first by name wins'
        )
        context.environment.loader.messages.warn(None, problem)
    variables = {
        "BAZEL_TARGET": str(context.label).lstrip("@"),
        "BAZEL_TARGET_NAME": context.label.name,
        "BAZEL_WORKSPACE": context.environment.workspace_name,
        "VIRTUAL_ENV": "{venv}",
    }
    main_folder = "never" if context.attr("isolated") else "always"
    start = python.Start(main, main_folder, variables, context.attr("include_system_site_packages"))
    return python.program(context, result, start)


def _main(context: RuleContext) -> File:
    """`main` is the end of a path among the files of srcs, or else a label that need not be among them."""
    sources, label = context.files("srcs"), context.attr("main")
    name = label.name if label else f"{posixpath.basename(context.label.name)}.py"
    found = [file for file in sources if f"/{file.short_path}".endswith(f"/{name}")]
    if not label and len(alone := found or sources) == 1:
        return alone[0]
    if label and not found and label not in context.labels("srcs"):
        with context.environment.loader.dependencies.scope(context.label):
            named = context.environment.analyse(label).files.to_list()
        if len(named) == 1:
            return named[0]
    return python.main_among(context, sources)


_OWN = {
    "srcs": DATA,
    "dep_group": Attribute(STRING),
    "include_system_site_packages": Attribute(BOOL),
    "isolated": Attribute(BOOL, True),
    "main": Attribute(LABEL, allow_files=True, analysed=False),
    "package_collisions": Attribute(STRING, "warning", values=("error", "warning", "ignore")),
    "resolved": Attribute(STRING_LIST),
    "virtual_deps": Attribute(STRING_LIST),
}


def _variant(kind: str, implementation: Callable[[RuleContext], AnalysedTarget], variant: str) -> RuleClass:
    rule = copy.copy(next(rule for rule in python.RULES if rule.name == kind))
    rule.attributes = {**rule.attributes, **_OWN}
    rule.implementation, rule.variant = implementation, variant
    return rule


RULES = Namespace(
    "aspect",
    {
        "py_library": _variant("py_library", _library, "aspect"),
        "py_binary": _variant("py_binary", _program, "aspect"),
        "py_test": _variant("py_test", _program, "aspect"),
        "py_venv": _variant("py_binary", _interpreter, "interpreter"),
    },
)
