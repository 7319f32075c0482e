"""No Starlark program ends in a Python exception, or gets hold of a value that is not Starlark's."""

import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from minibuild.builtins import predeclared
from minibuild.errors import BuildError
from minibuild.loading.rule_class import RuleClass
from minibuild.starlark import Builtin, Depset, Thread, Value, builtin, current_thread, thread, type_name
from minibuild.starlark.attributes import attribute_names, find_attribute
from minibuild.starlark.equality import from_key
from minibuild.starlark.operators import BINARY
from minibuild.starlark.universe import UNIVERSE

PLAIN = (type(None), bool, int, float, str, range)
PYTHON_TEXT = re.compile(r" at 0x|<class |<bound method|<function \w+\.|minibuild\.\w+\.|MISSING")
LITERALS = r"""
    None; True; 0; -1; 2; 1 << 70; 0.5; float("nan"); ""; "a"; "a.py"; ":lib"; "//p:x"; "@r//p"; "../up"; "é\n"; "\0"
    "*"; "**/*.py"; "%s"; "%r %d"; "%(a)s"; "{}"; "{0!r}"; "{0.__class__}"; "{0[0]}"; "{a:>9}"; "$(location :lib)"; "$("
    "__class__"; "__init__"; "function"; "context"; json.decode('"\\ud800"'); (); ("a", 1); []; ["a"]; [":lib"]; [[]]
    [True]; {}; {"a": "b"}; {"a": []}; {True: 1, 1.0: 2}; {(True,): None}; range(3); set([True, "a"]); struct(a = [1])
    depset(); depset(["a"]); depset([True]); Label("//p:x"); select({":c": ["a"]}); ["a"] + select({":c": []})
    CcInfo; str(CcInfo); Info; Info(a = 1); identity; lambda *a, **k: k; attr.label(); attr.string(); a_rule
"""
CONTEXT = """
    ctx; ctx.actions; ctx.attr; ctx.outputs; ctx.attr.dep; ctx.attr.dep[DefaultInfo]; ctx.attr.dep[PyInfo]
    ctx.files.dep[0]; ctx.attr.dep.files; ctx.attr.dep.files_to_run; ctx.attr.dep.default_runfiles; ctx.actions.args()
    ctx.actions.declare_file("out"); [ctx.actions.declare_directory("dir")]; ctx.actions.template_dict(); [ctx.attr.dep]
    ctx.runfiles(symlinks = {"a": ctx.files.dep[0]}); OutputGroupInfo(a = []); ctx.files.dep
"""
DEFINITIONS = """
Info = provider()
operations = [{operations}]
def identity(x = None):
    return x
def _impl(ctx):
    explore("rule", lambda: [{literals}, {context}], operations)
a_rule = rule(_impl, attrs = {{"dep": attr.label(), "words": attr.string_list_dict(), "out": attr.output()}})
def a_macro():
    explore("macro", lambda: [{literals}], operations)
explore("bzl", lambda: [{literals}], operations)
"""
BUILD = """
load(":defs.bzl", "a_macro", "a_rule")
py_binary(name = "lib", srcs = ["lib.py"], data = select({"//conditions:default": ["BUILD"]}))
a_rule(name = "x", dep = ":lib", words = {"a": ["b"]}, out = "x.txt")
a_macro()
"""
FORMS = [
    *(f"a {symbol} b" for symbol in (*BINARY, "==", "<", ">=", "in", "and")),
    *("-a", "~a", "not a", "a[b]", "a[b:c]", "a[::b]", "[x for x in a]", "{a: b}", "a(*b, **c)", "[x for x, y in a]"),
    *("'%s %r' % (a, b)", "'{} {!r}'.format(a, b)", "json.encode(a)", "sorted([a, b])", "depset([a]).to_list()"),
]
OPERATIONS = ", ".join(f"lambda a, b, c: {form}" for form in FORMS)


def listed(table):
    return ", ".join(re.split(r"; |\n +", table.strip()))


