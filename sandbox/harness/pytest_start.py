"""Starts pytest on one file, with configuration from the runfiles and nowhere else."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

# In pytest's order of preference, each with the text that makes it pytest's.
_CONFIG_FILES = {
    **({"pytest.toml": b"", ".pytest.toml": b""} if pytest.version_tuple[:1] >= (9,) else {}),
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}


def run(root: str, path: str, module: ModuleType | None) -> int:
    """`root` is the workspace's folder in the runfiles. `module` is the file's module, if it has run already."""
    file = Path(path)
    top = Path(root) if Path(root) in file.parents else Path(root).parent  # The file may be in another repository.
    arguments = [
        f"--rootdir={top}",
        f"--confcutdir={top}",
        "-c",
        _find_config(file, top),
        "-o",
        f"cache_dir={_cache()}",
    ]
    if _has_taken_name(file):
        arguments.append("--import-mode=importlib")
    return int(pytest.main([*arguments, path, *sys.argv[1:]], plugins=[_MainFile(file, module)]))


def _cache() -> str:
    return os.path.join(os.environ.get("TEST_TMPDIR", ""), ".pytest_cache")


def _find_config(file: Path, top: Path) -> str:
    """pytest's own search would go on above the runfiles, where no file is an input of the test."""
    for folder in file.parents:
        if folder != top and top not in folder.parents:
            break
        for name, section in _CONFIG_FILES.items():
            if (folder / name).is_file() and section in (folder / name).read_bytes():
                return str(folder / name)
    return os.devnull


def _has_taken_name(file: Path) -> bool:
    """Whether importing the file by name, as pytest prefers, would find another module: `types/t.py`, say."""
    package = file.with_suffix("")
    while (package.parent / "__init__.py").is_file() and package.parent.name.isidentifier():
        package = package.parent
    holder = sys.modules.get(package.name)
    return "." in file.stem or (
        holder is not None and not str(getattr(holder, "__file__", "")).startswith(str(package))
    )


class _MainFile:
    """The plugin that gives pytest the module which has already run, and absltest's cases their flags."""

    def __init__(self, file: Path, module: ModuleType | None) -> None:
        self._file = file
        self._module = module

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makemodule(self, module_path: Path, parent: pytest.Collector) -> Any:
        if self._module is None or module_path != self._file:
            return None
        parent.config.pluginmanager.consider_module(self._module)  # Its `pytest_plugins`.
        collector = _LoadedModule.from_parent(parent, path=module_path)
        collector.loaded = self._module
        return collector

    def pytest_collection_finish(self) -> None:
        if "absl.testing.absltest" in sys.modules:
            flags = sys.modules["absl.flags"].FLAGS
            if not flags.is_parsed():
                flags(sys.argv[:1])


class _LoadedModule(pytest.Module):
    loaded: ModuleType

    def _getobj(self) -> ModuleType:
        return self.loaded
