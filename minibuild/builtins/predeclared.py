"""The built-in rules and functions, as BUILD and .bzl files see them."""

from __future__ import annotations

from minibuild.analysis.configuration import HOST_CPU, HOST_OS
from minibuild.analysis.starlark_rules.api import rule_globals
from minibuild.builtins import (
    aspect_python,
    conditions,
    foreign,
    general,
    genrule,
    pip,
    project,
    protos,
    python,
    shell,
    toolchains,
)
from minibuild.loading.calls import declare_builtin
from minibuild.loading.loader import Builtins, Loader
from minibuild.starlark import Namespace


def _bzl_globals(loader: Loader) -> dict[str, object]:
    # What the bundled rule sets need and Starlark cannot do.
    own = {"any_sources": aspect_python.RULES, "declare": declare_builtin, "host_cpu": HOST_CPU, "host_os": HOST_OS}
    return {**rule_globals(loader), "minibuild": Namespace("minibuild", own)}


BUILTINS = Builtins(
    rules={
        rule.name: rule
        for module in (conditions, foreign, general, genrule, pip, protos, python, shell, toolchains)
        for rule in module.RULES
    },
    bzl_globals=_bzl_globals,
    generate=pip.generate,
    bind=general.BIND,
    project=project.RULES,
)
