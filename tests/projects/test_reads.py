"""A pass is stored under what the test read, however it read that."""

import dataclasses
import os
import shutil
import venv

import pytest

from tests.projects.conftest import PASSING, explanations, ran
from tests.remote.conftest import nginx  # noqa: F401
from tests.remote.test_cache import lose_results

observed = pytest.mark.only_at("namespaces")

SCRIPTS = {
    "opens": ": < opens/file",
    "examines": "test -s examines/file",
    "child": "sh -c 'cat child/file'",
    "executes": "executes/tool",
    "appends": "echo more >> appends/file",
    "renames": "mv renames/file renames/moved",
    "removes": "cat removes/file; rm removes/file",
    "replaces": "cat replaces/file; rm -r replaces; mkdir replaces",
    "moves": "mv moves moved",
    "links": "ln links/file links/again",
    "lists": "echo lists/*",
    "misses": "test ! -e misses/new/deep",
    "nothing": "true",
}
READ_THE_FILE = SCRIPTS.keys() - {"executes", "lists", "misses", "nothing"}


def workspace(ws, scripts):
    """Each test declares every file, and has a folder named after it."""
    rules = (f"sh_test(name = '{name}_', srcs = ['{name}.sh'], data = glob(['*/*']))" for name in scripts)
    ws.write({"BUILD": "\n".join(rules), ".bazelrc": "test --rerun=read --explain"})
    ws.write({f"{name}.sh": f"#!/bin/sh -e\n{script}" for name, script in scripts.items()})
    return ws.write({f"{name}/{file}": "#!/bin/sh\n" for name in scripts for file in ("file", "tool", "unread")})


def reasons(ws, *flags):
    result = ws.run("test", *flags, code=None)
    found = explanations(result)
    assert found.keys() == ran(result), result.text
    return {name.removesuffix("_"): reason for name, reason in found.items()}


@observed
def test_each_way_of_reading_counts_and_is_explained(ws):
    def edit(file):
        return ws.write({f"{name}/{file}": "#!/bin/sh\n# Edited." for name in SCRIPTS})

    workspace(ws, SCRIPTS).run("test")
    assert reasons(edit("file")) == {name: f"{name}/file changed" for name in READ_THE_FILE}
    assert reasons(edit("unread")).keys() == {"replaces", "moves"}
    (ws.root / "executes/tool").chmod(0o644)
    assert reasons(ws) == {"executes": "executes/tool changed"}
    (ws.root / "executes/tool").chmod(0o755)
    ws.write({"lists/new": "", "misses/new": "", "nothing/new": ""})
    assert reasons(ws) == {"lists": "lists/new was added", "misses": "misses/new was added"}
    (ws.root / "lists/unread").unlink()
    assert reasons(ws) == {"lists": "lists/unread was removed"}


@observed
def test_a_return_to_an_earlier_branch_is_a_hit_though_it_read_other_files(ws):
    workspace(ws, {"a": 'cat "$(cat a/file)"'}).write({"a/file": "a/tool"}).run("test")
    assert reasons(ws.write({"a/file": "a/unread"})) == {"a": "a/file changed"}
    assert reasons(ws.write({"a/file": "a/tool", "a/unread": "edited"})) == {}
    assert reasons(ws.write({"a/file": "a/unread"})).keys() == {"a"}


@observed
def test_a_failure_withdraws_the_pass_of_the_same_reads(ws, tmp_path):
    switch = ws.write({"../switch/on": ""}).root.parent / "switch"
    flag = f"--sandbox_add_mount_pair={switch}"
    workspace(ws, {"a": f"test -e {switch}/on"}).run("test", flag)
    (switch / "on").unlink()
    ws.write({"a/unread": "one"}).run("test", flag, "--nocache_test_results", code=3)
    ws.write({"a/unread": "two"}).run("test", flag, code=3)


@observed
def test_with_build_files_every_declared_input_counts_by_default(ws):
    workspace(ws, {"a": "true"}).write({".bazelrc": "test --explain"}).run("test")
    assert reasons(ws.write({"a/unread": ""})) == {"a": "a/unread changed"}


@pytest.mark.parametrize("flag", ["--sandbox_level=process", "--sandbox_level=landlock"])
def test_where_nothing_is_observed_every_input_counts_and_one_warning_says_so(ws, flag):
    result = workspace(ws, {"a": "true", "b": "true"}).run("test", flag, code=None)
    if result.code == 36:
        pytest.skip("this machine lacks the level")
    assert result.err.count("cannot see what tests read") == 1
    assert reasons(ws, flag) == {}
    assert reasons(ws.write({"a/unread": ""}), flag) == dict.fromkeys("ab", "a/unread changed")


