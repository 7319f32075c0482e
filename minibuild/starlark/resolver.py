"""Scopes: which names a file, a function or a comprehension binds, and which are left for the host to supply."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from minibuild.starlark.runtime import global_name


def target_names(target: ast.expr) -> Iterator[ast.Name]:
    """Yields the names that assigning to a target binds."""
    if isinstance(target, ast.Name):
        yield target
    elif isinstance(target, (ast.Tuple, ast.List)):
        for element in target.elts:
            yield from target_names(element)


def bindings(block: Iterable[ast.stmt]) -> Iterator[str]:
    """Yields the names that the statements bind, but not those of the functions that they define."""
    pending = list(block)
    while pending:
        statement = pending.pop()
        if isinstance(statement, ast.FunctionDef):
            yield statement.name
        elif isinstance(statement, ast.Assign):
            yield from (name.id for name in target_names(statement.targets[0]))
        elif isinstance(statement, (ast.AugAssign, ast.For)):
            yield from (name.id for name in target_names(statement.target))
        if isinstance(statement, (ast.For, ast.If)):
            pending += statement.body + statement.orelse


class Scopes:
    """The scopes around the code being compiled. A binding anywhere in a scope holds for all of it, as in Python."""

    def __init__(self, file_names: Iterable[str]) -> None:
        self._file = set(file_names)
        self._locals: set[str] = set()
        self.bound = set(self._file)
        self.needed: dict[str, tuple[int, int]] = {}

    @contextmanager
    def nested(self, names: Iterable[str]) -> Iterator[None]:
        """Enters a function or a comprehension."""
        outer = self._locals
        self._locals = outer.union(names)
        self.bound |= self._locals
        yield
        self._locals = outer

    def resolve(self, name: str, node: ast.expr | ast.stmt) -> str:
        """Notes a use of a name, and returns what compiled code calls it."""
        if name in self._locals:
            return name
        if name not in self._file and name not in self.needed:
            self.needed[name] = (node.lineno, node.col_offset + 1)
        return global_name(name)
