"""Tests can be named as pytest's users name them: by file, by folder and by node id."""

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
        "-tests/test_a.py::test_a": "write --test_arg=--deselect=tests/test_a.py::test_a",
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
