"""What implementations see: attributes, providers, aspects, macros and settings."""

from pathlib import Path

from tests.loading.mistakes import check_mistakes


def test_mistakes_are_located_and_explained(ws):
    check_mistakes(ws, Path(__file__).with_name("mistakes.txt"))


def test_ctx(ws):
    ws.write(
        {
            "r/defs.bzl": """
                Pair, _new_pair = provider(fields = ["both"], init = lambda a, b: {"both": [a, b]})

                def _leaf(ctx):
                    ctx.actions.write(ctx.outputs.text, "")
                    extra = ctx.actions.declare_file("extra", sibling = ctx.outputs.text)
                    ctx.actions.write(extra, "")
                    variables = platform_common.TemplateVariableInfo({"V": "v"})
                    return [Pair(1, 2), OutputGroupInfo(more = [extra]), CcInfo(), variables]

                leaf = rule(_leaf, outputs = {"text": "sub/%{name}.txt"}, provides = [Pair], toolchains = ["@no//:t"])

                _OWN = attr.label(default = ":own.txt", allow_single_file = True)
                _helper = subrule(lambda ctx, word, _data: word + _data.basename, attrs = {"_data": _OWN})

                def _look(ctx):
                    dep = ctx.attr.dep
                    print("SEEN a", dep[Pair].both, _new_pair(both = 0).both, Pair in dep, CcInfo in dep, PyInfo in dep)
                    print("SEEN b", [f.short_path for f in ctx.files.dep + ctx.files.srcs], list(dep[OutputGroupInfo]))
                    print("SEEN c", ctx.file._own.path, ctx.attr.twice, ctx.attr.words, ctx.var["V"])
                    print("SEEN d", ctx.expand_location("$(rootpath :leaf) $(V) $$"),
                          ctx.expand_make_variables("x", "$(V)$(W)$$", {"W": "w"}))
                    windows = ctx.attr._os[platform_common.ConstraintValueInfo]
                    print("SEEN e", ctx.target_platform_has_constraint(windows), _helper("my "))

                look = rule(
                    _look,
                    initializer = lambda name, words = [], **others: {"words": words + [name]},
                    attrs = {
                        "dep": attr.label(providers = [Pair]),
                        "srcs": attr.label_list(allow_files = True),
                        "words": attr.string_list(),
                        "twice": attr.string(default = lambda name: name * 2),
                        "_own": _OWN,
                        "_os": attr.label(default = "@platforms//os:windows"),
                        "_merger": attr.label(default = configuration_field("coverage", "output_generator")),
                    },
                    subrules = [_helper],
                )
            """,
            "r/BUILD": 'exports_files(["own.txt"], visibility = ["//visibility:private"])',
            "r/own.txt": "",
            "BUILD": """
                load("//r:defs.bzl", "leaf", "look")
                leaf(name = "leaf")
                filegroup(name = "more", srcs = [":leaf"], output_group = "more")
                look(name = "x", dep = ":leaf", srcs = [":more"], words = ["w"], toolchains = [":leaf"])
            """,
        }
    )
    assert ws.run("build", "//:x", "//:sub/leaf.txt").seen == [
        "a [1, 2] 0 True True False",
        'b ["sub/leaf.txt", "sub/extra"] ["more"]',
        'c r/own.txt xx ["w", "x"] v',
        "d sub/leaf.txt $(V) $$ vw$",
        "e False my own.txt",
    ]


def test_aspects(ws):
    ws.write(
        {
            "defs.bzl": """
                Kind = provider()
                Names = provider()
                kind = aspect(lambda target, ctx: [Kind(text = ctx.rule.kind)])

                def _names(target, ctx):
                    own = ctx.attr.prefix + target.label.name + ":" + target[Kind].text
                    beneath = [d[Names].all for d in ctx.rule.attr.deps + ctx.rule.attr.data if Names in d]
                    return Names(all = depset([own], transitive = beneath))

                names = aspect(_names, attr_aspects = ["*"], required_providers = [PyInfo], requires = [kind],
                               attrs = {"prefix": attr.string(values = ["+", "-"])})

                def _list(ctx):
                    found = ctx.attr.dep[Names].all.to_list()
                    print("SEEN", len(found), found[0])

                listing = rule(_list, attrs = {"dep": attr.label(aspects = [names]), "prefix": attr.string()})
            """,
            "BUILD": """
                load(":defs.bzl", "listing")
                filegroup(name = "passed_over")
                py_library(name = "0", data = [":passed_over"])
                [py_library(name = str(n + 1), deps = [str(n)]) for n in range(1200)]
                listing(name = "deep", dep = "1200", prefix = "+")
                listing(name = "shallow", dep = "1", prefix = "-")
            """,
        }
    )
    assert ws.run("build", "//:deep", "//:shallow").seen == ["1201 +0:py_library", "2 -0:py_library"]


