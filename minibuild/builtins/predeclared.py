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
    python_interpreter,
    shell,
    toolchains,
)
from minibuild.builtins.cc import current as cc_current
from minibuild.builtins.cc import pybind11, python_parts
from minibuild.builtins.cc import rules as cc_rules
from minibuild.builtins.cc.common import cc_common, find_cc_toolchain
from minibuild.builtins.cc.info import CcInfo
from minibuild.builtins.python_info import PyExecutableInfo, PyRuntimeInfo
from minibuild.loading.calls import declare_builtin
from minibuild.loading.loader import Builtins, Loader
from minibuild.starlark import Namespace


def _bzl_globals(loader: Loader) -> dict[str, object]:
    # What the bundled rule sets need and Starlark cannot do.
    own = {
        "ProtoInfo": protos.ProtoInfo,
        "aspect": aspect_python.RULES,
        "PyExecutableInfo": PyExecutableInfo,
        "PyRuntimeInfo": PyRuntimeInfo,
        "compiler_flag": cc_current.COMPILER_FLAG,
        "find_cc_toolchain": find_cc_toolchain,
        "declare": declare_builtin,
        "host_cpu": HOST_CPU,
        "host_os": HOST_OS,
    }
    return {
        **rule_globals(loader),
        "CcInfo": CcInfo,
        "cc_common": cc_common,
        "PyRuntimeInfo": PyRuntimeInfo,
        "ProtoInfo": protos.ProtoInfo,
        "minibuild": Namespace("minibuild", own),
    }


BUILTINS = Builtins(
    rules={
        rule.name: rule
        for module in (
            cc_current,
            cc_rules,
            conditions,
            foreign,
            general,
            genrule,
            pip,
            protos,
            python,
            python_interpreter,
            python_parts,
            shell,
            toolchains,
        )
        for rule in module.RULES
    },
    bzl_globals=_bzl_globals,
    generate=lambda loader, name: pip.generate(loader, name) or pybind11.generate(loader, name),
    replaces=pybind11.wheel_replaces,
    bind=general.BIND,
    project=project.RULES,
)
