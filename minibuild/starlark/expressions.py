"""Checks expressions against the whitelist, and rewrites them to have Starlark's meaning when Python runs them.

A node is accepted only if `_REWRITES` names its class. It stays as it is where Python's meaning is already Starlark's
(literals, calls, `and`, `or`, `not`, conditionals), and otherwise becomes a call into `runtime.py`.

Python reports only a line number cheaply, and on 3.10 only that. So each operation that can fail gets a line number
of its own, which `sites` maps to a line and a column. The first operation on a line keeps that line's number.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from minibuild.errors import Location
from minibuild.starlark.errors import EvalError
from minibuild.starlark.iteration import Shape
from minibuild.starlark.operators import MAX_INT_BITS
from minibuild.starlark.program import Dialect
from minibuild.starlark.resolver import Scopes, target_names
from minibuild.starlark.source import ParsedFile

_N = TypeVar("_N", bound=ast.AST)
_LOAD, _STORE = ast.Load(), ast.Store()
_LONGEST_NESTED_CHAIN = 16
CALL_COST = 6
"""The steps that a call costs on top of its parts. It keeps a step near the same time in all code."""

_BINARY: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.BitOr: "|",
    ast.BitAnd: "&",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
}
_UNARY: dict[type, str] = {ast.USub: "-", ast.UAdd: "+", ast.Invert: "~"}
_PYTHON_ONLY: dict[type, tuple[str, str | None]] = {
    ast.GeneratorExp: ("generator expressions", "use a list comprehension: [x for x in items]"),
    ast.NamedExpr: ("':=' operator", "assign in a statement of its own"),
    ast.Set: ("set literals", "use a list or a dict"),
    ast.SetComp: ("set comprehensions", "use a list or dict comprehension"),
    ast.Slice: ("slices in this place", None),
    ast.Starred: ("'*' outside the arguments of a call", "join lists with +"),
    ast.Yield: ("'yield'", "return a list"),
    ast.YieldFrom: ("'yield'", "return a list"),
}


def at(place: Any, node: _N) -> _N:
    """Gives a new node the position of another."""
    new: Any = node
    new.lineno = new.end_lineno = place.lineno
    new.col_offset = new.end_col_offset = 0
    return node


def constant(place: ast.AST, value: Any) -> ast.expr:
    return at(place, ast.Constant(value))


def variable(place: ast.AST, name: str, store: bool = False) -> ast.expr:
    return at(place, ast.Name(name, _STORE if store else _LOAD))


def shape_of(target: ast.expr) -> Shape:
    return tuple(map(shape_of, target.elts)) if isinstance(target, (ast.Tuple, ast.List)) else None


def _is_string(node: ast.expr | None) -> bool:
    return type(node) is ast.Constant and type(node.value) is str


class ExpressionCompiler:
    """Rewrites the expressions of one file, in place where it can."""

    def __init__(self, source: ParsedFile, dialect: Dialect, scopes: Scopes) -> None:
        self.source = source
        self.dialect = dialect
        self.scopes = scopes
        self.sites: dict[int, tuple[int, int]] = {}
        self.cost = 0
        """The steps that one run of the enclosing loop or function body takes, as far as it has been compiled."""

    def error(self, node: Any, message: str, hint: str | None = None) -> EvalError:
        return EvalError(message, Location(self.source.filename, node.lineno, node.col_offset + 1), hint)

    def name(self, identifier: str) -> str:
        return self.source.renamed.get(identifier, identifier)

    def site(self, line: int, offset: int) -> ast.AST:
        """Returns a position that stands for a line and a column."""
        number = len(self.source.lines) + len(self.sites) + 1 if line in self.sites else line
        self.sites[number] = (line, offset + 1)
        return ast.Pass(lineno=number, col_offset=0)

    def site_of(self, node: ast.expr | ast.stmt) -> ast.AST:
        return self.site(node.lineno, node.col_offset)

    def site_after(self, node: Any) -> ast.AST:
        """Returns the site of the operator, dot or bracket that follows a node, which is where Bazel points."""
        text, offset = self.source.lines[node.end_lineno - 1], node.end_col_offset
        while offset < len(text) and text[offset] in b" )":
            offset += 1
        return self.site(node.end_lineno, offset)

    def helper(self, site: ast.AST, name: str, *args: ast.expr) -> ast.expr:
        """Returns a call of a function of the runtime."""
        self.cost += 2
        return at(site, ast.Call(variable(site, "$" + name), list(args), []))

    def expression(self, node: ast.expr) -> ast.expr:
        self.cost += 1
        rewrite = _REWRITES.get(type(node))
        if rewrite is None:
            what, hint = _PYTHON_ONLY.get(type(node), ("such expression", None))
            raise self.error(node, f"Starlark has no {what}", hint)
        return rewrite(self, node)

    def _each(self, nodes: list[ast.expr]) -> list[ast.expr]:
        # Strings are most of a BUILD file, and need nothing.
        self.cost += len(nodes) >> 2
        return [
            node if type(node) is ast.Constant and type(node.value) is str else self.expression(node) for node in nodes
        ]

    def _constant(self, node: ast.Constant) -> ast.expr:
        value = node.value
        if value is None or type(value) in (str, bool):
            return node
        text = self.source.lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
        if type(value) not in (int, float) or "_" in text:
            raise self.error(node, f"Starlark has no literal like {text}")
        if value == math.inf or (type(value) is int and value.bit_length() > MAX_INT_BITS):
            raise self.error(node, "number is too large")
        return node

    def _name(self, node: ast.Name) -> ast.expr:
        name = self.name(node.id)
        if name in ("load", "None", "True", "False"):
            raise self.error(node, f"'{name}' is a reserved word")
        node.id = self.scopes.resolve(name, node)
        return node

    def _sequence(self, node: ast.List | ast.Tuple) -> ast.expr:
        if type(node) is ast.Tuple and node.elts:
            end: Any = node
            if self.source.lines[end.end_lineno - 1][: end.end_col_offset].endswith(b","):
                place = Location(self.source.filename, end.end_lineno, end.end_col_offset)
                raise EvalError("a trailing comma is allowed only inside brackets", place, "remove the comma")
        node.elts = self._each(node.elts)
        return node

    def _dict(self, node: ast.Dict) -> ast.expr:
        keys: list[Any] = node.keys
        if None in keys:
            raise self.error(node, "Starlark has no '**' in dict literals", "join dicts with |")
        if all(map(_is_string, keys)) and len({key.value for key in keys}) == len(keys):
            self.cost += len(keys)
            node.values = self._each(node.values)
            return node
        entries = [part for entry in zip(keys, node.values, strict=True) for part in entry]
        self.cost += len(entries)
        return self.helper(self.site_of(node), "dict", *self._each(entries))

    def _boolean(self, node: ast.BoolOp) -> ast.expr:
        node.values = self._each(node.values)
        return node

    def _conditional(self, node: ast.IfExp) -> ast.expr:
        node.body, node.test, node.orelse = self._each([node.body, node.test, node.orelse])
        return node

    def _unary(self, node: ast.UnaryOp) -> ast.expr:
        operand = node.operand = self.expression(node.operand)
        if type(node.op) is ast.Not or (type(operand) is ast.Constant and type(operand.value) is int):
            return node
        return self.helper(self.site_of(node), "unary", constant(node, _UNARY[type(node.op)]), operand)

    def symbol(self, node: ast.BinOp | ast.AugAssign) -> str:
        if type(node.op) not in _BINARY:
            raise self.error(node, f"Starlark has no '{'**' if type(node.op) is ast.Pow else '@'}' operator")
        return _BINARY[type(node.op)]

    def _binary(self, node: ast.BinOp) -> ast.expr:
        # `a + b + c + ...` nests to the left, as deep as it is long. Neither this nor the result may recurse on that.
        chain = [node]
        while type(left := chain[-1].left) is ast.BinOp:
            chain.append(left)
        chain.reverse()
        if len(chain) > _LONGEST_NESTED_CHAIN:
            parts = [chain[0].left]
            for link in chain:
                parts += [constant(link, self.symbol(link)), link.right]
            self.cost += 2 * len(chain)
            return self.helper(self.site_of(node), "chain", *self._each(parts))
        sites = [self.site_after(link.left) for link in chain]
        result = self.expression(chain[0].left)
        for link, site in zip(chain, sites, strict=True):
            result = self.helper(site, self.symbol(link), result, self.expression(link.right))
        return result

    def _comparison(self, node: ast.Compare) -> ast.expr:
        operator = node.ops[0]
        if len(node.ops) > 1:
            raise self.error(node, "Starlark has no chained comparisons", "write a < b and b < c")
        if isinstance(operator, (ast.Is, ast.IsNot)):
            raise self.error(node, "Starlark has no 'is' operator", "use == or !=")
        site = self.site_after(node.left)
        left, right = self._each([node.left, node.comparators[0]])
        if isinstance(operator, (ast.Lt, ast.LtE, ast.Gt, ast.GtE)):
            return at(site, ast.Compare(self.helper(site, "compare", left, right), [operator], [constant(site, 0)]))
        is_equality = isinstance(operator, (ast.Eq, ast.NotEq))
        if is_equality and (_is_string(right) or (type(right) is ast.Constant and right.value is None)):
            return at(site, ast.Compare(left, [operator], [right]))
        test = self.helper(site, "==" if is_equality else "in", left, right)
        return at(site, ast.UnaryOp(ast.Not(), test)) if isinstance(operator, (ast.NotEq, ast.NotIn)) else test

    def _attribute(self, node: ast.Attribute) -> ast.expr:
        site = self.site_after(node.value)
        self.cost += CALL_COST
        return self.helper(site, "attribute", self.expression(node.value), constant(node, self.name(node.attr)))

    def _subscript(self, node: ast.Subscript) -> ast.expr:
        site, key = self.site_after(node.value), node.slice
        if isinstance(key, ast.Slice):
            limits = [limit or constant(node, None) for limit in (key.lower, key.upper, key.step)]
            return self.helper(site, "slice", *self._each([node.value, *limits]))
        return self.helper(site, "index", *self._each([node.value, key]))

    def _call(self, node: ast.Call) -> ast.expr:
        site = self.site_after(node.func)
        self.cost += CALL_COST + len(node.keywords)
        node.func = self.expression(node.func)
        star: ast.Starred | None = None
        for position, argument in enumerate(node.args):
            if star is not None:
                raise self.error(argument, "only **kwargs may follow *args")
            if isinstance(argument, ast.Starred):
                star = argument
                star.value = self._spread(star, "*args", "star_args")
            else:
                node.args[position] = self.expression(argument)
        seen: set[str | None] = set()
        for keyword in node.keywords:
            if None in seen:
                raise self.error(keyword, "no argument may follow **kwargs")
            if keyword.arg is None:
                keyword.value = self._spread(keyword, "**kwargs", "star_kwargs")
            else:
                keyword.arg = self.name(keyword.arg)
                if keyword.arg in seen:
                    raise self.error(keyword, f"duplicate keyword argument: {keyword.arg}")
                if star is not None and (keyword.lineno, keyword.col_offset) > (star.lineno, star.col_offset):
                    raise self.error(keyword, f"keyword argument {keyword.arg} may not follow *args")
                if not _is_string(keyword.value):
                    keyword.value = self.expression(keyword.value)
            seen.add(keyword.arg)
        return at(site, node)

    def _spread(self, node: ast.Starred | ast.keyword, syntax: str, helper: str) -> ast.expr:
        # MODULE.bazel files spell attribute names that are not identifiers as **{"a-b": 1}.
        is_literal = self.dialect is Dialect.WORKSPACE and isinstance(node.value, ast.Dict)
        if self.dialect is not Dialect.BZL and not is_literal:
            message = f"{syntax} arguments are not allowed in {self.dialect.value} files"
            raise self.error(node, message, "pass the arguments one by one, or call a macro from a .bzl file")
        return self.helper(self.site(node.lineno, node.col_offset), helper, self.expression(node.value))

    def target(self, node: ast.expr) -> ast.expr:
        """Rewrites the left side of an assignment or the variables of a loop."""
        if isinstance(node, ast.Name):
            return self._name(node)
        if isinstance(node, (ast.Tuple, ast.List)):
            self.cost += len(node.elts)
            node.elts = [self.target(element) for element in node.elts]
            return node
        if isinstance(node, ast.Attribute):
            site, name = self.site_after(node.value), constant(node, self.name(node.attr))
            refusal = self.helper(site, "set_field", self.expression(node.value), name)
            return at(site, ast.Subscript(refusal, constant(node, None), _STORE))
        if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
            return self.element(self.site_after(node.value), *self._each([node.value, node.slice]))
        raise self.error(node, f"cannot assign to a {'slice' if isinstance(node, ast.Subscript) else 'starred name'}")

    def element(self, site: ast.AST, container: ast.expr, key: ast.expr) -> ast.expr:
        """Returns the target `container[key]`."""
        self.cost += 4
        return at(site, ast.Subscript(self.helper(site, "assignable", container), key, _STORE))

    def loop(self, site: ast.AST, iterable: ast.expr, cost: int, target: ast.expr) -> ast.expr:
        """Returns what a `for` iterates over, given the cost of its body."""
        self.cost += CALL_COST
        return self.helper(site, "loop", iterable, constant(site, cost + 1), constant(site, shape_of(target)))

    def _comprehension(self, node: ast.ListComp | ast.DictComp) -> ast.expr:
        clauses = node.generators
        sites = [self.site_of(clause.iter) for clause in clauses]
        first = self.expression(clauses[0].iter)
        costs = []
        with self.scopes.nested(self.name(name.id) for clause in clauses for name in target_names(clause.target)):
            for clause in clauses:
                clause.iter = first if clause is clauses[0] else self.expression(clause.iter)
                costs.append(self.cost)
                self.cost = 0 if clause is clauses[-1] else CALL_COST
                clause.target = self.target(clause.target)
                clause.ifs = self._each(clause.ifs)
            if isinstance(node, ast.ListComp):
                node.elt = self.expression(node.elt)
            else:
                node.key = self.helper(self.site_of(node.key), "key", self.expression(node.key))
                node.value = self.expression(node.value)
        costs.append(self.cost)
        self.cost = costs[0]
        for clause, site, cost in zip(clauses, sites, costs[1:], strict=True):
            clause.iter = self.loop(site, clause.iter, cost, clause.target)
        return at(sites[0], node)

    def function(self, node: ast.FunctionDef | ast.Lambda, names: Iterable[str], body: Callable[[], None]) -> ast.expr:
        """Rewrites a function, given its local names and how to rewrite its body. Returns what makes it a value."""
        if self.dialect is not Dialect.BZL:
            message = f"functions may not be defined in {self.dialect.value} files"
            raise self.error(node, message, "move the function to a .bzl file and load() it")
        signature = node.args
        if signature.posonlyargs:
            raise self.error(node, "Starlark has no positional-only parameters")
        signature.defaults = self._each(signature.defaults)
        signature.kw_defaults = [default and self.expression(default) for default in signature.kw_defaults]
        parameters: set[str] = set()
        for parameter in filter(None, [*signature.args, signature.vararg, *signature.kwonlyargs, signature.kwarg]):
            if parameter.annotation:
                raise self.error(parameter.annotation, "Starlark has no type annotations")
            parameter.arg = self.name(parameter.arg)
            if parameter.arg in parameters:
                raise self.error(parameter, f"duplicate parameter: {parameter.arg}")
            parameters.add(parameter.arg)
        outer_cost, self.cost = self.cost, CALL_COST + len(parameters)
        with self.scopes.nested([*parameters, *map(self.name, names)]):
            body()
        cost, self.cost = self.cost, outer_cost + CALL_COST
        return self.helper(node, "function", constant(node, cost))

    def _lambda(self, node: ast.Lambda) -> ast.expr:
        def body() -> None:
            node.body = self.expression(node.body)

        return at(node, ast.Call(self.function(node, (), body), [node], []))


_REWRITES: dict[type, Callable[[ExpressionCompiler, Any], ast.expr]] = {
    ast.Attribute: ExpressionCompiler._attribute,
    ast.BinOp: ExpressionCompiler._binary,
    ast.BoolOp: ExpressionCompiler._boolean,
    ast.Call: ExpressionCompiler._call,
    ast.Compare: ExpressionCompiler._comparison,
    ast.Constant: ExpressionCompiler._constant,
    ast.Dict: ExpressionCompiler._dict,
    ast.DictComp: ExpressionCompiler._comprehension,
    ast.IfExp: ExpressionCompiler._conditional,
    ast.Lambda: ExpressionCompiler._lambda,
    ast.List: ExpressionCompiler._sequence,
    ast.ListComp: ExpressionCompiler._comprehension,
    ast.Name: ExpressionCompiler._name,
    ast.Subscript: ExpressionCompiler._subscript,
    ast.Tuple: ExpressionCompiler._sequence,
    ast.UnaryOp: ExpressionCompiler._unary,
}
