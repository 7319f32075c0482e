"""Repository rules that run programs: what they can do, when they run again, and when they never run."""

import os
import shutil
import zipfile

import pytest

BUILD = """
load("@dep//:word.bzl", "WORD")
print("SEEN", WORD)
py_test(name = "t", srcs = ["t.py"], args = ["w" + WORD.replace(" ", "")])
"""
WORKSPACE = 'load("//:rule.bzl", "made")\nmade(name = "dep", {})\n'


def declare(ws, word, *before, options="", attrs=""):
    """@dep defines WORD as the value of an expression. Each run of its rule says RAN."""
    lines = ['print("RAN")', 'ctx.file("BUILD")', *before, f'ctx.file("word.bzl", "WORD = %r" % str({word}).strip())']
    rule = "def _make(ctx):\n" + "".join(f"    {line}\n" for line in lines)
    rule += f'made = repository_rule(_make, attrs = {{"text": attr.string()}}, {options})\n'
    test = "import sys\nassert sys.argv[1] != 'wbad'"
    return ws.write(
        {"WORKSPACE": WORKSPACE.format(attrs), "BUILD": "", "rule.bzl": rule, "a/BUILD": BUILD, "a/t.py": test}
    )


def outcome(ws, *flags, **keywords):
    """The word, and whether the rule ran."""
    result = ws.run("test", "//a:t", *flags, **keywords)
    return result.seen[-1], "RAN" in result.err


def assert_no_op(ws, *flags, ran=False, **keywords):
    result = ws.run("test", "//a:t", *flags, **keywords)
    assert "(0 packages loaded)" in result.err and "cached" in result.text
    assert ("RAN" in result.err) == ran


def sh(script, more=""):
    return f'ctx.execute(["sh", "-c", {script}]{more}).stdout'


def test_what_a_program_gets_and_gives(ws):
    before = [
        'ctx.file("tool", "#!/bin/sh\\necho $A-$HOME-$(basename $PWD); echo e >&2; exit 3")',
        'ctx.rename("tool", "bin/tool")',
        'env = {"A": "a", "HOME": None}',
        'r = ctx.execute([ctx.path("bin/tool")], environment = env, working_directory = "sub", quiet = False)',
        'killed, missing = ctx.execute(["sh", "-c", "kill -9 $$"]), ctx.execute(["no-such-program"])',
        "facts = [r.stdout.strip(), r.stderr.strip(), r.return_code, killed.return_code, missing.return_code]",
        'facts += [ctx.which("sh").basename, ctx.which("no-such-program"), ctx.original_name]',
        'facts += [hasattr(ctx, "repo_metadata"), hasattr(ctx, "load_wasm")]',
    ]
    result = declare(ws, '" ".join([str(fact) for fact in facts])', *before).run("test", "//a:t")
    assert result.seen == ["a--sub e 3 137 1 sh None dep True False"]
    assert "Running programs for @dep" in result.err and "@dep: a--sub" in result.err


def test_a_program_that_runs_out_of_time_is_ended_and_tried_again(ws):
    declare(ws, 'ctx.execute(["sleep", "600"], timeout = 1).return_code')
    for _ in range(2):
        assert outcome(ws, "--experimental_scale_timeouts=0.05") == ("256", True)


READERS = {
    "read": ['ctx.read(Label("//:data/word"))'],
    "label": ['ctx.execute(["cat", Label("//:data/word")]).stdout'],
    "path in a script": [sh('"cat %s/data/word" % ctx.workspace_root')],
    "script file": [
        'ctx.execute(["./s"]).stdout',
        'ctx.file("s", "#!/bin/sh\\ncat %s/data/word" % ctx.workspace_root)',
    ],
    "link": [sh('"cat $(echo l)/word"'), 'ctx.symlink(ctx.workspace_root.get_child("data"), "l")'],
    "read through a link": ['ctx.read("l/word")', 'ctx.symlink(ctx.workspace_root.get_child("data"), "l")'],
    "working directory": [sh('"cat w*"', ', working_directory = str(ctx.workspace_root) + "/data"')],
    "watch": [sh("HIDDEN"), 'ctx.watch(ctx.workspace_root.get_child("data/word"))'],
    "watch_tree": [sh("HIDDEN"), 'ctx.watch_tree(ctx.workspace_root.get_child("data"))'],
}


def hidden(ws):
    """A script that reads data/word, and whose text does not show it."""
    return repr(f"cat $(echo {str(ws.root).replace('/', '%')}%data%word | tr % /)")


