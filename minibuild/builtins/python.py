"""py_library, py_binary and py_test."""

from __future__ import annotations

import json
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from minibuild.actions.artifacts import Executable, File, Placement, Runfiles, Text
from minibuild.actions.depsets import union
from minibuild.actions.installations import Requirement, Venv, WantedRuntime
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, OutputGroupInfo, PyInfo, RunEnvironmentInfo
from minibuild.analysis.repo_mapping import RepoMappings
from minibuild.builtins.cc.info import CcInfo
from minibuild.builtins.cc.python_parts import fitting_extensions
from minibuild.builtins.general import DATA, ENVIRONMENT, run_environment
from minibuild.builtins.pip.attributes import checked_version
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.builtins.pip.rules import requested_version, version_transition
from minibuild.builtins.prebuilt.stand_ins import prebuilt_wheels
from minibuild.builtins.python_info import (
    RUNTIME_OF_A_PROGRAM,
    PyExecutableInfo,
    PyRuntimeInfo,
    executable_info,
    output_groups,
    py_info,
)
from minibuild.builtins.python_settings import creates_init_files, given_flags, warn_of_bytecode_only
from minibuild.cache.digest import hash_value
from minibuild.errors import BuildError
from minibuild.loading import attributes as types
from minibuild.loading.attributes import Attribute
from minibuild.loading.labels import Label
from minibuild.loading.rule_class import RuleClass
from minibuild.python.stub import program_file, stub_script
from minibuild.starlark import Depset

_SOURCE_ENDINGS = (".py", ".py3")


class Start(NamedTuple):
    """How a program starts, which is where rule sets differ."""

    main: File | None
    """With neither this nor a `main_module`, the program is the interpreter."""
    main_folder: str
    """When the folder of `main` is an import root, as `program_file` spells it."""
    variables: Mapping[str, str] = {}
    system_packages: bool = False


def library(context: RuleContext, more_sources: Sequence[File] = ()) -> AnalysedTarget:
    warn_of_bytecode_only(context)
    sources = Depset([*context.files("srcs"), *more_sources])
    rules = [each for each in context.targets("srcs") if each.context]
    # What [replace] puts in the place of a source has no file of its own, and counts as a dependency.
    replaced = [each for each in context.targets("srcs") if PyInfo in each.providers and not each.files.to_list()]
    deps = context.targets("deps") + replaced
    info = py_info(context, sources, _import_roots(context), deps)
    runfiles = context.runfiles(sources.direct, [*deps, *rules], context.targets("data"))
    providers = {PyInfo: info, OutputGroupInfo: output_groups(info, context.rule.rule_class.executable)}
    return AnalysedTarget(context.rule, sources, runfiles, providers=providers)


def _program(context: RuleContext) -> AnalysedTarget:
    result = library(context)
    main = None if context.attr("main_module") else main_among(context, result.files.to_list())
    is_unsafe = context.attr("env").get("PYTHONSAFEPATH") == ""
    return program(context, result, Start(main, "always" if is_unsafe else "before 3.11"))


