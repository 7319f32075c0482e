"""Tests can be named as pytest's users name them: by file, by folder and by node id."""

import re

import pytest

from tests.projects.conftest import PASSING
from tests.selecting.test_changed_since import git

CASES = """
    import pytest

    @pytest.mark.parametrize("n", ["1", "a::b.c"])
    def test_a(n):
        print("\\nSEEN a", n)

    def test_ab():
        print("\\nSEEN ab")

    class TestB:
        def test_c(self):
            print("\\nSEEN c")
"""
SPEAK = ("--test_output=all", "--test_arg=-s")


@pytest.fixture
def app(project):
    files = dict.fromkeys(("tests/deep/test_b.py", "extra/test_c.py", "extra/check.py"), PASSING)
    return project.write({**files, "pytest.ini": "[pytest]\ntestpaths = tests", "tests/test_a.py": CASES})


def test_files_and_folders(app):
    a, b = "//tests:test_a", "//tests/deep:test_b"
    for cwd, words, expected in [
        (".", [], {a, b}),
        (".", ["tests/"], {a, b}),
        (".", ["./tests/test_a.py"], {a}),
        (".", ["tests/test_a.py:3"], {a}),
        (".", [app.root / "tests/deep/test_b.py"], {b}),
        (".", ["--", "tests", "-tests/deep"], {a}),
        ("tests/deep", [], {b}),
        ("tests/deep", ["../test_a.py", "."], {a, b}),
        ("tests", [":test_a"], {a}),
        (".", ["."], {a, b, "//extra:test_c"}),
        (".", ["tests/test_a"], {a}),
        (".", ["extra"], {"//extra:test_c"}),
        (".", ["extra/check.py"], {"//extra:check"}),
    ]:
        assert app.run("test", *words, cwd=cwd).verdicts.keys() == expected, words


def test_a_label_that_a_run_has_printed_can_be_typed(app):
    for word in ("//extra:test_c", "extra:all", "//extra/..."):
        assert app.run("test", word).verdicts.keys() == {"//extra:test_c"}, word
    assert app.run("test", "//extra:check").verdicts.keys() == {"//extra:check"}


def test_last_failed_remembers_a_file_outside_testpaths(app):
    app.write({"extra/check.py": "assert False"}).run("test", "extra/check.py", code=3)
    assert app.write({"extra/check.py": PASSING}).run("test", "--last_failed").verdicts == {"//extra:check": "PASSED"}


def test_node_ids(app):
    assert app.run("test", "tests/test_a.py::test_a", *SPEAK).seen == ["a 1", "a a::b.c"]
    words = ("test_a.py::test_a[a::b.c]", "test_a.py::TestB")
    assert app.run("test", *words, *SPEAK, cwd="tests").seen == ["a a::b.c", "c"]
    assert len(app.run("test", "tests/test_a.py::test_ab", "tests/test_a.py", *SPEAK).seen) == 4
    assert app.error("test", "tests/test_a.py::test_", code=4) == "there is no case tests/test_a.py::test_"


def test_mistakes(app):
    git(app.write({".gitignore": "out", "out/test_d.py": "", "docs/page.md": ""}).root, "init")
    for word, expected in {
        "tests/test_aa.py": "there is no file tests/test_aa.py\n  did you mean 'test_a.py'?",
        "//tests:test_aa": "there is no target //tests:test_aa\n  did you mean 'test_a'?",
        "out/test_d.py": "out/test_d.py is no test: git ignores it",
        "docs/page.md": "docs/page.md is no test: pytest collects no such file",
        "docs": "pytest collects no file beneath //docs",
        "test": "there is no file or folder test\n  did you mean 'tests'?",
        "slow": "to choose cases by name, use --test_filter",
        "../home": "change to its folder to test it",
        "-tests/test_a.py::test_a": "write --deselect=tests/test_a.py::test_a",
    }.items():
        assert app.error("test", "--", word).endswith(expected), word


def test_with_build_files_a_source_names_the_tests_that_list_it(ws):
    build = """
        py_library(name = "cases", srcs = ["deep/test_a.py"])
        py_test(name = "one", srcs = ["test_b.py"], main = "test_b.py", deps = [":cases"])
        py_test(name = "two", srcs = ["test_b.py"], main = "test_b.py")
    """
    ws.write({"t/BUILD": build, "t/deep/test_a.py": "", "t/test_b.py": "", "t/other.py": ""})
    assert ws.run("test", "t/test_b.py").verdicts.keys() == {"//t:one", "//t:two"}
    assert ws.run("test", "t/deep/test_a.py").verdicts.keys() == {"//t:one"}
    assert ws.error("test", "t/other.py::test_a").startswith("no test has t/other.py among its sources")


