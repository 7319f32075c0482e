"""CcInfo and cc_common, as rules in Starlark use them."""

import shutil

import pytest

from tests.cc.test_rules import EMPTY, seen, shows

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
DEFS = """
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

def _wrap(ctx):
    info = ctx.attr.deps[0][CcInfo]
    inputs = info.linking_context.linker_inputs.to_list()
    headers = info.compilation_context
    direct = [header.basename for header in headers.direct_headers]
    print("SEEN", direct, headers.defines.to_list(), len(headers.headers.to_list()))
    print("SEEN", [(each.owner.name, each.user_link_flags) for each in inputs])
    header = ctx.actions.declare_file("inc/made.h")
    ctx.actions.write(header, "int top(void), alias(void);")
    libraries = [
        cc_common.create_library_to_link(actions = ctx.actions, pic_static_library = library.pic_static_library)
        for each in inputs
        for library in each.libraries
    ]
    own = cc_common.create_linker_input(
        owner = ctx.label, libraries = depset(libraries), user_link_flags = ["-Wl,--defsym=alias=top"]
    )
    made = CcInfo(
        compilation_context = cc_common.create_compilation_context(
            headers = depset([header]), includes = depset([header.dirname]), defines = depset(["WRAPPED=3"])
        ),
        linking_context = cc_common.create_linking_context(linker_inputs = depset([own])),
    )
    return [cc_common.merge_cc_infos(direct_cc_infos = [made], cc_infos = [CcInfo(compilation_context = headers)])]

def _tools(ctx):
    toolchain = find_cc_toolchain(ctx)
    chosen = cc_common.configure_features(ctx = ctx, cc_toolchain = toolchain, requested_features = ctx.features)
    return dict(name = ctx.label.name, actions = ctx.actions, cc_toolchain = toolchain, feature_configuration = chosen)

def _compile(ctx):
    contexts = [dep[CcInfo].compilation_context for dep in ctx.attr.deps]
    return cc_common.compile(srcs = ctx.files.srcs, defines = ["OWN=4"], compilation_contexts = contexts, **_tools(ctx))

def _library(ctx):
    headers, outputs = _compile(ctx)
    linking, _ = cc_common.create_linking_context_from_compilation_outputs(compilation_outputs = outputs, **_tools(ctx))
    return [CcInfo(compilation_context = headers, linking_context = linking)]

def _program(ctx):
    linked = cc_common.link(
        compilation_outputs = _compile(ctx)[1],
        linking_contexts = [dep[CcInfo].linking_context for dep in ctx.attr.deps],
        link_deps_statically = False,
        **_tools(ctx)
    )
    return [DefaultInfo(executable = linked.executable)]

def _exotic(ctx):
    return [cc_common.merge_cc_infos(cc_infos = [CcInfo(linking_context = cc_common.something_new())])]

ATTRS = {"srcs": attr.label_list(allow_files = True), "deps": attr.label_list(providers = [CcInfo])}
wrap = rule(_wrap, attrs = ATTRS, provides = [CcInfo])
library = rule(_library, attrs = ATTRS, toolchains = use_cc_toolchain())
own_test = rule(_program, attrs = ATTRS, test = True, toolchains = use_cc_toolchain())
exotic = rule(_exotic)
"""


def test_a_rule_reads_builds_and_forwards_cc_info(ws):
    build = """
        load(":defs.bzl", "wrap")
        cc_library(name = "base", srcs = ["base.c"], hdrs = ["base.h"], defines = ["BASE=1"], linkopts = ["-lm"])
        cc_library(name = "top", srcs = ["top.c"], hdrs = ["top.h"], defines = ["TOP=2"], deps = [":base"])
        wrap(name = "wrapped", deps = [":top"])
        cc_test(name = "t", srcs = ["t.c"], deps = [":wrapped"])
    """
    files = {
        "base.h": "int base(void);",
        "base.c": "int base(void) { return BASE; }",
        "top.h": "",
        "top.c": '#include "base.h"\nint top(void) { return base() + TOP; }',
        "t.c": shows("%d %d %d", "top()", "alias()", "WRAPPED + TOP", before="#include <made.h>"),
    }
    assert seen(ws.write({"BUILD": build, "defs.bzl": DEFS, **files}), ":t") == [
        "3 3 5",
        '["top.h"] ["BASE=1", "TOP=2"] 2',
        '[("top", []), ("base", ["-lm"])]',
    ]


def test_a_rule_compiles_and_links(ws):
    build = """
        load(":defs.bzl", "library", "own_test")
        library(name = "l", srcs = ["l.c", "l.h"])
        cc_test(name = "built_in", srcs = ["t.c"], deps = [":l"], linkstatic = True)
        own_test(name = "own", srcs = ["t.c"], deps = [":l"])
    """
    files = {"l.h": "int value(void);", "l.c": "int value(void) { return OWN; }"}
    ws.write({"BUILD": build, "defs.bzl": DEFS, "t.c": shows("%d", "value()", before='#include "l.h"'), **files})
    assert seen(ws, "//...") == ["4", "4"]
    result = ws.run("test", "//...", "--nocompile_cc", code=None)
    assert result.verdicts == {"//:built_in": "SKIPPED", "//:own": "SKIPPED"}


def test_what_cc_common_lacks_skips_only_its_users(ws):
    build = """
        load(":defs.bzl", "exotic")
        exotic(name = "e")
        cc_test(name = "user", srcs = ["t.c"], deps = [":e"])
        sh_test(name = "bystander", srcs = ["t.sh"], data = [":e"])
    """
    result = ws.write({"BUILD": build, "defs.bzl": DEFS, "t.c": EMPTY, "t.sh": "#!/bin/sh"}).run("test", "//...")
    assert result.verdicts == {"//:user": "SKIPPED", "//:bystander": "PASSED"}
    assert "minibuild lacks cc_common.something_new" in result.text
