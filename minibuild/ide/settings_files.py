"""Sets single keys in a user's JSON, TOML or INI file, and leaves all else as it was, comments included."""

from __future__ import annotations

import configparser
import json
import os
import re
import stat
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any

import tomli

from minibuild.cache import files
from minibuild.errors import Location, UsageError
from minibuild.text_files import open_regular, read_bounded

SettingValue = str | bool | list[str]

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_JSON_TOKEN = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/|[\w.+-]+|\S", re.S)


class SettingsFile(ABC):
    """One section of a file, which need not exist yet."""

    def __init__(self, root: str, name: str, section: str = "") -> None:
        self.name = name
        self._path = os.path.realpath(f"{root}/{name}")
        self._section = section
        self._mode, data = 0o644, b""
        with suppress(FileNotFoundError), open_regular(self._path) as file:
            self._mode, data = stat.S_IMODE(os.fstat(file.fileno()).st_mode), read_bounded(file)
        text = data.decode(errors="surrogateescape")
        self._mark = "\ufeff" if text.startswith("\ufeff") else ""
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = self._saved = text.removeprefix(self._mark).replace("\r\n", "\n")
        self.exists = os.path.exists(self._path)
        try:
            self.settings = self._parse(self._text)
            """None if there is no such section."""
        except (ValueError, configparser.Error) as error:
            location = Location(name, getattr(error, "lineno", 0))
            raise UsageError(f"cannot read it: {getattr(error, 'msg', error)}", location, "mend the file") from None

    def get(self, key: str) -> Any:
        return (self.settings or {}).get(key)

    def set(self, key: str, value: SettingValue) -> None:
        """The edited text is read again, so a layout that is not understood is refused rather than damaged."""
        wanted = {**(self.settings or {}), key: value}
        if wanted == self.settings:
            return
        with suppress(ValueError, configparser.Error):
            if self._parse(text := self._edited(key, value)) == wanted:
                self._text, self.settings = text, wanted
                return
        hint = f"give [{self._section}] a heading and a line for each key, or leave the tool out of --ide_tools"
        raise UsageError(f"cannot set {key} without rewriting the file", Location(self.name), hint)

    def continue_from(self, other: SettingsFile) -> None:
        """Takes over the unsaved edits to another section of the same file."""
        self._text = other._text

    def save(self) -> bool:
        """Returns whether it has changed."""
        if self._text == self._saved:
            return False
        text = self._mark + self._text.replace("\n", self._newline)
        files.write_atomically(self._path, text.encode(errors="surrogateescape"), self._mode)
        return True

    @abstractmethod
    def _parse(self, text: str) -> dict[str, Any] | None: ...

    @abstractmethod
    def _edited(self, key: str, value: SettingValue) -> str: ...


class JsoncFile(SettingsFile):
    """JSON as VS Code and pyright read it, with comments and trailing commas."""

    def _parse(self, text: str) -> dict[str, Any] | None:
        if not (tokens := _code_tokens(text)):
            return None
        plain = list(re.sub(r"[^\n]", " ", text))  # Each token keeps its place, for the line of an error.
        for token, following in zip(tokens, [*(each[0] for each in tokens[1:]), ""], strict=True):
            if token[0] != "," or following not in ("]", "}"):
                plain[token.start() : token.end()] = token[0]
        if not isinstance(settings := json.loads("".join(plain)), dict):
            raise ValueError("it is not a JSON object")
        return settings

    def _edited(self, key: str, value: SettingValue) -> str:
        text = self._text if self.settings is not None else f"{self._text.rstrip()}\n{{}}\n".lstrip()
        tokens = _code_tokens(text)
        first = re.search(r'^[ \t]+(?=")', text, re.M)
        indent = first[0] if first else "    "
        written = json.dumps(value, indent=indent, ensure_ascii=False).replace("\n", f"\n{indent}")
        if span := _span_of_value(tokens, key):
            comments = [each for each in _JSON_TOKEN.findall(text, *span) if each.startswith(("//", "/*"))]
            kept = "".join(f"\n{indent * 2}{comment}" for comment in comments) + (f"\n{indent}" if value == [] else "")
            written = f"[{kept}{written[1:]}" if comments else written
            return text[: span[0]] + written + text[span[1] :]
        last, closing = tokens[-2:]
        comma = "" if last[0] in "{," else ","
        between = text[last.end() : closing.start()].rstrip()
        return f'{text[: last.end()]}{comma}{between}\n{indent}"{key}": {written}\n{text[closing.start() :]}'