@pytest.mark.parametrize("way", READERS)
def test_a_result_is_kept_until_a_file_that_it_read_changes(ws, way):
    declare(ws, *(line.replace("HIDDEN", hidden(ws)) for line in READERS[way])).write({"data/word": "good"})
    assert outcome(ws) == ("good", True)
    assert_no_op(ws)
    ws.write({"a/BUILD": BUILD + "# Loaded again.", "unrelated": ""})
    assert outcome(ws) == ("good", False)
    ws.write({"data/word": "bad"})
    assert outcome(ws, code=3) == ("bad", True)


@pytest.mark.parametrize(
    ("word", "before", "after"),
    [
        ('place.get_child("new").exists', "False", "True"),
        ('place.get_child("new").is_dir', "False", "True"),
        ("len(place.readdir())", "1", "2"),
        ('place.get_child("new").realpath.basename', "new", "old"),
    ],
)
def test_a_rule_depends_on_what_it_asks_of_a_path(ws, tmp_path, word, before, after):
    (tmp_path / "place/old").mkdir(parents=True)
    declare(ws, word, f'place = ctx.path("{tmp_path}/place")')
    assert outcome(ws) == (before, True)
    assert_no_op(ws)
    (tmp_path / "place/new").symlink_to("old")
    assert outcome(ws) == (after, True)


def test_a_rule_depends_on_the_programs_that_it_finds(ws, tmp_path):
    def install(folder, word):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "say").write_text(f"#!/bin/sh\necho {word}")
        (tmp_path / folder / "say").chmod(0o755)

    declare(ws, 'ctx.execute(["say"]).stdout if ctx.which("say") else "none"')
    flag = f"--repo_env=PATH={tmp_path}/first:{tmp_path}/second"
    assert outcome(ws, flag) == ("none", True)
    for folder, word in (("second", "one"), ("second", "two"), ("first", "three")):
        install(folder, word)
        assert outcome(ws, flag) == (word, True)
    assert_no_op(ws, flag)


@pytest.mark.parametrize(
    ("word", "options"),
    [
        ('ctx.getenv("WHO", "")', ""),
        ('ctx.os.environ["WHO"] if "WHO" in ctx.os.environ else ""', ""),
        (sh('"echo $WHO"'), ""),
        ('ctx.execute(["printenv", "WHO"]).stdout', 'environ = ["WHO"]'),
    ],
)
def test_a_rule_depends_on_the_variables_that_it_reads_and_no_others(ws, word, options):
    declare(ws, word, options=options)
    assert outcome(ws) == ("", True)
    assert_no_op(ws, env={"OTHER": "1"})
    assert outcome(ws, env={"WHO": "me"}) == ("me", True)
    assert outcome(ws, "--repo_env=WHO=you", env={"WHO": "me"}) == ("you", True)
    assert outcome(ws, "--repo_env=WHO=you", "--repo_env==WHO", env={"WHO": "me"}) == ("", True)


def test_which_flags_give_a_rule_its_variables(ws):
    declare(ws, 'ctx.execute(["printenv", "WHO"]).stdout')
    assert outcome(ws, "--repo_env=WHO=%bazel_workspace%/a")[0] == f"{ws.root}/a"
    assert outcome(ws, "--action_env=WHO=action")[0] == "action"
    assert outcome(ws, "--action_env=WHO=action", "--incompatible_repo_env_ignores_action_env")[0] == ""
    assert outcome(ws, "--experimental_strict_repo_env", env={"WHO": "me"})[0] == ""
    assert outcome(ws, "--experimental_strict_repo_env", "--repo_env=WHO", env={"WHO": "me"})[0] == "me"


def test_a_rule_that_lists_the_variables_depends_on_all(ws):
    before = [
        "env = ctx.os.environ",
        "all = [dict(env), env | {}, dict(**env), json.decode(json.encode(env)), dict(env.items()), env]",
    ]
    declare(ws, 'len([name for each in all for name in each if name.startswith("NEW_")])', *before)
    assert outcome(ws) == ("0", True)
    assert_no_op(ws, env={"OLDPWD": "/"})
    assert outcome(ws, env={"NEW_ONE": "1"}) == ("6", True)


def test_a_rule_runs_again_when_its_code_or_an_attribute_changes(ws):
    def write(suffix, text):
        declare(ws, "ctx.attr.text + SUFFIX", attrs=f"text = '{text}'")
        rule = (ws.root / "rule.bzl").read_text()
        ws.write({"rule.bzl": f'load(":more.bzl", "SUFFIX")\n{rule}', "more.bzl": f"SUFFIX = '{suffix}'"})
        return outcome(ws)

    assert [write("1", "a"), write("2", "a"), write("2", "b")] == [("a1", True), ("a2", True), ("b2", True)]


