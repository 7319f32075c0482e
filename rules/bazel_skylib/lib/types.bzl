"""Tests of a value's type."""

def _is(name):
    return lambda v: type(v) == name

types = struct(
    is_set = lambda v: type(v) == "struct" and type(getattr(v, "_values", None)) == "dict",
    **{"is_" + name: _is(name) for name in ["bool", "depset", "dict", "function", "int", "list", "string", "tuple"]}
)
