"""Reads the expressions of pytest's -k and -m, so that a mistake is reported once, and before any test runs."""

from __future__ import annotations

import re
from functools import partial

from minibuild.execution.case_options import CaseExpression, Tree

_NAME = r"""(?<![\w"'])(?:and|or|not)(?![\w:+\-.\[\]\\/])|([\w:+\-.\[\]\\/]+)(\((?:"[^"]*"|'[^']*'|[^()"'])*\))?"""


def _read(takes_arguments: bool, text: str) -> CaseExpression:
    """The grammar is Python's, once each name is replaced by its number."""
    import ast

    names: list[Tree] = []

    def number(match: re.Match[str]) -> str:
        if not match[1]:
            return match[0]
        call = ast.parse(f"mark{match[2] or '()'}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or (match[2] and not takes_arguments):
            raise ValueError
        arguments = {each.arg: ast.literal_eval(each.value) for each in call.keywords}
        if None in arguments or not all(isinstance(value, str | int | None) for value in arguments.values()):
            raise ValueError
        names.append(("name", match[1], arguments))
        return f" _{len(names) - 1} "

    def tree(node: ast.expr) -> Tree:
        match node:
            case ast.BoolOp(operator, operands):
                return ("and" if isinstance(operator, ast.And) else "or", *map(tree, operands))
            case ast.UnaryOp(ast.Not(), operand):
                return "not", tree(operand)
            case ast.Name(name):
                return names[int(name[1:])]
        raise ValueError

    if not text.strip():
        return CaseExpression("", ("and",))  # As in pytest, it undoes the expression of the configuration.
    try:
        numbered = re.sub(_NAME, number, " ".join(text.splitlines()))
        if "#" in numbered:
            raise ValueError
        return CaseExpression(text.strip(), tree(ast.parse(numbered.strip(), mode="eval").body))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ValueError("names joined by and, or, not and parentheses") from None


keywords = partial(_read, False)
marks = partial(_read, True)
