"""`minibuild query`. The sets that are expected in this workspace were checked against Bazel 7.7.1."""

import contextlib
import json
import random

import pytest

from minibuild.cli.main import main
from minibuild.errors import UsageError
from minibuild.query.evaluator import SIGNATURES
from minibuild.query.syntax import parse

FILES = {
    "a/BUILD": """
        load("//c:d.bzl", "m")
        py_library(
            name = "lib",
            srcs = ["lib.py"],
            deps = ["//b:base"],
            data = select({":on": ["x.txt"], "//conditions:default": [":gen.txt"]}) + ["y"],
        )
        py_test(name = "t", srcs = ["t.py"], deps = [":lib"], tags = ["gpu", "z"], env = {"A": "b"}, flaky = True)
        py_test(name = "man", srcs = ["man.py"], tags = ["manual"], size = "small")
        test_suite(name = "suite")
        config_setting(name = "on", values = {"cpu": "k8"})
        genrule(name = "g", outs = ["gen.txt"], cmd = "", srcs = ["//b:f"])
        m()
    """,
    "b/BUILD": """
        py_library(name = "base", srcs = ["base.py"], visibility = [":grp"])
        package_group(name = "grp", packages = ["//a/..."], includes = [":g2"])
        package_group(name = "g2")
        exports_files(["f"], visibility = [":g2"])
    """,
    "c/BUILD": 'filegroup(name = "bad", srcs = ["//b:nope", "//b:f"])',
    "c/d.bzl": 'load(":e.bzl", "x")\ndef m():\n    native.alias(name = "al", actual = ":lib")',
    "c/e.bzl": "x = 1",
}


@pytest.fixture
def query(ws, monkeypatch, capsys):
    """Runs the command in this process, since there are many short questions. Gives its output."""
    monkeypatch.chdir(ws.write(FILES).root)
    for name, value in ws.env.items():
        monkeypatch.setenv(name, value)

    def query(*words, code=0):
        assert main(["--nosystem_rc", "query", *words]) == code
        return capsys.readouterr().out

    return query


@pytest.mark.parametrize(
    ("expression", "answer"),
    [
        ("deps(//a:gen.txt)", "//a:g //a:gen.txt //b:f //b:g2"),
        ("deps(//a:suite, 1)", "//a:suite //a:t"),
        ("deps(//a:lib, 1)", "//a:gen.txt //a:lib //a:lib.py //a:on //a:x.txt //a:y //b:base"),
        ("rdeps(//a/..., //b:base, 1)", "//a:lib //b:base"),
        ("somepath(//a:t, //b:base.py)", "//a:t //a:lib //b:base //b:base.py"),
        ("allpaths(//a:lib, //b:f)", "//a:g //a:gen.txt //a:lib //b:f"),
        ("buildfiles(//a:t)", "//a:BUILD //c:BUILD //c:d.bzl //c:e.bzl"),
        ("loadfiles(//a:t)", "//c:d.bzl //c:e.bzl"),
        ("siblings(//c:bad)", "//c:BUILD //c:bad"),
        ("same_pkg_direct_rdeps(//a:lib + //b:base)", "//a:al //a:t"),
        ("visible(//a:t, //b:*)", "//b:base //b:g2 //b:grp"),
        ("labels(data, //a:lib)", "//a:gen.txt //a:x.txt //a:y"),
        ("attr(flaky, 1, //a:all) ^ attr(env, 'A=b', //a:all)", "//a:t"),
        (r"attr(tags, '\[gpu, z\]', //a:all)", "//a:t"),
        ("attr(data, 'x.txt, //a:y', //a:all)", "//a:lib"),
        ("attr(timeout, short, //a:all)", "//a:man"),
        ("kind('rule$', //b:*) union filter(gen, //a:*)", "//a:gen.txt //b:base"),
        ("tests(//a/...)", "//a:man //a:t"),
        ("let v = set(//a:t a/lib.py) in $v - //a:t + ($v intersect //a:t)", "//a:lib.py //a:t"),
        ("some(//a:t)", "//a:t"),
    ],
)
def test_functions(query, expression, answer):
    assert query(expression, "--noimplicit_deps").split() == answer.split()


def test_the_universe_of_allrdeps(query):
    assert query("allrdeps(//b:base, 2)", "--universe_scope=//a/...,-//a:al").split() == [
        "//a:lib",
        "//a:t",
        "//b:base",
    ]
    assert query("allrdeps(//b:base) ^ //a:al", "--infer_universe_scope") == "//a:al\n"
    query("allrdeps(//b:base)", code=2)