UNITTEST = """
    import unittest
    class Math(unittest.TestCase):
        def test_add(self):
            print("\\nSEEN add")
        def test_add_more(self):
            print("\\nSEEN more")
"""


def test_a_case_goes_by_its_file_whatever_its_module_is_called(ws):
    ws.write(
        {
            "lib/BUILD": "py_library(name = 'cases', srcs = ['cases.py'], imports = ['.'])",
            ".bazelrc": "build --nocheck_visibility",
            "lib/cases.py": UNITTEST,
            "t/BUILD": "py_test(name = 't', srcs = ['t.py'], deps = ['//lib:cases'], shard_count = 3)",
            "t/t.py": "import unittest\nfrom cases import Math\nunittest.main()",
        }
    )
    for cwd, word in [
        (".", "lib/cases.py::Math::test_add"),
        (".", "t/t.py::Math::test_add"),
        ("t", "t.py::Math.test_add"),
        ("t", "lib/cases.py::Math::test_add"),
        ("lib", f"{ws.root}/t/t.py::Math::test_add"),
    ]:
        assert ws.run("test", word, "--test_output=all", cwd=cwd).seen == ["add"], word
    assert sorted(ws.run("test", "t/t.py::Math::setUpClass", "--test_output=all").seen) == ["add", "more"]
    assert ws.run("test", "lib/cases.py").verdicts.keys() == {"//t:t"}
    assert ws.run("test", "--", "t", "-lib/cases.py").verdicts.keys() == {"//t:t"}
    assert ws.error("test", "t/t.py::Math::test_", code=4) == "there is no case t/t.py::Math::test_"


def test_of_several_tests_with_one_file_those_run_that_a_wildcard_would(ws):
    build = """
        py_test(name = "here", srcs = ["t.py"], main = "t.py")
        py_test(name = "by_hand", srcs = ["t.py"], main = "t.py", tags = ["manual"])
        py_test(name = "never", srcs = ["t.py"], main = "t.py", target_compatible_with = ["@platforms//:incompatible"])
        py_test(name = "u", srcs = ["u.py"], tags = ["manual"])
    """
    ws.write({"BUILD": build, "t.py": PASSING, "u.py": PASSING})
    assert ws.run("test", "t.py", "u.py").verdicts == {"//:here": "PASSED", "//:never": "SKIPPED", "//:u": "PASSED"}


def test_a_skipped_file_excuses_only_its_own_node_ids(app):
    app.write({"tests/test_s.py": "import pytest\npytest.importorskip('absent')"})
    app.run("test", "tests/test_s.py::test_any")
    assert "no case tests/test_a.py::x" in app.error("test", "tests/test_s.py", "tests/test_a.py::x", code=4)


def test_a_node_id_finds_a_distant_test_and_a_generated_file(ws):
    build = """
        py_library(name = "cases", srcs = ["cases.py"])
        py_test(name = "near", srcs = ["near.py"], deps = [":cases"])
        py_library(name = "between", deps = [":cases"], visibility = ["//far:__pkg__"])
        genrule(name = "copy", srcs = ["cases.py"], outs = ["made.py"], cmd = "cp $< $@")
        py_test(name = "made", srcs = ["made.py"])
    """
    ws.write({"BUILD": build, "cases.py": UNITTEST, "near.py": PASSING, "far/t.py": "from cases import Math"})
    ws.write({"far/BUILD": "py_test(name = 't', srcs = ['t.py'], deps = ['//:between'])"})
    assert ws.run("test", "made.py::Math::test_add", "-s").seen == ["add"]
    assert ws.run("test", "cases.py").verdicts.keys() == {"//:near"}
    result = ws.run("test", "cases.py::Math::test_add", "-s")
    assert (result.seen, result.verdicts.keys()) == (["add"], {"//:near", "//far:t"})


def test_every_kind_of_failed_unittest_case_can_be_given_back(ws):
    source = '''
        """
        >>> 1
        2
        """
        import doctest, unittest
        def plain():
            """
            >>> 1
            2
            """
            assert False
        class Broken(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                raise ValueError
            def test_it(self): pass
        def load_tests(loader, tests, pattern):
            return unittest.TestSuite([tests, doctest.DocTestSuite(), unittest.FunctionTestCase(plain)])
        unittest.main()
    '''
    ws.write({"p/BUILD": "py_test(name = 't', srcs = ['t.py'])", "p/t.py": source})
    names = re.findall(r"^  failed (\S+)", ws.run("test", cwd="p", code=3).err, re.M)
    assert set(names) == {"t.py", "t.py::plain", "t.py::Broken"}
    assert "and 2 failing out of 2" in ws.run("test", "t.py::plain", cwd="p", code=3).out
    assert "and 1 failing out of 1" in ws.run("test", "t.py::Broken", cwd="p", code=3).out