def program(context: RuleContext, result: AnalysedTarget, start: Start) -> AnalysedTarget:
    """Makes a program of what `library` returned."""
    sources, main, module = result.files.to_list(), start.main, context.attr("main_module") or None
    venv, options = venv_link(context.label), context.attr("interpreter_args")
    if toolchains := context.toolchain_targets():  # So that $(PYTHON3_ROOTPATH) leads somewhere.
        result.runfiles = result.runfiles.merge_all([toolchain.runfiles for toolchain in toolchains])
    roots, requirements = _split_imports(context, result.providers[PyInfo].get("imports"))
    wheels = context.environment.shared(prebuilt_wheels)
    overlays = wheels.overlays(result.runfiles) if wheels else None
    requirements = tuple(dict.fromkeys((*requirements, *overlays.requirements))) if overlays else requirements
    runtime = wanted_runtime(context, requirements)
    runtime = runtime._replace(own_packages=runtime.own_packages or start.system_packages)
    runtime = fitting_extensions(context, runtime, result.runfiles)
    harness = context.rule.rule_class.test and context.configuration.test_harness
    description = program_file(
        venv,
        main=main.runfiles_path if main else None,
        main_module=module,
        roots=_search_path(context, roots, result.runfiles),
        workspace=context.environment.workspace_name,
        own_packages=runtime.own_packages,
        harness=harness,
        overlays=overlays.folders if overlays else (),
        aliases=context.configuration.prebuilt.aliases,
        other_sources=[f.runfiles_path for f in sources if harness and f is not main and f.extension == "py"],
        main_folder=start.main_folder,
        variables=start.variables,
    )
    name = context.label.name
    hubs = hubs_of(context.environment.loader)
    pytest = hubs.pinning("pytest", [each.hub for each in requirements]) if harness else None
    launch_files = [
        Placement(venv, context.declare_file(f"{name}.venv.link", Venv(runtime, requirements, pytest))),
        Placement(f"{venv}.json", context.declare_file(f"{name}.venv.json", Text(description))),
        *(overlays.files if overlays else ()),
    ]
    result.runfiles = replace(
        result.runfiles,
        root_symlinks=union(launch_files, [result.runfiles.root_symlinks]),
        implicit_init=creates_init_files(context),
    )
    has_main = bool(main or module)
    stub = context.declare_file(name, Text(stub_script(venv, options, has_main), executable=True))
    stub.companions = Runfiles(root_symlinks=Depset(launch_files))
    result.files = Depset((stub, *sources))
    result.program = Executable(stub, result.runfiles, venv=venv if has_main and not options else None)
    result.providers[RunEnvironmentInfo] = run_environment(context)
    result.providers[PyRuntimeInfo] = RUNTIME_OF_A_PROGRAM
    result.providers[PyExecutableInfo] = executable_info(main, options, result.runfiles)
    return result


def venv_link(program: Label) -> str:
    """Returns where in its runfiles a program has the link to its virtual environment."""
    return f"_venvs/{posixpath.basename(program.name)}-{hash_value(str(program))[:8]}"


def imports_of(target: AnalysedTarget) -> Iterator[tuple[list[str], Venv]]:
    """Yields the import roots and the environment of each program in a target, or those that a library adds."""
    placed = {each.path: each.target_file.origin for each in target.runfiles.root_symlinks.to_list()}
    for path, origin in placed.items():
        if isinstance(origin, Venv) and isinstance(description := placed.get(f"{path}.json"), Text):
            yield json.loads(description.content)["roots"], origin
    if (context := target.context) and PyInfo in target.providers and not target.program:
        roots, requirements = _split_imports(context, target.providers[PyInfo].get("imports"))
        runtime = WantedRuntime(not _is_locked(context, requirements), requested_version(context.environment))
        yield _search_path(context, roots, target.runfiles), Venv(runtime, requirements)


def _is_locked(context: RuleContext, requirements: Sequence[Requirement]) -> bool:
    return bool(hubs_of(context.environment.loader).in_root) or any(each.hub.resolved for each in requirements)


def _split_imports(context: RuleContext, imports: Depset[str]) -> tuple[list[str], tuple[Requirement, ...]]:
    """Tells the folders of the runfiles from the distributions of hubs."""
    hubs = hubs_of(context.environment.loader)
    behind = {root: hubs.behind(root) for root in imports.to_list()}
    return [root for root, found in behind.items() if not found], tuple(filter(None, behind.values()))


def wanted_runtime(context: RuleContext, requirements: Sequence[Requirement]) -> WantedRuntime:
    version = context.attr("python_version")
    if version == "PY2":
        raise BuildError("Python 2 is not supported", hint='remove python_version = "PY2"')
    locked = _is_locked(context, requirements)
    return WantedRuntime(
        not locked, requested_version(context.environment) if version in ("", "PY3") else checked_version(version)
    )


