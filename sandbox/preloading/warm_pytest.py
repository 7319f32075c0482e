"""Loads pytest and its plugins as a test's own run of pytest would."""

from __future__ import annotations

import gc
import os
import shutil
import sys
from contextlib import contextmanager
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

_HARNESS = ("outline", "pytest_hooks", "pytest_project", "pytest_start", "rewriting")
_SAMPLE = """
import pytest

@pytest.fixture
def value():
    yield 1

@pytest.mark.parametrize("expected", [1])
def test_sample(value, expected):
    assert value == expected
"""


def warm_up(project: str) -> Any:
    """Runs a throwaway session, which imports and caches all that any session needs. Returns its configuration.

    It has no plugins, since they would keep what they did in it.
    """
    import pytest

    for name in _HARNESS:
        import_module(f"..harness.{name}", __package__)
    sessions: list[Any] = []
    searched: set[str | None] = set()

    class SessionKeeper:
        def pytest_sessionfinish(self, session: Any) -> None:
            sessions.append(session)
            searched.update(map(_own_name, session.config.pluginmanager.get_plugins()))

    os.mkdir(project)
    files = {"pyproject.toml": "[tool.pytest.ini_options]", "conftest.py": "", "test_sample.py": _SAMPLE}
    for name, text in files.items():
        with open(f"{project}/{name}", "w") as file:
            file.write(text)
    variables, path = dict(os.environ), list(sys.path)
    os.environ.pop("PYTEST_PLUGINS", None)
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="")
    pytest.main([project], plugins=[SessionKeeper()])
    shutil.rmtree(project)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[:] = path
    for name in ("conftest", "test_sample"):
        sys.modules.pop(name, None)
    fixtures = {each.func.__name__ for each in gc.get_objects() if type(each).__name__ == "FixtureDef"}
    if "tmp_path" in fixtures:  # Else this version of pytest keeps them in another way.
        _narrow_search("_pytest.fixtures", searched, fixtures.__contains__)
    _narrow_search("pluggy._manager", searched, lambda name: name.startswith("pytest_"))
    _offer_spare_config(sys.modules["_pytest.config"])
    return sessions[0].config


def _offer_spare_config(module: Any) -> None:
    """Registering the built-in plugins is a quarter of a short session."""
    import_module(".spare_config", __package__)
    get_config, is_free = module.get_config, [True]
    builtin = {name: sys.modules.get(f"_pytest.{name}") for name in module.default_plugins}
    hooks = {name: _hooks_of(plugin) for name, plugin in builtin.items()}

    def get_spare(args: Any = None, plugins: Any = None, **options: Any) -> Any:
        is_usual = not any(str(word).startswith("-p") for word in args or ()) and options.keys() <= {"prog"}
        if not (is_usual and is_free and is_free.pop()) or hooks != {
            name: _hooks_of(builtin.get(name)) for name in module.default_plugins
        }:
            return get_config(args, plugins, **options)
        config = import_module(".spare_config", __package__).CONFIG
        folder = config.invocation_params.dir.cwd()
        config.invocation_params = config.InvocationParams(args=args or (), plugins=plugins, dir=folder)
        return config

    module.get_config = get_spare


def _hooks_of(plugin: object) -> list[object]:
    namespace = getattr(plugin, "__dict__", {})
    return [namespace[name] for name in namespace if name.startswith("pytest_")]


def _narrow_search(module: str, plugins: set[str | None], is_wanted: Callable[[str], bool]) -> None:
    """Spares each session a search of all attributes of pytest's built-in plugins, which is a third of its time."""

    def narrow_dir(plugin: object) -> list[str]:
        name = _own_name(plugin)
        return list(filter(is_wanted, dir(plugin))) if name and name in plugins else dir(plugin)

    if module in sys.modules:
        vars(sys.modules[module])["dir"] = narrow_dir


def _own_name(plugin: Any) -> str | None:
    """Names a plugin that is a module, a class or an object of pytest's own."""
    kind = plugin if isinstance(plugin, type) else type(plugin)
    name = plugin.__name__ if kind is type(sys) else f"{kind.__module__}.{kind.__name__}"
    return name if name.startswith("_pytest.") else None


@contextmanager
def importing_plugins(config: Any) -> Iterator[list[str]]:
    """Imports the installed plugins, and yields their modules' names.

    Their asserts are rewritten. So are those of all else in their distributions that is imported meanwhile.
    """
    from importlib.metadata import distributions

    from _pytest.assertion import rewrite
    from _pytest.config import _iter_rewritable_modules

    from ..harness import rewriting

    rewriting.install(rewrite)
    hook, names = rewrite.AssertionRewritingHook(config), []
    for distribution in distributions():
        if found := [
            each.value.partition(":")[0].strip() for each in distribution.entry_points if each.group == "pytest11"
        ]:
            hook.mark_rewrite(*_iter_rewritable_modules(map(str, distribution.files or ())))
            names += found
    sys.meta_path.insert(0, hook)
    for name in names:
        import_module(name)
    yield names
    sys.meta_path.remove(hook)
