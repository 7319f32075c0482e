"""From bytes to a Python syntax tree, with the checks that need the text because the tree does not show them.

Strings and comments are first masked out, keeping every offset. Plain searches of that skeleton then find what
Python would accept and Starlark does not (adjacent strings, tabs), and what Starlark accepts and Python would not:
`load` with an alias before a plain name, and names that are keywords in Python. Those are taken out or renamed.
"""

from __future__ import annotations

import ast
import itertools
import re
import unicodedata
from collections.abc import Iterator

from minibuild.errors import Location
from minibuild.starlark.errors import EvalError
from minibuild.starlark.program import Load
from minibuild.text_files import decode_text

MAX_TOKENS = 1_000_000
"""Python's compiler needs about 500 bytes for each, and cannot be stopped once it has begun."""

_STRING_OR_COMMENT = re.compile(
    r'''"""[^"\\]*(?:(?:\\.|"(?!""))[^"\\]*)*"""|"(?!"")[^"\\\n]*(?:\\.[^"\\\n]*)*"|'''
    r"""'''[^'\\]*(?:(?:\\.|'(?!''))[^'\\]*)*'''|'(?!'')[^'\\\n]*(?:\\.[^'\\\n]*)*'|"""
    r"""#[^\n]*|"|'""",
    re.DOTALL,
)
# In the skeleton a string is \x01, then \x02 up to its last character, which is \x03.
_STRING = r"r?\x01\x02*\x03"
_TOKEN = r"\w+|[^\s\x02\x03]"
_GAP = r"[\s\\]*"
_ADJACENT_STRINGS = re.compile(rf"\x03({_GAP})r?\x01")
_LOAD = re.compile(r"load(?<![\w.]load)[ \t]*\(")
_LOAD_ARGUMENT = re.compile(rf"{_GAP}(?:([A-Za-z_]\w*){_GAP}={_GAP})?({_STRING}){_GAP}(?:,|(?=\)))")
_LOAD_END = re.compile(rf"{_GAP}\)(?=[ \t]*(?:[\n;]|\Z))")
# One pattern a word, each starting with its word: `re` finds those far faster than it finds alternatives.
_PYTHON_KEYWORDS = {
    **{word: re.compile(rf"{word}(?<!\w{word})\b") for word in ("async", "await")},
    **{word: re.compile(rf"{word}(?<!\w{word})\b(?:(?<=\.{word})|(?= *=[^=]))") for word in ("None", "True", "False")},
}
_ESCAPE = re.compile(r"\\([0-7]{1,3}|.)", re.DOTALL)
_RESERVED = re.compile(r"\b(as|assert|class|del|except|finally|from|global|import|nonlocal|raise|try|with|yield)\b")
_STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
"""Only these are read as Windows-1252, so that one old comment does not garble the file's strings."""


