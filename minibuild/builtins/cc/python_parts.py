"""The folders that an extension is compiled against. Each is a link, which execution points at what the test uses."""

from __future__ import annotations

from minibuild.actions.installations import Development, Installation, Member, Packages, WantedRuntime
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget
from minibuild.builtins.cc import pybind11
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.builtins.pip.rules import requested_version
from minibuild.loading.attributes import STRING, Attribute
from minibuild.loading.rule_class import RuleClass
from minibuild.starlark import Depset


def _folder(context: RuleContext) -> AnalysedTarget:
    loader, part = context.environment.loader, context.attr("part")
    # A program's version of Python reaches all beneath it through the configuration.
    runtime = WantedRuntime(not hubs_of(loader).in_root, requested_version(context.environment))
    origin: Installation = Development(runtime, part)
    if part == "pybind11":
        origin = Member(Packages((loader.shared(pybind11.wheel),), runtime), "pybind11/include")
    return AnalysedTarget(context.rule, Depset([context.declare_file(context.label.name, origin, is_directory=True)]))


_PART = Attribute(STRING, mandatory=True, values=("headers", "library", "pybind11"))

RULES = (RuleClass("py_cc_folder", _folder, {"part": _PART}),)
