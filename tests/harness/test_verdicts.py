"""What the summary and the exit code make of the account of each target."""

import json

import pytest

SKIPS = {
    "BUILD": '[py_test(name = n, srcs = [n + ".py"]) for n in ["whole", "cases", "good"]]',
    "whole.py": "import pytest; pytest.skip('elsewhere', allow_module_level=True)",
    "cases.py": "import pytest\n@pytest.mark.skip\ndef test_it(): pass",
    "good.py": "def test_a(): pass\ndef test_b(): pass",
}


def test_skips_are_said_and_cached(ws):
    ws.write(SKIPS)
    for prefix in "", "cached ":
        result = ws.run("test", "//...")
        assert result.verdicts == {
            "//:whole": prefix + "SKIPPED",
            "//:cases": prefix + "PASSED",
            "//:good": prefix + "PASSED",
        }
        assert "Skipped 1 test: elsewhere\nEvery case was skipped in //:cases.\n" in result.out
        assert "finished with 2 passing, 1 skipped and 0 failing out of 3 test cases" in result.out
        assert "--fail_on_skipped" not in result.text and "never runs them" not in result.text
    assert "add --fail_on_skipped" in ws.run("test", "whole", "cases").err
    ws.run("test", "whole", "--fail_on_skipped", code=3)


def test_other_test_files_in_srcs_are_named(ws):
    ws.write(
        {
            "a/BUILD": 'py_test(name = "test_one", srcs = glob(["*.py"]))',
            "a/test_one.py": "from a import helper, test_base\nclass TestIt(test_base.TestBase): pass",
            "a/test_base.py": "class TestBase:\n  def test_inherited(self): pass",
            "a/test_two.py": "def test_bad(): assert False",
            "a/helper.py": "def test_connection(host): pass",
        }
    )
    for flags in [], [], ["--json_report=r.json"]:
        assert "Defined but not run in //a:test_one: a/test_two.py::test_bad\n" in ws.run("test", "//a:all", *flags).out
    assert json.loads((ws.root / "r.json").read_text())["tests"][0]["not_run"] == ["a/test_two.py::test_bad"]


def test_pytest_files_that_a_test_lacks_are_warned_of(ws):
    ws.write(
        {
            "BUILD": "",
            "pyproject.toml": "[tool.pytest.ini_options]",
            "a/setup.cfg": "[metadata]",
            "a/conftest.py": "",
            "a/BUILD": """
                py_test(name = "lacks", srcs = ["lacks.py"])
                py_test(name = "unit", srcs = ["unit.py"])
            """,
            "a/lacks.py": "def test_it(): pass",
            "a/unit.py": "import unittest\nclass T(unittest.TestCase):\n  def test_it(self): pass\n"
            "if __name__ == '__main__': unittest.main()",
        }
    )
    expected = (
        "WARNING: pytest would read a/conftest.py, but it is not among the inputs of //a:lacks\n"
        '  add "conftest.py" to the test\'s data\n'
        "WARNING: pytest would read pyproject.toml, but it is not among the inputs of //a:lacks\n"
        '  add "//:pyproject.toml" to the test\'s data, and exports_files(["pyproject.toml"]) to BUILD\n'
    )
    for command in "test", "test", "check":
        assert expected in ws.run(command, "//...").err
    build = 'py_test(name = "lacks", srcs = ["lacks.py"], data = ["conftest.py", "//:pyproject.toml"])'
    ws.write({"BUILD": 'exports_files(["pyproject.toml"])', "a/BUILD": build})
    assert "WARNING" not in ws.run("test", "//...").err


