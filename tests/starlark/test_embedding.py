"""What a host program relies on: its own values and builtins, threads, loads, and the places of errors."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest

from minibuild.errors import Frame, Location, UsageError
from minibuild.starlark import (
    Depset,
    Dialect,
    EvalError,
    Namespace,
    Thread,
    Value,
    builtin,
    compile_file,
    current_thread,
    execute,
    method,
)


def run(source: str | bytes, filename: str = "a.bzl", load=None, thread=None, on_assign=None, **predeclared):
    data = source if isinstance(source, bytes) else source.encode()
    program = compile_file(data, filename, Dialect.BZL if filename.endswith(".bzl") else Dialect[filename])
    return execute(program, predeclared, thread or Thread(), load, on_assign or (lambda *_: None))


def failure(source: str | bytes, **options) -> str:
    with pytest.raises(EvalError) as caught:
        run(source, **options)
    return str(caught.value)


@dataclass(frozen=True, slots=True)
class Bag(Value):
    items: tuple[str, ...]
    secret: str = "hidden"
    type_name = "bag"
    fields = ("items",)

    @method
    def _with(self, item: str) -> Bag:
        return Bag((*self.items, item))

    def __radd__(self, other):
        return Bag((*other, *self.items)) if isinstance(other, list) else NotImplemented

    def __getitem__(self, position):
        return self.items[position]

    def __lt__(self, other):
        return self.items < other.items


def test_a_host_value_shows_only_what_it_declares():
    source = 'x = [(["a"] + bag).items, getattr(bag, "with")("c")[1], dir(bag), type(bag), max(bag, ["a"] + bag)]'
    assert run(source, bag=Bag(("b",)))["x"] == [("a", "b"), "c", ["items", "with"], "bag", Bag(("b",))]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("bag.secret", "a.bzl:1:4: 'bag' value has no field or method 'secret'"),
        ("bag.item", "a.bzl:1:4: 'bag' value has no field or method 'item'\n  did you mean 'items'?"),
        ("(1,) + bag", "a.bzl:1:6: unsupported binary operation: tuple + bag"),
        ("bag | bag", "a.bzl:1:5: unsupported binary operation: bag | bag"),
        ("bag[5]", "a.bzl:1:4: key 5 not found in bag"),
        ("list(bag)", "a.bzl:1:5: type 'bag' is not iterable"),
        ("bag()", "a.bzl:1:4: 'bag' object is not callable"),
    ],
)
def test_misusing_a_host_value(source, message):
    assert failure(source, bag=Bag(())) == message


@builtin
def _rule(
    first: int = 0,
    /,
    *bags: Bag,
    srcs: Sequence[str | Bag] = (),
    env: dict[str, list[str]] | None = None,
    action: Callable[..., object] | None = None,
    **flags: bool,
) -> None:
    pass


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ('1, bag, srcs = ("a", bag), env = {"a": ["b"]}, action = len, first = True', None),
        ("True", "'first' got value of type 'bool', want 'int'"),
        ("1, 2", "'*args' got value of type 'int', want 'bag'"),
        ('srcs = "a"', "'srcs' got value of type 'string', want 'sequence of string or bag'"),
        ("srcs = [1]", "'srcs' got value of type 'list containing int', want 'sequence of string or bag'"),
        ('env = {"a": [1]}', "'env' got value of type 'dict containing list containing int', want 'dict of string"),
        ("action = bag", "'action' got value of type 'bag', want 'callable or NoneType'"),
        ("fast = 1", "'fast' got value of type 'int', want 'bool'"),
    ],
)
def test_annotations_check_arguments(arguments, problem):
    source, names = f"native.rule({arguments})", {"native": Namespace("native", {"rule": _rule}), "bag": Bag(())}
    if problem is None:
        run(source, **names)
    else:
        assert failure(source, **names).startswith(f"a.bzl:1:12: in call to rule(), parameter {problem}")


MACRO = "def macro():\n    return [probe() for _ in [1]]\n"
CALLER = 'load(":a.bzl", "macro")\n\nx = [\n    macro()\n    for _ in [1]\n]\n'
STACK = (Frame("<toplevel>", Location("BUILD", 4, 10)), Frame("macro", Location("a.bzl", 2, 18)))


def test_a_builtin_sees_its_own_thread_only():
    @builtin
    def probe() -> object:
        thread = current_thread()
        return thread.context, thread.stack(), thread.outermost_location(), thread.innermost_file()

    @builtin
    def nested() -> object:
        return run(CALLER, "BUILD", lambda *_: run(MACRO, probe=probe), Thread("inner"))["x"][0][0]

    assert run("x = nested()", "outer.bzl", nested=nested)["x"] == ("inner", STACK, STACK[0].location, "a.bzl")
    assert current_thread().context is None


def test_a_host_error_keeps_its_class_and_gains_a_place():
    @builtin
    def probe() -> None:
        raise UsageError("no")

    with pytest.raises(UsageError) as caught:
        run(CALLER, "BUILD", lambda *_: run(MACRO, probe=probe))
    assert (caught.value.location, caught.value.stack) == (STACK[-1].location, STACK)


def test_a_host_bug_is_not_blamed_on_the_file():
    with pytest.raises(TypeError):
        run("bug()", bug=builtin(lambda: len(1)))


def test_an_error_releases_loops_and_the_recursion_guard():
    function = run("def f(items):\n    for x in items:\n        1 // x\n    items.append(2)")["f"]
    thread, items = Thread(), [0]
    with pytest.raises(EvalError, match=r"a\.bzl:3:11: integer division by zero"):
        thread.call(function, items)
    items[0] = 1
    thread.call(function, items)
    function(items)
    assert items == [1, 2, 2]


def test_a_failed_load_is_placed_at_its_statement():
    def load(label, location):
        raise EvalError(f"no such file {label}")

    assert failure('\nload(":b.bzl", "x")', load=load) == "a.bzl:2:1: no such file :b.bzl"


def test_assignments_are_announced_and_loads_are_not_exported():
    events = []
    thread = Thread(on_print=lambda location, text: events.append(f"{location}: {text}"))
    source = 'load(":b.bzl", "b")\nx, _y = b, 2\nprint("then", x)\nz = 3'
    defined = run(source, load=lambda *_: {"b": 1}, thread=thread, on_assign=lambda *pair: events.append(pair))
    assert events == [("x", 1), ("_y", 2), "a.bzl:3:6: then 1", ("z", 3)]
    assert defined == {"x": 1, "_y": 2, "z": 3}


@pytest.mark.parametrize(
    "source",
    [
        'x = """é\n"""'.encode("utf-8-sig"),
        'x = """é\r\n"""\r\n'.encode("utf-16"),
        b"# caf\xe9\r\n" + 'x = """é\r\n"""'.encode(),
        '# coding: latin-1\nx = "é\\n"'.encode(),
    ],
)
def test_files_are_read_as_editors_save_them(source):
    assert run(source) == {"x": "é\n"}


def test_a_module_file_may_spread_a_dict_literal():
    assert run('x = dict(**{"a-b": 1})', "WORKSPACE") == {"x": {"a-b": 1}}


@pytest.mark.parametrize("order", ["default", "postorder", "preorder", "topological"])
def test_a_depset_may_be_deep_and_heavily_shared(order):
    chain = Depset(order=order)
    for number in range(20_000):
        chain = Depset([number], [chain, chain], order)
    assert chain.to_list() == sorted(range(20_000), reverse=order in ("preorder", "topological"))


def test_importing_the_package_leaves_the_compiler_out():
    code = "import sys, minibuild.starlark; print({'ast', 'inspect', 'minibuild.starlark.compiler'} & {*sys.modules})"
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=Path(__file__).parents[2], capture_output=True)
    assert done.stdout == (b"set()\n" if sys.version_info < (3, 14) else b"{'ast'}\n")  # NamedTuple imports it there.
