"""Finds what some targets can import, builds what is generated of that, and points editors at it."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from minibuild.actions.artifacts import File, Source
from minibuild.actions.depsets import EMPTY
from minibuild.actions.installations import Hub, Installation, Requirement, Venv, WantedRuntime
from minibuild.actions.plan import Goal, Plan
from minibuild.analysis.analyser import Analyser
from minibuild.analysis.providers import PyInfo
from minibuild.analysis.selection import Selected
from minibuild.builtins.python import imports_of
from minibuild.cache import files
from minibuild.driver import pipeline
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.selection import select
from minibuild.errors import BuildError
from minibuild.execution.host.venvs import BuiltVenv
from minibuild.execution.results import Summary
from minibuild.ide.environment import lay_out_roots, make_plain_venv
from minibuild.ide.tools import ImportSetup, ToolSettings
from minibuild.loading.labels import Label
from minibuild.loading.project.pytest_config import read_pytest_config
from minibuild.loading.project.repository import ProjectRepository
from minibuild.loading.root import BIN_LINK
from minibuild.loading.unsupported import Unsupported
from minibuild.python.folders import contains
from minibuild.python.interpreter import Interpreter
from minibuild.report.summary import counted
from minibuild.starlark import Depset


class _Importable(NamedTuple):
    workspace_name: str
    roots: list[str]
    """As paths in runfiles."""
    venvs: list[Venv]
    modules: list[File]


def configure_tools(command: CommandEnvironment, tools: Collection[str]) -> Summary:
    root, cache = command.settings.root, command.cache
    importable = pipeline.analyse(command, partial(_importable, command, select(command)[0]))
    summary, places = _build(command, importable)
    if summary.interrupted or (summary.build_failed and not command.settings.execution.keep_going):
        return summary
    interpreter, venvs = _environments(command, importable.venvs)
    roots = [*importable.roots, *(f"{importable.workspace_name}/{each}" for each in _implied_roots(command, venvs))]

    folder = f"{f'{root}/{BIN_LINK}' if os.path.islink(f'{root}/{BIN_LINK}') else cache.bin}/_ide"
    key = cache.workspace_key("entries added to the settings of editors", 1)
    with files.locked(f"{cache.output_base}/ide.lock"):
        files.remove(folder)
        make_plain_venv(f"{folder}/venv", interpreter, venvs)
        folders = lay_out_roots(roots, places, importable.workspace_name, root, f"{folder}/roots")
        has_build_files = not command.settings.machine.is_project
        setup = ImportSetup([_shown(each, root) for each in folders], _shown(f"{folder}/venv", root), has_build_files)
        settings = ToolSettings(root, setup, cache.memos.read_json(key) or {}, partial(command.notices.warn, None))
        changed = settings.write(tools)
        cache.memos.write_json(key, settings.added)
    outcome = f"Wrote {', '.join(changed)}" if changed else "No settings had to change"
    command.notices.inform(f"{outcome}: {counted(len(setup.roots), 'import root')}, and the packages in {setup.venv}")
    if changed:
        command.notices.inform("These settings lead into minibuild-bin, so each clone must run `minibuild ide` too.")
    return summary


def _importable(command: CommandEnvironment, selected: Sequence[Selected], analyser: Analyser) -> _Importable:
    roots: list[str] = []
    venvs: list[Venv] = []
    runfiles, sources = [], []
    for each in selected:
        try:
            target = analyser.analyse(each.target.label)
        except BuildError as error:
            if each.named or not isinstance(error, Unsupported):
                command.notices.error(error.as_error() if isinstance(error, Unsupported) else error)
            continue
        for own_roots, venv in imports_of(target):
            roots += own_roots
            venvs.append(venv)
            runfiles.append(target.runfiles.files)
        if python := target.providers.get(PyInfo):
            sources.append(python.get("transitive_sources"))
    if not venvs:
        raise BuildError("the patterns match no Python target", hint="name a py_library, py_binary or py_test")
    modules = [file for file in Depset((), runfiles).to_list() if file.extension in ("py", "pyi")]
    modules = list(dict.fromkeys([*modules, *Depset((), sources).to_list()]))
    modules = [file for file in modules if not isinstance(file.origin, Installation)]
    return _Importable(analyser.default.workspace_name, list(dict.fromkeys(roots)), venvs, modules)


def _build(command: CommandEnvironment, importable: _Importable) -> tuple[Summary, dict[str, str]]:
    """Also returns where each module lies, by its path in runfiles."""
    places: dict[str, str] = {}
    generated: dict[Label, list[File]] = defaultdict(list)
    for file in importable.modules:
        if isinstance(file.origin, Source):
            places[file.runfiles_path] = file.origin.absolute_path
        else:
            generated[file.owner].append(file)
    goals = [Goal(owner, Depset(outputs), EMPTY, None, None, named=True) for owner, outputs in generated.items()]
    summary = pipeline.execute(command, Plan(importable.workspace_name, goals)).summary
    for owner, outputs in generated.items():
        built = (summary.built or {}).get(str(owner), ())
        places.update(zip((file.runfiles_path for file in outputs), built, strict=False))
    return summary._replace(build_failed=summary.build_failed or bool(command.notices.errors)), places


def _environments(command: CommandEnvironment, wanted: Sequence[Venv]) -> tuple[Interpreter, list[BuiltVenv]]:
    """A tool takes one interpreter, so it gets the one that most targets use, with a venv for each of their hubs."""
    machine = command.machine
    pythons = {venv: machine.pythons.serving(venv.runtime) for venv in wanted}
    (python, _), *others = Counter(map(pythons.__getitem__, wanted)).most_common()
    if others:
        problem = f"the targets use {len(others) + 1} interpreters, and tools get only the packages of"
        command.notices.warn(None, f"{problem} {python.interpreter.executable}\n  name the targets of one")
    by_hub: dict[tuple[WantedRuntime, Hub], dict[Requirement, None]] = defaultdict(dict)
    bare: dict[Venv, None] = {}
    for venv in (venv for venv in pythons if pythons[venv] is python):
        bare[Venv(venv.runtime, (), venv.pytest)] = None
        for requirement in venv.requirements:
            by_hub[venv.runtime._replace(own_packages=False), requirement.hub][requirement] = None
    merged = [Venv(runtime, tuple(requirements)) for (runtime, _), requirements in by_hub.items()]
    built = [machine.venvs.build(venv)._replace(fallback_pytest=None) for venv in merged]
    return python.interpreter, built + [machine.venvs.build(venv) for venv in bare]


def _implied_roots(command: CommandEnvironment, venvs: Sequence[BuiltVenv]) -> Iterator[str]:
    """Yields the workspace's folders that no target names, relative to its root."""
    if isinstance(main := command.loader.workspace.main, ProjectRepository):
        yield from (*read_pytest_config(main).pythonpath, "")
    for venv in venvs:
        yield from venv.editable_roots


def _shown(path: str, root: str) -> str:
    return os.path.relpath(path, root) if contains(root, path) else path
