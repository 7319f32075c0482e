"""Where repositories come from: MODULE.bazel, WORKSPACE, flags and minibuild.toml."""

import pytest

PUBLIC = 'visibility = ["//visibility:public"]'


def library(folder, word, marker="MODULE.bazel", extra=""):
    return {
        f"{folder}/{marker}": extra,
        f"{folder}/BUILD": f'py_library(name = "kit", srcs = ["kit.py"], {PUBLIC})',
        f"{folder}/kit.py": f"WORD = {word!r}",
    }


def user(dep):
    return {
        "a/BUILD": f'py_test(name = "t", srcs = ["t.py"], deps = ["{dep}"])',
        "a/t.py": "import os, kit; print('SEEN', os.environ['TEST_WORKSPACE'], kit.WORD)",
    }


def seen(ws, *flags):
    return ws.run("test", "//a:t", "--test_output=all", *flags).seen


def test_a_module_is_found_by_its_override_and_replaced_by_flags_and_settings(ws):
    ws.write(
        user("@tk//:kit") | library("../one", "declared") | library("../two", "flag") | library("../three", "toml")
    )
    ws.write(
        {
            "MODULE.bazel": 'module(name = "app")\ninclude("//:deps.MODULE.bazel")',
            "deps.MODULE.bazel": """
                bazel_dep(name = "toolkit", repo_name = "tk")
                local_path_override(module_name = "toolkit", path = "../one")
            """,
        }
    )
    assert seen(ws) == ["_main declared"]
    ws.write({"../profile/minibuild.toml": '[repositories]\ntk = { path = "../three" }'})
    assert seen(ws, "--profile=../profile/minibuild.toml") == ["_main toml"]
    assert seen(ws, "--profile=../profile", "--override_repository=toolkit=../two") == ["_main flag"]


def test_each_module_has_its_own_names_for_the_others(ws):
    middle = 'module(name = "middle")\nbazel_dep(name = "toolkit", repo_name = "mine")'
    ws.write(user("@middle") | library("../kit", "deep"))
    ws.write(
        {
            "MODULE.bazel": """
                module(name = "app")
                bazel_dep(name = "middle")
                local_path_override(module_name = "middle", path = "../middle")
                local_path_override(module_name = "toolkit", path = "../kit")
            """,
            "../middle/MODULE.bazel": middle,
            "../middle/BUILD": f'py_library(name = "middle", srcs = ["m.py"], deps = ["@mine//:kit"], {PUBLIC})',
            "../middle/m.py": "",
            "a/t.py": "import kit; print('SEEN', kit.WORD, open('../_repo_mapping').read().split())",
        }
    )
    [line] = seen(ws)
    assert line.startswith("deep ") and "',app,_main'" in line and "'middle,mine,toolkit'" in line


def test_workspace_macros_declare_repositories_and_an_empty_module_file_does_not_count(ws):
    ws.write(
        user("@tools//:kit") | library("../first", "first", "WORKSPACE") | library("../second", "second", "WORKSPACE")
    )
    ws.write(
        {
            "MODULE.bazel": "# Written by Bazel.\n",
            "BUILD": "",
            "WORKSPACE": """
                workspace(name = "ws")
                local_repository(name = "tools", path = "../first")
                load("//:deps.bzl", "deps")
                deps()
            """,
            "deps.bzl": """
                load("@bazel_tools//tools/build_defs/repo:utils.bzl", "maybe")
                def deps():
                    maybe(native.local_repository, "tools", path = "../second")
                    native.local_repository(name = "never_needed", path = "/absent")
            """,
        }
    )
    assert seen(ws) == ["ws first"]


def test_a_workspace_defined_extension_declares_repositories_from_its_tags(ws):
    ws.write(user("@renamed//:kit") | library("../kit", "by extension"))
    ws.write(
        {
            "BUILD": "",
            "MODULE.bazel": """
                kits = use_extension("//:kits.bzl", "kits")
                kits.folder(name = "made")
                use_repo(kits, renamed = "made")
            """,
            "kits.bzl": """
                load("@bazel_tools//tools/build_defs/repo:local.bzl", "local_repository")
                def _impl(ctx):
                    for tag in ctx.modules[0].tags.folder:
                        local_repository(name = tag.name, path = tag.path)
                folder = tag_class(attrs = {"name": attr.string(), "path": attr.string(default = "../kit")})
                kits = module_extension(_impl, tag_classes = {"folder": folder})
            """,
        }
    )
    assert seen(ws) == ["_main by extension"]


def test_a_repository_that_nothing_declares_is_an_error_even_under_a_wildcard(ws):
    ws.write(user("@toolkt//:kit") | {"MODULE.bazel": 'bazel_dep(name = "toolkit")'})
    assert ws.error("test", "//...") == (
        "a/BUILD:1:8: in py_test //a:t: there is no repository @toolkt\n  did you mean 'toolkit'?"
    )


def test_constants_stand_in_for_a_generated_repository(ws):
    ws.write(
        {
            "minibuild.toml": '[repositories.config.constants]\nCUDA = false\nTAGS = ["x"]',
            "a/BUILD": 'load("@config//any:file.bzl", "CUDA", "TAGS", "OTHER")\nprint("SEEN", [] if CUDA else TAGS)',
        }
    )
    assert ws.run("build", "//a:all").seen == ['["x"]']


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[repositories]\nx = { pth = 'a' }", "minibuild.toml:2:1: there is no setting 'pth'\n  did you mean 'path'?"),
        ("flags = [1]", "minibuild.toml:1:1: 'flags' must be a list of strings"),
        (
            "[repositories]\nx = 'a'",
            "minibuild.toml:2:1: the repository 'x' needs exactly one source\n"
            '  write x = { path = "..." }, or use stand_in, distribution, lock or constants instead of path',
        ),
    ],
)
def test_bad_settings_are_located(ws, text, message):
    assert ws.write({"minibuild.toml": text}).error("build", "//...", code=2) == message


def test_a_deleted_package_is_a_plain_folder(ws):
    ws.write({"a/BUILD": 'print("SEEN", glob(["sub/*"]))', "a/sub/BUILD": "fail()"})
    assert ws.run("build", "//...", "--deleted_packages=x,a/sub").seen == ['["sub/BUILD"]']
