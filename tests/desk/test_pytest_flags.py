"""pytest's flags work under every runner, or the error says what to do instead."""

import pytest

MARKED = """
    import pytest

    @pytest.mark.slow(level=2)
    def test_slow():
        print("\\nSEEN slow")

    @pytest.mark.parametrize("text", ["a b::c", "d"])
    def test_quick(text):
        print("\\nSEEN quick", text)
"""
UNIT = """
    import sys, unittest
    assert sys.argv[1:] == []
    class Unit(unittest.TestCase):
        def test_one(self):
            print("\\nSEEN one")
        def test_two(self):
            print("\\nSEEN two")
    unittest.main()
"""
FAILING = """
    import unittest
    class Failing(unittest.TestCase):
        def test_a(self): self.fail()
        def test_b(self): self.fail()
        def test_c(self): self.fail()
"""


@pytest.fixture
def mixed(ws):
    build = """
        py_test(name = "marked", srcs = ["marked.py"])
        py_test(name = "unit", srcs = ["unit.py"], shard_count = 2)
        sh_test(name = "shell", srcs = ["shell.sh"])
    """
    script = '#!/bin/sh\necho SEEN shell "$@"\n'
    return ws.write({"p/BUILD": build, "p/marked.py": MARKED, "p/unit.py": UNIT, "p/shell.sh": script})


def seen(ws, *flags):
    return sorted(ws.run("test", "-s", *flags).seen)


def test_keywords_and_marks_select_under_every_runner(mixed):
    assert seen(mixed, "-m", "slow") == ["slow"]
    assert seen(mixed, "-mslow(level=2)") == ["slow"]
    assert seen(mixed, "-m", "not slow") == ["one", "quick a b::c", "quick d", "shell", "two"]
    assert seen(mixed, "-k", "(ONE or quick) and not [d]") == ["one", "quick a b::c"]
    assert seen(mixed, "-vk", "shell") == ["shell"]
    assert seen(mixed, "--test_keywords=Unit", "--test_filter=two") == ["two"]
    mixed.run("test", "-m", "slow", "--fail_on_skipped")


@pytest.mark.parametrize("flags", [["-m", "absent"], ["-kabsent"], ["-kone", "-mslow"], ["--co", "-kabsent"]])
def test_a_selection_that_matches_nothing_is_an_error_from_the_cache_too(mixed, flags):
    for _ in range(2):
        assert mixed.error("test", *flags, code=4).endswith("matches no case of any test")


def test_marks_count_under_unittest_too(ws):
    source = UNIT.replace("sys, unittest", "sys, unittest, pytest").replace(
        "def test_two", "@pytest.mark.slow(level=2)\n        def test_two"
    )
    ws.write({"BUILD": "py_test(name = 't', srcs = ['t.py'])", "t.py": source})
    assert seen(ws, "-m", "slow(level=2)") == ["two"]
    assert seen(ws, "-m", "not slow or slow(level=3)") == ["one"]


def test_an_expression_replaces_the_configurations_and_narrows_the_targets(ws):
    build = "py_test(name = 't', srcs = ['t.py'], data = ['pytest.ini'], args = ['-k', 'slow'])"
    ws.write({"BUILD": build, "t.py": MARKED, "pytest.ini": "[pytest]\naddopts = -m 'not slow'"})
    assert seen(ws, "-m", "slow", "-ktest") == ["slow"]
    assert seen(ws, "-m", "") == ["slow"]


def test_collected_cases_can_be_given_back(mixed):
    result = mixed.run("test", "--co", "-q", cwd="p")
    node_ids = ["marked.py::test_slow", "marked.py::test_quick[a b::c]", "marked.py::test_quick[d]"]
    node_ids += ["unit.py::Unit::test_one", "unit.py::Unit::test_two"]
    assert result.out.splitlines() == [*node_ids, "//p:shell"] == mixed.run("test", "--co", cwd="p").out.splitlines()
    assert sorted(mixed.run("test", "-s", *node_ids[1::2], cwd="p").seen) == ["one", "quick a b::c"]
    assert set(mixed.run("test").verdicts.values()) == {"PASSED"}


@pytest.mark.parametrize("start", ["\n    import pytest", ""])
def test_stopping_early(ws, start):
    build = "[py_test(name = n, srcs = ['t.py'], main = 't.py') for n in ['a', 'b', 'c']]"
    ws.write({"BUILD": build, "t.py": start + FAILING})
    for flag, failed in {"-x": 1, "--maxfail=2": 2, "--maxfail=4": 6}.items():
        assert f"and {failed} failing" in ws.run("test", flag, "-n", "1", code=3).out, flag


def test_only_pytest_gets_its_arguments(mixed):
    mixed.write({"p/marked.py": "import warnings\ndef test_it():\n    warnings.warn('old')"}).run("test")
    result = mixed.run("test", "-W", "error", "--tb=short", "-p", "no:cacheprovider", "-rA", "-l", code=3)
    assert result.verdicts == {"//p:marked": "FAILED", "//p:unit": "PASSED", "//p:shell": "cached PASSED"}
    assert "//p:shell, //p:unit ran without pytest, and so without -W error" in result.err


def test_reports(mixed):
    mixed.run("test")
    result = mixed.run("test", "-v", "--durations", "2", "--junitxml", "out.xml")
    assert "The slowest 2 cases:" in result.out and "Executed 0 out of 3" in result.out and "test_two" in result.out
    assert "test_two" in (mixed.root / "out.xml").read_text()
    assert mixed.run("test", "-q").verdicts == {}


def test_bazels_meanings_stay(mixed):
    assert mixed.run("test", "-k", "unit", "gone", cwd="p", code=1).verdicts == {"//p:unit": "PASSED"}
    assert mixed.run("build", "-s", "//p:unit").seen == []
    assert mixed.write({".bazelrc": "test -s"}).run("test", "-k-", "-k=1", "//p:shell").seen == []


@pytest.mark.parametrize(
    "flags, code, expected",
    [
        (["-k", "one"], 1, "write --test_keywords=one, or use --test_filter"),
        (["--cov=p"], 2, "`minibuild coverage` measures without it"),
        (["--runslow"], 2, "write --pytest_arg=--runslow"),
        (["-m"], 2, "-m needs a value"),
        (["-m", "a b"], 2, "-m takes names joined by and, or, not and parentheses, not 'a b'"),
        (["-k", "a or"], 1, "--test_keywords='a or'"),
        (["-kf(a=1)"], 2, "-k takes names"),
        (["-n", "many"], 2, "-n takes a number"),
        (["--lf=1"], 2, "--lf takes no value"),
        (["-p/..."], 2, "there is no flag -p/..."),
        (["-mslow", "--notest_harness"], 2, "--test_marks does not work with --notest_harness"),
    ],
)
def test_mistakes(mixed, flags, code, expected):
    assert expected in mixed.run("test", *flags, code=code).err


def test_without_build_files_one_word_after_k_is_pytests(ws):
    (ws.root / "WORKSPACE").unlink()
    ws.write({"pytest.ini": "", "one/test_a.py": "def test_a(): pass", "test_b.py": "def test_b(): assert False"})
    assert "2 tests: 1 test passes and 1 has no matching case." in ws.run("test", "-k", "test_a").out
    assert ws.run("test", "-k", "//...", code=3).verdicts == {"//one:test_a": "PASSED", "//:test_b": "FAILED"}


def test_a_breakpoint_without_a_terminal_names_the_flag(ws):
    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py"])', "t.py": "def test_it():\n    breakpoint()"})
    assert "run it with --debug to stop there" in ws.run("test", ":t", code=3).text
