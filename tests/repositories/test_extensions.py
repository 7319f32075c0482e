"""Module extensions: their users' tags, their own namespaces, and what the root may replace."""

import json

import pytest

EXTENSION = """
def _repo(ctx):
    ctx.file("BUILD", 'filegroup(name = "f", srcs = %r, visibility = ["//visibility:public"])' % ctx.attr.srcs)
repo = repository_rule(_repo, attrs = {"srcs": attr.string_list()})
def _ext(ctx):
    BODY
ext = module_extension(_ext, tag_classes = {"say": tag_class({"word": attr.string(mandatory = True)})})
"""
USE = 'ext = use_extension("@kit//:ext.bzl", "ext")\n'
HUB = 'repo(name = "spoke"); repo(name = "hub", srcs = ["@spoke//:f"])'


def module(name, *deps, text=""):
    lines = [f'module(name = "{name}")', *(f'bazel_dep(name = "{dep}")' for dep in deps), text]
    return {f"../{name}/MODULE.bazel": "\n".join(lines), f"../{name}/BUILD": 'filegroup(name = "f")'}


def write(ws, body, text=USE + 'use_repo(ext, "hub")', deps=("kit",), others=()):
    root = [f'bazel_dep(name = "{dep}")' for dep in deps]
    root += [f'local_path_override(module_name = "{name}", path = "../{name}")' for name in (*others, *deps)]
    for name in deps:
        ws.write(module(name))
    return ws.write({"MODULE.bazel": "\n".join([*root, text]), "../kit/ext.bzl": EXTENSION.replace("BODY", body)})


def deps(ws, label="@hub//:f"):
    return ws.run("query", f"deps({label}) - {label}").out.split()


def test_it_sees_the_tags_of_every_user_breadth_first(ws):
    body = 'print("SEEN", [(t.word, ctx.is_dev_dependency(t)) for m in ctx.modules for t in m.tags.say]); ' + HUB
    dev = 'use_extension("@kit//:ext.bzl", "ext", dev_dependency = True).say(word = "dev")\n'
    text = f'{USE}{dev}ext.say(word = "root")\nuse_repo(ext, "hub")'
    write(ws, body, text, deps=("b", "kit", "a"), others=("deep",))
    for name, more in (("b", ["deep"]), ("a", []), ("deep", [])):
        ws.write(module(name, "kit", *more, text=f'{dev}{USE}ext.say(word = "{name}")'))
    assert ws.run("build", "@hub//:f").seen == [
        '[("dev", True), ("root", False), ("b", False), ("a", False), ("deep", False)]'
    ]


def test_an_isolated_usage_runs_on_its_own(ws):
    body = 'word = ctx.modules[0].tags.say[-1].word; repo(name = word); repo(name = "hub", srcs = ["@%s//:f" % word])'
    text = USE + 'ext.say(word = "shared")\nuse_repo(ext, "hub")\n'
    text += 'own = use_extension("@kit//:ext.bzl", "ext", isolate = True)\nown.say(word = "alone")\n'
    write(ws, body, text + 'use_repo(own, mine = "hub")')
    assert deps(ws) == ["@@kit++ext+shared//:f"]
    assert deps(ws, "@mine//:f") == ["@@kit++_ext++alone//:f"]


def test_a_sibling_outranks_the_roots_repository_of_that_name(ws):
    write(ws, HUB, deps=("kit", "spoke"))
    assert deps(ws) == ["@@kit++ext+spoke//:f"]


def test_override_repo_counts_for_siblings_and_other_modules(ws):
    write(ws, HUB, USE + 'use_repo(ext, "hub")\noverride_repo(ext, spoke = "mine")', deps=("kit", "mine"))
    ws.write(module("kit", text=USE + 'use_repo(ext, theirs = "spoke")'))
    ws.write({"../kit/BUILD": 'alias(name = "f", actual = "@theirs//:f")'})
    assert deps(ws) == deps(ws, "@kit//:f") == ["@mine//:f"]


