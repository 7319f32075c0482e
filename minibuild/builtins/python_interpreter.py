"""The interpreter that minibuild chose, as a target for commands and rules that start Python themselves."""

from __future__ import annotations

from minibuild.actions.artifacts import Executable, Runfiles, Text
from minibuild.actions.installations import Venv
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget
from minibuild.builtins.pip.versions import ASSUMED_VERSION
from minibuild.builtins.python import wanted_runtime
from minibuild.builtins.python_info import PyRuntimeInfo
from minibuild.loading.attributes import STRING, Attribute
from minibuild.loading.opaque import Opaque
from minibuild.loading.rule_class import RuleClass
from minibuild.python.stub import interpreter_script
from minibuild.starlark import Depset, Struct

_OF_BAZELS_LAUNCHER = ("bootstrap_template", "site_init_template", "stage2_bootstrap_template", "zip_main_template")


def _interpreter(context: RuleContext) -> AnalysedTarget:
    runtime = wanted_runtime(context, ())
    script = context.declare_file(f"_{context.label.name}/python3")
    context.produce(script, Text(interpreter_script(script.runfiles_path), executable=True))
    files = Depset([script, context.declare_file(f"_{context.label.name}/python3.venv", Venv(runtime))])
    script.companions = runfiles = Runfiles(files)
    major, minor, *micro = map(int, (runtime.python or ASSUMED_VERSION).split("."))
    version: dict[str, object] = {
        "major": major,
        "minor": minor,
        "micro": next(iter(micro), None),
        "releaselevel": None,
        "serial": None,
    }
    program = Executable(script, runfiles)
    info = PyRuntimeInfo(
        interpreter=script,
        interpreter_files_to_run=program,
        interpreter_path=None,
        files=files,
        interpreter_version_info=Struct(version),
        python_version="PY3",
        implementation_name="cpython",
        pyc_tag=f"cpython-{major}{minor}",
        abi_flags="",
        stub_shebang="#!/usr/bin/env python3",
        coverage_tool=None,
        coverage_files=Depset(),
        **{name: Opaque(f"PyRuntimeInfo.{name}") for name in _OF_BAZELS_LAUNCHER},
    )
    return AnalysedTarget(context.rule, Depset([script]), runfiles, program, {PyRuntimeInfo: info})


RULES = (RuleClass("py_interpreter", _interpreter, {"python_version": Attribute(STRING)}, executable=True),)
