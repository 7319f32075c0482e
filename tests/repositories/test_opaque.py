"""What minibuild lacks loads as opaque, and keeps out only what needs it."""

import pytest

LOAD = 'load("@rules_go//go:def.bzl", "FLAGS", "go_binary", "go_test")\n'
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
    assert f"Skipped 7 tests: {LACKING}\n" in result.out
    assert mixed.run("test", "//a:all", "-c", "opt").verdicts["//a:untaken_branch"] == "SKIPPED"
    mixed.run("test", "//...", "--fail_on_skipped", code=3)
    assert mixed.error("test", "//a:through_dep") == (
        f"a/BUILD:3:10: //a:through_dep cannot be built: {LACKING}\n"
        "  it needs //a:client -> //a:server\n"
        "  the value of go_binary, which a/BUILD:1:1 loads, is needed; minibuild.toml can supply a repository"
    )


@pytest.mark.parametrize("use", ["1 if FLAGS else 2", "[x for x in FLAGS]", 'FLAGS == "x"', "len(FLAGS)"])
def test_branching_on_an_opaque_value_is_an_error_that_names_its_load(mixed, use):
    message = mixed.write({"a/BUILD": f"{LOAD}X = {use}"}).error("test", "//...")
    assert message.startswith("a/BUILD:2:")
    assert message.endswith(
        f"{LACKING}\n  the value of FLAGS, which a/BUILD:1:1 loads, is needed; minibuild.toml can supply a repository"
    )


def test_what_a_bundled_rule_set_lacks_is_opaque_too(ws):
    ws.write({"a/BUILD": 'load("@rules_python//python:future.bzl", "new_test")\nnew_test(name = "t")'})
    result = ws.run("test", "//...")
    assert result.verdicts == {"//a:t": "SKIPPED"}
    assert "Skipped 1 test: minibuild's @rules_python has no new_test" in result.out
