"""Canonical names, the mapping of each repository, and the rest of MODULE.bazel and REPO.bazel."""

import pytest

PUBLIC = 'visibility = ["//visibility:public"]'
WORD = """
def _word(ctx):
    ctx.file("BUILD", 'exports_files(["word"])')
    ctx.file("word", ctx.attr.text + " " + ctx.name + " " + ctx.original_name)
word = repository_rule(_word, attrs = {"text": attr.string()})
"""
KIT = 'bazel_dep(name = "kit", repo_name = "tk")\nlocal_path_override(module_name = "kit", path = "../kit")\n'


def reader(*labels):
    """A test that prints the content of each file."""
    paths = [f"$(rootpath {label})" for label in labels]
    return {
        "a/BUILD": f'py_test(name = "t", srcs = ["t.py"], data = {list(labels)}, args = {paths})',
        "a/t.py": "import sys\nfor path in sys.argv[1:]: print('SEEN', open(path).read().strip())",
    }


def seen(ws, *flags):
    return ws.run("test", "//a:t", "--test_output=all", *flags).seen


@pytest.fixture
def two(ws):
    """The root and kit each declare a repository named data."""
    return ws.write(
        {
            "MODULE.bazel": KIT + 'use_repo_rule("@tk//:word.bzl", "word")(name = "data", text = "root")',
            "../kit/MODULE.bazel": """
                module(name = "kit", version = "1.2")
                use_repo_rule("//:word.bzl", "word")(name = "data", text = "kit")
            """,
            "../kit/word.bzl": WORD,
            "../kit/BUILD": f'alias(name = "word", actual = "@data//:word", {PUBLIC})\nexports_files(["own"])',
            "../kit/own": "own",
            "../other/BUILD": 'exports_files(["word", "own"])',
            "../other/word": "other",
            "../other/own": "other",
            **reader("@data//:word", "@tk//:word"),
        }
    )


def test_one_name_in_two_modules_is_two_repositories(two):
    assert seen(two) == ["kit kit++word+data data", "root +word+data data"]
    assert two.run("query", "deps(@tk//:word) + @@+word+data//:word").out.split() == [
        "@data//:word",
        "@tk//:word",
        "@@kit++word+data//:word",
    ]


@pytest.mark.parametrize(("key", "words"), [("data", "kit other"), ("@@kit++word+data", "other root")])
def test_an_override_replaces_the_repository_that_its_name_means_to_the_root(two, key, words):
    assert [line.split()[0] for line in seen(two, f"--override_repository={key}=../other")] == words.split()


@pytest.mark.parametrize("name", ["@tk", "@kit", "@@kit", "@@kit+", "@@kit~"])
def test_every_spelling_of_a_module_is_one_repository(two, name):
    assert two.run("query", f"{name}//:own + @tk//:own").out.split() == ["@tk//:own"]


def test_a_repository_of_another_module_can_be_named_before_that_module_is_read(two):
    assert two.run("query", "@@kit++word+data//:word").out.split() == ["@@kit++word+data//:word"]
    assert "there is no repository @@kat+" in two.error("build", "@@kat+//:word")


def test_starlark_sees_canonical_names(two):
    macro = """
        def show():
            here = Label("//p:x")
            other = here.relative("@data//:y")
            print("SEEN", str(here), here.repo_name, here.workspace_root, other, str(Label("@@//:z")))
            print("SEEN", native.repo_name(), native.module_name(), native.module_version())
    """
    two.write({"../kit/p/m.bzl": macro, "../kit/p/BUILD": 'load(":m.bzl", "show")\nshow()'})
    assert two.run("build", "@tk//p:all").seen == [
        "@@kit+//p:x kit+ external/kit+ @@kit++word+data//:y @@//:z",
        "kit+ kit 1.2",
    ]


def test_the_paths_of_the_first_release_still_lead_to_a_module(two):
    two.write(
        {
            "../kit/p/BUILD": f"""
                genrule(name = "made", outs = ["out"], cmd = "echo made > $@", {PUBLIC})
                py_test(name = "t", srcs = ["t.py"])
            """,
            "../kit/p/t.py": "",
            "a/BUILD": """
                genrule(
                    name = "g", srcs = ["@tk//:own", "@tk//p:made"], outs = ["both"],
                    cmd = "cat external/kit/own $(BINDIR)/external/kit/p/out > $@",
                )
                DEPS = ["@rules_python//python/runfiles"]
                py_test(name = "t", srcs = ["t.py"], data = [":g", "@tk//:own"], deps = DEPS)
            """,
            "a/t.py": """
                from python.runfiles import runfiles
                found = runfiles.Create().Rlocation("tk/own")
                both = "".join(open("a/both").read().split())
                print("SEEN", found.split("/")[-2], *open("../kit/own").read().split(), both)
            """,
        }
    )
    assert seen(two) == ["kit+ own ownmade"]
    two.run("build", "@tk//p:made")
    two.run("test", "@tk//p:t")
    for folder in ("kit", "kit+"):
        assert (two.root / f"minibuild-bin/external/{folder}/p/out").read_text() == "made\n"
        assert (two.root / f"minibuild-testlogs/external/{folder}/p/t/test.log").exists()


def test_a_package_that_a_module_gains_is_found_by_the_next_command(two):
    test = 'py_test(name = "t", srcs = ["t.py"])'
    two.write({"../kit/p/BUILD": test, "../kit/p/t.py": ""})
    two.run("test", "@tk//...")
    two.write({"../kit/q/BUILD": test, "../kit/q/t.py": "raise SystemExit(1)"})
    assert "@tk//q:t" in two.run("test", "@tk//...", code=3).text


