"""Starts pytest on the main file, as if pytest had come upon it while collecting the whole project."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Collection, Generator

import pytest

from .pytest_names import is_taken
from .pytest_plugin import turn_off_xdist
from .pytest_setup import PytestSetup

if TYPE_CHECKING:
    from .session import Session


def run(session: Session, module: ModuleType | None, args: list[str], only: Collection[str] | None) -> int:
    """`module` is the file's module if it has run already. `only` names those of its default tests that are wanted."""
    path = str(module.__file__ if module else session.account.main)
    file = Path(path)
    arguments = ["-o", f"cache_dir={os.path.join(os.environ.get('TEST_TMPDIR', ''), '.pytest_cache')}"]
    # The file was named as a test, so it is one even in a folder such as `build`.
    arguments += ["-o", "norecursedirs="]
    if not any(word.startswith(("-c", "--config-file")) for word in args):
        arguments += PytestSetup(path, session.account.runfiles).arguments()
    if "." in file.stem or (not (file.parent / "__init__.py").exists() and is_taken(file.with_suffix(""))):
        arguments.append("--import-mode=importlib")
    session.may_find_nothing = module is not None or not session.account.outline.tests
    return int(pytest.main([*arguments, path, *args], plugins=[_MainFile(session, file, module, only)]))


class _MainFile:
    """The plugin for a run that minibuild has started."""

    def __init__(self, session: Session, file: Path, module: ModuleType | None, only: Collection[str] | None) -> None:
        self._session = session
        self._file = file
        self._module = module
        self._only = only
        setup = PytestSetup(str(file), session.account.runfiles)
        self._is_pytest_project = module is None or "pytest" in vars(module) or setup.applies()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        turn_off_xdist(config)  # minibuild runs files in parallel, and xdist's workers would lack this plugin.
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """pytest never ignores a file that it is given by name, so this asks what it would do without the name."""
        config = session.config
        for path in (self._file, *(folder for folder in self._file.parents if config.rootpath in folder.parents)):
            if session.gethookproxy(path.parent).pytest_ignore_collect(collection_path=path, config=config):
                self._session.skip("conftest.py or pytest's configuration ignores its file")
                config.args.remove(str(self._file))
                return

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> Any:
        if self._module is None or module_path != self._file:
            return None
        parent.config.pluginmanager.consider_module(self._module)  # Its `pytest_plugins`.
        collector = _LoadedModule.from_parent(parent, path=module_path)
        collector.loaded = self._module
        return collector

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> list[pytest.Item] | None:
        """Even to look at some functions is an error, as with a generator."""
        is_function = isinstance(collector, pytest.Module) and name.startswith("test")
        return [] if is_function and self._only is not None and name not in self._only else None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        """Drops what the script has run or left out on purpose, before anything counts it as collected."""
        report = (yield).get_result()
        if self._module is not None and report.passed:
            report.result[:] = [node for node in report.result if self._is_wanted(node)]

    def _is_wanted(self, node: pytest.Item | pytest.Collector) -> bool:
        if not isinstance(node, pytest.Function):
            return True
        # Outside a pytest project, a function with arguments that no fixture supplies is a helper.
        supplied = {"request", *node._fixtureinfo.name2fixturedefs}
        if not self._is_pytest_project and not supplied.issuperset(node._fixtureinfo.argnames):
            return False
        if self._only is not None and (node.originalname.startswith("test") or node.originalname == "runTest"):
            return node.nodeid.partition("[")[0].partition("::")[2] in self._only
        return (getattr(node.cls, "__name__", ""), node.originalname) not in self._session.account.calls.passed

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._module and session.items and self._session.account.outline.has_entry_point():
            self._session.announce("pytest")
        if "absl.testing.absltest" in sys.modules:  # Its cases read flags.
            flags = sys.modules["absl.flags"].FLAGS
            if not flags.is_parsed():
                flags(sys.argv[:1])


class _LoadedModule(pytest.Module):
    loaded: ModuleType

    def _getobj(self) -> ModuleType:
        return self.loaded
