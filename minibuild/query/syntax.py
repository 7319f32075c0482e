"""Parses Bazel's query language."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import NamedTuple

from minibuild.errors import UsageError, did_you_mean

_OPERATORS = {"+": "+", "union": "+", "-": "-", "except": "-", "^": "^", "intersect": "^"}
_KEYWORDS = ("let", "in", "set", "union", "except", "intersect")
_TOKEN = re.compile(
    r"""(?P<quoted>"[^"]*"|'[^']*')
      | (?P<bare>@@[\w*/@.:$~\[\]+-]*|[\w*/@.:$~\[\]][\w*/@.:$~\[\]-]*)
      | \S""",
    re.VERBOSE,
)
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_DEEPEST_NESTING = 100
"""The parser and the evaluator recurse on nesting, though not along a chain of operators."""
_EXCERPT_RADIUS = 60


class Parameter(Enum):
    SET = "an expression"
    WORD = "a word"
    NUMBER = "a whole number"
    """Always the last, and optional."""


class Patterns(NamedTuple):
    """One target pattern, or those of a `set()`."""

    texts: tuple[str, ...]


class Variable(NamedTuple):
    name: str


class Let(NamedTuple):
    name: str
    value: Expression
    body: Expression


class FunctionCall(NamedTuple):
    function: str
    arguments: tuple[Expression | str | int, ...]


class Chain(NamedTuple):
    """All operators have one precedence and associate to the left."""

    first: Expression
    rest: tuple[tuple[str, Expression], ...]


Expression = Patterns | Variable | Let | FunctionCall | Chain
Signatures = Mapping[str, tuple[Parameter, ...]]


def parse(text: str, signatures: Signatures) -> Expression:
    return _Parser(text, signatures).whole()


def patterns_in(expression: Expression | str | int) -> Iterator[str]:
    match expression:
        case Patterns(texts):
            yield from texts
        case Let(_, value, body):
            yield from (*patterns_in(value), *patterns_in(body))
        case FunctionCall(_, arguments):
            for argument in arguments:
                yield from patterns_in(argument)
        case Chain(first, rest):
            for operand in (first, *(operand for _, operand in rest)):
                yield from patterns_in(operand)


class _Token(NamedTuple):
    kind: str
    """`word`, `end`, or the text of a keyword or a sign."""
    text: str
    offset: int


class _Parser:
    def __init__(self, text: str, signatures: Signatures) -> None:
        self._text = text
        self._signatures = signatures
        self._tokens = self._scan()
        self._next = next(self._tokens)

    def whole(self) -> Expression:
        expression = self._expression(0)
        self._expect("end", "an operator or the end")
        return expression

    def _scan(self) -> Iterator[_Token]:
        for match in _TOKEN.finditer(self._text):
            text, offset = match[0], match.start()
            if match["quoted"]:
                yield _Token("word", text[1:-1], offset)
            elif text in ("'", '"'):
                raise self._error("this quote is never closed", offset)
            else:
                yield _Token("word" if match["bare"] and text not in _KEYWORDS else text, text, offset)
        while True:
            yield _Token("end", "", len(self._text.rstrip()))

    def _expression(self, depth: int) -> Expression:
        if depth > _DEEPEST_NESTING:
            raise self._error(f"it is nested more than {_DEEPEST_NESTING} deep", self._next.offset)
        first, rest = self._operand(depth + 1), []
        while self._next.kind in _OPERATORS:
            rest.append((_OPERATORS[self._advance().kind], self._operand(depth + 1)))
        return Chain(first, tuple(rest)) if rest else first

    def _operand(self, depth: int) -> Expression:
        if self._accept("("):
            inner = self._expression(depth)
            self._expect(")")
            return inner
        if self._accept("let"):
            name = self._expect("word", "a variable's name")
            if not _NAME.fullmatch(name.text):
                raise self._error(f"'{name.text}' is not a variable's name", name.offset)
            self._expect("=")
            value = self._expression(depth)
            self._expect("in")
            return Let(name.text, value, self._expression(depth))
        if self._accept("set"):
            self._expect("(")
            texts = []
            while not self._accept(")"):
                texts.append(self._expect("word", "a target pattern or ')'").text)
            return Patterns(tuple(texts))
        word = self._expect("word", Parameter.SET.value)
        if self._accept("("):
            return self._call(word, depth)
        if word.text.startswith("$") and _NAME.fullmatch(word.text, 1):
            return Variable(word.text[1:])
        return Patterns((word.text,))

    def _call(self, name: _Token, depth: int) -> FunctionCall:
        if name.text not in self._signatures:
            hint = did_you_mean(name.text, self._signatures)
            raise self._error(f"there is no function '{name.text}'", name.offset, hint)
        arguments: list[Expression | str | int] = []
        for parameter in self._signatures[name.text]:
            if parameter is Parameter.NUMBER and self._next.kind != ",":
                break
            if arguments:
                self._expect(",", f"',' and then {parameter.value}")
            if parameter is Parameter.SET:
                arguments.append(self._expression(depth))
            elif parameter is Parameter.WORD:
                arguments.append(self._expect("word", parameter.value).text)
            elif re.fullmatch(r"[0-9]{1,10}", self._next.text):
                arguments.append(int(self._advance().text))
            else:
                raise self._unexpected(parameter.value)
        self._expect(")")
        return FunctionCall(name.text, tuple(arguments))

    def _advance(self) -> _Token:
        token, self._next = self._next, next(self._tokens)
        return token

    def _accept(self, kind: str) -> _Token | None:
        return self._advance() if self._next.kind == kind else None

    def _expect(self, kind: str, description: str | None = None) -> _Token:
        if self._next.kind != kind:
            raise self._unexpected(description or f"'{kind}'")
        return self._advance()

    def _unexpected(self, expected: str) -> UsageError:
        token = self._next
        found = "the end" if token.kind == "end" else f"'{token.text}'"
        is_stray = len(token.kind) == 1 and token.kind not in "(),=+-^"
        hint = "put a word that has this character in straight quotes" if is_stray else None
        return self._error(f"expected {expected}, but found {found}", token.offset, hint)

    def _error(self, problem: str, offset: int, hint: str | None = None) -> UsageError:
        before = self._text[:offset].rpartition("\n")[2][-_EXCERPT_RADIUS:]
        after = self._text[offset:].partition("\n")[0][:_EXCERPT_RADIUS]
        lines = [re.sub(r"\s", " ", before + after), " " * len(before) + "^", *([hint] if hint else [])]
        return UsageError(f"in the query: {problem}", hint="\n".join(lines))
