"""The interpreter of a project without BUILD files: the user's environment, or else one that minibuild makes."""

from __future__ import annotations

from collections.abc import Mapping

from minibuild.cache.layout import Cache
from minibuild.execution.events import Emit, Notice, Severity
from minibuild.loading.sources import FileTable, Sources
from minibuild.python.downloads import PythonDownloads
from minibuild.python.interpreter import Interpreter, find_interpreter, is_version, users_environment
from minibuild.python.project.base_python import BasePython
from minibuild.python.project.environment import ProjectEnvironment, ProjectEnvironments, declares_packages


def needs_environment(requested: str | None, root: str, cache: Cache, environ: Mapping[str, str]) -> bool:
    """A requested version says only what the environment is made from. Any other request is used as it is."""
    is_supplied = (requested and not is_version(requested)) or users_environment(root, environ)
    return not is_supplied and declares_packages(root, cache)


def project_interpreter(
    requested: str | None,
    root: str,
    cache: Cache,
    environ: Mapping[str, str],
    downloads: PythonDownloads,
    emit: Emit,
) -> tuple[Interpreter, ProjectEnvironment | None]:
    def warn(text: str) -> None:
        emit(Notice(Severity.WARNING, text))

    if not needs_environment(requested, root, cache, environ):
        return find_interpreter(requested, root, environ, cache.memos, downloads), None
    if requested:
        base = find_interpreter(requested, root, environ, cache.memos, downloads)
    else:
        base = BasePython(root, environ, cache.memos, downloads, warn).choose()
    environments = ProjectEnvironments(root, _files_of(root, cache, environ), base, cache, environ)
    made = environments.ensure(lambda text: emit(Notice(Severity.INFO, text)))
    for warning in made.warnings:
        warn(warning)
    found = find_interpreter(made.venv, root, environ, cache.memos)
    return found._replace(origin="an environment made for the project", project_copy=made.source), made


def _files_of(root: str, cache: Cache, environ: Mapping[str, str]) -> list[str]:
    """Lists the snapshot. While its folders are unchanged, that takes neither a walk nor git."""
    key = cache.workspace_key("project's files")
    table, listing = cache.memos.read_marshalled(key) or (None, [])
    if table is None or any(Sources().compare(FileTable(*table))):
        from minibuild.loading.project.snapshot import take_snapshot

        snapshot = take_snapshot(root, sources := Sources(), environ)
        listing = [*snapshot.files, *snapshot.links]
        cache.memos.write_marshalled(key, (tuple(sources.table()), listing))
    return listing
