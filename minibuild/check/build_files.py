"""Reads what loading discards of a BUILD file: the line of a dep, its comment, and how labels are spelt."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from minibuild.actions.installations import Requirement
from minibuild.check.build_text import BuildText
from minibuild.errors import BuildError, Location
from minibuild.loading.labels import Label, PackageId
from minibuild.loading.targets import Package, Rule
from minibuild.python.locks import normalise

_KEEP = re.compile(r"#\s*keep\b")
_IGNORE = re.compile(r"#\s*minibuild:\s*ignore\s+([\w., ]+)")


class Mention(NamedTuple):
    location: Location
    kept: bool


class BuildFiles:
    def __init__(self) -> None:
        self.text = cache(_read)

    def mention(self, rule: Rule, dep: Label) -> Mention:
        """Finds where a rule names a dep. One that came from a macro or a variable is given the rule's own line."""
        text, package, statement = self.text(rule.package), rule.package, self._statement(rule)
        if statement is None:
            return Mention(rule.location, False)
        lists = [node for node in ast.walk(statement) if isinstance(node, ast.keyword) and node.arg == "deps"]
        places: list[ast.AST] = [*lists] or [statement]
        strings = (node for each in places for node in ast.walk(each) if isinstance(node, ast.Constant))
        found = next((node.lineno for node in strings if names_dep(node.value, dep, package)), 0)
        numbers = filter(None, (found, rule.location.line, *(each.lineno for each in lists)))
        kept = any(_KEEP.search(line) for number in numbers for line in text.with_comments_above(number))
        return Mention(Location(package.build_file, found) if found else rule.location, kept)

    def ignored_modules(self, rule: Rule) -> list[str]:
        """Returns the modules that comments above a rule excuse it from having a dep for."""
        statement = self._statement(rule)
        lines = self.text(rule.package).with_comments_above(statement.lineno) if statement else []
        return [name for line in lines for names in _IGNORE.findall(line) for name in re.findall(r"[\w.]+", names)]

    def spell(self, wanted: Label | Requirement, package: Package) -> str:
        """Returns what to write in a list of deps."""
        if isinstance(wanted, Label):
            repository = wanted.repo_name
            prefix = "" if repository == package.id.repository else f"@{_known_as(repository, package)}"
            return f'"{prefix}//{wanted.package}:{wanted.name}"'
        hub, source = _known_as(wanted.hub.name, package), self.text(package).text
        if not wanted.hub.resolved:
            return f'"@{hub}"'
        if f"@{hub}//:requirements.bzl" in source and re.search(r"\brequirement\(", source):
            return f'requirement("{wanted.name}")'
        return f'"@{hub}_{wanted.name}//:pkg"' if f"@{hub}_" in source else f'"@{hub}//{wanted.name}"'

    def _statement(self, rule: Rule) -> ast.stmt | None:
        is_there = rule.location.file == rule.package.build_file
        return self.text(rule.package).statement_at(rule.location.line) if is_there else None


def shortest(label: Label, package: PackageId) -> str:
    """Spells a label of the same repository as buildifier does."""
    if label.package_id == package:
        return f":{label.name}"
    return f"//{label.package}" + ("" if label.package.rpartition("/")[2] == label.name else f":{label.name}")


def _read(package: Package) -> BuildText:
    path = package.repository.build_file(package.id.path)
    return BuildText(package.repository.read(path) if path else b"", package.build_file)


def _known_as(repository: str, package: Package) -> str:
    names = (name for name, meant in package.repository.mapping.items() if name and meant == repository)
    return next(names, f"@{repository}" if "+" in repository else repository)


def names_dep(value: object, dep: Label, package: Package) -> bool:
    if not isinstance(value, str):
        return False
    if dep.name == "pkg" and normalise(value.partition("[")[0]) == dep.package:
        return True  # The argument of `requirement`.
    with suppress(BuildError):
        return package.label(value) is dep
    return False