@observed
@pytest.mark.parametrize("kind", ["disk", "remote"])
def test_another_checkout_with_other_unread_files_shares_the_pass(ws, request, tmp_path, kind):
    place = tmp_path / "saved" if kind == "disk" else request.getfixturevalue("nginx").url
    flag = f"--{kind}_cache={place}"
    workspace(ws, {"a": "cat a/file", "b": "cat b/file"}).run("test", flag)
    lose_results(ws)
    root = shutil.copytree(ws.root, tmp_path / "other", ignore=shutil.ignore_patterns("minibuild-*"))
    assert reasons(dataclasses.replace(ws, root=root).write({"b/file": ""}), flag) == {"b": "b/file changed"}


@observed
def test_in_a_project_an_edit_runs_only_the_files_that_it_reaches(project):
    files = {"lib.py": "", "README": "", "conftest.py": "", "t/test_a.py": f"import lib\n{PASSING}"}
    project.write({**files, "t/test_b.py": PASSING}).run("test")
    for name, expected in {"README": (), "t/test_b.py": "b", "lib.py": "a", "conftest.py": "ab"}.items():
        result = project.write({name: f"{PASSING}# Edited."}).run("test", "--explain")
        assert explanations(result) == {f"test_{each}": f"{name} changed" for each in expected}
    assert ran(project.write({"README": ""}).run("test", "--rerun=declared")) == {"test_a", "test_b"}


@observed
def test_an_editable_install_leads_a_child_into_the_snapshot(project):
    venv.create(project.root / ".venv", symlinks=True)
    del project.env["VIRTUAL_ENV"]
    [site] = project.root.glob(".venv/lib/*/site-packages")
    (site / "app.pth").write_text(f"{project.root}/src")
    source = """
        import subprocess, sys

        def test_it():
            subprocess.run([sys.executable, "-I", "-c", "import app"], check=True, cwd="/")
    """
    project.write({"src/app.py": "", "src/other.py": "", "test_a.py": source}).run("test")
    assert ran(project.write({"src/other.py": "assert False"}).run("test")) == set()
    project.write({"src/app.py": "assert False"}).run("test", code=3)


@observed
def test_a_link_counts_with_its_target_and_a_listing_with_the_kinds_in_it(project):
    source = """
        import os

        def test_it():
            assert open("data/link").read() == "good"
            assert not any(entry.is_symlink() for entry in os.scandir("listed"))
    """
    project.write({"test_a.py": source, "data/good": "good", "data/bad": "bad", "listed/file": ""})

    def link(name, target):
        (project.root / name).unlink(missing_ok=True)
        os.symlink(target, project.root / name)

    link("data/link", "good")
    project.run("test")
    project.write({"data/good": "bad"}).run("test", code=3)
    project.write({"data/good": "good"})
    link("data/link", "bad")
    project.run("test", code=3)
    link("data/link", "good")
    assert ran(project.write({"data/bad": "worse"}).run("test")) == set()
    link("listed/file", "../data/good")
    assert explanations(project.run("test", "--explain", code=3)) == {"test_a": "listed/file changed"}


@pytest.mark.parametrize("config", ["", '[tool.pytest.ini_options]\ntestpaths = ["tests"]'])
def test_an_edit_to_a_test_file_runs_none_of_its_neighbours(project, config):
    files = dict.fromkeys(["test_a.py", "tests/test_b.py", "tests/test_c.py", "tests/test_more/test_d.py"], PASSING)
    project.write({**files, "pyproject.toml": config}).run("test")
    edits = dict.fromkeys(["test_a.py", "tests/test_b.py"], f"{PASSING}# edited")
    assert ran(project.write(edits).run("test")) - {"test_a"} == {"test_b"}


def test_a_test_outside_the_sandbox_is_named_with_its_tag(project):
    settings = '[tool.minibuild.tests."test_a.py"]\ntags = ["no-sandbox"]\n'
    result = project.write({"pyproject.toml": settings, "test_a.py": "def test_it():\n    pass\n"}).run("test")
    assert "WARNING: //:test_a is tagged no-sandbox, which hides what it reads, so any change" in result.err
    assert "cannot see what tests read" not in result.err
