"""`Args` and `TemplateDict`: command lines and substitutions that are put together piece by piece."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Sequence

from minibuild.actions.artifacts import File
from minibuild.errors import BuildError
from minibuild.loading.opaque import require_known
from minibuild.loading.unsupported import Unsupported
from minibuild.starlark import MISSING, Depset, Function, Value, method, to_display, type_name

Values = Sequence[object] | Depset[object]
MapEach = Callable[..., object] | None

_FILE_FORMATS = ("shell", "multiline", "flag_per_line")
_LONGEST_COMMAND_LINE = 32_000


class Args(Value):
    type_name = "Args"

    def __init__(self) -> None:
        self._groups: list[list[str]] = []
        """The words of each call, which one format of file keeps on a line."""
        self._file_format = "shell"
        self._file_flag: str | None = None
        self._always_file = False

    @method
    def add(self, arg_name_or_value: object, value: object = MISSING, *, format: str | None = None) -> Args:
        name, value = _split(arg_name_or_value, value)
        if isinstance(value, list | tuple | Depset):
            raise BuildError("add() takes a single value", hint="use add_all() or add_joined()")
        self._groups.append([*name, _formatted(format, _word(value))])
        return self

    @method
    def add_all(
        self,
        arg_name_or_values: str | Values,
        values: Values = MISSING,
        *,
        map_each: MapEach = None,
        format_each: str | None = None,
        before_each: str | None = None,
        omit_if_empty: bool = True,
        uniquify: bool = False,
        expand_directories: bool = True,
        terminate_with: str | None = None,
        allow_closure: bool = False,
    ) -> Args:
        name, items = _split(arg_name_or_values, values)
        words = _words(items, map_each, format_each, uniquify, expand_directories)
        if before_each is not None:
            words = [part for word in words for part in (before_each, word)]
        if words or not omit_if_empty:
            self._groups.append([*name, *words, *([] if terminate_with is None else [terminate_with])])
        return self

    @method
    def add_joined(
        self,
        arg_name_or_values: str | Values,
        values: Values = MISSING,
        *,
        join_with: str,
        map_each: MapEach = None,
        format_each: str | None = None,
        format_joined: str | None = None,
        omit_if_empty: bool = True,
        uniquify: bool = False,
        expand_directories: bool = True,
        allow_closure: bool = False,
    ) -> Args:
        name, items = _split(arg_name_or_values, values)
        words = _words(items, map_each, format_each, uniquify, expand_directories)
        if words or not omit_if_empty:
            self._groups.append([*name, _formatted(format_joined, join_with.join(words))])
        return self

    @method
    def set_param_file_format(self, format: str) -> Args:
        if format not in _FILE_FORMATS:
            raise BuildError(f"'{format}' is not one of {', '.join(_FILE_FORMATS)}")
        self._file_format = format
        return self

    @method
    def use_param_file(self, param_file_arg: str, *, use_always: bool = False) -> Args:
        self._file_flag, self._always_file = param_file_arg, use_always
        return self

    def words(self) -> list[str]:
        return [word for group in self._groups for word in group]

    def wants_file(self) -> bool:
        return self._file_flag is not None and (
            self._always_file or sum(len(word) + 1 for word in self.words()) > _LONGEST_COMMAND_LINE
        )

    def words_with_file(self, path: str) -> list[str]:
        """Returns what stays on the command line. A file of flags leaves the other words there."""
        rest = self._groups if self._file_format == "flag_per_line" else []
        return [_formatted(self._file_flag, path), *(word for group in rest if not _is_flag(group) for word in group)]

    def file_content(self) -> str:
        if self._file_format == "flag_per_line":
            flags = filter(_is_flag, self._groups)
            lines = [f"{name}={' '.join(values)}" if values else name for name, *values in flags]
        else:
            lines = [shlex.quote(word) if self._file_format == "shell" else word for word in self.words()]
        return known_text("".join(f"{line}\n" for line in lines))


class TemplateDict(Value):
    type_name = "TemplateDict"

    def __init__(self) -> None:
        self.pairs: list[tuple[str, str]] = []

    @method
    def add(self, key: str, value: str) -> TemplateDict:
        self.pairs.append((key, value))
        return self

    @method
    def add_joined(
        self,
        key: str,
        values: Depset[object],
        *,
        join_with: str,
        map_each: MapEach,
        uniquify: bool = False,
        format_joined: str | None = None,
        allow_closure: bool = False,
    ) -> TemplateDict:
        return self.add(key, _formatted(format_joined, join_with.join(_words(values, map_each, None, uniquify, False))))


def known_text(text: str) -> str:
    """Text that was formatted from an opaque value must never reach a file or a command."""
    require_known(text)
    return text


def _is_flag(group: Sequence[str]) -> bool:
    return bool(group) and group[0].startswith("--")


def _split(first: object, second: object) -> tuple[list[str], object]:
    """The name of a flag is optional, and comes first."""
    if second is MISSING:
        return [], first
    if not isinstance(first, str):
        raise BuildError(f"the name of an argument is a string, not a value of type {type_name(first)}")
    return [first], second


def _words(values: object, map_each: MapEach, format: str | None, uniquify: bool, expand: bool) -> list[str]:
    items = values.to_list() if isinstance(values, Depset) else values
    if not isinstance(items, list | tuple):
        raise BuildError(f"expected a list or a depset, but got a value of type {type_name(values)}")
    wants_expander = isinstance(map_each, Function) and len(map_each.required_parameters) > 1
    if wants_expander or (expand and any(isinstance(item, File) and item.is_directory for item in items)):
        hint = "pass the folder itself, with add() or expand_directories = False"
        raise Unsupported("minibuild lacks command lines that list the files of a folder", hint=hint)
    words = [word for item in items for word in _mapped(map_each(item))] if map_each else map(_word, items)
    formatted = [_formatted(format, word) for word in words]
    return list(dict.fromkeys(formatted)) if uniquify else formatted


def _mapped(result: object) -> Sequence[str]:
    words = () if result is None else result if isinstance(result, list | tuple) else (result,)
    require_known(words)
    if not all(isinstance(word, str) for word in words):
        raise BuildError("map_each must return a string, a list of strings or None")
    return words


def _word(value: object) -> str:
    return value.path if isinstance(value, File) else to_display(value)


def _formatted(format: str | None, word: str) -> str:
    if format is None:
        return word
    if [code for code in re.findall("%.?", format) if code != "%%"] != ["%s"]:
        raise BuildError(f"the format '{format}' must have exactly one %s", hint="write %% for a percent sign")
    return format % word