def test_forms_of_output(ws, query):
    both = "//a:al + //a:lib"
    assert query("//a:g + //a:gen.txt", "--output=label_kind") == "genrule rule //a:g\ngenerated file //a:gen.txt\n"
    assert query("//...", "--output=package") == "a\nb\nc\n"
    assert query("//b:f", "--output=location") == f"{ws.root}/b/f:1:1: source file //b:f\n"
    assert '  "//a:al" -> "//a:lib"' in query(both, "--output=graph").splitlines()
    assert query("//a:lib + //a:t", "--order_output=full") == "//a:t\n//a:lib\n"
    assert json.loads(query(both, "--output=json"))[0]["attributes"] == {"name": "al", "actual": "//a:lib"}
    streamed = [json.loads(line) for line in query("//...:*", "--output=streamed_jsonproto").splitlines()]
    assert json.loads(query("//...:*", "--output=jsonproto")) == {"target": streamed}
    [lib] = [target["rule"] for target in streamed if target.get("rule", {}).get("name") == "//a:lib"]
    [data] = [attribute for attribute in lib["attribute"] if attribute["name"] == "data"]
    assert data["stringListValue"] == ["//a:x.txt", "//a:y", "//a:gen.txt"]


def test_a_broken_edge_fails_the_query_or_makes_it_partial(ws):
    ws.write(FILES)
    assert "in filegroup //c:bad: there is no target //b:nope" in ws.error("query", "deps(//c:bad)", code=7)
    assert ws.run("query", "deps(//c:bad, 1)", "-k", code=3).out == "//b:f\n//c:bad\n"


def test_what_minibuild_lacks_is_a_leaf(ws, query):
    ws.write({"BUILD": 'filegroup(name = "f", srcs = ["@rules_go//go:x"])'})
    ws.write({"MODULE.bazel": 'bazel_dep(name = "rules_go", version = "1.0")'})
    assert query("deps(:f)", "--output=label_kind") == "filegroup rule //:f\nopaque target @rules_go//go:x\n"


def test_long_chains_cycles_and_long_expressions(ws, query):
    ws.write({"BUILD": "[filegroup(name = str(i), srcs = [str((i + 1) % 3000)]) for i in range(3000)]"})
    assert len(query("somepath(:0, :2999)").split()) == 3000
    ws.write({"question": "\n+ ".join(f":{i}" for i in range(3000)).encode("utf-16")})
    assert len(query("--query_file=question", "--order_output=deps").split()) == 3000


@pytest.mark.empty_cache
def test_a_query_starts_no_executor(ws):
    imported = ws.write(FILES).run("query", "tests(//...)", env={"PYTHONPROFILEIMPORTTIME": "1"}).err.split()
    assert "minibuild.query.graph" in imported
    assert not {"trio", "minibuild.execution.executor"} & set(imported)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("deps(//a", ["expected ')', but found the end", "deps(//a", "        ^"]),
        ("a +\ndesp(b)", ["there is no function 'desp'", "desp(b)", "^", "did you mean 'deps'?"]),
        ("kind(a)", ["expected ',' and then an expression, but found ')'", "kind(a)", "      ^"]),
        ("deps(a, b)", ["expected a whole number, but found 'b'", "deps(a, b)", "        ^"]),
        ("a + 'b", ["this quote is never closed", "a + 'b", "    ^"]),
    ],
)
def test_syntax_errors(text, lines):
    with pytest.raises(UsageError) as error:
        parse(text, SIGNATURES)
    assert str(error.value) == "in the query: " + "\n  ".join(lines)


def test_no_text_gives_a_traceback():
    pieces = [*"(),'\"+-^=$*\n\0é ", "let ", " in ", "set(", "//a", "9" * 5000, "(" * 2000, "deps(" * 2000]
    pieces += [f"{name}(" for name in SIGNATURES]
    chance = random.Random(1)
    for _ in range(3000):
        with contextlib.suppress(UsageError):
            parse("".join(chance.choices(pieces, k=chance.randrange(8))), SIGNATURES)


def test_no_expression_gives_a_traceback(query):
    chance = random.Random(1)

    def expression(depth):
        if not depth:
            return chance.choice(["//...:*", "//a:all", "//c:d.bzl", "@no//x", "@no//...", "set()", "$v", "'::'"])
        name, parameters = chance.choice(list(SIGNATURES.items()))
        words = {"WORD": chance.choice(["data", "env", "visibility", "licenses", "'['", "."]), "NUMBER": "1"}
        return f"{name}({', '.join(words.get(p.name) or expression(depth - 1) for p in parameters)})"

    for _ in range(80):
        form = chance.choice(["location", "graph", "json", "jsonproto"])
        assert main(["query", expression(2), "-k", "--universe_scope=//...", "--output", form]) in (0, 3, 7)
    query("deps(" * 49 + "//a:t" + ")" * 49)
