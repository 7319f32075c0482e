"""Incoming, outgoing and split transitions, and the configuration of tools."""

import pytest

DEFS = """
    load("@bazel_skylib//rules:common_settings.bzl", "BuildSettingInfo")
    Said = provider()
    MODE, DEFINE, PLATFORMS = ["//command_line_option:" + name for name in ("compilation_mode", "define", "platforms")]

    def _leaf(ctx):
        text = "/".join([ctx.attr._word[BuildSettingInfo].value, ctx.var["COMPILATION_MODE"], ctx.attr.note])
        out = ctx.actions.declare_file(ctx.label.name + ".txt")
        ctx.actions.write(out, text + " ")
        return [Said(text = text), DefaultInfo(files = depset([out]))]

    LEAF = {"_word": attr.label(default = "//:word"), "note": attr.string()}
    leaf = rule(_leaf, attrs = LEAF)

    def setting(name, value):
        return transition(implementation = lambda old, attr: {name: value(old[name], attr)},
                          inputs = [name], outputs = [name])

    def _show(ctx):
        print("SEEN", ctx.label.name, " ".join([each[Said].text for each in ctx.attr.deps + ctx.attr.plain]))

    def shower(cfg, implementation = _show, aspects = []):
        deps = attr.label_list(cfg = cfg, aspects = aspects)
        return rule(implementation, attrs = {"deps": deps, "plain": attr.label_list(), "to": attr.string()})
"""
BUILD = """
    load("@bazel_skylib//rules:common_settings.bzl", "string_flag", "string_list_flag")
    load(":defs.bzl", "leaf")
    string_flag(name = "word", build_setting_default = "w")
    string_list_flag(name = "words", build_setting_default = [])
    label_flag(name = "chosen", build_setting_default = ":leaf")
    platform(name = "windows", constraint_values = ["@platforms//os:windows"])
    config_setting(name = "defined", define_values = {"k": "v"})
    config_setting(name = "listed", flag_values = {":words": "a,b"})
    leaf(name = "leaf", note = select({":defined": "kv", "@platforms//os:windows": "win", "//conditions:default": ""}))
    leaf(name = "other", note = "other")
"""


def write(ws, definitions, targets):
    build = f'\n    load(":defs.bzl", "it")\n{BUILD}\n    {targets}'
    return ws.write({"defs.bzl": f"{DEFS}\n    {definitions}", "BUILD": build})


@pytest.mark.parametrize(
    ("cfg", "expected"),
    [
        ('setting("//:word", lambda old, attr: old + attr.to)', "wx/fastbuild/"),
        ('setting(MODE, lambda old, attr: "dbg")', "w/dbg/"),
        ('setting(DEFINE, lambda old, attr: old + ["k=v"])', "w/fastbuild/kv"),
        ('setting(PLATFORMS, lambda old, attr: "//:windows")', "w/fastbuild/win"),
        ('setting("//:chosen", lambda old, attr: "//:other")', "w/fastbuild/other"),
        ('setting(MODE, lambda old, attr: "dbg").and_then(setting("//:word", lambda old, attr: "z"))', "z/dbg/"),
        ('"exec"', "w/opt/"),
    ],
)
def test_one_label_is_in_two_configurations_of_one_rule(ws, cfg, expected):
    choice = 'select({"@platforms//os:windows": "y", "//conditions:default": "x"})'
    write(ws, f"it = shower({cfg})", f'it(name = "x", deps = [":chosen"], plain = [":chosen"], to = {choice})')
    assert ws.run("build", "//:x").seen == [f"x {expected} w/fastbuild/"]


def test_a_split_has_keys_and_aspects_follow_each_branch(ws):
    definitions = """
    Heard = provider()
    heard = aspect(lambda target, ctx: [Heard(text = target[Said].text.upper())])
    def _keys(ctx):
        print("SEEN", {key: [each[Heard].text for each in deps] for key, deps in ctx.split_attr.deps.items()})
        print("SEEN", len(ctx.attr.deps), len({file.path: 0 for file in ctx.files.deps}))
    def _split(settings, attr):
        return {"a": {"//:word": "1"}, "b": {"//:word": "2"}} if attr.to else [{"//:word": "3"}, {"//:word": "w"}]
    it = shower(transition(implementation = _split, inputs = [], outputs = ["//:word"]), _keys, [heard])
    """
    write(ws, definitions, 'it(name = "x", deps = [":leaf"], to = "keys"); it(name = "y", deps = [":leaf"])')
    assert ws.run("build", "//:x").seen == ["2 2", '{"a": ["1/FASTBUILD/"], "b": ["2/FASTBUILD/"]}']
    assert ws.run("build", "//:y").seen == ["2 2", '{"0": ["3/FASTBUILD/"], "1": ["W/FASTBUILD/"]}']


