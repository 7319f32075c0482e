"""Which packages and targets the words of a command line reach."""

import pytest

from tests.loading.mistakes import errors

ANNOUNCE = 'print("SEEN //" + package_name())\nfilegroup(name = "x")'
TARGETS = """
    genrule(name = "{0}", outs = ["{0}.out"], cmd = "touch $@")
    genrule(name = "other", outs = ["other.out"], cmd = "touch $@")
    genrule(name = "manual", outs = ["manual.out"], cmd = "touch $@", tags = ["manual"])
"""


@pytest.mark.parametrize(
    ("folder", "patterns", "built"),
    [
        (".", "//a @ws//a/b:other @//c:manual", "a/a a/b/other c/manual"),
        (".", "//a:all c/other.out", "a/a a/other c/other"),
        (".", "//... -//a/... //a/b -//c:c", "a/b/b c/other"),
        ("a", "... -:other", "a/a a/b/b a/b/other"),
        ("a", "b :manual ../c", "a/b/b a/manual c/c"),
    ],
)
def test_patterns_add_and_subtract_in_order(ws, folder, patterns, built):
    ws.write({f"{package}/BUILD": TARGETS.format(package[-1]) for package in ("a", "a/b", "c")})
    ws.run("build", "--", *patterns.split(), cwd=folder)
    outputs = ws.root / "minibuild-bin"
    assert sorted(str(path.relative_to(outputs).with_suffix("")) for path in outputs.rglob("*.out")) == built.split()


def test_a_tree_leaves_out_what_is_not_the_users_source(ws, tmp_path):
    packages = ["a", "mirror.git", "ignored_not", "ignored/deep", "env/lib", "conda/lib", ".git/x", "../out", "minus"]
    ws.write({f"{package}/BUILD": ANNOUNCE for package in packages})
    ws.write({".bazelignore": "# comment\r\n./ignored/\r\n", "env/pyvenv.cfg": "", "conda/conda-meta/history": ""})
    links = {"bazel-out": tmp_path / "out", "linked": tmp_path / "out", "a/up": "..", "a/self": "self", "a/gone": "no"}
    for name, destination in links.items():
        (ws.root / name).symlink_to(destination)
    assert ws.run("build", "--", "//...", "-//minus/...").seen == ["//a", "//ignored_not", "//linked", "//mirror.git"]


def test_bad_patterns(ws):
    ws.write({"app/BUILD": 'filegroup(name = "server")', "plain/f": "", "hidden/BUILD": "", ".bazelignore": "hidden"})
    patterns = ["/app", "//...:server", "//app:sever", "//apps", "//plain", "//plain/...", "//hidden"]
    assert errors(ws.run("build", "-k", *patterns, code=1)) == [
        "invalid target pattern '/app'\n  an absolute label starts with two slashes: //app",
        "invalid target pattern '//...:server'\n  after ... may come only :all or :*",
        "there is no target //app:sever in app/BUILD\n  did you mean 'server'?",
        "there is no package //apps: no such folder\n  did you mean 'app'?",
        "there is no package //plain: its folder has no BUILD file\n  create plain/BUILD; it may be empty",
        "'//plain/...' matches nothing: there is no BUILD file beneath //plain",
        "there is no package //hidden: .bazelignore hides it",
    ]


@pytest.mark.parametrize("mark", ["MODULE.bazel", "WORKSPACE.bazel", "minibuild.toml"])
def test_the_nearest_mark_is_the_root(ws, mark):
    ws.write({f"inner/{mark}": "", "inner/a/BUILD": ANNOUNCE})
    assert ws.run("build", ":x", cwd="inner/a").seen == ["//a"]


def test_a_target_that_is_named_like_a_wildcard(ws):
    ws.write({"a/BUILD": 'filegroup(name = "all")\nfilegroup(name = "x")', "b/all/BUILD": 'filegroup(name = "x")'})
    assert ws.run("query", "//a:all").out.split() == ["//a:all"]
    assert ws.run("query", "a:all").out.split() == ["//a:all", "//a:x"]
    assert errors(ws.run("build", "-k", "--", "//b/all", "//a:x", "-//typo/...", "-//b/...", code=1)) == [
        "'//typo/...' matches nothing: there is no BUILD file beneath //typo",
        "there is no target //b/all:all in b/all/BUILD",
    ]


def test_dots_in_labels(ws):
    labels = {"a": "...", "b": "x/...", "c": "//x/....:y", "d": "@.//x", "e": ":x/.", "f": ":..."}
    ws.write(
        {f"{name}/BUILD": f'print("SEEN", package_relative_label("{text}").name)' for name, text in labels.items()}
    )
    result = ws.run("build", "-k", "//...", code=1)
    assert result.seen == ["...", "x"]
    assert [error.split("'")[1] for error in errors(result)] == ["...", "x/...", "//x/....:y", "@.//x"]


def test_subpackages_and_exclusions(ws):
    build = """
        print("SEEN met", subpackages(include = ["*/b"]))
        print("SEEN one character", glob(["*"], exclude = ["?x", "B*"]))
        print("SEEN the ends", glob(["*"], exclude = ["**/*x"]))
        subpackages(include = ["**", "none"])
    """
    ws.write({"p/BUILD": build, **{f"p/{path}": "" for path in ("a/BUILD", "c/b/BUILD", "c/d/BUILD", "ax", ".x", "x")}})
    result = ws.run("build", "//p:all", code=1)
    assert result.seen == ['met ["a", "c/b"]', 'one character [".x", "x"]', 'the ends ["BUILD"]']
    assert "p/BUILD:4:12: subpackages pattern 'none' matches nothing" in errors(result)[0]


def test_a_file_is_no_dependency_of_a_python_rule(ws):
    ws.write({"BUILD": 'py_library(name = "x", deps = ["bare.py"])', "bare.py": ""})
    assert "//:bare.py is a source file, where a rule is expected" in errors(ws.run("build", ":x", code=1))[0]


@pytest.mark.parametrize(
    ("words", "built"),
    [("-- :all -:t", ["t", "u"]), ("-- :t -:suite", ["t"]), ("--build_tag_filters=-x :all", ["t"])],
)
def test_a_build_looks_inside_suites_last(ws, words, built):
    rule = """
        def _impl(ctx):
            ctx.actions.write(ctx.outputs.executable, "")
        empty_test = rule(_impl, test = True)
    """
    build = """
        load(":defs.bzl", "empty_test")
        [empty_test(name = name, tags = ["x"]) for name in ("t", "u")]
        test_suite(name = "suite", tests = ["t"])
    """
    ws.write({"BUILD": build, "defs.bzl": rule}).run("build", *words.split())
    assert [name for name in ("t", "u") if (ws.root / "minibuild-bin" / name).exists()] == built
