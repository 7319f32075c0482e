"""Says which of a project's files an environment came from, and digests the part of each that matters to it.

A build can run any code, so its inputs are observed: they are the files that it read, wrote or installed copies of.
A build also finds files by pattern, so the names of the files that it could find count too.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Iterable
from typing import NamedTuple

from minibuild.cache import files
from minibuild.cache.digest import Digest, hash_file, hash_value
from minibuild.cache.records import Records
from minibuild.cache.signatures import all_settled, stamp
from minibuild.errors import BuildError
from minibuild.python.project.declarations import DECLARING_FILES, packaging_sections, packaging_tables

_BUILD_FILES = frozenset(
    ["pyproject.toml", "setup.py", "MANIFEST.in", "hatch.toml", "hatch_build.py", "pdm_build.py", "Cargo.toml"]
)
_COMPILED = (
    *(".c", ".cc", ".cpp", ".cxx", ".cu", ".h", ".hh", ".hpp", ".hxx", ".i", ".S"),
    *(".pyx", ".pxd", ".pxi", ".rs", ".f", ".f90", ".go", ".zig"),
)
_PROSE = re.compile(r"(README|LICEN[CS]E|COPYING|NOTICE|AUTHORS|CHANGE(S|LOG)|HISTORY|NEWS)[^.]*(\.txt)?|.*\.(md|rst)")
_METADATA_NAME = re.compile(r"(?i)version|major|minor|micro|patch|release|require|depend|extras|entry_?point|script")


class EnvironmentInputs(NamedTuple):
    """It is stored as JSON."""

    whole: list[str]
    """The paths that count by their content, or by their absence."""
    for_metadata: list[str]
    """Python sources that a build read for their version or the like, and that count only by that."""
    patterns: list[str]
    """Folders and suffixes, written as "src/*.proto", of which each file counts by its name."""
    compiles: bool
    is_built: bool

    def paths(self) -> list[str]:
        return [*self.whole, *self.for_metadata]

    def digest(self, root: str, listing: Iterable[str], memos: Records) -> Digest:
        """Reads the files only if `stat` shows a change."""
        started = time.time_ns()
        stamps = [stamp(f"{root}/{path}") for path in self.paths()]
        key = hash_value(("environment's inputs", root, self.whole, self.for_metadata))
        known, content = memos.read_json(key) or (None, None)
        if known != stamps:
            whole = [_meaning(root, path) for path in self.whole]
            content = hash_value((whole, [_metadata_in(f"{root}/{path}") for path in self.for_metadata]))
            if all_settled(stamps, started):
                memos.write_json(key, (stamps, content))
        return hash_value((content, self._findable(listing)))

    def _findable(self, listing: Iterable[str]) -> list[str]:
        if not self.is_built:
            return []
        patterns, suffixes = set(self.patterns), _COMPILED if self.compiles else ()
        return sorted(
            path
            for path in listing
            if path.endswith(suffixes)
            or path.rpartition("/")[2] in _BUILD_FILES
            or _starts_a_package(path)
            or (patterns and _pattern_of(path) in patterns)
        )


class ObservedBuild(NamedTuple):
    """What a build did with the project's files."""

    read: Collection[str]
    helpers: Collection[str]
    """The modules outside any package that it imported."""
    generated: Collection[str]
    installed: Collection[str]
    """What it put into the environment besides metadata, relative to site-packages."""


def inputs_of(build: ObservedBuild, is_built: bool) -> EnvironmentInputs:
    names = set(map(os.path.basename, build.installed))
    copied = [path for path in build.read if os.path.basename(path) in names]
    kept = {*map(os.path.basename, copied)}
    made = [path for path in build.installed if os.path.basename(path) not in kept and "../bin/" not in path]
    made += build.generated
    # A version file comes from git. Anything else may come from any line that was read.
    makes_code = any("version" not in os.path.basename(path) for path in made)
    read = [path for path in build.read if not _PROSE.fullmatch(os.path.basename(path)) and path != ".python-version"]
    sources = {path for path in read if path.endswith(".py") and os.path.basename(path) not in _BUILD_FILES}
    for_metadata = set() if makes_code else sources - {*build.helpers, *copied, *build.generated}
    whole = {*DECLARING_FILES, *read, *copied, *build.generated} - for_metadata
    found = {*copied, *(path for path in read if makes_code and not path.endswith(".py"))}
    patterns = {_pattern_of(path) for path in found if "/" in path}
    compiles = any(path.endswith(_COMPILED) for path in read) or any(path.endswith(".so") for path in made)
    return EnvironmentInputs(sorted(whole), sorted(for_metadata), sorted(patterns), compiles, is_built)


def _pattern_of(path: str) -> str:
    return f"{os.path.dirname(path)}/*{os.path.splitext(path)[1]}"


def _starts_a_package(path: str) -> bool:
    """Some editable installs list the top packages, and not their folder."""
    return path.endswith("/__init__.py") and path.count("/") == 1


def _meaning(root: str, path: str) -> str | None:
    name = os.path.basename(path)
    try:
        if name == "pyproject.toml":
            return repr(packaging_tables(root, path))
        return repr(packaging_sections(root, path)) if name == "setup.cfg" else hash_file(f"{root}/{path}")
    except (OSError, BuildError):
        return None


def _metadata_in(path: str) -> list[str]:
    import ast

    source = files.read_if_possible(path)
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # It may be for a newer Python than ours.
        return [line for line in source.decode(errors="replace").splitlines() if _METADATA_NAME.search(line)]
    return [
        ast.dump(statement)
        for statement in tree.body
        if isinstance(statement, ast.Assign | ast.AnnAssign)
        for target in (statement.targets if isinstance(statement, ast.Assign) else [statement.target])
        if _METADATA_NAME.search(ast.unparse(target))
    ]