def test_the_transition_of_a_rule_is_applied_once_and_an_edit_to_it_counts(ws):
    definitions = 'it = rule(_leaf, attrs = LEAF, cfg = setting("//:word", lambda old, attr: old + "%s"))'
    targets = 'it(name = "x"); py_test(name = "t", srcs = ["t.py"], data = [":x"])'
    ws.write({"t.py": "print('SEEN', open('x.txt').read().strip())"})
    for suffix in "+-":
        write(ws, definitions % suffix, targets)
        assert ws.run("test", "//:t", "--test_output=all", "--//:word=v").seen == [f"v{suffix}/fastbuild/"]


def test_going_back_to_the_command_line_gives_its_configuration(ws):
    definitions = """
    def _forward(ctx):
        print("SEEN", ctx.label.name, "-ST-" in ctx.files.deps[0].path)
        return DefaultInfo(files = depset(ctx.files.deps))
    def _to(settings, attr):
        return {"//:word": attr.to, "//:words": ["a,b"] if attr.to != "w" else [], MODE: settings[MODE]}
    it = shower(transition(implementation = _to, inputs = [MODE], outputs = ["//:word", "//:words", MODE]), _forward)
    """
    write(
        ws, definitions, 'it(name = "away", deps = [":back"], to = "z"); it(name = "back", deps = [":leaf"], to = "w")'
    )
    assert ws.run("build", "//:away").seen == ["away False", "back False"]


def test_a_transition_chooses_the_version_of_python_for_its_conditions(ws):
    definitions = 'it = shower(setting("@rules_python//python/config_settings:python_version", lambda *_: "3.9.1"))'
    targets = """
    FLAGS = "@rules_python//python/config_settings:"
    config_setting(name = "old", flag_values = {FLAGS + "python_version_major_minor": "3.9"})
    leaf(name = "a", note = select({":old": "a", "//conditions:default": ""}))
    leaf(name = "b", note = select({FLAGS + "is_python_3.9": "b", "//conditions:default": ""}))
    it(name = "x", deps = [":a", ":b"], plain = [":a"])
    """
    assert write(ws, definitions, targets).run("build", "//:x").seen == ["x w/fastbuild/a w/fastbuild/b w/fastbuild/"]


def test_the_tools_of_a_genrule_are_built_for_this_machine(ws):
    targets = """
    genrule(name = "g", srcs = [":other"], tools = [":leaf"], outs = ["g.txt"], cmd = "cat $< $(location :leaf) > $@")
    """
    write(ws, "it = None", targets).run("build", "//:g", "--platforms=//:windows", "-c", "dbg", "--//:word=v")
    assert (ws.root / "minibuild-bin/g.txt").read_text() == "v/dbg/other v/opt/ "


def test_a_flag_that_a_transition_cannot_change_is_never_ignored(ws):
    definitions = """
    def _sets(name):
        flag = "//command_line_option:" + name
        return transition(implementation = lambda settings, attr: {flag: ["A=1"]}, inputs = [], outputs = [flag])
    it, odd = shower(_sets("test_env")), shower(_sets("javacopt"))
    """
    write(
        ws, definitions, 'load(":defs.bzl", "odd"); it(name = "x", deps = [":leaf"]); odd(name = "y", deps = [":leaf"])'
    )
    assert "put --test_env on the command line" in ws.error("build", "//:x")
    assert "WARNING: a transition sets --javacopt" in ws.run("build", "//:y").err


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        ('{"//:word": 1, MODE: "opt"}', "cannot set //:word: expected a string, but got 1"),
        ('{"//:word": "", MODE: "fast"}', '"fast" is not a value of --compilation_mode'),
        ('{"//:word": ""}', "it does not set its output //command_line_option:compilation_mode"),
        ('{"//:words": []}', 'it sets "//:words", which is not among its outputs'),
        ('"text"', "it returned a value of type string"),
        ("[{}, {}]", "the transition of a rule cannot split"),
        ('fail("no")', "in a transition of //:x"),
    ],
)
def test_mistakes(ws, returned, message):
    cfg = f'transition(implementation = lambda settings, attr: {returned}, inputs = [], outputs = ["//:word", MODE])'
    write(ws, f"it = rule(_leaf, attrs = LEAF, cfg = {cfg})", 'it(name = "x")')
    assert message in ws.error("build", "//:x")


def test_a_cycle_that_keeps_changing_a_setting_ends(ws):
    write(ws, 'it = shower(setting("//:word", lambda old, attr: old + "+"))', 'it(name = "x", deps = [":x"])')
    assert "transitions have made 2000 configurations" in ws.error("build", "//:x")
