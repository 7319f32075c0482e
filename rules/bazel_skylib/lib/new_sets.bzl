"""Sets that keep the order of insertion. Each is a struct around the keys of a dictionary."""

def _make(elements = None):
    return struct(_values = {element: None for element in elements or []})

def _insert(s, e):
    s._values[e] = None
    return s

def _remove(s, e):
    s._values.pop(e)
    return s

def _is_subset(a, b):
    return all([element in b._values for element in a._values])

def _describe(s):
    return repr(list(s._values))

sets = struct(
    contains = lambda a, e: e in a._values,
    copy = lambda s: _make(s._values),
    difference = lambda a, b: _make([e for e in a._values if e not in b._values]),
    disjoint = lambda a, b: not any([e in b._values for e in a._values]),
    insert = _insert,
    intersection = lambda a, b: _make([e for e in a._values if e in b._values]),
    is_equal = lambda a, b: a._values == b._values,
    is_subset = _is_subset,
    length = lambda s: len(s._values),
    make = _make,
    remove = _remove,
    repr = _describe,
    str = _describe,
    to_list = lambda s: list(s._values),
    union = lambda *args: _make([e for s in args for e in s._values]),
)
