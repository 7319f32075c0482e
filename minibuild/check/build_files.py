"""Reads what loading discards of a BUILD file: the line of a dep, its comment, and how labels are spelt."""

from __future__ import annotations

import ast
import re
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from minibuild.actions.installations import Requirement
from minibuild.errors import BuildError, Location
from minibuild.loading.labels import Label
from minibuild.loading.targets import Package, Rule
from minibuild.python.imports import parse
from minibuild.python.locks import normalise

_KEEP = re.compile(rb"#\s*keep\b")


class Mention(NamedTuple):
    location: Location
    kept: bool


class _BuildFileText(NamedTuple):
    source: bytes
    lines: list[bytes]
    statements: list[ast.stmt]


class BuildFiles:
    def __init__(self) -> None:
        self._text = cache(_read)

    def mention(self, rule: Rule, dep: Label) -> Mention:
        """Finds where a rule names a dep. One that came from a macro or a variable is given the rule's own line."""
        text, package = self._text(rule.package), rule.package
        line = rule.location.line if rule.location.file == package.build_file else 0
        around = (each for each in text.statements if each.lineno <= line <= (each.end_lineno or 0))
        strings = (node for each in around for node in ast.walk(each) if isinstance(node, ast.Constant))
        found = next((node.lineno for node in strings if _names(node.value, dep, package)), 0)
        kept = any(_KEEP.search(text.lines[number - 1]) for number in (found, line) if 0 < number <= len(text.lines))
        return Mention(Location(package.build_file, found) if found else rule.location, kept)

    def spell(self, wanted: Label | Requirement, package: Package) -> str:
        """Returns what to write in a list of deps."""
        if isinstance(wanted, Label):
            repository = wanted.repo_name
            prefix = "" if repository == package.id.repository else f"@{_known_as(repository, package)}"
            return f'"{prefix}//{wanted.package}:{wanted.name}"'
        hub, source = _known_as(wanted.hub.name, package), self._text(package).source
        if not wanted.hub.resolved:
            return f'"@{hub}"'
        if f"@{hub}//:requirements.bzl".encode() in source and re.search(rb"\brequirement\(", source):
            return f'requirement("{wanted.name}")'
        return f'"@{hub}_{wanted.name}//:pkg"' if f"@{hub}_".encode() in source else f'"@{hub}//{wanted.name}"'


def _read(package: Package) -> _BuildFileText:
    path = package.repository.build_file(package.id.path)
    source, statements = package.repository.read(path) if path else b"", []
    with suppress(BuildError):  # Starlark takes a few things that Python does not, such as Latin-1.
        statements = parse(source.decode("latin-1").encode(), package.build_file).body
    return _BuildFileText(source, source.splitlines(), statements)


def _known_as(repository: str, package: Package) -> str:
    return next(
        (name for name, meant in package.repository.mapping.items() if name and meant == repository), repository
    )


def _names(value: object, dep: Label, package: Package) -> bool:
    if not isinstance(value, str):
        return False
    if dep.name == "pkg" and normalise(value.partition("[")[0]) == dep.package:
        return True  # The argument of `requirement`.
    with suppress(BuildError):
        return package.label(value) is dep
    return False
