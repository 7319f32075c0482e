"""What minibuild lacks loads as opaque, and keeps out only what needs it."""

import pytest

LOAD = 'load("@rules_go//go:def.bzl", "FLAGS", "go_binary", "go_test")\n'
SUPPLY = 'supply it under [repositories] in minibuild.toml: rules_go = { path = "FOLDER" }'
LACKING = "minibuild lacks the repository @rules_go"


@pytest.fixture
def mixed(ws):
    return ws.write({"MODULE.bazel": 'bazel_dep(name = "rules_go")', "a/t.py": ""})


def test_a_wildcard_skips_what_needs_an_opaque_value_and_naming_it_shows_the_path(mixed):
    mixed.write(
        {
            "a/BUILD": LOAD
            + """
go_binary(name = "server", srcs = ["main.go"], out = "server.bin", unheard_of = FLAGS)
go_test(name = "go_side")
go_test(name = "by_hand", tags = ["manual"])
py_library(name = "client", data = [":server"])
config_setting(name = "opt", values = {"compilation_mode": "opt"})
[py_test(name = name, srcs = ["t.py"], main = "t.py", args = has.get("args"), deps = has.get("deps"),
         data = has.get("data"), env = has.get("env")) for name, has in {
    "plain": {},
    "untaken_branch": {"args": select({":opt": FLAGS, "//conditions:default": []})},
    "through_dep": {"deps": [":client"]},
    "output": {"data": ["server.bin"]},
    "implicit_output": {"data": [":server.stripped"]},
    "concatenated": {"args": ["x"] + FLAGS["linux"].all},
    "formatted": {"env": {"X": "{}".format(FLAGS)}},
    "foreign_label": {"data": ["@rules_go//go"]},
}.items()]
"""
        }
    )
    result = mixed.run("test", "//...")
    skipped = ["go_side", "through_dep", "output", "implicit_output", "concatenated", "formatted", "foreign_label"]
    assert result.verdicts == {"//a:plain": "PASSED", "//a:untaken_branch": "PASSED"} | {
        f"//a:{name}": "SKIPPED" for name in skipped
    }
    assert f"Skipped 7 tests: {LACKING}; {SUPPLY}\n" in result.out
    assert mixed.run("test", "//a:all", "-c", "opt").verdicts["//a:untaken_branch"] == "SKIPPED"
    mixed.run("test", "//...", "--fail_on_skipped", code=3)
    assert mixed.error("test", "//a:through_dep") == (
        f"a/BUILD:3:10: //a:through_dep cannot be built: {LACKING}\n"
        "  it needs //a:client -> //a:server\n"
        f"  the value of go_binary, which a/BUILD:1:1 loads, is needed\n  {SUPPLY}"
    )


@pytest.mark.parametrize("use", ["1 if FLAGS else 2", "[x for x in FLAGS]", 'FLAGS == "x"', "len(FLAGS)"])
def test_branching_on_an_opaque_value_is_an_error_that_names_its_load(mixed, use):
    message = mixed.write({"a/BUILD": f"{LOAD}X = {use}"}).error("test", "//...")
    assert message.startswith("a/BUILD:2:")
    assert message.endswith(f"{LACKING}\n  the value of FLAGS, which a/BUILD:1:1 loads, is needed\n  {SUPPLY}")


def test_what_a_bundled_rule_set_lacks_is_opaque_too(ws):
    ws.write({"a/BUILD": 'load("@rules_python//python:future.bzl", "new_test")\nnew_test(name = "t")'})
    result = ws.run("test", "//...")
    assert result.verdicts == {"//a:t": "SKIPPED"}
    assert "Skipped 1 test: minibuild's @rules_python has no new_test" in result.out


def py_test(name, more=""):
    return f'\npy_test(name = "{name}", srcs = ["t.py"], main = "t.py", {more})'


def test_a_builtin_that_only_computes_passes_an_opaque_value_on(mixed):
    uses = [
        "depset(FLAGS).to_list()",
        'depset(["t.py", FLAGS]).to_list()',
        "dict(FLAGS, a = 1).keys()",
        '[",".join(["a", FLAGS])]',
        '["a".replace("a", FLAGS)]',
        "glob(FLAGS)",
        'glob(["%s/*" % FLAGS], allow_empty = True)',
        'glob(["*"], exclude = [FLAGS])',
        '[label("//a:%s" % FLAGS)]',
        "[package_relative_label(FLAGS)]",
        "select(FLAGS)",
        "sorted(list(FLAGS))",
        "[str(-int(FLAGS) // 2 - 1)]",
        '{"linux": []}[FLAGS]',
        '{"linux": []}.get(FLAGS, [])',
    ]
    tests = "".join(py_test(f"t{number}", f"data = {use}") for number, use in enumerate(uses))
    build = LOAD + 'load(":a.bzl", "label")\nlicenses(FLAGS)' + py_test("plain") + tests
    result = mixed.write({"a/a.bzl": "label = Label", "a/BUILD": build}).run("test", "//...")
    assert result.verdicts == {"//a:plain": "PASSED"} | {f"//a:t{number}": "SKIPPED" for number in range(len(uses))}
    assert f"Skipped {len(uses)} tests: {LACKING}; {SUPPLY}\n" in result.out


