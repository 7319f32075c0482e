"""What the text of a Python file says: the tests written in it, and whether it has an entry point.

This only decides how a file is started. It proves nothing about what ran: `account` observes that.
"""

from __future__ import annotations

import ast
import warnings
from typing import Iterable, Iterator, NamedTuple

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_RUNS_OR_EXITS = {"main", "exit", "_exit", "SystemExit"}
_INTROSPECTION = {"globals", "locals", "vars", "dir", "getmembers", "__dict__"}


class WrittenTest(NamedTuple):
    owner: str
    """The top-level class that holds it, or "" for a function."""
    name: str
    line: int
    needs_pytest: bool


class Outline:
    def __init__(self, source: bytes) -> None:
        self._tree = _parse(source)
        self._top = list(_walk(self._tree.body))
        self._classes = {node.name: node for node in self._top if isinstance(node, ast.ClassDef)}
        deleted = {_name(node) for node in self._top if isinstance(getattr(node, "ctx", None), ast.Del)}
        self.tests = [test for test in self._find_tests() if (test.owner or test.name) not in deleted]

    def has_entry_point(self) -> bool:
        """Whether the top level is a program, and does not just define things. docs/reference/tests.md has the rule."""
        comparisons = (node for node in self._top if isinstance(node, ast.Compare))
        if any(getattr(part, "value", None) == "__main__" for node in comparisons for part in ast.walk(node)):
            return True
        reached = list(self._reached_from(self._tree.body))
        if any(map(_starts_framework, reached)):
            return True
        lines = [test.line for test in self.tests] or [n.lineno for n in self._top if isinstance(n, _DEFINITIONS)]
        ending = [statement for statement in self._tree.body if statement.lineno > max(lines, default=0)]
        used_last = _used(self._reached_from(ending))
        if used_last & _RUNS_OR_EXITS:
            return True
        if not self.tests:
            return any(map(_is_action, _walk(ending)))
        has_loop = any(isinstance(node, ast.For) for node in self._reached_from(ending))
        looks_for_tests = has_loop and "startswith" in used_last and bool(used_last & _INTROSPECTION)
        return looks_for_tests or {test.name for test in self.tests} <= _used(reached)

    def is_written_for_pytest(self) -> bool:
        imported = {alias.name for node in self._top if isinstance(node, ast.Import) for alias in node.names}
        imported.update(node.module or "" for node in self._top if isinstance(node, ast.ImportFrom))
        return "pytest" in imported or any(test.needs_pytest for test in self.tests)

    def defines_anything(self) -> bool:
        return any(isinstance(node, _DEFINITIONS) for node in self._top) or ">>>" in (
            ast.get_docstring(self._tree) or ""
        )

    def may_call_tests(self) -> bool:
        reached = list(self._reached_from(self._tree.body))
        return any(name.startswith("test") for name in _used(reached)) or (
            bool(self.tests) and not any(map(_starts_framework, reached))
        )

    def used_names(self) -> set[str]:
        """Returns the names that any code in the file reads."""
        return _used(ast.walk(self._tree))

    def _find_tests(self) -> Iterator[WrittenTest]:
        parents = {_name(base) for node in self._classes.values() for base in node.bases}
        for node in self._top:
            if isinstance(node, _FUNCTIONS) and _is_test(node):
                yield WrittenTest("", node.name, node.lineno, True)
            elif isinstance(node, ast.ClassDef):
                is_case = self._is_test_case(node, set())
                marked = any(_name(part) == "__test__" for part in _walk(node.body))
                needs_pytest = (node.name.startswith("Test") or marked) and not is_case and node.name not in parents
                methods = list(_methods(node))
                has_constructor = any(method.name == "__init__" for method in methods)
                if is_case or ((needs_pytest or node.bases) and not has_constructor):
                    for method in filter(_is_test, methods):
                        yield WrittenTest(node.name, method.name, method.lineno, needs_pytest)

    def _is_test_case(self, node: ast.ClassDef, seen: set[str]) -> bool:
        bases = {_name(base) for base in node.bases} - seen
        local = (self._classes[name] for name in bases if name in self._classes)
        return any(name.endswith("TestCase") for name in bases) or any(
            self._is_test_case(parent, seen | bases) for parent in local
        )

    def _reached_from(self, statements: Iterable[ast.stmt]) -> Iterator[ast.AST]:
        """Yields the nodes of these statements, and of the file's functions that they lead to by name."""
        functions = {node.name: node for node in self._top if isinstance(node, _FUNCTIONS)}
        pending = [list(statements)]
        while pending:
            for node in _walk(pending.pop()):
                yield node
                if isinstance(node, ast.Name) and node.id in functions:
                    pending.append(functions.pop(node.id).body)


def _parse(source: bytes) -> ast.Module:
    """A file that does not parse counts as empty: running it gives the user the error."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module(body=[], type_ignores=[])


def _walk(statements: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yields the nodes in order, without entering functions and classes."""
    pending = list(statements)[::-1]
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            pending += list(ast.iter_child_nodes(node))[::-1]


def _methods(owner: ast.ClassDef) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    for node in _walk(owner.body):
        if isinstance(node, _FUNCTIONS):
            yield node
        elif isinstance(node, ast.ClassDef) and node.name.startswith("Test"):
            yield from _methods(node)


def _is_test(node: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    decorators = {_name(part) for decorator in node.decorator_list for part in ast.walk(decorator)}
    return node.name.startswith("test") and decorators.isdisjoint(("fixture", "property"))


def _is_action(node: ast.AST) -> bool:
    is_bare_call = isinstance(node, ast.Expr) and not isinstance(node.value, ast.Constant)
    return is_bare_call or isinstance(node, (ast.Assert, ast.Raise, ast.While, ast.With))


def _starts_framework(node: ast.AST) -> bool:
    """Recognises `unittest.main`, `pytest.main`, `tf.test.main` and their kin, and `TextTestRunner`."""
    is_main = isinstance(node, ast.Attribute) and node.attr == "main" and _name(node.value).endswith("test")
    return is_main or _name(node) == "TextTestRunner"


def _used(nodes: Iterable[ast.AST]) -> set[str]:
    return {_name(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Load)}


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""
