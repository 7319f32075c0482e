"""Completes a target pattern: up to the colon from folders alone, and after it by running that one BUILD file."""

from __future__ import annotations

import os
import posixpath
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import TYPE_CHECKING

from minibuild.cli.completion.shells import Candidate
from minibuild.cli.options.parser import parse_what_works
from minibuild.cli.options.startup import Startup
from minibuild.errors import BuildError
from minibuild.loading.labels import MAIN, join
from minibuild.loading.repository import Repository
from minibuild.loading.root import find_root, is_project
from minibuild.loading.sources import Sources

if TYPE_CHECKING:
    from minibuild.driver.environment import CommandEnvironment
    from minibuild.loading.targets import Rule

_FOLDERS_TO_SEARCH = 200
"""A larger tree is offered without proof that it has a package."""


class Labels:
    def __init__(self, command: str, typed: Sequence[str], startup: Startup) -> None:
        self._command_line = command, typed, startup
        self._root = find_root()
        self._folder = os.getcwd()[len(self._root) :].lstrip("/")

    def candidates(self, word: str, command: str) -> Iterator[Candidate]:
        """`command` decides which targets are worth offering."""
        wildcards = command != "run"
        if is_project(self._root):
            yield from self._in_project(word, wildcards)
        elif ":" in word:
            yield from self._targets(word.partition(":")[0], command)
        elif word.startswith("@"):
            name, slashes, path = word.partition("//")
            with self._opened() as opened:
                workspace = opened.loader.workspace
                if slashes:
                    repository = workspace.repository(workspace.main.mapping.get(name[1:], name.lstrip("@")))
                    yield from _packages(repository, f"{name}//", "", path, wildcards)
                else:
                    names = {*workspace.main.mapping, *opened.settings.loading.overrides}
                    yield from (Candidate(f"@{each}//") for each in names if each)
        elif word == "/":
            yield Candidate("//")
        else:
            main = Repository(MAIN, self._root, Sources(), {})
            start, base = ("//", "") if word.startswith("//") else ("", self._folder)
            yield from _packages(main, start, base, word.removeprefix(start), wildcards)
            if not word:
                yield Candidate("//")

    def _in_project(self, word: str, wildcards: bool) -> Iterator[Candidate]:
        """Offers paths, until the word looks like a label. The environment is not asked, since it may need making."""
        from minibuild.loading.overrides import LoadingSettings, Project
        from minibuild.loading.paths import path_of
        from minibuild.loading.project.repository import ProjectRepository

        settings = LoadingSettings(self._root, project=Project(), environ=os.environ)
        project = ProjectRepository(settings, Sources(), lambda location, text: None)
        base = "" if word.startswith("//") else self._folder
        if ":" in word:
            package = word.partition(":")[0]
            path = path_of(package.removeprefix("//") or ".", base)
            names = [label.name for label in project.tests if label.package == path]
            yield from (Candidate(f"{package}:{name}", "py_test") for name in names)
            if names and wildcards:
                yield Candidate(f"{package}:all", "every rule")
        elif word.startswith("/"):
            yield from _packages(project, "//", "", word[2:], wildcards)
        else:
            lead = word[: word.rfind("/") + 1]
            if (folder := path_of(lead or ".", base)) is not None:
                prefix = folder and f"{folder}/"
                files = (scope.file for scope in project.tests.values() if scope.file)
                parts = (file.removeprefix(prefix).partition("/") for file in files if file.startswith(prefix))
                yield from (Candidate(lead + name + slash) for name, slash, _ in parts)

    def _targets(self, package: str, command: str) -> Iterator[Candidate]:
        from minibuild.loading.patterns import parse_pattern

        with self._opened() as opened:
            pattern = parse_pattern(f"{package}:all", opened.loader, self._folder)
            rules = [] if pattern.recursive else opened.loader.package(pattern.package).rules
        rules = [rule for rule in rules if _suits(rule, command)]
        yield from (Candidate(f"{package}:{rule.label.name}", rule.kind) for rule in rules)
        if command != "run" and (rules or pattern.recursive):
            yield Candidate(f"{package}:all", "every rule")

    @contextmanager
    def _opened(self) -> Iterator[CommandEnvironment]:
        """The workspace as the command would see it, but silent, and with only the repositories that are at hand."""
        from minibuild.cli import translate
        from minibuild.driver.environment import CommandEnvironment

        arguments = parse_what_works(*self._command_line, os.environ)
        arguments.options.given |= {"repository_disable_download": True, "fetch": False, "disk_cache": ""}
        settings = translate.settings(arguments)._replace(cache_limit=sys.maxsize)  # So nothing is evicted.
        with CommandEnvironment(settings, os.environ, lambda event: None) as opened:
            yield opened


def _packages(repository: Repository, start: str, base: str, typed: str, wildcards: bool) -> Iterator[Candidate]:
    """`typed` is a path from the folder `base`, and follows `start` in the word."""
    parent, slash, stem = typed.rpartition("/")
    lead = start + parent + slash
    folder = posixpath.normpath(join(base, parent) or ".")
    if folder.split("/")[0] in ("..", ""):
        return
    folder = "" if folder == "." else folder
    if wildcards and _may_hold_packages(repository, folder, itself=True):
        yield Candidate(f"{lead}...", "every package beneath")
    if not slash and repository.build_file(folder):
        yield Candidate(f"{lead}:")
    for path in repository.subfolders(folder):
        name = path.rpartition("/")[2]
        if name.startswith(stem) and (stem or not name.startswith(".")):
            with suppress(BuildError):  # A folder that cannot be listed.
                if repository.build_file(path):
                    yield Candidate(f"{lead}{name}:")
                if not repository.is_file(f"{path}/pyvenv.cfg") and _may_hold_packages(repository, path, itself=False):
                    yield Candidate(f"{lead}{name}/")


def _may_hold_packages(repository: Repository, folder: str, itself: bool) -> bool:
    folders = islice(repository.walk(folder), 0 if itself else 1, None)
    with suppress(BuildError):
        return any(count >= _FOLDERS_TO_SEARCH or repository.build_file(each) for count, each in enumerate(folders))
    return True


def _suits(rule: Rule, command: str) -> bool:
    if rule.package.is_opaque(rule):  # Its macro is in a repository that is not at hand, so it may be anything.
        return True
    if command in ("test", "coverage"):
        return rule.rule_class.test or rule.kind == "test_suite"
    if command == "run":
        return rule.rule_class.executable or rule.kind == "alias" or rule.values.get("executable") is True
    return True
