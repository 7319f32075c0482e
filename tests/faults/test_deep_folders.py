"""Folders that a job nests deeper than a path or the stack allows, or closes, harm no command."""

import os
import subprocess
import sys

import pytest

from minibuild.cache import files

NEST = """
import os, sys

def nest(top):
    for name, depth in (("d" * 100, 45), ("e", 1100)):
        os.chdir(top)
        for _ in range(depth):
            os.mkdir(name)
            os.chdir(name)
        open("leaf", "w").close()
        os.chmod(".", 0)

def close(top):
    for mode in (0o000, 0o400, 0o100):
        os.makedirs(folder := f"{top}/{mode:o}/inner")
        open(f"{folder}/kept", "w").close()
        for path in (f"{folder}/kept", folder, os.path.dirname(folder)):
            os.chmod(path, mode)

for top in [os.path.abspath(word) for word in sys.argv[2:]] or [
    os.getcwd(), *(os.environ[name] for name in ("TEST_TMPDIR", "HOME", "TEST_UNDECLARED_OUTPUTS_DIR"))
]:
    close(top)
    if sys.argv[1:2] != ["closed"]:
        nest(top)
"""
RULES = """
def _tree(ctx):
    out = ctx.actions.declare_directory(ctx.label.name)
    command = "python3 %s %s %s" % (ctx.file._nest.path, ctx.label.name, out.path)
    ctx.actions.run_shell(inputs = [ctx.file._nest], outputs = [out], command = command)
    return DefaultInfo(files = depset([out]))

tree = rule(_tree, attrs = {"_nest": attr.label(default = "nest.py", allow_single_file = True)})
"""
BUILD = """
load(":tree.bzl", "tree")
[py_test(name = name, srcs = [name + ".py"]) for name in ("nest", "other")]
[tree(name = name) for name in ("deep", "closed")]
"""
FILES = {"BUILD": BUILD, "tree.bzl": RULES, "nest.py": NEST, "other.py": "import os; assert not os.path.exists('e')"}
LIMITS = "longer than 3,072 bytes or more than 256 folders deep"


@pytest.fixture(params=["auto", "landlock", "process"])
def level(request, ws, tmp_path):
    flag = f"--sandbox_level={request.param}"
    if ws.write(FILES).run("test", ":other", flag, code=None).code == 36:
        pytest.skip("this machine lacks the level")
    yield flag
    files.remove(f"{tmp_path}/cache/minibuild/v1/workspaces")  # pytest's own removal cannot go as deep.


def test_a_test_keeps_its_verdict_and_the_outputs_that_fit(ws, level):
    for _ in range(2):
        result = ws.run("test", ":nest", ":other", level, "--jobs=1", "--nocache_test_results")
        assert result.verdicts == {"//:nest": "PASSED", "//:other": "PASSED"}
    logs = ws.root / "minibuild-testlogs/nest"
    assert LIMITS in (logs / "test.log").read_text()
    assert sorted(path.parts[-3] for path in logs.glob("test.outputs/*/inner/kept")) == ["0", "100", "400"]
    ws.run("test", ":nest", level)
    ws.run("cache", "stats")
    ws.run("clean")


def test_a_tree_artifact_is_whole_or_its_action_fails(ws, level):
    assert f"/deep/ has a path that is {LIMITS}" in ws.error("build", ":deep", level)
    ws.run("build", ":closed", level)
    assert len(list(ws.root.glob("minibuild-bin/closed/*/inner/kept"))) == 3


@pytest.mark.parametrize(
    "command", [("test", ":other", "--nocache_test_results"), ("clean",), ("clean", "--expunge")], ids=" ".join
)
def test_what_an_earlier_command_left_is_removed(ws, command):
    ws.write({**FILES, ".bazelrc": "build --sandbox_level=process"}).run("test", ":other")
    slot = (ws.root / "minibuild-bin").resolve().parent / "slots/0"
    tops = [slot / "scratch/tmp", slot / "trash/tmp", slot / "copies/test.runfiles/ws/made"]
    for top in tops:
        top.mkdir(parents=True)
    subprocess.run([sys.executable, ws.root / "nest.py", "deep", *tops], check=True)
    ws.run(*command)
    assert not any(map(os.path.exists, tops))


def test_removal_follows_no_link(tmp_path):
    (tmp_path / "gone/a/b").mkdir(parents=True)
    (tmp_path / "kept/inner").mkdir(parents=True)
    (tmp_path / "gone/a/link").symlink_to(tmp_path / "kept")
    files.remove(str(tmp_path / "gone"))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["inner", "kept"]
