"""Tells from the text of a main file whether it is a script that runs its own tests, or only defines them.

Watching the calls would be exact, but would slow every import that the file makes. When in doubt the answer is that
the file does not run its tests: running them twice is a lesser harm than never.
"""

from __future__ import annotations

import ast
import warnings
from typing import Collection, Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_INTROSPECTION = {"globals", "locals", "vars", "dir", "getmembers", "__dict__"}


def parse(source: bytes) -> ast.Module:
    """A file that does not parse counts as empty: running it gives the user the error."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(source)
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module(body=[], type_ignores=[])


def is_pytest_module(tree: ast.Module) -> bool:
    """Whether the file defines tests that need pytest, and surely starts nothing."""
    classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    bases = {_name(base) for node in classes for base in node.bases}
    tests: list[ast.stmt] = [node for node in tree.body if _is_test(node)]
    tests += [
        node
        for node in classes
        if node.name.startswith("Test") and not node.bases and node.name not in bases and any(map(_is_test, node.body))
    ]
    if not tests:
        return False
    last = max(node.lineno for node in tests)
    for statement in tree.body:
        # Only code that follows the tests, or is kept from running on import, can start them.
        if not isinstance(statement, _DEFINITIONS) and (statement.lineno > last or _mentions_main(statement)):  # noqa: SIM102
            if any(isinstance(node, (ast.Call, ast.Import, ast.ImportFrom)) for node in ast.walk(statement)):
                return False
    return not calls_any(tree, test_names(tree))


def test_names(tree: ast.Module) -> set[str]:
    return {node.name for node in ast.walk(tree) if isinstance(node, _FUNCTIONS) and _is_test(node)}


def calls_any(tree: ast.Module, tests: Collection[str]) -> bool:
    """Whether the top level, or code that it uses, calls one of these functions or methods."""
    nodes = list(_reachable(tree))
    calls = [node for node in nodes if isinstance(node, ast.Call) and _name(node.func) in tests]
    if calls and len({_name(call.func) for call in calls}) == len(tests):
        return True
    # `CASES = test_data()` uses a helper with an unlucky name, and says nothing about the other tests.
    stored = {part for node in nodes if isinstance(node, (ast.Assign, ast.AnnAssign)) for part in ast.walk(node)}
    if not stored.issuperset(calls):
        return True
    if any(isinstance(node, ast.Expr) and _hands_over(node.value, tests) for node in nodes):
        return True
    # for test in [test_a, test_b]: test()        for name, test in globals().items(): ...
    names = {_name(node) for node in nodes if isinstance(getattr(node, "ctx", None), ast.Load)}
    if names.isdisjoint(tests) and not (names & _INTROSPECTION and any(map(_is_test_prefix, nodes))):
        return False
    return any(isinstance(node, ast.For) and _calls_its_variable(node) for node in nodes)


def _reachable(tree: ast.Module) -> Iterator[ast.AST]:
    """The nodes of the top level, and of each function whose name that code mentions."""
    uncalled: dict[str, list[ast.AST]] = {}
    mentioned: set[str] = set()
    pending: list[ast.AST] = list(tree.body)
    while pending:
        node = pending.pop()
        if isinstance(node, _FUNCTIONS):
            (pending if node.name in mentioned else uncalled.setdefault(node.name, [])).extend(node.body)
        elif isinstance(node, ast.ClassDef):
            pending += node.body
        elif not isinstance(node, ast.Lambda):
            yield node
            pending += ast.iter_child_nodes(node)
            if isinstance(node, (ast.Name, ast.Attribute)):
                mentioned.add(_name(node))
                pending += uncalled.pop(_name(node), [])


def _hands_over(call: ast.expr, tests: Collection[str]) -> bool:
    """Recognises `run(test_a)`, but not the calls that only label a test."""
    if not isinstance(call, ast.Call):
        return False
    if _name(call.func) in ("setattr", "print", "append") or any(_name(node) == "mark" for node in ast.walk(call.func)):
        return False
    return any(_name(argument) in tests for argument in call.args)


def _calls_its_variable(loop: ast.For) -> bool:
    """Recognises `test()`, `globals()[name]()` and `getattr(suite, name)()`."""
    variables = {node.id for node in ast.walk(loop.target) if isinstance(node, ast.Name)}
    calls = [node for statement in loop.body for node in ast.walk(statement) if isinstance(node, ast.Call)]
    return any(
        _name(node) in variables
        for call in calls
        if not call.args and not isinstance(call.func, ast.Attribute)
        for node in ast.walk(call.func)
    )


def _is_test(node: ast.AST) -> bool:
    if not isinstance(node, _FUNCTIONS) or not node.name.startswith("test"):
        return False
    return not any(_name(part) == "fixture" for decorator in node.decorator_list for part in ast.walk(decorator))


def _is_test_prefix(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and node.value in ("test", "test_")


def _mentions_main(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Constant) and node.value == "__main__" for node in ast.walk(statement))


def _name(node: ast.AST) -> str:
    if isinstance(node, ast.Name):
        return node.id
    return node.attr if isinstance(node, ast.Attribute) else ""
