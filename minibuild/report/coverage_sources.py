"""Chooses the files of a coverage report by `source` and `include`, as `coverage run` would have while it measured."""

from __future__ import annotations

import glob
import os
from collections.abc import Collection

from coverage.config import CoverageConfig
from coverage.files import GlobMatcher, find_python_files, prep_patterns

from minibuild.report.coverage import Measurement, Warn


def names_files(config: CoverageConfig) -> bool:
    return bool(config.source or config.source_pkgs or config.source_dirs or config.run_include)


def choose_files(config: CoverageConfig, measurement: Measurement, sources: Collection[str], warn: Warn) -> set[str]:
    """Also looks in folders for files that never ran. Relative names start at the working folder."""
    ran = measurement.lines.keys() & sources
    named = [path for name in config.source or () for path in glob.glob(name, recursive=True) or [name]]
    folders = [*config.source_dirs, *filter(os.path.isdir, named)]
    packages = [*config.source_pkgs, *(name for name in named if name not in folders)]
    if not folders and not packages:
        included = GlobMatcher(prep_patterns(config.run_include))
        return set(filter(included.match, ran)) if config.run_include else ran
    chosen: set[str] = set()
    for package in packages:
        inside = {(name, path) for name, path in measurement.modules if f"{name}.".startswith(f"{package}.")}
        if not inside:
            warn(f"no test imported {package}, which coverage.py's settings name as a source")
        chosen.update(path for _, path in inside if path in ran)
        folders += [os.path.dirname(path) for name, path in inside if name == package and path.endswith("/__init__.py")]
    for folder in map(os.path.abspath, folders):
        chosen.update(path for path in ran if path.startswith(f"{folder}/"))
        chosen.update(find_python_files(folder, config.include_namespace_packages))
    return chosen
