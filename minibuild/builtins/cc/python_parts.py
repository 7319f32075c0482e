"""The folders that an extension is compiled against. Each is a link, which execution points at what the test uses."""

from __future__ import annotations

from minibuild.actions.artifacts import Copy, Runfiles, Spawn
from minibuild.actions.installations import Development, Installation, Member, Packages, WantedRuntime
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget
from minibuild.builtins.cc import pybind11
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.builtins.pip.rules import requested_version
from minibuild.loading.attributes import STRING, Attribute
from minibuild.loading.rule_class import RuleClass
from minibuild.starlark import Depset


def fitting_extensions(context: RuleContext, runtime: WantedRuntime, runfiles: Runfiles) -> WantedRuntime:
    """Keeps a program on the interpreter that its extensions are compiled for, even where its version is lacking."""
    theirs = _runtime(context)
    if runtime.python is None or runtime.own_packages == theirs.own_packages:
        return runtime
    built = (file for file in runfiles.files.to_list() if isinstance(file.origin, Spawn | Copy))
    has_extension = any(file.extension == "so" for file in built)
    return runtime._replace(chosen_like=theirs.own_packages) if has_extension else runtime


def _runtime(context: RuleContext) -> WantedRuntime:
    """A program's version of Python reaches all beneath it through the configuration."""
    return WantedRuntime(not hubs_of(context.environment.loader).in_root, requested_version(context.environment))


def _folder(context: RuleContext) -> AnalysedTarget:
    loader, part, runtime = context.environment.loader, context.attr("part"), _runtime(context)
    origin: Installation = Development(runtime, part)
    if part == "pybind11":
        origin = Member(Packages((loader.shared(pybind11.wheel),), runtime), "pybind11/include")
    return AnalysedTarget(context.rule, Depset([context.declare_file(context.label.name, origin, is_directory=True)]))


_PART = Attribute(STRING, mandatory=True, values=("headers", "library", "pybind11"))

RULES = (RuleClass("py_cc_folder", _folder, {"part": _PART}),)