def test_a_folder_that_replaces_one_of_its_repositories_sees_what_that_would(ws):
    write(ws, 'fail("it ran")', others=("deep",)).write(module("deep"))
    ws.write(module("kit", text='bazel_dep(name = "deep", repo_name = "kits_own")'))
    ws.write({"../hub/BUILD": 'alias(name = "f", actual = "@kits_own//:f")'})
    assert ws.run("query", "deps(@hub//:f)", "--override_repository=hub=../hub").out.split() == [
        "@@deep+//:f",
        "@hub//:f",
    ]


def test_inject_repo_adds_a_name(ws):
    text = USE + 'use_repo(ext, "hub")\ninject_repo(ext, extra = "mine")'
    assert deps(write(ws, 'repo(name = "hub", srcs = ["@extra//:f"])', text, deps=("kit", "mine"))) == ["@mine//:f"]


def test_it_reads_variables_and_facts_and_runs_again_when_they_change(ws):
    body = 'print("SEEN", ctx.getenv("WORD", "unset"), ctx.facts.get("n"), hasattr(ctx, "not_yet")); '
    write(ws, body + HUB + '; return ctx.extension_metadata(reproducible = True, facts = {"n": 0})')
    assert ws.run("build", "@hub//:f").seen == ["unset None False"]
    ws.env["WORD"] = "set"
    assert ws.run("build", "@hub//:f").seen == ["set None False"]
    ws.write({"MODULE.bazel.lock": json.dumps({"facts": {"@@kit+//:ext.bzl%ext": {"n": 7}}})})
    assert ws.run("build", "@hub//:f").seen == ["set 7 False"]


def test_it_writes_files_and_runs_programs(ws):
    write(ws, 'ctx.file("x", "text"); print("SEEN", ctx.execute(["cat", "x"]).stdout, ctx.read("x")); ' + HUB)
    assert ws.run("build", "@hub//:f").seen == ["text text"]


def test_it_does_not_run_for_a_target_that_needs_none_of_its_repositories(ws):
    write(ws, 'fail("it ran")').run("build", "@kit//:f")
    assert "it ran" in ws.error("build", "@hub//:f")


@pytest.mark.parametrize(
    ("body", "text", "message"),
    [
        (HUB, 'ext.sy(word = "x")', "MODULE.bazel:5:7: ext has no tag 'sy'\n  did you mean 'say'?"),
        (HUB, 'ext.say(wrd = "x")', "MODULE.bazel:5:8: ext.say has no attribute 'wrd'"),
        (HUB, "ext.say()", "MODULE.bazel:5:8: ext.say needs the attribute 'word'"),
        (HUB, "ext.say(word = 1)", "MODULE.bazel:5:8: in attribute 'word' of ext.say"),
        (HUB, 'override_repo(ext, spok = "kit")', "MODULE.bazel:5:14: the extension ext declares no @spok to override"),
        (HUB, 'inject_repo(ext, spoke = "kit")', "MODULE.bazel:5:12: the extension ext declares @spoke itself"),
        ('repo(name = "hubs")', "", "MODULE.bazel:3:20: the extension ext declares no @hub\n  did you mean 'hubs'?"),
        (f"{HUB}; {HUB}", "", "the extension ext declares @spoke twice"),
        ('ctx.read(Label("@hub//:BUILD"))', "", "the extension ext needs one of its own repositories"),
    ],
)
def test_mistakes(ws, body, text, message):
    assert message in write(ws, body, f'{USE}use_repo(ext, "hub")\n{text}').error("build", "@hub//:f")


def test_a_change_to_another_modules_tags_is_noticed(ws):
    write(ws, 'print("SEEN", *[t.word for m in ctx.modules for t in m.tags.say]); ' + HUB, deps=("kit", "a"))
    for word in ("one", "two"):
        ws.write(module("a", "kit", text=f'{USE}ext.say(word = "{word}")'))
        assert ws.run("build", "@hub//:f").seen == [word]


def test_a_module_that_cannot_be_downloaded_is_left_out_with_a_warning(ws):
    far = 'bazel_dep(name = "far")\narchive_override(module_name = "far", urls = ["http://127.0.0.1:1/far.zip"])\n'
    write(ws, HUB, far + USE + 'use_repo(ext, "hub")')
    assert "WARNING" not in ws.run("build", "@kit//:f", "--repository_disable_download").err
    assert "its tags and toolchains are left out" in ws.run("build", "@hub//:f", "--repository_disable_download").err
