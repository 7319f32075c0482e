"""A repeated command line loads only what a change reaches."""

import re

FILES = {
    "a/BUILD": 'print("SEEN loaded")\npy_test(name = "t", srcs = ["t.py"], deps = ["//lib"], env_inherit = ["MODE"])',
    "a/t.py": "import os, lib.lib; assert lib.lib.OK and os.environ.get('MODE') != 'bad'",
    "b/BUILD": 'py_test(name = "t", srcs = ["t.py"], data = glob(["*.txt"]))',
    "b/t.py": "import glob; assert not glob.glob('b/*.txt')",
    "lib/BUILD": """
        genrule(name = "made", srcs = ["value"], outs = ["lib.py"], cmd = "echo OK = $$(cat $<) > $@")
        py_library(name = "lib", srcs = ["lib.py"], visibility = ["//visibility:public"])
    """,
    "lib/value": "1",
}


def step(ws, code=0, **options):
    result = ws.run("test", "//...", code=code, **options)
    assert result.seen == ["loaded"]
    return int(re.search(r"\((\d+) packages? loaded", result.err)[1]), *(result.verdicts[t] for t in ("//a:t", "//b:t"))


def test_only_what_changed_is_planned_again(ws):
    ws.write(FILES)
    cached = "cached PASSED"
    assert step(ws) == (3, "PASSED", "PASSED")
    assert step(ws) == (0, cached, cached)
    assert step(ws.write({"lib/value": "0"}), code=3) == (2, "FAILED", cached)
    assert step(ws, code=3) == (2, "FAILED", cached)
    assert step(ws.write({"lib/value": "1"})) == (2, cached, cached)

    (ws.root / "minibuild-testlogs/b/t/test.log").unlink()
    assert step(ws) == (1, cached, cached)
    assert (ws.root / "minibuild-testlogs/b/t/test.log").exists()

    assert step(ws, code=3, env={"MODE": "bad"}) == (3, "FAILED", cached)
    assert step(ws.write({"b/new.txt": ""}), code=3) == (3, cached, "FAILED")


def test_a_cached_command_imports_neither_trio_nor_starlark(ws):
    ws.write(FILES).run("test", "//...")
    imports = ws.run("test", "//...", env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    assert " minibuild.driver.state\n" in imports
    assert not re.search(r" (trio|rich|minibuild\.starlark)\n", imports)


def planned(ws, *flags, code=0):
    """Returns how many packages were loaded, and the result."""
    result = ws.run("test", "//...", *flags, code=code)
    return int(re.search(r"\((\d+) packages? loaded", result.err)[1]), result


GRAPH = {
    "defs.bzl": "def check(name, **more):\n  native.sh_test(name = name, srcs = ['//:t.sh'], **more)",
    "BUILD": 'exports_files(["t.sh"])',
    "t.sh": '#!/bin/sh\n! grep -rq bad --include="*.txt" . && [ "$1" != bad ]',
    "base/BUILD": """
        package_group(name = "friends", packages = ["//user"])
        filegroup(name = "base", srcs = glob(["*.txt"]), visibility = [":friends"])
        filegroup(name = "unused")
    """,
    "base/a.txt": "",
    "user/BUILD": 'load("//:defs.bzl", "check")\ncheck("t", data = ["//base"])',
    "other/BUILD": 'load("//:defs.bzl", "check")\ncheck("t")\ncheck("manual", tags = ["manual"], args = ["bad"])',
    "suites/BUILD": "",
}


def edit(ws, name, old, new):
    text = (ws.root / name).read_text()
    assert old in text
    return ws.write({name: text.replace(old, new, 1)})


def test_an_edit_plans_only_what_it_reaches(ws):
    assert planned(ws.write(GRAPH))[0] == 5
    for flags in ["--color=no"], ["--jobs=1"], ["--junit_xml=../j.xml"], ["--test_summary=detailed"]:
        assert planned(ws, *flags)[0] == 0
    assert planned(ws.write({"base/.a.txt.swp": "", "user/BUILD~": "", "notes/a.md": ""}))[0] == 0
    assert planned(edit(ws, "base/BUILD", "package_group", "# A comment.\npackage_group"))[0] == 1
    assert planned(edit(ws, "base/BUILD", '"unused"', '"renamed"'))[0] == 1
    assert planned(edit(ws, "defs.bzl", "def", "# A comment.\ndef"))[0] == 2
    assert planned(ws)[0] == 0

    loaded, result = planned(ws.write({"base/b.txt": "bad"}), code=3)
    assert (loaded, result.verdicts) == (3, {"//user:t": "FAILED", "//other:t": "cached PASSED"})
    (ws.root / "base/b.txt").unlink()
    assert planned(ws)[0] == 3

    assert "not visible" in edit(ws, "base/BUILD", '"//user"', '"//other"').error("test", "//...")
    assert planned(edit(ws, "base/BUILD", '"//other"', '"//user"'))[0] == 0


def test_the_selection_follows_tags_suites_and_packages(ws):
    def tests(code=0):
        return sorted(planned(ws, code=code)[1].verdicts)

    ws.write(GRAPH)
    assert tests() == ["//other:t", "//user:t"]
    ws.write({"suites/BUILD": 'test_suite(name = "s", tests = ["//other:manual"])'})
    assert tests(code=3) == ["//other:manual", "//other:t", "//user:t"]
    edit(ws, "other/BUILD", '"bad"', '"good"')
    assert tests() == ["//other:manual", "//other:t", "//user:t"]
    ws.write({"suites/BUILD": ""})
    edit(ws, "user/BUILD", "data", 'tags = ["manual"], data')
    assert tests() == ["//other:t"]
    ws.write({"deep/er/BUILD": 'load("//:defs.bzl", "check")\ncheck("t")'})
    assert tests() == ["//deep/er:t", "//other:t"]
    ws.write({"deep/pyvenv.cfg": ""})
    assert tests() == ["//other:t"]


def test_a_new_target_that_makes_an_old_targets_file_is_an_error(ws):
    rule = """
        def _write(ctx):
            ctx.actions.write(ctx.actions.declare_file("same"), ctx.label.name)
        write = rule(_write)
    """
    build = 'load(":defs.bzl", "write")\nwrite(name = "a")\nfilegroup(name = "more")\n'
    ws.write({"defs.bzl": rule, "BUILD": build}).run("build", "//...")
    assert "also makes the file same" in ws.write({"BUILD": build + 'write(name = "b")'}).error("build", "//...")


def test_reports_have_the_cases_of_tests_that_were_not_planned(ws):
    cases = "import unittest\nclass T(unittest.TestCase):\n  def test_it(self): print('SEEN it')\nunittest.main()"
    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py"])', "t.py": cases}).run("test", "//...")
    loaded, result = planned(ws, "--junit_xml=../j.xml", "--test_output=all")
    assert (loaded, result.seen) == (0, ["it"])
    assert 'name="test_it"' in (ws.root / "../j.xml").read_text()
