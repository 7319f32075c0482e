"""Which toolchain a rule gets, and what is read to find it."""

import shutil

import pytest

FILES = {
    "t/defs.bzl": """
        def _word(ctx):
            variables = platform_common.TemplateVariableInfo({"WORD": ctx.attr.word})
            return [platform_common.ToolchainInfo(word = ctx.attr.word), variables]

        _word_rule = rule(_word, attrs = {"word": attr.string()})

        def offer(name, type = Label("//t:type"), **kwargs):
            _word_rule(name = name + "_word", word = name)
            native.toolchain(name = name, toolchain = name + "_word", toolchain_type = type, **kwargs)

        def _user(ctx):
            print("SEEN", ctx.toolchains["//t:type"].word)

        user = rule(_user, toolchains = ["//t:type"])
    """,
    "t/BUILD": """
        load(":defs.bzl", "user")
        package(default_visibility = ["//visibility:public"])
        toolchain_type(name = "type")
        toolchain_type(name = "second")
        alias(name = "alias", actual = ":type")
        constraint_setting(name = "speed", default_constraint_value = ":slow")
        [constraint_value(name = name, constraint_setting = ":speed") for name in ("slow", "fast")]
        platform(name = "racer", constraint_values = [":fast"])
        config_setting(name = "debug", values = {"compilation_mode": "dbg"})
        user(name = "user")
        filegroup(name = "plain")
    """,
}


def offers(*calls, repository=""):
    return "\n".join([f'load("{repository}//t:defs.bzl", "offer")', *calls])


def winner(ws, *flags):
    [word] = ws.run("build", "//t:user", *flags).seen
    return word


def test_the_order_of_precedence_follows_edits(ws):
    ws.write({**FILES, "WORKSPACE": 'register_toolchains("//a/...")', "a/BUILD": offers('offer("z")', 'offer("m")')})
    assert winner(ws) == "m"
    ws.write({"a/BUILD": offers('offer("z")', 'offer("m")', 'offer("b", "//t:alias")', 'offer("a", "//t:second")')})
    assert winner(ws) == "b"
    ws.write({"a/sub/BUILD": offers('offer("y")')})
    assert winner(ws) == "y"
    assert winner(ws, "--extra_toolchains=//a:m", "--extra_toolchains=//a:z") == "z"
    ws.write({"WORKSPACE": 'register_toolchains("//a:all", "-//a:b")'})
    assert winner(ws) == "m"


def test_constraints_settings_and_execution_platforms(ws):
    toolchains = offers(
        'offer("a", target_settings = ["//t:debug"])',
        'offer("b", target_compatible_with = ["//t:fast"])',
        'offer("c", exec_compatible_with = ["//t:fast"])',
        'offer("d", target_compatible_with = ["//t:slow"])',
    )
    ws.write({**FILES, "WORKSPACE": 'register_toolchains("//a:all")', "a/BUILD": toolchains})
    flags = ("--compilation_mode=dbg", "--platforms=//t:racer", "--extra_execution_platforms=//t:racer", "--keep_going")
    assert [winner(ws, flag) for flag in flags] == list("abcd")
    ws.write({"WORKSPACE": 'register_toolchains("//a:a", "//a:c")'})
    assert ws.error("build", "//t:user").splitlines()[:3] == [
        "t/BUILD:10:5: in user //t:user: no registered toolchain of the type //t:type suits",
        "  //a:a needs the setting //t:debug",
        "  //a:c needs //t:fast of the execution platform",
    ]
    ws.write({"WORKSPACE": 'register_toolchains("//a:c")\nregister_execution_platforms("//t:racer")'})
    assert winner(ws) == "c"


def test_the_root_outranks_other_modules_and_their_development_toolchains_do_not_count(ws):
    (ws.root / "WORKSPACE").unlink()
    root = 'bazel_dep(name = "lib")\nlocal_path_override(module_name = "lib", path = "lib")\n'
    ws.write({f"lib/{name}": text for name, text in FILES.items()})
    ws.write(
        {
            "MODULE.bazel": root,
            "BUILD": offers('offer("root")', repository="@lib"),
            "lib/MODULE.bazel": """
                module(name = "lib")
                register_toolchains("//:dev", dev_dependency = True)
                register_toolchains("//:lib")
            """,
            "lib/BUILD": offers('offer("dev")', 'offer("lib")'),
        }
    )
    assert ws.run("build", "@lib//t:user").seen == ["lib"]
    ws.write({"MODULE.bazel": root + 'register_toolchains("//:root")'})
    assert ws.run("build", "@lib//t:user").seen == ["root"]


