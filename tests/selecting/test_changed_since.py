"""--changed_since picks exactly the tests whose descriptions differ, and touches nothing of the checkout."""

import re
import subprocess

import pytest

FILES = {
    ".gitignore": "minibuild-*\nuser.bazelrc\n",
    ".bazelrc": "try-import %workspace%/user.bazelrc\n",
    "user.bazelrc": "test --test_env=MINE=1\n",
    "BUILD": "",
    "defs.bzl": "ARGS = ['one']",
    "t.bzl": "def t(name, **more):\n    native.py_test(name = name, srcs = ['t.py'], main = 't.py', **more)",
    "a/BUILD": """
        load("//:defs.bzl", "ARGS")
        load("//:t.bzl", "t")
        genrule(name = "first", srcs = ["seed.txt"], outs = ["first.txt"], cmd = "cp $< $@")
        genrule(name = "second", srcs = ["first.txt"], outs = ["second.txt"], cmd = "cat $< > $@")
        t("code", data = ["lib.py"])
        t("macro", args = ARGS)
        t("globbed", data = glob(["d/*"]))
        t("folder", data = ["d"])
        t("generated", data = [":second"])
        t("tagged", tags = ["small_talk"])
    """,
    **dict.fromkeys(("a/t.py", "a/lib.py", "a/seed.txt", "a/d/one", "a/d/two"), ""),
}


def git(folder, *args):
    settings = ("user.name=n", "user.email=n@example.org", "protocol.file.allow=always", "init.defaultBranch=main")
    command = ["git", *(word for setting in settings for word in ("-c", setting)), *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    for step in (["init"], ["add", "-A"], ["commit", "-m", "A commit"]):
        git(folder, *step)


def picked(ws, revision="HEAD", *flags):
    """Maps the name of each test that ran to the reasons given."""
    result = ws.run("test", "//...", f"--changed_since={revision}", *flags)
    reasons = dict(re.findall(r"^INFO: (\S+) differs from \S+: (.*)$", result.err, re.M))
    assert reasons.keys() == result.verdicts.keys()
    return {label.partition(":")[2]: reason for label, reason in reasons.items()}


def edit(ws, path, old, new):
    (ws.root / path).write_text((ws.root / path).read_text().replace(old, new))


@pytest.fixture
def repo(ws):
    commit(ws.write(FILES).root)
    return ws


def test_each_kind_of_change_picks_its_own_tests(repo):
    index = (repo.root / ".git/index").read_bytes()
    edit(repo, "a/BUILD", "small_talk", "other_talk")
    assert picked(repo) == {}

    repo.write({"a/lib.py": "X = 1", "defs.bzl": "ARGS = ['two']", "a/seed.txt": "new"})
    (repo.root / "a/d/two").unlink()
    edit(repo, "a/BUILD", '"other_talk"])', '"no-sandbox"]); t("fresh")')
    assert picked(repo) == {
        "code": "a/lib.py changed",
        "macro": "the command line changed",
        "globbed": "a/d/two was removed",
        "folder": "a/d/two was removed",
        "generated": "a/seed.txt changed; the generated file a/first.txt changed; "
        "the generated file a/second.txt changed",
        "tagged": "a tag changed",
        "fresh": "it is new, or could not be built there",
    }
    assert (repo.root / ".git/index").read_bytes() == index
    assert git(repo.root, "worktree", "list").count("\n") == 1

    commit(repo.root)
    (repo.root / "a/lib.py").chmod(0o755)
    edit(repo, "a/BUILD", "cp $<", "cp -p $<")
    assert picked(repo).keys() == {"code", "generated"}
    repo.write({".bazelrc": FILES[".bazelrc"] + "test --test_env=OURS=1"})
    assert picked(repo)["macro"] == "the variable OURS was added"


def test_a_change_that_breaks_something_is_never_passed_over(repo):
    (repo.root / "a/lib.py").unlink()
    assert "a/lib.py does not exist" in repo.error("test", "//...", "--changed_since=HEAD")
    repo.write({"a/lib.py": "", "BUILD": "genrule(name = 'g', outs = ['o'], cmd = 'false')"})
    assert "Genrule //:g failed" in repo.error("test", "//...", "--changed_since=HEAD")

    repo.write({"BUILD": "", "defs.bzl": "fail('broken')"})
    commit(repo.root)
    repo.write({"defs.bzl": FILES["defs.bzl"]})
    assert len(picked(repo)) == 6


def test_three_dots_mean_the_point_of_departure_and_a_shallow_clone_is_explained(repo, tmp_path):
    git(repo.root, "checkout", "-b", "topic")
    commit(repo.write({"a/lib.py": "X = 1"}).root)
    git(repo.root, "checkout", "main")
    commit(repo.write({"defs.bzl": "ARGS = []"}).root)
    git(repo.root, "checkout", "topic")
    assert picked(repo, "main").keys() == {"code", "macro"}
    assert picked(repo, "main...").keys() == {"code"}

    git(tmp_path, "clone", "--depth=1", f"file://{repo.root}", "shallow")
    message = repo.error("test", "//...", "--changed_since=HEAD~1", code=2, cwd="../shallow")
    assert message.startswith("git has no commit 'HEAD~1' in this checkout\n  this clone is shallow")
    assert "git has no commit ''" in repo.error("test", "//...", "--changed_since=", code=2)


def test_a_nested_workspace_with_a_submodule_and_an_overridden_repository(ws, tmp_path):
    assert "needs a git checkout" in ws.write({"BUILD": ""}).error("test", "//...", "--changed_since=HEAD", code=2)
    exported = "exports_files(['f'])"
    ws.write({"../sub/BUILD": exported, "../sub/f": "", "../other/BUILD": exported, "../other/f": ""})
    tests = {"inner": "//sub:f", "outer": "@other//:f"}
    lines = (f"py_test(name = '{name}', srcs = ['t.py'], main = 't.py', data = ['{f}'])\n" for name, f in tests.items())
    ws.write({"BUILD": "".join(lines), "t.py": "", "../other/WORKSPACE": "", "../.gitignore": "cache\nminibuild-*"})
    source = (tmp_path / "sub").rename(tmp_path.parent / f"{tmp_path.name}-sub")
    commit(source)
    git(tmp_path, "init")
    git(tmp_path, "submodule", "add", str(source), "ws/sub")
    commit(tmp_path)
    override = "--override_repository=other=../other"
    assert picked(ws, "HEAD", override) == {}
    ws.write({"sub/f": "edited", "../other/f": "edited"})
    assert picked(ws, "HEAD", override) == {"inner": "sub/f changed", "outer": "external/other/f changed"}
