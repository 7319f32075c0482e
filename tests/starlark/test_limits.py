"""No file can take unbounded time, memory or stack, and none ends in a Python traceback."""

from __future__ import annotations

import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from minibuild import starlark
from minibuild.starlark import Dialect, EvalError, Thread, compile_file, execute, thread
from minibuild.starlark.attributes import attribute, attribute_names
from minibuild.starlark.operators import BINARY, augment, index, is_in, slice_of
from minibuild.starlark.universe import UNIVERSE

pytestmark = pytest.mark.filterwarnings("error")
LIBRARY = {name: getattr(starlark, name) for name in ("depset", "json", "proto", "struct")}


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(thread, "MAX_STEPS", 400_000)
    monkeypatch.setattr(thread, "MAX_VALUE_BYTES", 8 << 20)


def run(source: str) -> dict[str, object]:
    program = compile_file(source.encode(), "a.bzl", Dialect.BZL)
    return execute(program, LIBRARY, Thread(on_print=lambda *_: None), lambda *_: {})


def repeated(start: str, step: str, times: int, end: str = "x") -> str:
    return f"def f():\n  x = {start}\n  for _ in range({times}):\n    x = {step}\n  return x\nx = f()\ny = {end}"


EXCESSES = {
    "loops": "[a for a in range(2000000000) for b in range(2000000000) if a < 0]",
    "calls": "def f0(): pass\n" + "".join(f"def f{n + 1}(): f{n}(); f{n}()\n" for n in range(60)) + "f60()",
    "builtin loop": "all(range(1, 2000000000))",
    "search": "x = list(range(10000))\n[-1 in x for _ in x]",
    "print": "[print() for _ in range(5000)]",
    "repeat": '"x" * 2000000000',
    "range": "list(range(2000000000))",
    "join": '("x" * 100000).join([""] * 100000)',
    "replace": '("x" * 100000).replace("x", "y" * 100000)',
    "format": '("{0}" * 1000).format("x" * 1000000)',
    "doubling": repeated('"x"', "x + x", 100),
    "extending": repeated("[1]", "x.extend(x) or x", 100),
    "squaring": repeated("3", "x * x", 100),
    "shared repr": repeated("[]", "[x, x]", 60, "repr(x)"),
    "shared ==": repeated("[]", "[x, x]", 60, "x == f()"),
    "shared hash": repeated("()", "(x, x)", 60, "{x: 1}"),
    "shared json": repeated("[]", "[x, x]", 60, "json.encode(x)"),
    "deep hash": repeated("()", "(x,)", 50_000, "{x: 1}"),
    "cycle": "x = []\nx.append(x)\nstr(x)",
    "deep json": 'json.decode("[" * 100000 + "]" * 100000)',
    "brackets": "[" * 100_000 + "]" * 100_000,
    "signs": "-" * 100_000 + "1",
    "dots": "x" + ".y" * 50_000,
    "few dots": "x" + ".y" * 900,
}


@pytest.mark.parametrize("name", EXCESSES)
def test_excess_is_refused(name):
    with pytest.raises(EvalError, match=r"^a\.bzl.*(limit of|nested)"):
        run(EXCESSES[name])


def test_many_values_within_the_limit_add_up(monkeypatch):
    monkeypatch.setattr(thread, "MAX_STEPS", 10_000_000)
    monkeypatch.setattr(thread, "MAX_MEMORY", 16 << 20)
    with pytest.raises(EvalError, match="limit of 16 MiB"):
        run('x = ["x" * (4000000 + n) for n in range(200)]')


def test_long_code_is_not_deep_code():
    assert run("x = " + " + ".join(["[1]"] * 1000))["x"] == [1] * 1000
    branches = "".join(f"  elif x == {n}:\n    return {n}\n" for n in range(150))
    assert run(f"def f(x):\n  if x < 0:\n    pass\n{branches}y = f(149)")["y"] == 149


def test_damaged_files_give_only_starlark_errors():
    files = sorted((Path(__file__).parent / "chunks").glob("*.star"))
    texts = [re.sub("###.*", "", chunk) for path in files for chunk in path.read_text("utf-8").split("---\n")]
    chunks = [re.findall(r"\w+|\W", text) for text in texts]
    vocabulary = [*sorted({token for chunk in chunks for token in chunk}), "__debug__", "\f", "\\\n", "\0"]
    chooser = random.Random(1)
    for _ in range(3000):
        tokens = list(chooser.choice(chunks))
        position = chooser.randrange(len(tokens))
        tokens[position : position + chooser.randrange(3)] = chooser.choices(vocabulary, k=chooser.randrange(3))
        with suppress(EvalError):
            run("".join(tokens))


SAMPLES = """
def samples():
    return [
        None, True, 0, -1, 2, 1 << 31, 1 << 70, int("9" * 400), 0.5, float("nan"), float("inf"), "", "a", "%d", "{0}",
        "é,\\n", json.decode('"\\\\ud800"'), "[1]", (), ("a", 1), [], ["a", "b"], [(True, [])], {}, {"a": 1, False: 2},
        range(3), range(-2147483648, 2147483647), len, samples, json, struct(a = [1]), depset([1]), set([1]),
    ]
"""


def test_any_operation_on_any_values_gives_only_starlark_errors():
    make_samples = run(SAMPLES)["samples"]
    functions = [*UNIVERSE.values(), starlark.depset, starlark.struct, starlark.proto.attribute("encode_text")]
    keywords = ["key", "sep", "default", "base", "transitive", "order", "self", "indent", "start"]
    chooser = random.Random(2)

    def attempt(function, *args, **kwargs):
        with suppress(EvalError):
            Thread(on_print=lambda *_: None).call(function, *args, **kwargs)

    for _ in range(1500):
        samples = make_samples()
        methods = [attribute(value, name) for value in samples[13::3] for name in attribute_names(value)]
        methods += [attribute(value, name) for value in samples[-12::2] for name in attribute_names(value)]
        for function in chooser.choices(functions, k=8) + chooser.choices(methods, k=12):
            named = {chooser.choice(keywords): chooser.choice(samples)} if chooser.random() < 0.2 else {}
            attempt(function, *chooser.choices(samples, k=chooser.choice([0, 1, 1, 2, 2, 3])), **named)
        symbol, operands = chooser.choice(list(BINARY)), chooser.choices(samples, k=4)
        attempt(augment, symbol, *operands[:2])
        attempt(slice_of, *operands)
        for function in (BINARY[symbol], index, is_in, starlark.equal):
            attempt(function, *operands[:2])