@pytest.mark.parametrize(
    "use",
    [
        "1 if list(FLAGS) else 2",
        'FLAGS in {"a": 1}',
        'FLAGS in "text"',
        "sorted([FLAGS], key = lambda x: 1 if x else 2)",
        "[].extend(FLAGS)",
    ],
)
def test_passing_an_opaque_value_on_hides_no_branch(mixed, use):
    mixed.write({"a/a.bzl": f"{LOAD}X = {use}", "a/BUILD": 'load(":a.bzl", "X")'})
    assert "the value of FLAGS, which a/a.bzl:1:1 loads, is needed" in mixed.error("test", "//...")


@pytest.mark.parametrize("unknown", ["FLAGS", '"@rules_go//:friends"', '":group"'])
def test_an_opaque_visibility_keeps_out_only_those_whom_nothing_else_admits(mixed, unknown):
    mixed.write(
        {
            "a/BUILD": f'{LOAD}package(default_visibility = [{unknown}, "//b:__pkg__"])\n'
            'package_group(name = "group", packages = FLAGS)\nexports_files(["x"], visibility = FLAGS)\n'
            'py_library(name = "a")' + py_test("t", 'deps = ["//a"]'),
            **{f"{package}/BUILD": py_test("t", 'deps = ["//a"]') for package in "bc"},
            **{f"{package}/t.py": "" for package in "bc"},
        }
    )
    assert mixed.run("test", "//...").verdicts == {"//a:t": "PASSED", "//b:t": "PASSED", "//c:t": "SKIPPED"}
    mixed.run("query", "deps(//c:t)")


def test_what_a_suite_lists_and_minibuild_cannot_see_is_a_skipped_test(mixed):
    suites = """
go_binary(name = "made")
test_suite(name = "suite", tests = ["t", "made", "made_cpu", "@rules_go//:check"])
test_suite(name = "again", tests = ["made", "@rules_go//:check"])
test_suite(name = "unknown", tests = FLAGS)
"""
    mixed.write({"a/BUILD": LOAD + py_test("t") + suites})
    skipped = dict.fromkeys(["//a:made", "//a:made_cpu", "@rules_go//:check"], "SKIPPED")
    assert mixed.run("test", "//a:suite").verdicts == {"//a:t": "PASSED"} | skipped
    for edit in ("# once", "# twice"):
        result = mixed.write({"a/t.py": edit}).run("test", "//...")
        assert result.verdicts == {"//a:t": "PASSED", "//a:unknown": "SKIPPED"} | skipped
        assert f"Skipped 4 tests: {LACKING}; {SUPPLY}\n" in result.out
    assert f"//a:unknown cannot be built: {LACKING}" in mixed.error("test", "//a:unknown")
    assert set(mixed.run("query", "tests(//a:suite)").out.split()) == {"//a:t", *skipped}
    mixed.write({"a/BUILD": LOAD + 'go_binary(name = "made")\ntest_suite(name = "suite", tests = ["typo"])'})
    assert "which does not exist" in mixed.error("test", "//...")


def test_a_rule_takes_the_name_that_an_opaque_helper_was_told(mixed):
    mixed.write({"a/BUILD": LOAD + 'go_binary(name = "t")' + py_test("t")})
    assert mixed.run("test", "//...").verdicts == {"//a:t": "PASSED"}


def test_a_repository_that_cannot_be_fetched_is_warned_of_once(ws):
    ws.write(
        {
            "MODULE.bazel": 'bazel_dep(name = "far")\narchive_override(module_name = "far", urls = ["http://127.0.0.1/a.zip"])',
            "a/BUILD": 'load("@far//:a.bzl", "a")\nload("@far//:b.bzl", "b")\na(name = "a")',
        }
    )
    assert ws.run("query", "//...", "--repository_disable_download").err.count("cannot download @far") == 1