def test_a_change_in_one_repository_reaches_the_rule_that_reads_it(ws):
    declare(ws, 'ctx.read(Label("@first//:word.bzl"))[8:-1] if ctx.name == "dep" else ctx.attr.text')
    for text in ("one", "two"):
        ws.write({"WORKSPACE": WORKSPACE.format("") + f'made(name = "first", text = "{text}")'})
        assert outcome(ws) == (text, True)


def test_what_a_program_writes_is_no_input_and_the_user_s_files_keep_their_dates(ws):
    script = '"echo x >> %s/log; ln %s/kept . || true" % (ctx.workspace_root, ctx.workspace_root)'
    declare(ws, sh(script)).write({"log": "", "kept": ""})
    date = os.stat(ws.root / "kept").st_mtime_ns
    assert outcome(ws) == ("", True)
    assert_no_op(ws)
    assert os.stat(ws.root / "kept").st_mtime_ns == date


def test_a_program_that_is_given_the_whole_workspace_still_allows_a_no_op(ws):
    declare(ws, sh('"cat */word"', ", working_directory = str(ctx.workspace_root)")).write({"data/word": "one"})
    assert outcome(ws) == ("one", True)
    assert_no_op(ws)
    ws.write({"more/word": "two"})
    assert outcome(ws) == ("onetwo", True)


def test_a_local_rule_runs_its_programs_in_each_command_while_a_target_needs_it(ws):
    declare(ws, sh(hidden(ws)), options="local = True").write({"data/word": "good"})
    assert outcome(ws) == ("good", True)
    assert_no_op(ws, ran=True)
    ws.write({"a/BUILD": 'py_test(name = "t", srcs = ["t.py"], args = ["w"])'})
    assert "RAN" not in ws.run("test", "//a:t").err
    ws.write({"a/BUILD": BUILD})
    assert outcome(ws) == ("good", True)
    ws.write({"data/word": "bad"})
    assert outcome(ws, code=3) == ("bad", True)


@pytest.mark.parametrize("flags", [[], ["//a:t"], ["--repo=@dep"], ["--configure"]])
def test_fetch_with_force_runs_a_rule_again(ws, flags):
    declare(ws, sh(hidden(ws)), options="configure = True").write({"data/word": "good"})
    assert outcome(ws) == ("good", True)
    ws.write({"data/word": "bad"})
    assert "RAN" not in ws.run("fetch", *flags).err
    assert "RAN" in ws.run("fetch", "--force", *flags).err
    assert outcome(ws, code=3) == ("bad", False)


def test_a_rule_runs_only_when_it_is_needed_and_allowed(ws):
    declare(ws, sh('"echo one"')).write(
        {"b/BUILD": 'filegroup(name = "x")\nfilegroup(name = "y", srcs = ["@dep//:f"])'}
    )
    assert "RAN" not in ws.run("build", "//b:x").err
    refused = ws.run("test", "//a:t", "--nofetch", code=1).err
    assert "--nofetch is set" in refused and "Running programs" not in refused
    assert outcome(ws) == ("one", True)
    assert outcome(ws, "--nofetch") == ("one", False)
    assert "RAN" not in ws.run("fetch", "--force", "--configure", "//a:t").err
    assert "takes a name such as @data" in ws.run("fetch", "--repo=dep", code=2).err


def test_a_damaged_repository_is_made_again(ws):
    assert outcome(declare(ws, sh('"echo one"'))) == ("one", True)
    [file] = ws.root.parent.glob("**/repositories/trees/*/word.bzl")
    file.write_text('WORD = "bad"')
    assert outcome(ws) == ("one", True)


def test_a_rule_that_fails_runs_once_and_stops_the_command_unless_it_was_fetched(ws, tmp_path):
    declare(ws, "1", 'fail(ctx.execute(["echo", "no compiler"]).stdout)')
    others = {f"{name}/BUILD": 'filegroup(name = "x", srcs = ["@dep//:f"])' for name in "bc"}
    errors = ws.write(others).run("build", "-k", "//b:x", "//c:x", code=1).err
    assert errors.count("RAN") == 1 and "no compiler" in errors
    ws.write({"d/BUILD": 'load("@dep//:word.bzl", "WORD")\nfilegroup(name = "x")'})
    assert "no compiler" in ws.error("build", "//d:x")

    with zipfile.ZipFile(tmp_path / "rules.zip", "w") as archive:
        archive.write(ws.root / "rule.bzl", "rule.bzl")
        archive.writestr("BUILD", "")
    module = f"""
http_archive = use_repo_rule("@bazel_tools//tools/build_defs/repo:http.bzl", "http_archive")
http_archive(name = "theirs", url = "file://{tmp_path}/rules.zip")
use_repo_rule("@theirs//:rule.bzl", "made")(name = "dep")
"""
    ws.write({"MODULE.bazel": module})
    warning = ws.run("build", "//d:x").err
    assert "cannot make @" in warning and "no compiler" in warning
    ws.run("test", "//a:t", code=1)


