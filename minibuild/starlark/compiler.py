"""Compiles a file: checks its statements against the dialect, rewrites them, and hands them to Python's compiler."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterator
from types import CodeType

from minibuild.errors import Location
from minibuild.starlark.errors import EvalError
from minibuild.starlark.expressions import ExpressionCompiler, at, constant, shape_of, variable
from minibuild.starlark.program import CompiledFile, Dialect, Load
from minibuild.starlark.resolver import Scopes, bindings, target_names
from minibuild.starlark.runtime import ASSIGNED, global_name
from minibuild.starlark.source import ParsedFile

_STATEMENTS_A_STEP = 16
"""Python finds a frame's line by scanning its code from the start, and every rule asks. Short code keeps that cheap."""

_PYTHON_ONLY: dict[type, tuple[str, str | None]] = {
    ast.AnnAssign: ("type annotations", None),
    ast.Assert: ("'assert' statement", "call fail(...) under an if"),
    ast.ClassDef: ("classes", "use struct(...) or provider(...)"),
    ast.Delete: ("'del' statement", "use .pop(...)"),
    ast.Global: ("'global' statement", None),
    ast.Import: ("'import' statement", 'use load("//package:file.bzl", "name")'),
    ast.ImportFrom: ("'import' statement", 'use load("//package:file.bzl", "name")'),
    ast.Nonlocal: ("'nonlocal' statement", None),
    ast.Raise: ("'raise' statement", "call fail(...)"),
    ast.Try: ("'try' statement", "check the condition first: every error ends the evaluation"),
    ast.While: ("'while' loop", "use a for loop over a range, with break"),
    ast.With: ("'with' statement", None),
}


def compile_program(data: bytes, filename: str, dialect: Dialect) -> CompiledFile:
    with warnings.catch_warnings():
        # Python's warnings, such as those about `1if x else 2` or `"a"()`, do not apply to Starlark.
        warnings.simplefilter("ignore")
        return _FileCompiler(ParsedFile(data, filename), dialect).program()


