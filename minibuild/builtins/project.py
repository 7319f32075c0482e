"""The rules of a project without BUILD files: its snapshot, and a py_test that has pytest collect one file of it."""

from __future__ import annotations

from dataclasses import replace
from pathlib import PurePath

from minibuild.actions.artifacts import (
    EmptyFolder,
    Executable,
    File,
    Origin,
    Placement,
    Runfiles,
    Source,
    Symlink,
    Text,
)
from minibuild.actions.depsets import union
from minibuild.actions.installations import Venv, WantedRuntime
from minibuild.analysis.context import RuleContext
from minibuild.analysis.providers import AnalysedTarget, RunEnvironmentInfo
from minibuild.builtins.general import DATA, ENVIRONMENT, run_environment
from minibuild.builtins.python import venv_link
from minibuild.loading.attributes import ANY, Attribute
from minibuild.loading.labels import MAIN, Label, PackageId
from minibuild.loading.project.repository import ProjectRules, PytestScope
from minibuild.loading.project.snapshot import Snapshot
from minibuild.loading.rule_class import RuleClass
from minibuild.python.stub import program_file, stub_script
from minibuild.starlark import Depset


def _files(context: RuleContext) -> AnalysedTarget:
    snapshot: Snapshot = context.attr("_snapshot")
    loader, workspace_name = context.environment.loader, context.environment.workspace_name
    sources = {path: Source(loader.workspace.main.absolute(path)) for path in snapshot.files}
    generated = loader.generated_files()
    sources |= {path: Source(place) for path, place in generated.items()}
    with loader.dependencies.scope(context.label):
        for source in sources.values():
            loader.dependencies.add(source.absolute_path)
    filled = {str(folder) for path in generated for folder in PurePath(path).parents}
    origins: dict[str, Origin] = {
        **sources,
        **{path: Symlink(target) for path, target in snapshot.links.items()},
        **dict.fromkeys(sorted({*snapshot.empty_folders} - filled), EmptyFolder()),
    }
    files = [
        File(Label(PackageId(MAIN, folder), name), path, "", workspace_name, origin)
        for path, origin in origins.items()
        for folder, _, name in [path.rpartition("/")]
    ]
    return AnalysedTarget(context.rule, Depset(()), Runfiles(Depset(files)))


def _test(context: RuleContext) -> AnalysedTarget:
    scope: PytestScope = context.attr("_scope")
    venv, workspace_name, name = venv_link(context.label), context.environment.workspace_name, context.label.name
    main = scope.file and f"{workspace_name}/{scope.file}"
    # As under `pytest`, the path has only what the environment and pytest's own rules put there.
    description = program_file(venv, main, None, (), workspace_name, True, True, pytest=scope._asdict())
    stub = context.declare_file(name, Text(stub_script(venv), executable=True))
    stub.runfiles_path = f"{venv}.start"  # A test that lists its folder finds nothing of ours there.
    own = [
        Placement(venv, context.declare_file(f"{name}.venv", Venv(WantedRuntime(own_packages=True)))),
        Placement(f"{venv}.json", context.declare_file(f"{name}.venv.json", Text(description))),
    ]
    runfiles = context.runfiles((), context.targets("data"), ())
    runfiles = replace(runfiles, root_symlinks=union(own, [runfiles.root_symlinks]))
    result = AnalysedTarget(context.rule, Depset((stub, *context.files("srcs"))), runfiles)
    result.program = Executable(stub, runfiles, venv)
    result.providers[RunEnvironmentInfo] = run_environment(context)
    return result


_PRIVATE = Attribute(ANY)
RULES = ProjectRules(
    RuleClass("project_files", _files, {"_snapshot": _PRIVATE}),
    RuleClass(
        "py_test",
        _test,
        {"srcs": DATA, "data": DATA, **ENVIRONMENT, "_scope": _PRIVATE, "_seconds": _PRIVATE},
        test=True,
    ),
)
