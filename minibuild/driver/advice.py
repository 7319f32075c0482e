"""Says why a test may have failed here and not under a bare pytest: it lacks a dep, a file, the network or input."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from minibuild.actions.plan import Test
from minibuild.driver.environment import CommandEnvironment
from minibuild.execution.requirements import requirements_of_test
from minibuild.execution.results import Attempt
from minibuild.loading.project.repository import ProjectRepository
from minibuild.report import logs

_LOG_BYTES = 1 << 20
_NETWORK_ERRORS = re.compile(
    r"Network is unreachable|Temporary failure in name resolution|Name or service not known|Could not resolve host"
)


def advise(test: Test, attempt: Attempt, workspace_name: str, command: CommandEnvironment) -> Iterator[str]:
    log, modules = logs.excerpt(attempt.log, _LOG_BYTES), attempt.case_report.missing_modules
    main = command.loader.workspace.main
    sources = [file.short_path for file in test.files.to_list() if file.is_source]
    file = next(iter(sources), "**")
    if isinstance(main, ProjectRepository):
        yield from _on_missing_files(main, log, modules, file)
    elif modules:
        from minibuild.check.failed_imports import FailedImports

        yield from FailedImports(test, workspace_name, command.loader).advise(attempt.case_report)
    if "BdbQuit" in log:
        yield "it reached a breakpoint and had no terminal: run it with --debug to stop there"
    if _NETWORK_ERRORS.search(log) and not command.machine.network_for(requirements_of_test(test.tags)):
        place = f"under {_table(file)}" if test.in_project else f"to {test.label}"
        yield f'its sandbox has no network: add tags = ["requires-network"] {place}'


def _table(test_file: str) -> str:
    return f'[tool.minibuild.tests."{test_file}"] in pyproject.toml'


def _on_missing_files(project: ProjectRepository, log: str, modules: Sequence[str], test_file: str) -> Iterator[str]:
    snapshot, words = project.snapshot, set(re.findall(r"[\w.+@-]+", log))
    stems = {part for module in modules for part in module.split(".")}
    for path in (*snapshot.left_out, ".git/"):
        name = (bare := path.removesuffix("/")).rpartition("/")[2]
        # A folder's name, such as `build`, may be any word of the log, unless it stands as a path.
        as_path = name in words and re.search(rf"""[/'"]{re.escape(name)}[/'"]|\b{re.escape(name)}/""", log)
        is_named = as_path or name.removesuffix(".py") in stems or (path == ".git/" and "not a git repository" in log)
        if is_named and project.sources.kind(project.absolute(bare)) and not project.adds(bare, test_file):
            why = "tests see neither git's own files, nor what it ignores, nor linked folders outside the project"
            yield f"the checkout has {path}, but {why}"
            yield f'to give it to this test, add data = ["{bare}"] under {_table(test_file)}'
            return
    for folder in ("", "src/"):
        for top in (module for module in modules if "." not in module):
            if any(file == f"{folder}{top}.py" or file.startswith(f"{folder}{top}/") for file in snapshot.files):
                setting = f'pythonpath = ["{folder.removesuffix("/") or "."}"]'
                yield f"{top} is not on the path: run `pip install -e .`, or add {setting} to pytest's configuration"
                return