EXTENSION = """
def _make(ctx):
    ctx.file("BUILD")
    ctx.file("word.bzl", "WORD = %r" % (ctx.attr.words["a"][0] + ctx.read(ctx.attr.more)))

_made = repository_rule(_make, attrs = {{"words": attr.string_list_dict(), "more": attr.label()}})

def _extend(ctx):
    print("RAN")
    word = ctx.execute(["sh", "-c", {}]).stdout + ctx.execute(["printenv", "WHO"]).stdout.strip()
    _made(name = "dep", words = {{"a": [word + ctx.modules[0].tags.add[0].text]}}, more = Label("//:more"))

extension = module_extension(_extend, tag_classes = {{"add": tag_class({{"text": attr.string()}})}}, environ = ["WHO"])
"""


def test_what_an_extension_s_programs_decided_is_kept_until_its_inputs_change(ws):
    def ran(**keywords):
        result = ws.run("test", "//a:t", **keywords)
        return result.seen[-1], "Running programs" in result.err

    module = 'e = use_extension("//:rule.bzl", "extension")\ne.add(text = "{}")\nuse_repo(e, "dep")'
    declare(ws, "1").write({"MODULE.bazel": module.format(""), "rule.bzl": EXTENSION.format(hidden(ws))})
    (ws.write({"data/word": "good", "more": ""}).root / "WORKSPACE").unlink()
    assert ran() == ("good", True)
    assert "(0 packages loaded)" in ws.run("test", "//a:t").err
    ws.write({"more": "1"})
    assert ran() == ("good1", False)
    assert ran(env={"WHO": "me"}) == ("goodme1", True)
    ws.write({"MODULE.bazel": module.format("x")})
    assert ran(env={"WHO": "me"}) == ("goodmex1", True)
    ws.write({"MODULE.bazel": module.format(""), "more": ""})
    assert ran() == ("good", True)
    ws.write({"data/word": "bad"}).run("fetch", "--force", "--repo=@dep")
    assert ran(code=3) == ("bad", False)


def test_a_local_rule_of_a_module_is_asked_again_by_its_canonical_name(ws):
    declare(ws, sh(hidden(ws)), options="local = True")
    ws.write({"MODULE.bazel": 'use_repo_rule("//:rule.bzl", "made")(name = "dep")', "data/word": "good"})
    (ws.root / "WORKSPACE").unlink()
    assert outcome(ws) == ("good", True)
    assert_no_op(ws, ran=True)
    ws.write({"data/word": "bad"})
    assert outcome(ws, code=3) == ("bad", True)


def test_a_rule_sees_the_new_content_of_a_file_that_an_extension_writes(ws):
    extension = """
def _extend(ctx):
    ctx.file("word", ctx.read(Label("//:word")))
    made(name = "dep", text = str(ctx.path("word")))

extension = module_extension(_extend)
"""
    (declare(ws, "ctx.read(ctx.attr.text)").root / "WORKSPACE").unlink()
    module = 'use_repo(use_extension("//:rule.bzl", "extension"), "dep")'
    ws.write({"rule.bzl": (ws.root / "rule.bzl").read_text() + extension, "MODULE.bazel": module, "word": "good"})
    assert outcome(ws) == ("good", True)
    assert_no_op(ws)
    assert outcome(ws.write({"word": "bad"}), code=3) == ("bad", True)


def test_a_repository_that_is_made_anew_for_one_target_counts_for_all(ws):
    other = 'py_test(name = "u", srcs = ["u.py"], data = ["@dep//:word.bzl"])'
    declare(ws, sh(hidden(ws)), 'ctx.file("BUILD", "exports_files([\'word.bzl\'])")')
    ws.write({"data/word": "good", "b/BUILD": other, "b/u.py": ""}).run("test", "//a:t", "//b:u")
    [runs] = ws.root.parent.glob("**/repositories/runs")
    shutil.rmtree(runs)
    ws.write({"data/word": "bad", "b/u.py": "# Edited."}).run("test", "//a:t", "//b:u", code=3)
