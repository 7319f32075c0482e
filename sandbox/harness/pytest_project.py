"""Runs one file of a project without BUILD files, as a `pytest` of the whole project would come upon it.

pytest gets the same arguments as then, and so applies its own configuration and conftest.py files. It is only kept
from looking at other files, each of which would become an input of this test. If minibuild asks for it, pytest does
import them, but their cases and their errors are dropped.
"""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generator, Iterator

import pytest

from .pytest_plugin import turn_off_xdist

if TYPE_CHECKING:
    from .session import Session


def run(session: Session, root: str, scope: dict[str, Any]) -> int:
    """`scope` is a `PytestScope` of minibuild/loading/project/repository.py."""
    cache = os.path.join(os.environ.get("TEST_TMPDIR", ""), ".pytest_cache")
    config = scope["config_file"] or ("pyproject.toml" if os.path.isfile("pyproject.toml") else os.devnull)
    # Without these, pytest would search above the snapshot, or take the configuration of a named folder.
    arguments = ["-o", f"cache_dir={cache}", "-c", config, f"--rootdir={root}", f"--confcutdir={root}"]
    arguments += [*scope["arguments"], *sys.argv[1:]]
    sys.argv[:] = [pytest.__file__.replace("__init__", "__main__"), *arguments]
    session.is_in_project = True
    return int(pytest.main(arguments, plugins=[_Scope(Path(root), scope)]))


@contextmanager
def _sparing_neighbours() -> Iterator[None]:
    """pytest examines each `test*` in its start folders, to find the folders among them. A listing tells as much."""
    glob: Any = Path.glob

    def glob_folders(path: Path, *args: object, **options: object) -> object:
        if args != ("test*",) or sys._getframe(1).f_globals.get("__name__") != "_pytest.config":
            return glob(path, *args, **options)
        return [path / entry.name for entry in os.scandir(path) if entry.name.startswith("test") and entry.is_dir()]

    Path.glob = glob_folders  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        if vars(Path)["glob"] is glob_folders:  # A conftest.py may have put its own there.
            Path.glob = glob  # type: ignore[method-assign]


class _Scope:
    def __init__(self, root: Path, scope: dict[str, Any]) -> None:
        self._root = root
        self._wanted = scope["file"] and {root / scope["file"], *(root / scope["file"]).parents}
        self._unwanted = {root / file for file in scope["other_files"]}
        self._collects_all = bool(os.environ.pop("MINIBUILD_COLLECT_SUITE", ""))

    def _keeps(self, path: Path) -> bool:
        return path in self._wanted if self._wanted else path not in self._unwanted

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config, args: list[str]) -> Generator[None, Any, None]:
        """pytest-cov starts in this hook. Its report would read every source, and judge the project by one file."""
        if getattr(early_config.known_args_namespace, "cov_source", None):
            early_config.known_args_namespace.no_cov = True
            args.append("--no-cov")
        with _sparing_neighbours():
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        turn_off_xdist(config)  # minibuild runs files in parallel, and xdist's workers would lack this plugin.
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """pytest never asks whether to ignore a path that it starts from."""
        if self._collects_all:
            return
        config = session.config
        paths = {word: Path(os.path.normpath(self._root / word.partition("::")[0])) for word in config.args}
        config.args[:] = [
            word for word, path in paths.items() if self._keeps(path) or (config.option.pyargs and not path.exists())
        ]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if isinstance(collector, pytest.Session):  # With --pyargs, it may have started from any module.
            if self._collects_all:
                return
            report.result[:] = [node for node in report.result if self._keeps(node.path)]
        elif not self._keeps(collector.path) and (isinstance(collector, pytest.File) or not report.passed):
            report.result, report.outcome, report.longrepr, report.call = [], "passed", None, None

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector) -> list[pytest.Item] | None:
        """Of another file, only the import is wanted."""
        return None if self._keeps(collector.path) else []

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        may_be_imported = self._collects_all and collection_path.suffix in ("", ".py")
        return None if may_be_imported or self._keeps(collection_path) else True