@pytest.mark.parametrize(
    ("source", "reruns"),
    [
        ("@pytest.mark.parametrize('n', [os.path.abspath(str(n)) for n in range(4)])\ndef test(n): seen(n[-1])", 0),
        ("@pytest.mark.parametrize('n', [f'{random.random()} {n}' for n in range(4)])\ndef test(n): seen(n[-1])", 1),
        ("for n in range(4): globals()[f'test_{random.getrandbits(60)}'] = lambda n=n: seen(n)", 2),
    ],
)
def test_shards_that_find_different_cases_still_run_them_all(ws, source, reruns):
    preamble = "import os, pytest, random\ndef seen(n): print('\\nSEEN', n)\n"
    ws.write(
        {"BUILD": 'py_test(name = "t", srcs = ["t.py"], shard_count = 2, args = ["-s"])', "t.py": preamble + source}
    )
    command = ("test", "t", "--sandbox_level=process", "--jobs=2")
    assert ws.run(*command).err.count("found different cases") == reruns
    again = ws.run(*command, "--test_output=all")
    assert again.verdicts == {"//:t": "cached PASSED"} and set(again.seen) == set("0123")


def test_shards_that_select_for_themselves_are_held_to_account(ws):
    source = """
        import os, unittest
        open(os.environ["TEST_SHARD_STATUS_FILE"], "w").close()
        class T(unittest.TestCase):
            def test_0(self): pass
            def test_1(self): pass
            def test_2(self): pass
        unittest.TextTestRunner().run(unittest.TestSuite({}))
    """
    ws.write(
        {
            "BUILD": '[py_test(name = n, srcs = [n + ".py"], shard_count = 2) for n in ["some", "none"]]',
            "some.py": source.format('[T("test_" + os.environ["TEST_SHARD_INDEX"])]'),
            "none.py": source.format(""),
        }
    )
    result = ws.run("test", "//...", code=3)
    assert result.verdicts == {"//:some": "PASSED", "//:none": "FAILED"}
    assert "Defined but not run in //:some: some.py::T::test_2\n" in result.out
    assert "Failed 1 test: none of its shards found a case" in result.out


def test_a_folder_does_not_hide_a_standard_module_from_pytest(ws):
    ws.write(
        {
            "wave/BUILD": 'py_test(name = "t", srcs = ["t.py", "conftest.py"], deps = ["//sched"])',
            "wave/conftest.py": "",
            "wave/t.py": "import sched, wave\ndef test_it(): assert wave.open and sched.scheduler",
            "sched/BUILD": 'py_library(name = "sched", srcs = ["x.py"], visibility = ["//visibility:public"])',
            "sched/x.py": "",
        }
    )
    assert "1 passing" in ws.run("test", "//wave:t").out


def test_aspect_rules_collect_what_they_do_there(ws):
    cases = "import unittest\nclass T(unittest.TestCase):\n  def test_it(self): print('\\nSEEN', __file__[-8:])"
    ws.write(
        {
            "a/BUILD": """
                load("@aspect_rules_py//py:defs.bzl", "py_pytest_test", "py_test", "py_unittest_test")
                DATA = ["x_test.py", "//b:y_test.py"]
                py_pytest_test(name = "files", srcs = ["cases.py"], data = DATA, pytest_args = ["-s"], chdir = "b")
                py_unittest_test(name = "unit", srcs = select({"//conditions:default": ["cases.py"]}), data = DATA)
                py_test(name = "folders", srcs = ["cases.py"], data = DATA, pytest_main = True, args = ["-s"])
            """,
            "b/BUILD": 'exports_files(["y_test.py"])',
            **dict.fromkeys(["a/cases.py", "a/x_test.py", "b/y_test.py"], cases),
        }
    )
    for name, expected in ("files", "cases.py"), ("unit", "cases.py"), ("folders", "_test.py"):
        result = ws.run("test", f"//a:{name}", "--test_output=all")
        assert result.seen == [expected]
        assert ("Defined but not run" in result.out) == (name == "folders")


def test_bytecode_that_goes_by_size_and_time_is_never_stale(ws, tmp_path):
    ws.write({"BUILD": 'py_binary(name = "b", srcs = ["b.py", "lib.py"])', "b.py": "import lib"})
    for word in "old", "new":
        ws.write({"lib.py": f"print('SEEN {word}')"})
        assert ws.run("run", "b", env={"PYTHONPYCACHEPREFIX": str(tmp_path / "prefix")}).seen == [word]
