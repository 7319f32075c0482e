"""The one argument checker: it reads Python signatures and annotations, and words mismatches as Bazel does."""

from __future__ import annotations

import typing
from collections import abc
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, NoneType, UnionType
from typing import Any

from minibuild.errors import did_you_mean
from minibuild.starlark.errors import EvalError, class_name, counted, refuse_unknown, type_name
from minibuild.starlark.thread import spend

_HAS_VARARGS, _HAS_KWARGS = 0x04, 0x08
_ABSTRACT: dict[object, tuple[str, tuple[type, ...]]] = {
    abc.Sequence: ("sequence", (list, tuple)),
    abc.Mapping: ("dict", (dict,)),
    abc.Callable: ("callable", (abc.Callable,)),  # type: ignore[dict-item]
    abc.Iterable: ("iterable", (abc.Iterable,)),
    float: ("float", (float, int)),
}


class _Type:
    """The values that one annotation accepts."""

    __slots__ = ("_alternatives", "description", "exact")

    def __init__(self, annotation: object) -> None:
        is_union = typing.get_origin(annotation) in (typing.Union, UnionType)
        self._alternatives: list[tuple[tuple[type, ...], list[_Type]]] = []
        descriptions = []
        for member in typing.get_args(annotation) if is_union else (annotation,):
            origin = typing.get_origin(member) or {None: NoneType, Any: object}.get(member, member)
            name, classes = _ABSTRACT.get(origin) or (class_name(origin), (origin,))
            arguments = () if origin is abc.Callable else typing.get_args(member)
            parts = [_Type(argument) for argument in arguments if argument is not ...]
            if all(object in part.exact for part in parts):
                parts = []
            self._alternatives.append((classes, parts))
            descriptions.append(f"{name} of {' to '.join(part.description for part in parts)}" if parts else name)
        self.description: str = " or ".join(descriptions)
        self.exact: frozenset[type] = frozenset(
            cls for classes, parts in self._alternatives if not parts for cls in classes
        )
        """Classes whose instances need no further look."""

    def mismatch(self, value: object) -> str | None:
        """Returns the type of a value that does not fit, or None if it fits."""
        if type(value) in self.exact or object in self.exact:
            return None
        found = type_name(value)
        for classes, parts in self._alternatives:
            # To Python a bool is an int and a string is iterable. To Starlark they are not.
            if type(value) in (bool, str) or not isinstance(value, classes):
                continue
            misfit = _first_misfit(value, parts)
            if misfit is None:
                return None
            found = f"{type_name(value)} containing {misfit}"
        return found


def _first_misfit(container: Any, parts: list[_Type]) -> str | None:
    if not parts or type(container) not in (list, tuple, dict):
        return None
    spend(len(container) >> 1)
    columns = (container, container.values()) if type(container) is dict else (container,)
    for part, column in zip(parts, columns, strict=False):
        if not part.exact.issuperset(map(type, column)):
            for element in column:
                if misfit := part.mismatch(element):
                    return misfit
    return None


def _read_annotation(function: FunctionType, parameter: str | None) -> _Type | None:
    """Returns None where anything goes."""
    annotation = function.__annotations__.get(parameter or "", "object")
    if annotation in ("object", "Any"):
        return None
    return _Type(eval(annotation, function.__globals__) if isinstance(annotation, str) else annotation)


class Signature:
    """The parameters of a Python function, less the receiver if it is a method."""

    __slots__ = ("_by_name", "_by_position", "_keyword_only", "_name", "_named", "_positional", "_required", "_rest")

    def __init__(self, name: str, function: Any, is_method: bool = False) -> None:
        code = function.__code__
        names = iter(code.co_varnames)
        positional = [next(names) for _ in range(code.co_argcount)]
        self._name = name
        self._keyword_only = [next(names) for _ in range(code.co_kwonlyargcount)]
        self._positional = positional[is_method:]
        self._named = positional[max(code.co_posonlyargcount, is_method) :] + self._keyword_only
        self._required = positional[is_method : len(positional) - len(function.__defaults__ or ())]
        self._required += [name for name in self._keyword_only if name not in (function.__kwdefaults__ or ())]
        self._rest = {
            flag: _read_annotation(function, next(names))
            for flag in (_HAS_VARARGS, _HAS_KWARGS)
            if code.co_flags & flag
        }
        types = {name: _read_annotation(function, name) for name in self._positional + self._keyword_only}
        self._by_position = [types[name] for name in self._positional]
        self._by_name = {name: types[name] for name in self._named}

    def check_types(self, args: Sequence[object], kwargs: Mapping[str, object]) -> None:
        """Checks the types only. Python checks the arguments' number and names, and `explain` words that error."""
        types = self._by_position
        for position, value in enumerate(args):
            wanted = types[position] if position < len(types) else self._rest.get(_HAS_VARARGS)
            if wanted is not None and type(value) not in wanted.exact:
                self._check(self._positional[position] if position < len(types) else "*args", wanted, value)
        if kwargs:
            rest = self._rest.get(_HAS_KWARGS)
            for name, value in kwargs.items():
                wanted = self._by_name.get(name, rest)
                if wanted is not None and type(value) not in wanted.exact:
                    self._check(name, wanted, value)

    def _check(self, parameter: str, wanted: _Type, value: object) -> None:
        if found := wanted.mismatch(value):
            inside = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
            refuse_unknown((value, *inside))
            raise EvalError(
                f"in call to {self._name}(), parameter '{parameter}' got value of type '{found}', "
                f"want '{wanted.description}'"
            )

    def explain(self, args: Sequence[object], kwargs: Mapping[str, object]) -> EvalError:
        """Returns the error for arguments that Python could not bind to the parameters."""
        name, limit = self._name, len(self._positional)
        if len(args) > limit and _HAS_VARARGS not in self._rest:
            allowed = f"accepts no more than {counted(limit, 'positional argument')}"
            return EvalError(
                f"{name}() {allowed if limit else 'does not accept positional arguments'} but got {len(args)}"
            )
        given = set(self._positional[: len(args)])
        for keyword in kwargs:
            if keyword in self._named:
                if keyword in given:
                    return EvalError(f"{name}() got multiple values for parameter '{keyword}'")
                given.add(keyword)
            elif _HAS_KWARGS in self._rest:
                continue
            elif keyword in self._positional:
                return EvalError(f"{name}() got named argument for positional-only parameter '{keyword}'")
            else:
                hint = did_you_mean(keyword, self._named)
                return EvalError(f"{name}() got unexpected keyword argument '{keyword}'", hint=hint)
        missing = [parameter for parameter in self._required if parameter not in given]
        positional = [parameter for parameter in missing if parameter in self._positional]
        kind, missing = ("positional", positional) if positional else ("keyword-only", missing)
        if not missing:
            return EvalError(f"{name}() cannot take these arguments")
        return EvalError(f"{name}() missing {counted(len(missing), f'required {kind} argument')}: {', '.join(missing)}")


def failed_to_bind(error: TypeError) -> bool:
    """Tells whether an error caught around a call was raised before the called function began."""
    return error.__traceback__ is not None and error.__traceback__.tb_next is None


AnyFunction = Callable[..., Any]
