"""`minibuild check --fix`: what it edits, what it keeps, and what it refuses."""

import ast
import codecs
import itertools

import pytest

from minibuild.check.list_edits import CallText

LIBRARIES = {
    "lib/BUILD": """
        package(default_visibility = ["//visibility:public"])
        [py_library(name = name, srcs = [name + ".py"]) for name in ["a", "b", "c"]]
        py_library(name = "fake", srcs = ["fake.py"], testonly = True)
        py_library(name = "hidden", srcs = ["hidden.py"], visibility = ["//visibility:private"])
    """,
    **{f"lib/{name}.py": "" for name in ("a", "b", "c", "fake", "hidden")},
}
FIX = ("check", "--strict_deps", "--fix", "//app/...")


def added(text, entry='"b"'):
    return CallText(text, "\n").add("deps", entry)


def removed(text, value="b"):
    return CallText(text, "\n").remove("deps", lambda entry: entry.value == value)


@pytest.mark.parametrize(
    ("without", "with_b"),
    [
        ('r(name = "x")', 'r(name = "x", deps = ["b"])'),
        ("r(name = 'x')", "r(name = 'x', deps = ['b'])"),
        ('r(\n  name = "x",  # why\n)', 'r(\n  name = "x",  # why\n  deps = ["b"],\n)'),
        ('r(name = "é", deps = ["a", "c"])', 'r(name = "é", deps = ["a", "b", "c"])'),
        ('r(deps = ["a"])', 'r(deps = ["a", "b"])'),
        ("r(deps = [] + X)", 'r(deps = ["b"] + X)'),
        ('r(deps = [\n\t"a",\n\t# on c\n\t"c",\n])', 'r(deps = [\n\t"a",\n\t"b",\n\t# on c\n\t"c",\n])'),
        ('r(deps = [\n  "a",  # on a\n])', 'r(deps = [\n  "a",  # on a\n  "b",\n])'),
        ("r(\n  deps = [\n    # none\n  ],\n)", 'r(\n  deps = [\n    # none\n    "b",\n  ],\n)'),
    ],
)
def test_an_entry_comes_and_goes_in_the_layout_of_its_call(without, with_b):
    assert added(without) == with_b
    assert removed(with_b) == without


def test_a_list_of_one_unfolds_and_its_comment_stays_with_the_entry():
    assert added('r(\n  deps = ["c"],  # keep\n)') == 'r(\n  deps = [\n    "b",\n    "c",  # keep\n  ],\n)'


def test_in_any_layout_only_the_entry_changes_and_no_comment_is_lost():
    def entries(text):
        return sorted(node.value for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Constant))

    gaps = ["", "\n  ", "  # a, ] remark\n  "]
    for a, b, c, d, comma in itertools.product(gaps, gaps, gaps, gaps, ["", ","]):
        text = f'r(deps = [{a}"b"{b},{c}"d"{comma}{d}])'
        edits = [(added(text, f'"{new}"'), sorted(["b", "d", new])) for new in "ace"]
        edits += [(removed(text), ["d"]), (removed(text, "d"), ["b"]), (removed(removed(text), "d"), [])]
        for edited, expected in edits:
            assert (entries(edited), edited.count("# a, ] remark")) == (expected, text.count("#")), text