def test_a_module_that_was_not_fetched_is_named_if_it_could_have_won(ws, tmp_path):
    (ws.root / "WORKSPACE").unlink()
    far = 'module(name = "far")\nbazel_dep(name = "lib")\nregister_toolchains("//:far")'
    ws.write({"../far/MODULE.bazel": far, "../far/BUILD": offers('offer("far")', repository="@lib")})
    archive = shutil.make_archive(tmp_path / "far", "zip", tmp_path / "far")
    root = f"""
        bazel_dep(name = "far")
        bazel_dep(name = "lib")
        local_path_override(module_name = "lib", path = "lib")
        archive_override(module_name = "far", urls = ["file://{archive}"])
    """
    ws.write({f"lib/{name}": text for name, text in FILES.items()})
    ws.write({"MODULE.bazel": root, "lib/BUILD": offers('offer("lib")')})
    ws.write({"lib/MODULE.bazel": 'module(name = "lib")\nregister_toolchains("//:lib")'})
    result = ws.run("build", "@lib//t:user")
    assert result.seen == ["lib"] and "\n  the module far: " in result.err
    assert ws.write({"lib/MODULE.bazel": 'module(name = "lib")'}).run("build", "@lib//t:user").seen == ["far"]


MADE = """
    def _made(ctx):
        if ctx.attr.word == "two":
            fail("the second was made")
        ctx.file("BUILD", 'load("@ws//t:defs.bzl", "offer")\\noffer("%s")' % ctx.attr.word)

    made = repository_rule(_made, attrs = {"word": attr.string()})
"""


def test_a_repository_is_made_only_if_the_search_reaches_it(ws):
    workspace = """
        workspace(name = "ws")
        load("//:made.bzl", "made")
        made(name = "one", word = "one")
        made(name = "two", word = "two")
        register_toolchains("@one//:all", "@two//:all")
    """
    ws.write({**FILES, "WORKSPACE": workspace, "made.bzl": MADE, "BUILD": ""})
    assert winner(ws) == "one"
    ws.run("build", "//t:plain", "--extra_toolchains=@two//:all")
    assert "the second was made" in ws.error("build", "//t:user", "--extra_toolchains=@two//:all")


def test_an_unrelated_archive_is_fetched_only_if_nothing_else_suits(ws, tmp_path):

    ws.write({**FILES, "a/BUILD": offers('offer("own")'), "../far/BUILD": offers('offer("far")', repository="@ws")})
    archive = shutil.make_archive(tmp_path / "far", "zip", tmp_path / "far")
    workspace = f"""
        workspace(name = "ws")
        load("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
        http_archive(name = "far", url = "file://{archive}")
        register_toolchains("@far//:all", %s)
    """
    result = ws.write({"WORKSPACE": workspace % '"//a:own"'}).run("build", "//t:user")
    assert result.seen == ["own"] and "@far//:all: it was not fetched" in result.err
    assert winner(ws, "--extra_toolchains=@far//:far") == "far"
    assert winner(ws.write({"WORKSPACE": workspace % ""})) == "far"


def test_what_is_lacking_is_named_only_if_it_could_have_won(ws):
    ws.write({**FILES, "a/BUILD": offers('offer("own")', 'offer("go", "@rules_go//go:type")')})
    result = ws.write({"WORKSPACE": 'register_toolchains("//a:all", "@rules_go//:all")'}).run("build", "//t:user")
    assert result.seen == ["own"] and "WARNING" not in result.err
    result = ws.write({"WORKSPACE": 'register_toolchains("@rules_go//:all", "//a:all")'}).run("build", "//t:user")
    assert result.seen == ["own"] and "Bazel might find another in:\n  @rules_go//:all" in result.err
    ws.write({"go/BUILD": 'load("@rules_go//go:def.bzl", "SDKS")\n[sdk for sdk in SDKS]'})
    result = ws.write({"WORKSPACE": 'register_toolchains("//go:all", "//a:all")'}).run("build", "//t:user")
    assert result.seen == ["own"] and "\n  //go:all: " in result.err
    ws.write({"WORKSPACE": 'register_toolchains("@rules_go//:all")'})
    assert "unless @rules_go//:all has one" in ws.error("build", "//t:user")