def test_development_dependencies_count_only_in_the_root(two):
    two.write(
        {
            "../kit/MODULE.bazel": 'module(name = "kit")\nbazel_dep(name = "lint", dev_dependency = True)',
            "../kit/BUILD": 'load("@lint//:defs.bzl", "lint")\nlint(name = "style")\nexports_files(["own"])',
            "MODULE.bazel": KIT + 'use_repo_rule("@tk//:word.bzl", "word")(name = "data", dev_dependency = True)',
            **reader("@tk//:own", "@data//:word"),
        }
    )
    assert seen(two) == ["+word+data data", "own"]
    assert "lacks the repository @data" in two.error("test", "//a:t", "--ignore_dev_dependency")


def test_flag_alias_names_a_setting_of_the_root_or_of_a_local_module(two):
    flag = 'load("@bazel_skylib//rules:common_settings.bzl", "bool_flag")\n'
    flag += f'bool_flag(name = "f", build_setting_default = False, {PUBLIC})\n'
    flag += f'config_setting(name = "on", flag_values = {{":f": "true"}}, {PUBLIC})'
    args = " + ".join(f'select({{"{at}:on": ["on"], "//conditions:default": ["off"]}})' for at in ("//f", "@tk//f"))
    two.write(
        {
            "MODULE.bazel": KIT + 'flag_alias(name = "mine", starlark_flag = "//f")',
            "../kit/MODULE.bazel": 'module(name = "kit")\nflag_alias(name = "theirs", starlark_flag = "//f")',
            "f/BUILD": flag,
            "../kit/f/BUILD": flag,
            "a/BUILD": f'py_test(name = "t", srcs = ["t.py"], args = {args})',
            "a/t.py": "import sys; print('SEEN', *sys.argv[1:])",
        }
    )
    assert seen(two, "--mine") == ["on off"]
    assert seen(two, "--mine", "--nomine", "--theirs") == ["off on"]
    assert "there is no flag --other" in two.error("test", "//a:t", "--other", code=2)


def test_override_repo_of_one_wheel_is_warned_of_and_that_of_a_hub_is_not(ws):
    module = """
        bazel_dep(name = "mine")
        pip = use_extension("@rules_python//python/extensions:pip.bzl", "pip")
        pip.parse(hub_name = "pypi", python_version = "3.11", requirements_lock = "//:lock.txt")
        override_repo(pip, pypi_311_six = "mine", other_hub = "mine")
    """
    text = ws.write({"MODULE.bazel": module, "BUILD": ""}).run("build", "//:all").err
    assert "override_repo of @pypi_311_six counts only" in text and "other_hub" not in text


def test_an_override_of_a_bundled_rule_set_is_warned_of(ws):
    module = (
        'bazel_dep(name = "rules_python")\nsingle_version_override(module_name = "rules_python", patches = ["//:p"])'
    )
    ws.write({"MODULE.bazel": module, "BUILD": 'load("@@rules_python+//python:defs.bzl", "py_test")'})
    assert "MODULE.bazel:2:24: this override is not applied" in ws.run("build", "//:all").text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('bazel_dep(name = "a")\nbazel_dep(name = "b", repo_name = "a")', "2:10: the name @a is already taken at"),
        ('module(name = "a")\nmodule(name = "b")', "2:7: module() was already called"),
        ('bazel_dep(name = "a+b")', "1:10: 'a+b' is not a repository's name"),
        ('bazel_dep(name = "a", dev_dependncy = True)', "dev_dependncy"),
        ('git_override(module_name = "a")\ngit_override(module_name = "a")', "2:13: a is already overridden at"),
        ('override_repo(use_extension("//:e.bzl", "e"), "x")', "1:14: this module has no @x to give to e"),
        ('include("@other//:x.MODULE.bazel")', "which is not of this module"),
    ],
)
def test_mistakes_in_a_module_file(ws, text, message):
    assert message in ws.write({"MODULE.bazel": text, "BUILD": ""}).error("build", "//:all")


def test_repo_bazel_gives_defaults_and_hides_folders(ws):
    ws.write(
        {
            "REPO.bazel": 'repo(default_visibility = ["//a:__pkg__"])\nignore_directories(["**/junk", "v?/*"])',
            "lib/BUILD": 'py_library(name = "lib")',
            "closed/BUILD": 'package(default_visibility = ["//visibility:private"])\npy_library(name = "closed")',
            "a/BUILD": 'py_library(name = "a", deps = ["//lib"])',
            **dict.fromkeys(("junk/BUILD", "a/b/junk/c/BUILD", "v1/x/BUILD"), "fail()"),
            "junky/BUILD": 'py_library(name = "junky")',
        }
    )
    ws.run("build", "//...")
    assert ws.run("query", "//...").out.split() == ["//a:a", "//closed:closed", "//junky:junky", "//lib:lib"]
    assert "REPO.bazel hides it" in ws.error("build", "//junk:all")
    ws.write({"a/BUILD": 'py_library(name = "a", deps = ["//closed"])'})
    assert "not visible" in ws.error("build", "//...")
    ws.write({"REPO.bazel": "repo(default_visibilty = [])"})
    assert ws.error("build", "//lib").startswith("REPO.bazel:1:5: repo() has no parameter 'default_visibilty'")
