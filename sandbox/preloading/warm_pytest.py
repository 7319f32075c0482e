"""Loads pytest and its plugins as a test's own run of pytest would."""

from __future__ import annotations

import os
import shutil
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HARNESS = ("outline", "pytest_hooks", "pytest_start", "rewriting")
_SAMPLE = """
import pytest

@pytest.fixture
def value():
    yield 1

@pytest.mark.parametrize("expected", [1])
def test_sample(value, expected):
    assert value == expected
"""


def warm_up(folder: str) -> Any:
    """Runs a throwaway session, which imports and caches all that any session needs. Returns its configuration.

    It has no plugins, since they would keep what they did in it.
    """
    import pytest

    for name in _HARNESS:
        import_module(f"..harness.{name}", __package__)
    configs = []

    class Plugin:
        def pytest_configure(self, config: object) -> None:
            configs.append(config)

    os.mkdir(project := f"{folder}/minibuild_warm_up")
    for name, text in {"pytest.ini": "", "conftest.py": "", "test_sample.py": _SAMPLE}.items():
        with open(f"{project}/{name}", "w") as file:
            file.write(text)
    variables, path = dict(os.environ), list(sys.path)
    os.environ.pop("PYTEST_PLUGINS", None)
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="")
    pytest.main([project], plugins=[Plugin()])
    shutil.rmtree(project)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[:] = path
    for name in ("conftest", "test_sample"):
        sys.modules.pop(name, None)
    return configs[0]


def import_plugins(config: Any) -> list[str]:
    """Imports the installed plugins with their asserts rewritten, and returns their modules' names."""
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
    sys.meta_path.remove(hook)
    return names