class ParsedFile:
    """A parsed file."""

    def __init__(self, data: bytes, filename: str) -> None:
        self.filename = filename
        text = decode_text(data, filename, EvalError)
        self._text = text if text.isascii() else text.translate(_STRAY_BYTES)
        self.loads: dict[tuple[int, int], Load] = {}
        """The `load` statements by line and column offset. The tree has a bare `load` at each of these places."""
        self.renamed: dict[str, str] = {}
        """The true names of the identifiers that stand in for Python's keywords."""
        self._cursor = (0, 1)

        if control := re.search(r"[\x01-\x03]", self._text):
            raise self._error(f"invalid character U+{ord(control[0]):04X}", control.start())
        self._skeleton = _STRING_OR_COMMENT.sub(self._mask, self._text)
        self._check_length()
        self._check_characters()
        self._check_adjacent_strings()
        python = self._as_python()
        self.lines = python.encode().split(b"\n")
        """The tree counts columns in bytes."""
        self.tree = self._parse(python)

    def _place(self, offset: int) -> tuple[int, int]:
        """Returns the line and the column, counting on from the last call so that a pass over the file is linear."""
        start, line = self._cursor if self._cursor[0] <= offset else (0, 1)
        line += self._text.count("\n", start, offset)
        self._cursor = (offset, line)
        return line, offset - self._text.rfind("\n", 0, offset)

    def _error(self, message: str, offset: int, hint: str | None = None) -> EvalError:
        return EvalError(message, Location(self.filename, *self._place(offset)), hint)

    def _mask(self, found: re.Match[str]) -> str:
        token = found[0]
        if token[0] == "#":
            return " " * len(token)
        start = found.start()
        if len(token) == 1:
            self._check_ascii(self._text[start : start + 200].partition("\n")[0], start, only="QUOTATION")
            raise self._error("unclosed string literal", start)
        is_raw = start > 0 and self._text[start - 1].isalpha() and self._check_prefix(start)
        if "\\" in token and not is_raw:
            self._check_escapes(token, start)
        return "\x01".ljust(len(token) - 1, "\x02") + "\x03"

    def _check_prefix(self, quote: int) -> bool:
        """Returns whether the letters before a quote make the string raw."""
        word = re.split(r"\W", self._text[max(quote - 4, 0) : quote])[-1]
        if word.lower() in ("f", "fr", "rf", "t"):
            raise self._error("Starlark has no f-strings", quote - len(word), 'use "{}".format(value)')
        if word != "r" and word.lower() in ("r", "b", "u", "br", "rb"):
            raise self._error(f"Starlark has no string prefix '{word}'", quote - len(word))
        return word == "r"

    def _check_escapes(self, token: str, start: int) -> None:
        for escape in _ESCAPE.finditer(token):
            code = escape[1]
            if code[0] in "01234567":
                if int(code, 8) > 0o377:
                    raise self._error("octal escape sequence out of range (maximum is \\377)", start + escape.start())
            elif code not in "\n\\'\"abfnrtv":
                hint = 'write \\\\ for a backslash, or use a raw string: r"..."'
                raise self._error(f"invalid escape sequence: \\{code}", start + escape.start(), hint)

    def _check_ascii(self, code: str, start: int, only: str = "") -> None:
        for found in re.finditer(r"[^\x00-\x7f]", code):
            name = unicodedata.name(found[0], f"U+{ord(found[0]):04X}")
            if only in name:
                hints = {"QUOTATION": 'replace curly quotes with straight ones: "', "SPACE": "use a plain space"}
                hint = next((hint for word, hint in hints.items() if word in name), None)
                raise self._error(f"invalid character '{found[0]}' ({name.lower()})", start + found.start(), hint)

    def _with_depths(self, pattern: re.Pattern[str]) -> Iterator[tuple[re.Match[str], int]]:
        """Yields each match in the skeleton with the number of brackets that are open there."""
        depth = counted_to = 0
        for found in pattern.finditer(self._skeleton):
            passed = self._skeleton[counted_to : found.start()]
            depth += sum(map(passed.count, "([{")) - sum(map(passed.count, ")]}"))
            counted_to = found.start()
            yield found, depth

    def _check_length(self) -> None:
        if len(self._skeleton) > MAX_TOKENS:
            for excess in itertools.islice(re.finditer(_TOKEN, self._skeleton), MAX_TOKENS, None):
                raise self._error(f"the file has more than the limit of {MAX_TOKENS:,} tokens", excess.start())

    def _check_characters(self) -> None:
        if not self._skeleton.isascii():
            self._check_ascii(self._skeleton, 0)
        if "\t" in self._skeleton:
            for found, depth in self._with_depths(re.compile(r"^(?<!\\\n) *\t(?=[ \t]*\S)", re.MULTILINE)):
                if depth == 0:
                    raise self._error("tab characters are not allowed for indentation", found.end() - 1, "use spaces")

    def _check_adjacent_strings(self) -> None:
        for found, depth in self._with_depths(_ADJACENT_STRINGS):
            if depth > 0 or "\n" not in found[1].replace("\\\n", ""):
                hint = "put a comma between the strings, or a + to join them"
                raise self._error("implicit string concatenation is forbidden", found.end() - 1, hint)

    def _as_python(self) -> str:
        """Returns text that Python can parse, with every remaining token at its own line and column."""
        pieces = []
        copied_to = 0
        edits = sorted([*self._take_loads(), *self._rename_keywords()])
        for start, end, replacement in edits:
            if start >= copied_to:
                pieces += [self._text[copied_to:start], replacement]
                copied_to = end
        return "".join(pieces) + self._text[copied_to:]

    def _take_loads(self) -> Iterator[tuple[int, int, str]]:
        for opening in _LOAD.finditer(self._skeleton):
            start, position = opening.span()
            line, column = self._place(start)
            arguments = []
            while argument := _LOAD_ARGUMENT.match(self._skeleton, position):
                literal = self._text[argument.start(2) : argument.end(2)]
                is_plain = literal[0] != "r" and "\\" not in literal and literal[1] != literal[0]
                value = literal[1:-1] if is_plain else ast.literal_eval(literal)
                arguments.append((argument[1], value, argument.start(2)))
                position = argument.end()
            end = _LOAD_END.match(self._skeleton, position)
            if not end or len(arguments) < 2 or arguments[0][0]:
                hint = 'write load("//package:file.bzl", "name", alias = "other_name") with literal strings'
                raise self._error("syntax error in load statement", position, hint)
            bindings = tuple(self._binding(*argument) for argument in arguments[1:])
            column_offset = len(self._text[start - column + 1 : start].encode())
            self.loads[line, column_offset] = Load(arguments[0][1], line, bindings)
            blank = "\n".join(" " * len(part) for part in self._text[opening.end() : end.end() - 1].split("\n"))
            yield opening.end(), end.end() - 1, blank

    def _binding(self, alias: str | None, name: str, offset: int) -> tuple[str, str, int, int]:
        if name.startswith("_"):
            hint = "a name that begins with _ can be used only in its own file"
            raise self._error(f"symbol '{name}' is private and cannot be imported", offset, hint)
        if not name.isidentifier():
            raise self._error(f"cannot load '{name}': it is not a name", offset)
        return (alias or name, name, *self._place(offset))

    def _rename_keywords(self) -> Iterator[tuple[int, int, str]]:
        for word, pattern in _PYTHON_KEYWORDS.items():
            if spans := [found.span() for found in pattern.finditer(self._skeleton)]:
                names = (f"_{number:0{len(word) - 1}x}" for number in itertools.count())
                stand_in = next(name for name in names if name not in self._skeleton and name not in self.renamed)
                self.renamed[stand_in] = word
                yield from ((start, end, stand_in) for start, end in spans)

    def _parse(self, python: str) -> ast.Module:
        try:
            # Given a real name, Python would open that file to quote from it.
            return ast.parse(python, "<starlark>")
        except SyntaxError as error:
            line = min(error.lineno or 1, len(self.lines))
            message = error.msg.removeprefix("invalid syntax").lstrip(". ")
            code = _STRING_OR_COMMENT.sub("", self.lines[line - 1].decode())
            if "Missing parentheses in call to 'print'" in message:
                message = "print is a function: write print(...)"
            elif "integer string conversion" in message:
                message = "integer is too large"
            elif not message and (reserved := _RESERVED.search(code)):
                message = f"'{reserved[0]}' is a reserved word"
            message = f"syntax error: {message[0].lower()}{message[1:]}" if message else "syntax error"
            raise EvalError(message, Location(self.filename, line, max(error.offset or 0, 0))) from None
        except (MemoryError, RecursionError):
            # This is how Python's parser says that its stack is full.
            raise EvalError("an expression is too long or nested too deeply", Location(self.filename)) from None
