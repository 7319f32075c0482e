"""The providers of the Python rules: what rules in Starlark learn of a library or a program."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from minibuild.actions.artifacts import File, Runfiles
from minibuild.actions.depsets import EMPTY, union
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, Info, OutputGroupInfo, Provider, PyInfo
from minibuild.errors import BuildError
from minibuild.loading.opaque import Opaque
from minibuild.starlark import Depset

PyExecutableInfo = Provider("PyExecutableInfo", None)
PyRuntimeInfo = Provider("PyRuntimeInfo", None)

RUNTIME_OF_A_PROGRAM = PyRuntimeInfo(
    python_version="PY3",
    **{
        name: Opaque(
            f"PyRuntimeInfo.{name} of a program", advice='read ctx.toolchains["@rules_python//python:toolchain_type"]'
        )
        for name in ("files", "interpreter", "interpreter_path", "interpreter_version_info", "stub_shebang")
    },
)
"""A program's interpreter is no file among its runfiles, so a rule that would pack or start it must be skipped."""

_BLANK = PyInfo().values
_ZIP_FILE = Opaque("python_zip_file", reason="minibuild does not pack Python programs into zip files")
_OF_BAZELS_LAUNCHER = {
    name: Opaque(f"PyExecutableInfo.{name}")
    for name in (
        *("build_data_file", "interpreter_path", "stage2_bootstrap", "venv_app_symlinks"),
        *("venv_interpreter_runfiles", "venv_interpreter_symlinks", "venv_python_exe"),
    )
}


def py_info(context: RuleContext, sources: Depset[File], roots: Sequence[str], deps: Sequence[AnalysedTarget]) -> Info:
    infos = [dep.providers[PyInfo].values for dep in deps if PyInfo in dep.providers]

    def inherited(name: str) -> list[Any]:
        return [info[name] for info in infos]

    everything = union(sources.direct, inherited("transitive_sources"))
    originals = inherited("transitive_original_sources")
    own_stubs, stubs_of_deps = _type_stubs(context)
    fields = {
        "transitive_sources": everything,
        "imports": union(roots, inherited("imports")),
        "direct_original_sources": sources,
        "transitive_original_sources": (
            everything if _are_same(originals, inherited("transitive_sources")) else _joined([sources, *originals])
        ),
        "direct_pyi_files": own_stubs,
        "transitive_pyi_files": _joined([own_stubs, stubs_of_deps, *inherited("transitive_pyi_files")]),
        "uses_shared_libraries": any(value is True for value in inherited("uses_shared_libraries")),
    }
    return PyInfo.instance(_BLANK | fields)


def output_groups(info: Info, is_program: bool) -> Info:
    sources = info.get("transitive_sources")
    groups = dict.fromkeys(("compilation_outputs", "compilation_prerequisites_INTERNAL_"), sources)
    return OutputGroupInfo.instance(groups | {"python_zip_file": _ZIP_FILE} if is_program else groups)


def executable_info(main: File | None, options: Sequence[str], runfiles: Runfiles) -> Info:
    known = {
        "main": main,
        "interpreter_args": tuple(options),
        "app_runfiles": runfiles,
        "runfiles_without_exe": runfiles,
    }
    return PyExecutableInfo.instance({**_OF_BAZELS_LAUNCHER, **known})


def _type_stubs(context: RuleContext) -> tuple[Depset[File] | Opaque, Depset[File] | Opaque]:
    """Returns the files of pyi_srcs and of pyi_deps. No test sees them, so a fault there stops only who reads them."""
    if not context.attr("pyi_srcs") and not context.attr("pyi_deps"):
        return EMPTY, EMPTY
    environment = context.environment
    try:
        with environment.loader.dependencies.scope(context.label):
            own, deps = (list(map(environment.analyse, context.attr(name))) for name in ("pyi_srcs", "pyi_deps"))
    except BuildError as error:
        unknown = Opaque(f"the .pyi files of {context.label}", reason=error.message)
        return unknown, unknown
    infos = [dep.providers[PyInfo] for dep in deps if PyInfo in dep.providers]
    theirs = [info.get(name) for info in infos for name in ("transitive_sources", "transitive_pyi_files")]
    return union((), [target.files for target in own]), _joined(theirs)


def _joined(parts: Sequence[Any]) -> Depset[File] | Opaque:
    unknown = [part for part in parts if isinstance(part, Opaque)]
    return unknown[0] if unknown else union((), parts)


def _are_same(one: Sequence[object], other: Sequence[object]) -> bool:
    return all(a is b for a, b in zip(one, other, strict=True))