def _import_roots(context: RuleContext) -> list[str]:
    """Returns the `imports` of a target, relative to the root of the runfiles."""
    roots = []
    for entry in context.attr("imports"):
        if entry.startswith("/"):
            warning = f"in attribute 'imports' of {context.label}: ignoring the absolute path '{entry}'"
            context.environment.loader.messages.warn(context.rule.location, warning)
            continue
        repository = context.label.repo_name or context.environment.workspace_name
        root = posixpath.normpath(posixpath.join(repository, context.label.package, entry))
        if root.startswith("../") or root == "..":
            hint = "write a path that is relative to the package, and stays in the workspace"
            raise BuildError(f"in attribute 'imports': '{entry}' leads out of the runfiles", hint=hint)
        roots.append(root)
    return roots


def _search_path(context: RuleContext, roots: Sequence[str], runfiles: Runfiles) -> list[str]:
    environment = context.environment
    repositories = sorted(environment.shared(RepoMappings).repositories_in(runfiles.files))
    flag = "experimental_python_import_all_repositories"
    if flag in environment.shared(given_flags) or context.configuration.flag(flag)[-1:] == ("false",):
        repositories = []
    path = [*roots, environment.workspace_name, *repositories]
    # Bazel gives a module's folder a name that cannot be imported. Ours can be, and must not hide a package in it.
    return list(dict.fromkeys([*path, ""] if environment.loader.workspace.uses_modules else ["", *path]))


def main_among(context: RuleContext, sources: Sequence[File]) -> File:
    label = context.attr("main")
    if label in context.labels("srcs") and len(named := context.dependencies[label].files.to_list()) == 1:
        return named[0]
    name = label.name if label else f"{context.label.name}.py"
    found = [file for file in sources if f"/{file.short_path}".endswith(f"/{name}")]
    if len(found) == 1:
        return found[0]
    if found:
        raise BuildError(f"the main file '{name}' could be {found[0].short_path} or {found[1].short_path}")
    hint = "add it to srcs" if label else 'add it to srcs, or name another file with main = "..."'
    raise BuildError(f"the main file '{name}' is not among srcs", hint=hint)


_LIBRARY = {
    "srcs": Attribute(types.LABEL_LIST, allow_files=_SOURCE_ENDINGS),
    "deps": Attribute(types.LABEL_LIST, providers=((PyInfo,), (CcInfo,))),
    "data": DATA,
    "imports": Attribute(types.STRING_LIST),
    "srcs_version": Attribute(types.STRING),
    "strict_deps": Attribute(types.BOOL),
    "precompile": Attribute(types.STRING, "inherit"),
    "precompile_source_retention": Attribute(types.STRING, "inherit"),
    # These steer type checkers, Bazel's own bytecode and the layout of its environments, none of which a test sees.
    **dict.fromkeys(("pyi_deps", "pyi_srcs"), Attribute(types.LABEL_LIST, allow_files=True, analysed=False)),
    "namespace_package_files": Attribute(types.REFERENCE_LIST),
    **dict.fromkeys(
        (
            "experimental_venvs_site_packages",
            "precompile_invalidation_mode",
            "precompile_optimize_level",
        ),
        Attribute(types.ANY),
    ),
}
_PROGRAM = {
    **_LIBRARY,
    **ENVIRONMENT,
    "main": Attribute(types.REFERENCE),
    "main_module": Attribute(types.STRING),
    "python_version": Attribute(types.STRING),
    "legacy_create_init": Attribute(types.TRISTATE, -1),
    "interpreter_args": Attribute(types.STRING_LIST),
    "config_settings": Attribute(types.REFERENCE_KEYED_STRING_DICT),
    **dict.fromkeys(("pyc_collection", "stamp"), Attribute(types.ANY)),
}

RULES = (
    RuleClass("py_library", library, _LIBRARY),
    RuleClass("py_binary", _program, _PROGRAM, executable=True, transition=version_transition),
    RuleClass("py_test", _program, _PROGRAM, test=True, transition=version_transition),
)
