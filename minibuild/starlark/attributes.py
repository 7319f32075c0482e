"""The dot operator. It reads tables of what Starlark may see, never Python's attributes, so it leads nowhere else."""

from __future__ import annotations

from minibuild.errors import did_you_mean
from minibuild.starlark.containers import DICT_METHODS, LIST_METHODS
from minibuild.starlark.errors import EvalError, type_name
from minibuild.starlark.strings import STRING_METHODS
from minibuild.starlark.values import MISSING, BoundMethod, MethodTable, Value

_METHODS: dict[type, MethodTable] = {str: STRING_METHODS, list: LIST_METHODS, dict: DICT_METHODS}
_PYTHON_HABITS = {
    ("list", "sort"): "use sorted(...)",
    ("list", "reverse"): "use reversed(...)",
    ("list", "copy"): "use list(...)",
    ("dict", "copy"): "use dict(...)",
    ("dict", "has_key"): "use `key in dict`",
}


def find_attribute(value: object, name: str) -> object:
    """Returns `value.name`, or MISSING."""
    methods = _METHODS.get(type(value))
    if methods is not None:
        return BoundMethod(methods[name], value) if name in methods else MISSING
    return value.attribute(name) if isinstance(value, Value) else MISSING


def attribute_names(value: object) -> list[str]:
    return sorted(value.attribute_names() if isinstance(value, Value) else _METHODS.get(type(value), ()))


def attribute(value: object, name: str) -> object:
    """Returns `value.name`."""
    found = find_attribute(value, name)
    if found is MISSING:
        kind = type_name(value)
        hint = _PYTHON_HABITS.get((kind, name)) or did_you_mean(name[:200], attribute_names(value))
        raise EvalError(f"'{kind}' value has no field or method '{name}'", hint=hint)
    return found
