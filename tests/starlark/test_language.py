"""Runs the Starlark files in chunks/.

A file is a series of chunks between `---` lines. A chunk must run to its end, unless one of its lines ends with
`### text`: then it must fail on that line, with that text in the message or the hint.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from minibuild import starlark
from minibuild.starlark import CompiledFile, Dialect, EvalError, Thread, builtin, compile_file, execute, to_repr

pytestmark = pytest.mark.filterwarnings("error")
CHUNKS = Path(__file__).parent / "chunks"


@builtin
def assert_eq(got: object, want: object) -> None:
    # The texts are compared too, so that a broken `equal` cannot make every chunk pass.
    if not starlark.equal(got, want) or to_repr(got) != to_repr(want):
        raise EvalError(f"{to_repr(got)} != {to_repr(want)}")


PREDECLARED = {"assert_eq": assert_eq} | {
    name: getattr(starlark, name) for name in ("depset", "json", "proto", "struct")
}


def run(source: str, filename: str) -> dict[str, object]:
    program = compile_file(source.encode(), filename, Dialect.BUILD if "BUILD" in filename else Dialect.BZL)
    return execute(CompiledFile.from_bytes(program.to_bytes()), PREDECLARED, Thread(), load)


def load(label: str, location) -> dict[str, object]:
    name = label.removeprefix("//:")
    return run((CHUNKS / name).read_text("utf-8"), name)


def chunks() -> Iterator[object]:
    for path in sorted(CHUNKS.glob("*.star")):
        skipped = 0
        for chunk in path.read_text("utf-8").split("---\n"):
            yield pytest.param(path.name, "\n" * skipped + chunk, id=f"{path.name}:{skipped + 1}")
            skipped += chunk.count("\n") + 1


@pytest.mark.parametrize(("filename", "source"), list(chunks()))
def test_chunk(filename: str, source: str) -> None:
    expected = re.search(r"### (.*)", source)
    if expected is None:
        run(source, filename)
        return
    with pytest.raises(EvalError) as caught:
        run(source, filename)
    assert expected[1] in str(caught.value)
    assert caught.value.location[:2] == (filename, source.count("\n", 0, expected.start()) + 1)