SAVED = {
    "plain": str.encode,
    "CRLF and BOM": lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "Windows-1252": lambda text: text.encode("cp1252"),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_deps_are_added_and_removed_and_every_other_byte_stays(ws, save):
    before = """load("@rules_python//python:defs.bzl", library = "py_library")
# Café
library(
    name = "app",
    tags = ["é"], srcs = ["app.py"],
    deps = [
        "//lib:b",
        "//lib:c",  # keep
    ],
)
py_library(name = "near",   srcs = ["near.py"])"""
    after = before.replace('"//lib:b",', '":near",\n        "//lib:a",').replace('r.py"]', 'r.py"], deps = ["//lib:b"]')
    sources = {"app/app.py": "import lib.a\nfrom . import near\nimport lib.a", "app/near.py": "import lib.b"}
    ws.write({**LIBRARIES, **sources, "app/real": save(before)})
    (ws.root / "app/BUILD").symlink_to("real")
    (ws.root / "app/real").chmod(0o664)
    result = ws.run(*FIX)
    assert 'app/BUILD: Removed "//lib:b" from the deps of //app:app' in result.err
    assert "0 errors, 0 unused deps" in result.err
    assert (ws.root / "app/real").read_bytes() == save(after)
    assert (ws.root / "app/real").stat().st_mode & 0o777 == 0o664


@pytest.mark.parametrize(
    ("build", "source", "reason"),
    [
        ('load(":m.bzl", "py_library")\npy_library(name = "x", srcs = ["x.py"])', "import lib.a", "macro py_library"),
        ('[py_library(name = n, srcs = ["x.py"]) for n in ["x"]]', "import lib.a", "by a loop"),
        ('D = []\npy_library(name = "x", srcs = ["x.py"], deps = D)', "import lib.a", "deps are computed"),
        ('py_library(name = "x", srcs = ["x.py"])', "import lib.fake", "//lib:fake is testonly"),
        ('py_library(name = "x", srcs = ["x.py"])', "import lib.hidden", "to its visibility"),
        ('py_library(name = "x", srcs = ["x.py"], deps = ["//lib:a"])', "import nowhere", "still in error"),
        ('D = ["//lib:a"]\npy_library(name = "x", srcs = ["x.py"], deps = D + [])', "", "from a variable"),
        (
            'py_library(name = "x", srcs = select({"//conditions:default": ["x.py"]}), deps = ["//lib:a"])',
            "",
            "another configuration",
        ),
    ],
)
def test_what_cannot_be_edited_safely_is_left_with_the_reason(ws, build, source, reason):
    macro = "def py_library(**given):\n    native.py_library(**given)"
    ws.write({**LIBRARIES, "app/BUILD": build, "app/x.py": source, "app/m.bzl": macro})
    assert reason in ws.run(*FIX, code=1 if source else 0).err
    assert (ws.root / "app/BUILD").read_text() == build


def test_no_cycle_is_made_and_a_dep_can_turn_round(ws):
    build = 'py_library(name = "x", srcs = ["x.py"]{})\npy_library(name = "y", srcs = ["y.py"]{})\n'
    ws.write({"app/BUILD": build.format("", ""), "app/x.py": "import app.y", "app/y.py": "import app.x"})
    assert "would be a cycle" in ws.run(*FIX, code=1).err
    assert (ws.root / "app/BUILD").read_text() == build.format(', deps = [":y"]', "")
    ws.write({"app/x.py": ""}).run(*FIX)
    assert (ws.root / "app/BUILD").read_text() == build.format("", ', deps = [":x"]')


def test_edits_that_break_the_build_are_taken_back(ws):
    build = 'py_library(name = "x", srcs = ["x.py"])'
    broken = 'py_library(name = "a", srcs = ["a.py"], deps = ["//gone"], visibility = ["//visibility:public"])'
    ws.write({"app/BUILD": build, "app/x.py": "import lib.a", "lib/BUILD": broken, "lib/a.py": ""})
    assert "taken back" in ws.error(*FIX)
    assert (ws.root / "app/BUILD").read_text() == build


def test_comments_above_keep_deps_and_excuse_modules(ws):
    build = """
        # minibuild: ignore sphinx, lib.b
        py_library(
            name = "x",
            srcs = ["x.py"],
            deps = [
                # keep: loaded by name
                "//lib:a",
            ],
        )
    """
    ws.write({**LIBRARIES, "app/BUILD": build, "app/x.py": "import sphinx.ext\nfrom lib import b\nimport sphinxy"})
    result = ws.run(*FIX, code=1)
    assert "imports sphinxy" in result.err
    assert "1 error, 0 unused deps" in result.err
    assert "Added" not in result.err