def test_a_symbolic_macro_sees_what_its_package_sees(ws):
    ws.write(
        {
            "m/defs.bzl": """
                def _group(name, visibility, srcs, count, **others):
                    print("SEEN", srcs, count, others["tags"])
                    native.filegroup(name = name + "_inner", srcs = ["//m:private"])
                    native.filegroup(name = name, srcs = srcs + [name + "_inner"], visibility = visibility, **others)

                group = macro(_group, inherit_attrs = native.filegroup, attrs = {"count": attr.int(default = 3)})
            """,
            "m/BUILD": 'filegroup(name = "private")',
            "a/f": "",
            "a/BUILD": """
                load("//m:defs.bzl", "group")
                package(default_visibility = ["//visibility:public"])
                group(name = "g", srcs = ["f"])
            """,
            "BUILD": 'filegroup(name = "ok", srcs = ["//a:g"])\nfilegroup(name = "no", srcs = ["//a:g_inner"])',
        }
    )
    assert ws.run("build", "//:ok").seen == ['[Label("//a:f")] 3 None']
    assert "not visible" in ws.error("build", "//:no")


SETTINGS = {
    "defs.bzl": """
        load("@bazel_skylib//rules:common_settings.bzl", "BuildSettingInfo")

        def _show(ctx):
            print("SEEN", [f[BuildSettingInfo].value for f in ctx.attr.flags], ctx.file.chosen.path, ctx.attr.word)

        show = rule(_show, attrs = {
            "flags": attr.label_list(), "chosen": attr.label(allow_single_file = True), "word": attr.string(),
        })

        def _pass(ctx):
            ctx.actions.write(ctx.outputs.executable, "#!/bin/sh")

        _three = transition(implementation = lambda settings, attr: {"//:n": 3}, inputs = [], outputs = ["//:n"])
        three_test = rule(_pass, test = True, cfg = _three)
        def _tooled(ctx):
            ctx.actions.write(ctx.outputs.executable, "%s" % ctx.toolchains["@rules_go//go:t"].path)

        toolchain_test = rule(_tooled, test = True, toolchains = ["@rules_go//go:t"])
    """,
    "BUILD": """
        load("@bazel_skylib//lib:selects.bzl", "selects")
        load("@bazel_skylib//rules:common_settings.bzl", "bool_setting", "int_flag", "string_list_flag")
        load(":defs.bzl", "show", "three_test", "toolchain_test")
        exports_files(["b"])
        int_flag(name = "n", build_setting_default = 1)
        string_list_flag(name = "l", build_setting_default = [])
        bool_setting(name = "fixed", build_setting_default = False)
        label_flag(name = "file", build_setting_default = "a")
        config_setting(name = "three", flag_values = {":n": "3"})
        config_setting(name = "y_and_b", flag_values = {":l": "y", ":file": ":b"})
        selects.config_setting_group(name = "all_of", match_all = [":three", ":y_and_b"])
        show(name = "show", flags = [":n", ":l"], chosen = ":file",
             word = select({":all_of": "all", "//conditions:default": "some"}))
        three_test(name = "moved")
        toolchain_test(name = "tooled")
    """,
    "a": "",
    "b": "",
}


def test_build_settings_and_what_cannot_be_honoured(ws):
    result = ws.write(SETTINGS).run("test", "//:all", "--//:n=3", "--//:l=x,y", "--//:file=//:b")
    assert result.seen == ['[3, ["x", "y"]] b all']
    assert result.verdicts == {"//:moved": "PASSED", "//:tooled": "SKIPPED"}
    assert ws.run("build", "//:show", "--//:n=3").seen == ["[3, []] a some"]


def test_bad_build_settings(ws):
    ws.write(SETTINGS)
    for flag, message in {
        "--//:n=many": "in --//:n: expected an integer, but got 'many'",
        "--//:n": "in --//:n: it needs a value\n  write --//:n=VALUE",
        "--//:fixed": "in --//:fixed: //:fixed is not a flag, so the command line cannot set it",
        "--//:show=1": "in --//:show: //:show is a show, not a build setting",
    }.items():
        assert ws.error("build", "//:show", flag, code=2) == message
