"""Finds the imports of a Python file, and whether each is required, optional or only for type checking."""

from __future__ import annotations

import ast
import re
import sys
import warnings
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from minibuild.errors import BuildError, Location

_SILENCER = re.compile(rb"#\s*minibuild:\s*ignore\b")
_CATCHERS = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}
_MACHINE_FACTS = re.compile(r"sys\.(version_info|platform|implementation)|os\.name|platform\.(system|machine)")
_IMPORTERS = ("import_module", "__import__")


class Necessity(IntEnum):
    """Where two of these apply to one import, the greater wins."""

    REQUIRED = 0
    TYPES = 1
    OPTIONAL = 2


class Import(NamedTuple):
    module: str
    name: str | None
    """What `from` takes of the module, which may be a module itself."""
    level: int
    """The number of leading dots."""
    location: Location
    need: Necessity

    def spelt(self, with_name: bool) -> str:
        return "." * self.level + ".".join(filter(None, (self.module, self.name if with_name else None)))


class Scan(NamedTuple):
    imports: list[Import]
    names: frozenset[str]
    """What the file binds at its top level, if that was asked for."""


def scan(source: bytes, shown_as: str, with_names: bool) -> Scan:
    tree = parse(source, shown_as)
    reader = _Reader(source, shown_as)
    reader.read(tree.body, Necessity.REQUIRED, top=with_names)
    return Scan(reader.imports, frozenset(reader.names))


def parse(source: bytes, shown_as: str) -> ast.Module:
    """Takes bytes, so that Python's own rules decide the encoding."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except SyntaxError as error:
        problem, place = error.msg, Location(shown_as, error.lineno or 1, max(error.offset or 0, 0))
    except (ValueError, RecursionError, MemoryError) as error:
        problem, place = str(error) or "it is nested too deeply", Location(shown_as, 1)
    hint = f"minibuild reads it as Python {sys.version_info.major}.{sys.version_info.minor}, which it runs on"
    raise BuildError(f"cannot read the imports: {problem}", place, hint)


class _Reader:
    def __init__(self, source: bytes, shown_as: str) -> None:
        self.imports: list[Import] = []
        self.names: set[str] = set()
        self._shown_as = shown_as
        lines = source.splitlines()
        self._candidates = [number for number, line in enumerate(lines, 1) if b"import" in line]
        self._silenced = {number for number, line in enumerate(lines, 1) if b"#" in line and _SILENCER.search(line)}
        # Expressions are most of a tree, and few files import through a call.
        self._has_calls = any(name.encode() in source for name in _IMPORTERS)

    def read(self, nodes: Iterable[ast.AST], need: Necessity, top: bool) -> None:
        # A chain of `elif` or of `+` can be deeper than Python's stack.
        pending = [(node, need, top) for node in nodes]
        while pending:
            node, need, top = pending.pop()
            if top:
                self.names.update(_bound_by(node))
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self._add(alias.name, None, 0, node, alias, need)
            elif isinstance(node, ast.ImportFrom):
                for alias in node.names:
                    name = None if alias.name == "*" else alias.name
                    self._add(node.module or "", name, node.level, node, alias, need)
            elif top or self._may_import(node):
                if isinstance(node, ast.Call) and (found := _imported_by(node)):
                    self._add(found.lstrip("."), None, len(found) - len(found.lstrip(".")), node, node, need)
                top = top and not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
                pending += (
                    (child, max(need, _need_in(node, field)), top)
                    for field, value in ast.iter_fields(node)
                    for child in (value if isinstance(value, list) else (value,))
                    if isinstance(child, ast.AST) and (self._has_calls or not isinstance(child, ast.expr))
                )

    def _may_import(self, node: ast.AST) -> bool:
        """Whether a node may hold an import. A statement none of whose lines has the word "import" is skipped."""
        if not isinstance(node, ast.stmt):
            return True
        first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
        return bisect_left(self._candidates, first) < bisect_left(self._candidates, (node.end_lineno or first) + 1)

    def _add(
        self,
        module: str,
        name: str | None,
        level: int,
        whole: ast.stmt | ast.Call,
        part: ast.alias | ast.Call,
        need: Necessity,
    ) -> None:
        if self._silenced & {whole.lineno, part.lineno, whole.end_lineno}:
            need = Necessity.OPTIONAL
        self.imports.append(Import(module, name, level, Location(self._shown_as, part.lineno), need))


def _need_in(node: ast.AST, field: str) -> Necessity:
    """Returns how necessary the imports are in one part of a statement, such as the body of a `try`."""
    if isinstance(node, ast.If) and field != "test":
        negated = isinstance(node.test, ast.UnaryOp) and isinstance(node.test.op, ast.Not)
        if _last_name(getattr(node.test, "operand", node.test)) == "TYPE_CHECKING":
            return Necessity.TYPES if (field == "body") != negated else Necessity.REQUIRED
        if _asks_about_machine(node.test):
            return Necessity.OPTIONAL
    elif isinstance(node, ast.With) and field == "body":
        calls = (item.context_expr for item in node.items if isinstance(item.context_expr, ast.Call))
        if any(
            _last_name(call.func) in ("suppress", "raises", "assertRaises") and _catches(call.args) for call in calls
        ):
            return Necessity.OPTIONAL
    elif field in ("body", "handlers", "orelse"):
        for handler in getattr(node, "handlers", ()):
            if (handler.type is None or _catches([handler.type])) and not isinstance(handler.body[-1], ast.Raise):
                return Necessity.OPTIONAL
    return Necessity.REQUIRED


def _asks_about_machine(test: ast.expr) -> bool:
    return any(
        isinstance(node, ast.Attribute) and _MACHINE_FACTS.fullmatch(f"{_last_name(node.value)}.{node.attr}")
        for node in ast.walk(test)
    )


def _catches(types: list[ast.expr]) -> bool:
    return any(_last_name(each) in _CATCHERS for written in types for each in getattr(written, "elts", [written]))


def _last_name(node: ast.AST) -> str | None:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else None


def _imported_by(call: ast.Call) -> str | None:
    """Returns the module that a call imports, if the source says which."""
    if _last_name(call.func) not in _IMPORTERS:
        return None
    given = dict(zip(("name", "package"), call.args, strict=False)) | {k.arg: k.value for k in call.keywords if k.arg}
    match given.get("name"), given.get("package"):
        case ast.Constant(str(name)), _ if not name.startswith(".") and len(call.args) < 5 and "level" not in given:
            return name
        case ast.Constant(str(name)), ast.Name("__package__"):
            return name
        case ast.Constant(str(name)), ast.Constant(str(package)):
            rest = name.lstrip(".")
            return ".".join(filter(None, (package.rsplit(".", len(name) - len(rest) - 1)[0], rest)))
    return None


def _bound_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.Import | ast.ImportFrom):
        yield from (alias.asname or alias.name.partition(".")[0] for alias in node.names)
    elif isinstance(node, ast.Assign | ast.AnnAssign):
        for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
            yield from (each.id for each in ast.walk(target) if isinstance(each, ast.Name))
