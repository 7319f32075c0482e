"""Turns the attributes of TensorFlow's macros into those of the Python rules.

Only known names are dropped. All others reach the rule, which reports a misspelt one.
"""

# These choose what TensorFlow links into a test, or how Google runs it.
_IGNORED_BY_TESTS = [
    "full_precision",
    "grpc_enabled",
    "kernels",
    "tfrt_enabled",
    "tfrt_enabled_internal",
    "tpu_ops_enabled",
    "xla_enable_strict_auto_jit",
    "xla_enabled",
]

def joined(first, second):
    """Concatenates two values of a list attribute, each of which may be None or a select."""
    if first == None or second == None:
        return second if first == None else first
    return (list(first) if type(first) == "tuple" else first) + (list(second) if type(second) == "tuple" else second)

def union(first, second):
    """Like `joined`, without the repeats that a list of labels may not have. A select cannot be looked into."""
    both = joined(first, second)
    return list({item: None for item in both}) if type(both) == "list" else both

def without(attrs, names):
    return {name: value for name, value in attrs.items() if name not in names}

def python_attrs(deps = None, additional_deps = None, lazy_imports = None, **attrs):
    return dict(attrs, deps = union(deps, additional_deps))

def test_attrs(visibility = None, additional_visibility = None, **attrs):
    return python_attrs(
        visibility = union(visibility, additional_visibility or None),
        **without(attrs, _IGNORED_BY_TESTS)
    )