def _code_tokens(text: str) -> list[re.Match[str]]:
    return [token for token in _JSON_TOKEN.finditer(text) if not token[0].startswith(("//", "/*"))]


def _span_of_value(tokens: list[re.Match[str]], key: str) -> tuple[int, int] | None:
    """Of two members with one key, the last counts."""
    depth, start, span = 0, 0, None
    for index, token in enumerate(tokens):
        if depth == 1 and token[0] == ":" and json.loads(tokens[index - 1][0]) == key:
            start = tokens[index + 1].start()
        elif depth == 1 and token[0] in ",}" and start:
            start, span = 0, (start, tokens[index - 1].end())
        depth += (token[0] in "[{") - (token[0] in "]}")
    return span


class _FileWithHeadings(SettingsFile):
    def _edited(self, key: str, value: SettingValue) -> str:
        text, entry = self._text, self._entry(key, value)
        text += "\n" if text and not text.endswith("\n") else ""
        heading = re.search(rf"^[ \t]*\[ *{re.escape(self._section)} *\].*\n", text, re.M)
        if not heading:
            return f"{text}\n[{self._section}]\n{entry}" if text else f"[{self._section}]\n{entry}"
        before, rest = text[: heading.end()], text[heading.end() :]
        old = re.search(rf"^[ \t]*{key} *[=:]", rest, re.M) if self.get(key) is not None else None
        if not old:
            return before + entry + rest
        lines = rest[old.start() :].splitlines(keepends=True)
        length = self._length_of_entry(lines)
        return before + rest[: old.start()] + "".join([*self._comments(lines[:length]), entry, *lines[length:]])

    @abstractmethod
    def _entry(self, key: str, value: SettingValue) -> str: ...

    @abstractmethod
    def _length_of_entry(self, lines: list[str]) -> int: ...

    @abstractmethod
    def _comments(self, lines: list[str]) -> list[str]: ...


class TomlFile(_FileWithHeadings):
    def _parse(self, text: str) -> dict[str, Any] | None:
        table: Any = tomli.loads(text)
        for name in self._section.split("."):
            table = table.get(name) if isinstance(table, dict) else None
        return table if isinstance(table, dict) else None

    def _entry(self, key: str, value: SettingValue) -> str:
        return f"{key} = {json.dumps(value, indent=4, ensure_ascii=False)}\n"

    def _length_of_entry(self, lines: list[str]) -> int:
        for length in range(1, len(lines)):
            with suppress(tomli.TOMLDecodeError):
                tomli.loads("".join(lines[:length]))
                return length
        return len(lines)

    def _comments(self, lines: list[str]) -> list[str]:
        return [f"{each}\n" for each in re.findall(rf"{_STRING}|'[^'\n]*'|(#.*)", "".join(lines)) if each]


class IniFile(_FileWithHeadings):
    """Its values are all text."""

    def set(self, key: str, value: SettingValue) -> None:
        super().set(key, ",\n".join(value) if isinstance(value, list) else str(value))

    def _parse(self, text: str) -> dict[str, Any] | None:
        (parser := configparser.RawConfigParser()).read_string(text, self.name)
        return dict(parser[self._section]) if parser.has_section(self._section) else None

    def _entry(self, key: str, value: SettingValue) -> str:
        return f"{key} = {value}".replace("\n", "\n    ") + "\n"

    def _length_of_entry(self, lines: list[str]) -> int:
        length = 1
        for number, line in enumerate(lines[1:], 2):
            if line.strip() and line.lstrip()[0] not in "#;":
                if not line[0].isspace():
                    break
                length = number
        return length

    def _comments(self, lines: list[str]) -> list[str]:
        return [line.lstrip() for line in lines if line.lstrip().startswith(("#", ";"))]
