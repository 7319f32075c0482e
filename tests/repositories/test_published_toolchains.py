"""Rule sets from a registry that register toolchains, in the shape of bazel_lib."""

import pytest

from tests.repositories.conftest import dep

RULES = """
def _tool(ctx):
    return [platform_common.ToolchainInfo(file = ctx.file.src)]

tool = rule(_tool, attrs = {"src": attr.label(allow_single_file = True)})

def _say(ctx):
    found, out = ctx.toolchains["//:type"], ctx.actions.declare_file(ctx.label.name + ".txt")
    if ctx.attr.text:
        text = ctx.expand_make_variables("text", ctx.attr.text, {"STATUS": ctx.version_file.path, "WORD": "plain"})
        ctx.actions.write(out, text)
    else:
        ctx.actions.symlink(output = out, target_file = found.file)
    return [DefaultInfo(files = depset([out]))]

say = rule(_say, attrs = {"text": attr.string()}, toolchains = ["//:type"])
"""
EXTENSION = """
load("@base//:word.bzl", "WORD")

def _binary(ctx):
    ctx.download(ctx.attr.url, "word")
    ctx.file("BUILD", 'load("@kit//:word.bzl", "tool")\\ntool(name = "tool", src = "word")')

def _hub(ctx):
    ctx.file("BUILD", '''[
        toolchain(name = os, toolchain = "@%s//:tool" % os, toolchain_type = "@kit//:type",
                  exec_compatible_with = ["@platforms//os:" + os])
        for os in ("freebsd", "linux")
    ]''')

binary = repository_rule(_binary, attrs = {"url": attr.string()})
hub = repository_rule(_hub)

def _tools(ctx):
    if WORD:
        hub(name = "hub")
        [binary(name = os, url = "URL/" + os) for os in ("freebsd", "linux")]

tools = module_extension(_tools)
"""
MODULE = (
    dep("base", "1")
    + dep("platforms", "1")
    + 'use_repo(use_extension("//:tools.bzl", "tools"), "hub")\nregister_toolchains("@hub//:all")'
)
BUILD = """
    load("@kit//:word.bzl", "say", "tool")
    say(name = "used")
    say(name = "unused", text = "$(WORD)")
    say(name = "stamped", text = "$(STATUS)")
    [
        sh_test(name = name + "_test", srcs = ["t.sh"], data = [name], args = ["$(rootpath %s)" % name])
        for name in ("used", "unused", "stamped")
    ]
    tool(name = "tool", src = "own")
    toolchain(name = "mine", toolchain = "tool", toolchain_type = "@kit//:type")
"""
PYTHON = """
interpreters = use_extension("@aspect_rules_py//py:extensions.bzl", "python_interpreters")
interpreters.toolchain(python_version = "3.11")
use_repo(interpreters, "python_interpreters")
register_toolchains("@python_interpreters//:all")
"""


@pytest.fixture
def registry(ws, folder, server):
    files = {
        "BUILD": 'toolchain_type(name = "type", visibility = ["//visibility:public"])',
        "tools.bzl": EXTENSION.replace("URL", server.url),
    }
    ws.write(
        {"MODULE.bazel": dep("kit", "1"), "BUILD": BUILD, "own": "own", "t.sh": '#!/bin/sh\necho "SEEN $(cat $1)"'}
    )
    (ws.root / "t.sh").chmod(0o755)
    return folder.publish("base", "1").publish("kit", "1", MODULE, word=RULES, overlay=files)


def said(ws, registry):
    result = ws.run("build", "//:used", registry.flag)
    assert "WARNING" not in result.err
    return (ws.root / "minibuild-bin/used.txt").read_text()


def test_only_the_winner_is_downloaded_and_the_root_outranks_it(ws, registry, server):
    server.routes["/linux"] = b"published"
    assert said(ws.write({"MODULE.bazel": dep("kit", "1") + 'register_toolchains("//:mine")'}), registry) == "own"
    assert server.requests == []
    assert said(ws.write({"MODULE.bazel": dep("kit", "1")}), registry) == "published"
    assert [path for path, _ in server.requests] == ["/linux"]


def test_a_module_that_builds_on_the_type_outranks_its_dependency(ws, registry):
    build = """load("@kit//:word.bzl", "tool")
tool(name = "tool", src = "word.bzl")
toolchain(name = "better", toolchain = "tool", toolchain_type = "@kit//:type")"""
    registry.publish("plus", "1", dep("kit", "1") + 'register_toolchains("//:all")', overlay={"BUILD": build})
    assert "plus 1" in said(ws.write({"MODULE.bazel": dep("plus", "1") + dep("kit", "1")}), registry)


def test_the_registered_interpreters_of_a_bundled_rule_set_cast_no_doubt(ws, registry, server):
    server.routes["/linux"] = b"published"
    ws.write({"MODULE.bazel": dep("kit", "1") + dep("aspect_rules_py", "1") + PYTHON})
    assert said(ws, registry) == "published"


def test_a_toolchain_that_cannot_be_downloaded_spoils_only_its_users_until_it_can(ws, registry, server):
    result = ws.run("test", "//...", registry.flag)
    assert result.verdicts == {"//:used_test": "SKIPPED", "//:unused_test": "PASSED", "//:stamped_test": "SKIPPED"}
    assert f"{server.url}/linux" in result.err
    server.routes["/linux"] = b"published"
    assert ws.run("test", "//...", registry.flag).verdicts["//:used_test"] == "PASSED"


def test_the_advice_is_to_supply_what_keeps_the_toolchains_from_being_read(ws, registry):
    registry.publish("base", "1", url="http://127.0.0.1:1/a.tgz")
    error = ws.error("build", "//:used", registry.flag)
    assert "unless @hub//:all has one" in error and 'base = { path = "FOLDER" }' in error


def test_rules_pkg_is_no_rule_set_of_another_language(ws, registry):
    registry.publish("rules_pkg", "1").publish("rules_go", "1")
    build = 'load("@rules_pkg//:word.bzl", "WORD")\nprint("SEEN", WORD)\nfilegroup(name = "x", srcs = ["@rules_go"])'
    ws.write({"MODULE.bazel": dep("rules_pkg", "1") + dep("rules_go", "1"), "BUILD": build})
    assert ws.run("query", "//:x", registry.flag).seen == ["rules_pkg 1"]
    assert "lacks the repository @rules_go" in ws.error("build", "//:x", registry.flag)
