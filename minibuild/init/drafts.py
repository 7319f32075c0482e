"""A BUILD file in the making: its rules, how they name files, and its text in buildifier's format."""

from __future__ import annotations

import itertools
import json
import posixpath
import textwrap
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from typing import NamedTuple

from minibuild.check.build_files import shortest
from minibuild.check.list_edits import sort_key
from minibuild.loading.labels import MAIN, Label, PackageId
from minibuild.loading.root import BUILD_FILES

_RESERVED_NAMES = ("all", "all-targets", *BUILD_FILES)
_FEWEST_FOR_A_GLOB = 3


class Files(NamedTuple):
    """The value of an attribute that lists files."""

    names: Iterable[str] = ()
    patterns: Iterable[str] = ()
    excluded: Iterable[str] = ()


@dataclass(eq=False)
class DraftRule:
    kind: str
    label: Label
    comment: str = ""
    attributes: dict[str, object] = field(default_factory=dict)
    deps: dict[str, bool] = field(default_factory=dict)
    """Each as it is written, with whether it needs `# keep`."""
    ignored_modules: set[str] = field(default_factory=set)

    def depend_on(self, labels: Iterable[Label], keep: bool = False) -> None:
        for label in set(labels) - {self.label}:
            self.deps.setdefault(shortest(label, self.label.package_id), keep)

    def __str__(self) -> str:
        lines = [f"# {line}" for line in textwrap.wrap(self.comment, 110)]
        lines += (f"# minibuild: ignore {line}" for line in textwrap.wrap(", ".join(sorted(self.ignored_modules)), 90))
        values = {"name": self.label.name, **self.attributes}
        first = ("name", "timeout", "testonly", "srcs")
        order = sorted(values, key=lambda name: (first.index(name) if name in first else len(first), name))
        lines += (f"{self.kind}(", *(f"    {name} = {text}," for name in order if (text := _value(values[name]))))
        if self.deps:
            lines.append(f"    deps = {_list(self.deps, 1, {dep for dep, keep in self.deps.items() if keep})},")
        return "\n".join((*lines, ")"))


class Draft:
    def __init__(self, folder: str, files: Iterable[str], others: Iterable[str]) -> None:
        """`files` are those of the package, and `others` what a glob must not match. Both start from its folder."""
        self.id = PackageId(MAIN, folder)
        self.rules: list[DraftRule] = []
        self.exported: set[str] = set()
        self._files = frozenset(files)
        self._others = frozenset(others)
        self._taken = {*_RESERVED_NAMES, *self._files}

    def add(self, kind: str, name: str, comment: str = "") -> DraftRule:
        """Takes the first free name. A program's is a file's too, so no folder may have it."""
        suffix = {"py_test": "test", "py_binary": "bin"}.get(kind)
        more = (f"{name}_{number}" for number in itertools.count(2))
        for free in itertools.chain((name, f"{name}_{suffix or 'lib'}"), more):
            if free not in self._taken and not (suffix and any(file.startswith(f"{free}/") for file in self._files)):
                break
        self._taken.add(free)
        self.rules.append(DraftRule(kind, Label(self.id, free), comment))
        return self.rules[-1]

    def cover(self, wanted: Set[str]) -> Files:
        """Names just these files of the package, with a glob for a whole folder or for all of one kind."""
        groups: dict[str, set[str]] = {}
        for file in self._files | self._others:
            for pattern in _patterns_for(file):
                groups.setdefault(pattern, set()).add(file)
        unnameable = {file for file in self._others if not file.endswith("/") and {":", "\\"} & set(file)}

        def fits(pattern: str) -> bool:
            is_worth_it = pattern.endswith(("**", ".so")) or len(groups[pattern]) >= _FEWEST_FOR_A_GLOB
            return is_worth_it and all(file in wanted or file in unnameable for file in groups[pattern])

        fitting = set(filter(fits, groups))
        chosen = {file: next((each for each in _patterns_for(file) if each in fitting), None) for file in wanted}
        patterns = set(filter(None, chosen.values()))
        excluded = {file for pattern in patterns for file in groups[pattern] & unnameable}
        if any(file.endswith(".py") and (pattern or "").endswith("**") for file, pattern in chosen.items()):
            excluded.add("**/__pycache__/**")
        return Files([file for file, pattern in chosen.items() if not pattern], patterns, excluded)

    def __str__(self) -> str:
        kinds = sorted({rule.kind for rule in self.rules if rule.kind.startswith("py_")})
        parts = [
            "\n".join(f'load("@rules_python//python:{kind}.bzl", "{kind}")' for kind in kinds),
            'package(default_visibility = ["//:__subpackages__"])' if self.rules else "",
            f"exports_files({_list(self.exported, 0)})" if self.exported else "",
            *map(str, sorted(self.rules, key=lambda rule: (rule.kind == "py_test", rule.kind == "py_binary"))),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"


def _patterns_for(file: str) -> list[str]:
    """Returns the globs that could stand for a file, the widest first."""
    *folders, name = file.split("/")
    patterns = [f"{'/'.join(folders[:depth])}/**" for depth in range(1, len(folders) + 1)]
    if (ending := posixpath.splitext(name)[1]) and not name.startswith("."):
        patterns.append("/".join((*folders, f"*{ending}")))
    return [each for each in patterns if "?" not in each and each.removesuffix("**").count("*") == (each[-1] != "*")]


def _value(value: object) -> str:
    """Returns nothing for a value that need not be written."""
    if isinstance(value, Files):
        names, patterns, excluded = (list(each) for each in value)
        glob = f"glob({_list(patterns, 1)})" if patterns else ""
        if excluded:
            glob = f"glob(\n        {_list(patterns, 2)},\n        exclude = {_list(excluded, 2)},\n    )"
        return " + ".join(filter(None, (_list(names, 1) if names else "", glob)))
    if value is None or (not value and not isinstance(value, int)):
        return ""
    if isinstance(value, Mapping):
        return "{\n" + "".join(f"        {_quoted(key)}: {_quoted(each)},\n" for key, each in value.items()) + "    }"
    if isinstance(value, tuple):  # Its order matters.
        return f"[{', '.join(map(_quoted, value))}]"
    if isinstance(value, list):
        return _list(value, 1)
    return _quoted(value) if isinstance(value, str) else str(value)


def _list(entries: Iterable[str], depth: int, kept: Set[str] = frozenset()) -> str:
    ordered = sorted(set(entries), key=lambda entry: (entry[0] in ":/@", sort_key(_quoted(entry)), entry))
    if len(ordered) == 1 and not kept:
        return f"[{_quoted(ordered[0])}]"
    lines = (f"{'    ' * (depth + 1)}{_quoted(entry)},{'  # keep' * (entry in kept)}\n" for entry in ordered)
    return f"[\n{''.join(lines)}{'    ' * depth}]"


def _quoted(text: str) -> str:
    plain = (json.dumps(each, ensure_ascii=False)[1:-1] if each >= " " else f"\\{ord(each):03o}" for each in text)
    return f'"{"".join(plain)}"'
