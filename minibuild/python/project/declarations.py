"""Reads what a project says about its packages, without what it says to linters and other tools."""

from __future__ import annotations

import os
import re
from typing import Any

from minibuild.errors import BuildError, Location
from minibuild.text_files import read_text

TEST_NAMES = ("test", "tests", "testing")
"""What projects call the group, the extra or the file that has the needs of their tests."""
REQUIREMENTS = "requirements.txt"
OTHER_LOCKS = ("poetry.lock", "pdm.lock")

_SPELLINGS = ("requirements-{}.txt", "requirements_{}.txt", "{}-requirements.txt", "{}_requirements.txt")
_PLACES = ("requirements/{}.txt", "{}/requirements.txt")
TEST_REQUIREMENTS = tuple(form.format(name) for name in TEST_NAMES for form in (*_SPELLINGS, *_PLACES))
DEV_REQUIREMENTS = tuple(form.format("dev") for form in (*_SPELLINGS, _PLACES[0]))
DECLARING_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "uv.lock", "uv.toml", "pylock.toml", *OTHER_LOCKS),
    *(REQUIREMENTS, *TEST_REQUIREMENTS, *DEV_REQUIREMENTS),
)

_PYTEST_PLUGIN = re.compile(r"(?i)pytest[-_]\w|\w[-_]pytest|pytest11|nbval|nbmake")
# The settings of any other tool may be those of a build backend's plugin.
_BYSTANDERS = re.compile(
    r"(tool:)?(autopep8|bandit|basedpyright|black|bumpversion|check-manifest|cibuildwheel|codespell|commitizen|coverage"
    r"|deptry|doc8|docformatter|flake8|gha-update|importlinter|interrogate|isort|minibuild|mypy|numpydoc_validation|pep8"
    r"|poe|pycodestyle|pydocstyle|pylint|pyrefly|pyright|pytest|ruff|testenv|towncrier|tox|ty|typos|vulture|yapf)\b"
)


def text_of(root: str, path: str) -> str:
    """Returns nothing for a missing file."""
    try:
        return read_text(f"{root}/{path}", path, BuildError)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        raise BuildError(f"cannot read this file: {error.strerror}", Location(path)) from None


def table_of(root: str, path: str) -> dict[str, Any]:
    import tomli

    try:
        return tomli.loads(text_of(root, path))
    except tomli.TOMLDecodeError as error:
        raise BuildError(f"this is not TOML: {error.msg}", Location(path, error.lineno, error.colno)) from None


def lookup(table: object, *keys: str) -> Any:
    """Returns None for what is missing or in the wrong shape. uv complains of the latter."""
    for key in keys:
        table = table.get(key) if isinstance(table, dict) else None
    return table


def packaging_tables(root: str, path: str) -> dict[str, Any]:
    table = table_of(root, path)
    tools = table.pop("tool", None)
    names = sorted(tools) if isinstance(tools, dict) else []
    return table | {f"tool.{name}": tools[name] for name in names if not _BYSTANDERS.match(name)}


def packaging_sections(root: str, path: str) -> list[str]:
    """The sections of a setup.cfg."""
    sections = re.split(r"^\[", text_of(root, path), flags=re.MULTILINE)[1:]
    return [section.strip() for section in sections if not _BYSTANDERS.match(section)]


def names_pytest_plugin(root: str) -> bool:
    return any(_PYTEST_PLUGIN.search(text_of(root, path)) for path in DECLARING_FILES)


class DeclaredPackages:
    """What the files at the root of a project ask to have installed."""

    def __init__(self, root: str) -> None:
        self._root = root
        self.pyproject = table_of(root, "pyproject.toml")
        self.has_metadata = "project" in self.pyproject
        self.lock = next(iter(self.present("uv.lock" if self.has_metadata else "", "pylock.toml")), None)

    def present(self, *paths: str) -> list[str]:
        return [path for path in paths if os.path.isfile(f"{self._root}/{path}")]

    def uv(self, key: str) -> Any:
        return lookup(self.pyproject, "tool", "uv", key)

    @property
    def may_be_built(self) -> bool:
        switches = (("uv", "package"), ("poetry", "package-mode"), ("pdm", "distribution"))
        return all(lookup(self.pyproject, "tool", *switch) is not False for switch in switches)

    @property
    def has_backend(self) -> bool:
        """Whether it says how it is built."""
        in_setup_cfg = any(each.startswith("options]") for each in packaging_sections(self._root, "setup.cfg"))
        is_named = self.has_metadata or bool(lookup(self.pyproject, "tool", "poetry"))
        in_pyproject = "build-system" in self.pyproject and (is_named or bool(lookup(self.pyproject, "tool", "flit")))
        return self.may_be_built and bool(in_pyproject or in_setup_cfg or self.present("setup.py"))

    @property
    def groups(self) -> list[str]:
        groups = self.pyproject.get("dependency-groups")
        return list(groups) if isinstance(groups, dict) else []

    @property
    def default_groups(self) -> list[str]:
        named = self.uv("default-groups")
        if isinstance(named, list):
            return [str(name) for name in named]
        return [name for name in self.groups if named == "all" or name == "dev"]

    @property
    def requirement_files(self) -> list[str]:
        """The files that stand in for a lock and for groups."""
        if self.lock:
            return []
        for_tests = [] if self.groups else self.present(*TEST_REQUIREMENTS) or self.present(*DEV_REQUIREMENTS)[:1]
        return self.present(REQUIREMENTS) + for_tests

    @property
    def are_empty(self) -> bool:
        has_poetry = lookup(self.pyproject, "tool", "poetry")
        return not (
            self.has_metadata or has_poetry or self.lock or self.groups or self.has_backend or self.requirement_files
        )
