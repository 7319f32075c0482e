"""The text of a BUILD file as it was saved, with its syntax tree, so that an edit can leave every other byte alone."""

from __future__ import annotations

import ast
import codecs
import re
from itertools import accumulate

from minibuild.starlark.source import ParsedFile

_ENCODINGS = {
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
    b"": "utf-8",
}
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")


class BuildText:
    def __init__(self, data: bytes, shown: str) -> None:
        self._parsed = ParsedFile(data, shown)
        self._mark = next(mark for mark in _ENCODINGS if data.startswith(mark))
        self._codec = _ENCODINGS[self._mark], "surrogatepass" if len(self._mark) == 2 else "surrogateescape"
        self.text = data[len(self._mark) :].decode(*self._codec)
        self.lines: list[str] = _LINE.findall(self.text)
        """Each with its own line end."""
        self._starts = [0, *accumulate(map(len, self.lines))]
        self.statements = self._parsed.tree.body
        self.loads = list(self._parsed.loads.values())

    @property
    def newline(self) -> str:
        found = re.search(r"\r\n?|\n", self.text)
        return found[0] if found else "\n"

    def encode(self, text: str) -> bytes:
        return self._mark + text.encode(*self._codec)

    def span(self, node: ast.expr | ast.keyword) -> tuple[int, int]:
        """Returns where a node starts and ends in `text`."""
        return self._offset(node.lineno, node.col_offset), self._offset(node.end_lineno or 0, node.end_col_offset or 0)

    def statement_at(self, line: int) -> ast.stmt | None:
        return next((each for each in self.statements if each.lineno <= line <= (each.end_lineno or 0)), None)

    def with_comments_above(self, line: int) -> list[str]:
        """Returns a line, and the lines of comment directly above it."""
        first = line - 1
        while first > 0 and self.lines[first - 1].lstrip().startswith("#"):
            first -= 1
        return self.lines[first:line]

    def _offset(self, line: int, column: int) -> int:
        return self._starts[line - 1] + len(self._parsed.lines[line - 1][:column].decode())
