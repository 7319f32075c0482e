"""The interpreter of a project without BUILD files: the user's environment, or else one that minibuild makes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from minibuild.cache.layout import Cache
from minibuild.execution.events import Emit, Notice, Severity
from minibuild.python.downloads import PythonDownloads
from minibuild.python.interpreter import Interpreter, find_interpreter, is_version, users_environment
from minibuild.python.project.base_python import BasePython
from minibuild.python.project.environment import ProjectEnvironment, ProjectEnvironments, declares_packages


def project_interpreter(
    requested: str | None,
    root: str,
    list_files: Callable[[], Sequence[str]],
    cache: Cache,
    environ: Mapping[str, str],
    downloads: PythonDownloads,
    emit: Emit,
) -> tuple[Interpreter, ProjectEnvironment | None]:
    """A requested version says only what the environment is made from. Any other request is used as it is."""

    def warn(text: str) -> None:
        emit(Notice(Severity.WARNING, text))

    is_supplied = (requested and not is_version(requested)) or users_environment(root, environ)
    if is_supplied or not declares_packages(root, cache):
        return find_interpreter(requested, root, environ, cache.memos, downloads), None
    if requested:
        base = find_interpreter(requested, root, environ, cache.memos, downloads)
    else:
        base = BasePython(root, environ, cache.memos, downloads, warn).choose()
    environments = ProjectEnvironments(root, list_files(), base, cache, environ)
    made = environments.ensure(lambda text: emit(Notice(Severity.INFO, text)))
    for warning in made.warnings:
        warn(warning)
    found = find_interpreter(made.venv, root, environ, cache.memos)
    return found._replace(origin="an environment made for the project", project_copy=made.source), made