def test_a_macro_of_workspace_that_did_not_run_is_named(ws):
    workspace = """
        load("@rules_go//go:deps.bzl", "go_register_toolchains")
        go_register_toolchains()
        register_toolchains("//a:own")
    """
    result = ws.write({**FILES, "a/BUILD": offers('offer("own")'), "WORKSPACE": workspace}).run("build", "//t:user")
    assert result.seen == ["own"] and "go_register_toolchains()" in result.err


def test_optional_types_groups_aspects_subrules_and_variables(ws):
    definitions = """
        TYPE = Label("//t:type")
        part = subrule(lambda ctx: ctx.toolchains[TYPE].word, toolchains = [TYPE])
        Got = provider()
        visit = aspect(lambda target, ctx: Got(word = ctx.toolchains[TYPE].word), toolchains = [TYPE])

        def _all(ctx):
            print("SEEN", ctx.toolchains["//t:second"], "//t:type" in ctx.toolchains, "//t:plain" in ctx.toolchains)
            quick = ctx.exec_groups["quick"].toolchains[TYPE].word
            print("SEEN", quick, part(), ctx.attr.dep[Got].word, ctx.var["WORD"])

        everything = rule(
            _all,
            attrs = {"dep": attr.label(aspects = [visit])},
            toolchains = ["//t:alias", config_common.toolchain_type("//t:second", mandatory = False)],
            exec_groups = {"quick": exec_group(toolchains = [TYPE], exec_compatible_with = ["//t:fast"])},
            subrules = [part],
        )
    """
    build = """
        load(":defs.bzl", "everything")
        everything(name = "x", dep = "//t:plain")
        genrule(name = "g", outs = ["g.txt"], toolchains = ["//t:type"], cmd = "echo $(WORD) > $@")
        platform(name = "host", parents = ["@platforms//host"])
    """
    toolchains = offers('offer("fast", exec_compatible_with = ["//t:fast"])', 'offer("slow")')
    ws.write({**FILES, "defs.bzl": definitions, "BUILD": build, "a/BUILD": toolchains})
    ws.write({"WORKSPACE": 'register_toolchains("//a:all")'})
    result = ws.run("build", "//:x", "//:g", "--extra_execution_platforms=//:host,//t:racer")
    assert result.seen == ["None True False", "fast slow slow slow"]
    assert (ws.root / "minibuild-bin/g.txt").read_text() == "slow\n"
    assert "no execution platform has the constraints //t:fast" in ws.error("build", "//:x")


def test_a_built_in_rule_warns_of_an_execution_platform_that_is_not_there(ws):
    build = 'genrule(name = "g", outs = ["o"], cmd = "touch $@", exec_compatible_with = ["//t:fast"])'
    assert (
        "no execution platform has the constraints //t:fast"
        in ws.write({**FILES, "BUILD": build}).run("build", ":g").err
    )
    assert "WARNING" not in ws.run("build", ":g", "--extra_execution_platforms=//t:racer").err


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("//t:plain", "WORKSPACE:1:20: //t:plain is registered as a toolchain, but is a filegroup"),
        (":t", "':t' cannot be registered"),
        ("//a:typo", "there is no target //a:typo"),
        ("//a:empty", "the toolchain //a:empty names //t:plain, which does not provide ToolchainInfo"),
    ],
)
def test_mistakes(ws, pattern, message):
    empty = 'toolchain(name = "empty", toolchain = "//t:plain", toolchain_type = "//t:type")'
    ws.write({**FILES, "a/BUILD": empty, "WORKSPACE": f'register_toolchains("{pattern}")'})
    assert message in ws.error("build", "//t:user")


def test_the_flags_of_a_platform_are_not_ignored_in_silence(ws):
    build = """
        platform(name = "base", flags = ["--define=a=1"])
        platform(name = "child", parents = [":base"])
        sh_test(name = "t", srcs = ["t.sh"])
    """
    ws.write({"BUILD": build, "t.sh": "#!/bin/sh"})
    runs = [ws.run("test", "//...", *flags).err for flags in ([], ["--platforms=//:child"], ["--platforms=//:child"])]
    assert [err.count("ignoring the flags of the platform //:base") for err in runs] == [0, 1, 1]
