"""Adds an entry to a list attribute in the text of one call, or removes one, in the layout that the call has."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence

from minibuild.check.build_text import BuildText

_Item = ast.expr | ast.keyword
_COMMA = re.compile(r"(?:\s|#[^\r\n]*[\r\n])*,")
_REST_OF_LINE = re.compile(r"[ \t]*(#[^\r\n]*)?(?:\r\n?|\n)")


class Uneditable(Exception):
    """Says why an edit would not be safe."""


def sort_key(entry: str) -> tuple[int, list[str]]:
    """buildifier's order: this package, this repository, then others. Calls such as `requirement` come last."""
    text = entry.strip("\"'")
    rank = 3 if text == entry else 2 if text.startswith("@") else 1 if text.startswith("//") else 0
    return rank, re.split(r"[.:]", text)


class CallText:
    """Each edit returns the call's new text."""

    def __init__(self, text: str, newline: str) -> None:
        self._source = BuildText(text.encode(errors="surrogateescape"), "")
        self._text = text
        self._newline = newline
        statement = self._source.statements[0]
        assert isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
        self._call = statement.value

    def add(self, attribute: str, entry: str) -> str:
        if "'" in self._text and '"' not in self._text and "'" not in entry:
            entry = entry.replace('"', "'")
        arguments = self._call.keywords
        argument = next((each for each in arguments if each.arg == attribute), None)
        if argument is None:
            return self._insert(arguments, len(arguments), f"{attribute} = [{entry}]")
        lists = _plain_lists(argument.value)
        if not lists:
            raise Uneditable(f"its {attribute} are computed")
        items = lists[0].elts
        if not items:
            return self._fill(lists[0], entry)
        keys = [sort_key(self._text[slice(*self._source.span(each))]) for each in items]
        later = (index for index, key in enumerate(keys) if key > sort_key(entry))
        index = next(later, len(items))
        if len(items) == 1 and self._indent(argument) and lists[0].lineno == lists[0].end_lineno:
            return self._unfold(lists[0], self._indent(argument) or "", index, entry)
        return self._insert(items, index, entry)

    def remove(self, attribute: str, is_meant: Callable[[ast.expr], bool]) -> str:
        for argument in (each for each in self._call.keywords if each.arg == attribute):
            for written in _plain_lists(argument.value):
                for item in filter(is_meant, written.elts):
                    has_comment = "#" in self._text[slice(*self._source.span(argument))]
                    if written is argument.value and len(written.elts) == 1 and not has_comment:
                        return self._delete(self._call.keywords, argument)
                    return self._delete(written.elts, item)
        raise Uneditable(f"its {attribute} get this one from a variable, a select or a function")

    def _insert(self, items: Sequence[_Item], index: int, entry: str) -> str:
        text = self._text
        if index < len(items):
            start, indent = self._source.span(items[index])[0], self._indent(items[index])
            if indent is None:
                return f"{text[:start]}{entry}, {text[start:]}"
            # The comments above an entry are about that entry.
            start -= len(indent) + sum(map(len, self._source.with_comments_above(items[index].lineno)[:-1]))
            return f"{text[:start]}{indent}{entry},{self._newline}{text[start:]}"
        end, indent = self._source.span(items[-1])[1], self._indent(items[-1])
        comma = _COMMA.match(text, end)
        if indent is None:
            return f"{text[:end]}, {entry}{text[end:]}"
        if rest := _REST_OF_LINE.match(text, comma.end() if comma else end):
            line = f"{indent}{entry}{',' if comma else ''}{self._newline}"
            return f"{text[:end]}{'' if comma else ','}{text[end : rest.end()]}{line}{text[rest.end() :]}"
        return f"{text[:end]},{self._newline}{indent}{entry}{text[end:]}"

    def _fill(self, empty: ast.List, entry: str) -> str:
        text, closing = self._text, self._source.span(empty)[1] - 1
        if empty.lineno == empty.end_lineno:
            return f"{text[:closing]}{entry}{text[closing:]}"
        indent = text[len(text[:closing].rstrip(" \t")) : closing]
        return f"{text[:closing]}{indent or '    '}{entry},{self._newline}{indent}{text[closing:]}"

    def _unfold(self, single: ast.List, indent: str, index: int, entry: str) -> str:
        """Gives each entry a line, as buildifier does once a list has two."""
        text, (start, end) = self._text, self._source.span(single)
        entries = [f"{text[start + 1 : end - 1].strip().removesuffix(',')},"]
        after = text[end:]
        # A comment on the line, such as `# keep`, is about the entry that was there.
        if comment := re.match(r"(,?)([ \t]*#[^\r\n]*)", after):
            entries[0], after = entries[0] + comment[2], comment[1] + after[comment.end() :]
        entries.insert(index, f"{entry},")
        lines = "".join(f"{indent * 2}{each}{self._newline}" for each in entries)
        return f"{text[:start]}[{self._newline}{lines}{indent}]{after}"

    def _delete(self, items: Sequence[_Item], item: _Item) -> str:
        text, (start, end), indent = self._text, self._source.span(item), self._indent(item)
        if comma := _COMMA.match(text, end):
            text = text[: comma.end() - 1] + text[comma.end() :]
        rest = _REST_OF_LINE.match(text, end)
        if indent is not None and rest:
            return text[:start] + text[rest.start(1) :] if rest[1] else text[: start - len(indent)] + text[rest.end() :]
        if rest:
            return text[:start].rstrip(" \t") + text[end:]
        before = text[:start]
        if item is items[-1] and indent is None:
            before = before.rstrip(" \t").removesuffix(",")
        return before + text[end:].lstrip(" \t")

    def _indent(self, item: _Item) -> str | None:
        """Returns None for an item that does not begin its line."""
        before = self._text[: self._source.span(item)[0]]
        bare = before.rstrip(" \t")
        return before[len(bare) :] if bare.endswith(("\n", "\r")) else None


def _plain_lists(value: ast.expr) -> list[ast.List]:
    """Returns the lists that are part of a value in every configuration."""
    if isinstance(value, ast.BinOp) and isinstance(value.op, ast.Add):
        return _plain_lists(value.left) + _plain_lists(value.right)
    return [value] if isinstance(value, ast.List) else []