class _FileCompiler(ExpressionCompiler):
    def __init__(self, source: ParsedFile, dialect: Dialect) -> None:
        self._defined = sorted({source.renamed.get(name, name) for name in bindings(source.tree.body)})
        loaded = [binding[0] for load in source.loads.values() for binding in load.bindings]
        super().__init__(source, dialect, Scopes(self._defined + loaded))
        self._declared_on: dict[str, int] = {}

    def program(self) -> CompiledFile:
        steps = tuple(self._steps())
        bound = tuple(sorted(self.scopes.bound))
        filename, defined = self.source.filename, tuple(self._defined)
        return CompiledFile(filename, self.dialect, steps, self.sites, defined, self.scopes.needed, bound)

    def _steps(self) -> Iterator[CodeType | Load]:
        pending: list[ast.stmt] = []
        past_loads = False
        for node in self.source.tree.body:
            load = self.source.loads.get((node.lineno, node.col_offset))
            if pending and (load or len(pending) >= _STATEMENTS_A_STEP):
                yield self._code(pending)
                pending = []
            if load:
                if past_loads and self.dialect is Dialect.BZL:
                    raise self.error(node, "load statements must appear before any other statement")
                self._declare_loaded(load)
                yield load
            elif not _is_docstring(node):
                past_loads = True
                try:
                    pending += self._top_level(node)
                except RecursionError:
                    raise self._too_deep(node) from None
        if pending:
            yield self._code(pending)

    def _location(self, number: int) -> Location:
        return Location(self.source.filename, self.sites.get(number, (number, 0))[0])

    def _too_deep(self, node: ast.stmt) -> EvalError:
        return EvalError("this statement is nested too deeply", self._location(node.lineno))

    def _code(self, statements: list[ast.stmt]) -> CodeType:
        try:
            return compile(ast.Module(statements, []), self.source.filename, "exec", dont_inherit=True, optimize=0)
        except SyntaxError as error:
            raise EvalError(error.msg, self._location(error.lineno or 0)) from None
        except (MemoryError, RecursionError):
            raise self._too_deep(statements[0]) from None

    def _declare_loaded(self, load: Load) -> None:
        seen = set()
        for name, _, line, column in load.bindings:
            location = Location(self.source.filename, line, column)
            if name in seen:
                raise EvalError(f"load statement defines '{name}' more than once", location)
            seen.add(name)
            self._declare(name, location)

    def _declare(self, name: str, location: Location) -> None:
        if self.dialect is Dialect.BZL and name in self._declared_on:
            hint = f"a .bzl file binds each global once, and line {self._declared_on[name]} binds this one"
            raise EvalError(f"'{name}' redeclared at top level", location, hint)
        self._declared_on[name] = location.line

    def _top_level(self, node: ast.stmt) -> list[ast.stmt]:
        if isinstance(node, ast.Expr):
            return self._statement(node)
        if isinstance(node, (ast.For, ast.If)):
            keyword, instead = (
                ("for", "a comprehension: [f(x) for x in items]")
                if isinstance(node, ast.For)
                else ("if", "select() or an expression: a if condition else b")
            )
            where = "at the top level" if self.dialect is Dialect.BZL else f"in {self.dialect.value} files"
            hint = f"move it into a function in a .bzl file, or use {instead}"
            raise self.error(node, f"'{keyword}' statements are not allowed {where}", hint)
        for name in bindings([node]):
            self._declare(self.name(name), Location(self.source.filename, node.lineno, node.col_offset + 1))
        announcements: list[ast.stmt] = []
        if isinstance(node, ast.Assign) and self.dialect is Dialect.BZL:
            for target in target_names(node.targets[0]):
                name, site = self.name(target.id), self.site_of(target)
                arguments = [constant(site, name), variable(site, global_name(name))]
                announcements.append(at(site, ast.Expr(at(site, ast.Call(variable(site, ASSIGNED), arguments, [])))))
        return self._statement(node) + announcements

    def _block(self, nodes: list[ast.stmt]) -> list[ast.stmt]:
        block: list[ast.stmt] = []
        for node in nodes:
            if (node.lineno, node.col_offset) in self.source.loads:
                raise self.error(node, "load statement not at top level")
            block += [at(node, ast.Pass())] if _is_docstring(node) else self._statement(node)
        return block

    def _statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Expr() | ast.Return():
                if node.value is not None:
                    node.value = self.expression(node.value)
            case ast.Assign():
                self._assignment(node)
            case ast.AugAssign():
                return self._augmented_assignment(node)
            case ast.If():
                node.test = self.expression(node.test)
                node.body, node.orelse = self._block(node.body), self._block(node.orelse)
            case ast.For():
                self._for(node)
            case ast.FunctionDef():
                self._def(node)
            case ast.Pass() | ast.Break() | ast.Continue():
                pass
            case _:
                what, hint = _PYTHON_ONLY.get(type(node), ("such statement", None))
                raise self.error(node, f"Starlark has no {what}", hint)
        return [node]

    def _assignment(self, node: ast.Assign) -> None:
        if len(node.targets) > 1:
            raise self.error(node, "Starlark has no chained assignments", "assign one name at a time")
        node.value = self.expression(node.value)
        shape = shape_of(node.targets[0])
        if shape is not None:
            node.value = self.helper(self.site_after(node.targets[0]), "unpack", node.value, constant(node, shape))
        node.targets = [self.target(node.targets[0])]

    def _augmented_assignment(self, node: ast.AugAssign) -> list[ast.stmt]:
        site, symbol, target = self.site_after(node.target), constant(node, self.symbol(node)), node.target
        steps: list[tuple[ast.expr, ast.expr]] = []
        if isinstance(target, ast.Subscript) and not isinstance(target.slice, ast.Slice):
            # The container and the key are each evaluated once.
            steps.append((variable(node, "$container", store=True), self.expression(target.value)))
            steps.append((variable(node, "$position", store=True), self.expression(target.slice)))
            old = self.helper(site, "index", variable(node, "$container"), variable(node, "$position"))
            new = self.element(site, variable(node, "$container"), variable(node, "$position"))
        else:
            new = self.target(target)
            if not isinstance(new, ast.Name):
                return [at(node, ast.Assign([new], self.expression(node.value)))]  # Setting a field always fails.
            old = variable(node, new.id)
        steps.append((new, self.helper(site, "augment", symbol, old, self.expression(node.value))))
        return [at(node, ast.Assign([left], right)) for left, right in steps]

    def _for(self, node: ast.For) -> None:
        if node.orelse:
            raise self.error(node, "Starlark has no 'else' after a for loop")
        site = self.site_of(node.iter)
        iterable = self.expression(node.iter)
        outer_cost, self.cost = self.cost, 0
        node.target, node.body = self.target(node.target), self._block(node.body)
        cost, self.cost = self.cost, outer_cost
        node.iter = self.loop(site, iterable, cost, node.target)
        at(site, node)

    def _def(self, node: ast.FunctionDef) -> None:
        if node.decorator_list:
            raise self.error(node.decorator_list[0], "Starlark has no decorators")
        if node.returns or getattr(node, "type_params", None):
            raise self.error(node, "Starlark has no type annotations")

        def body() -> None:
            node.body = self._block(node.body)

        node.name = self.scopes.resolve(self.name(node.name), node)
        node.decorator_list = [self.function(node, bindings(node.body), body)]


def _is_docstring(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