def parts_of(value):
    """Fails unless the value is Starlark's, and returns what a program can take out of it."""
    if type(value) in (list, tuple):
        return list(value)
    if type(value) is dict:
        return [*map(from_key, value), *value.values()]
    assert type(value) in PLAIN or isinstance(value, Value), f"Starlark holds the Python object {value!r}"
    parts = value.to_list() if isinstance(value, Depset) else []
    for name in attribute_names(value):
        with suppress(BuildError):
            parts = [*parts, find_attribute(value, name)]
    return parts


def closure(values, depth):
    found = list(values)
    for _ in range(depth):
        values = [part for value in values for part in parts_of(value)]
        found += values
    return found


def keywords_of(function):
    target = getattr(function, "_method", function)
    if isinstance(target, Builtin):
        return [*target.read_signature()._named, "name"]
    return list(getattr(function, "attributes", ["a", "default", "name"]))


def step(operation, operands):
    """Returns the types that came out, and the result if it is worth using again."""
    own = Thread(current_thread().context, lambda *printed: None)
    try:
        result = own.call(operation, *operands)
        text = own.call(UNIVERSE["repr"], result)
    except BuildError as error:
        assert not PYTHON_TEXT.search(error.message), operands
        return set(), []
    assert not PYTHON_TEXT.search(str(text)), operands
    is_new = type(result) not in PLAIN and len(str(text)) < 500
    return set(map(type_name, closure([result], 2))), [result] if is_new else []


def explore(rng, values, operations, names):
    """Feeds results back in, so that a run of steps is one program of calls, fields and operators."""
    reached = closure([*values, *names], 2)
    functions = list({repr(value): value for value in reached if callable(value)}.values())
    kinds = set()
    for _ in range(1000):
        if rng.random() < 0.3:
            operation, operands = rng.choice(operations), rng.choices(values, k=3)
        else:
            function, args = rng.choice(functions), rng.choices(values, k=rng.choice([0, 0, 1, 1, 1, 2, 3]))
            named = {name: rng.choice(values) for name in rng.choices(keywords_of(function), k=rng.randrange(4))}
            if isinstance(function, RuleClass):
                args, named = [], {"name": f"n{rng.randrange(999)}", **named}
            operation, operands = operations[FORMS.index("a(*b, **c)")], [function, args, named]
        met, results = step(operation, operands)
        kinds |= met
        values = values + results
        functions += filter(callable, closure(results, 1)) if rng.random() < 0.1 else ()
    return kinds


@pytest.mark.parametrize(
    ("where", "expected"),
    [("bzl", {"Provider", "struct"}), ("macro", {"Label", "select"}), ("rule", {"Args", "File", "Target", "runfiles"})],
)
def test_programs_over_the_whole_api_meet_only_starlark_values(ws, command, seeded, monkeypatch, where, expected):
    monkeypatch.setattr(thread, "MAX_VALUE_BYTES", 1 << 20)
    definitions = DEFINITIONS.format(literals=listed(LITERALS), context=listed(CONTEXT), operations=OPERATIONS)
    ws.write({"p/defs.bzl": definitions, "p/BUILD": BUILD, "p/lib.py": ""})
    rule_globals, kinds = predeclared.rule_globals, set()

    @seeded(3)
    @given(st.randoms(use_true_random=True))
    def check(rng):
        def with_explorer(loader):
            @builtin
            def explorer(place, values, operations):
                if place == where:
                    names = [value for name, value in (UNIVERSE | loader._bzl_globals).items() if name != "explore"]
                    kinds.update(explore(rng, values(), operations, names))

            return {**rule_globals(loader), "explore": explorer}

        monkeypatch.setattr(predeclared, "rule_globals", with_explorer)
        _, _, messages = command("build", "//p:x")
        assert kinds, messages

    check()
    assert expected <= kinds


def test_every_string_can_be_written(ws):
    halves = r"""json.decode(r'"\ud800 \udc00 \ud83d\ude00 \\ud800"')"""
    ws.write({"BUILD": f"""genrule(name = "x", outs = ["out"], cmd = "printf %s '" + {halves} + "' > $@")"""})
    ws.run("build", ":x")
    assert (ws.root / "minibuild-bin/out").read_text("utf-8") == "\ufffd \ufffd \U0001f600 \\ud800"
