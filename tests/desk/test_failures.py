"""A failure, a timeout and a failed import explain themselves on the terminal."""

import re
import shlex
import sys
from xml.etree import ElementTree

import pytest

BUILD = 'py_test(name = "t", srcs = ["t.py", "helper.py"])'
HELPER = "def explode():\n    raise OSError('no rig')\n"
WITH_OUR_PACKAGES = {"VIRTUAL_ENV": sys.prefix}


def explanation(result):
    """The indented lines of standard error, without the end of the log."""
    return re.findall(r"^  (?!\|)(.*)", result.err, re.M)


def write_test(ws, source):
    return ws.write({"a/BUILD": BUILD, "a/helper.py": HELPER, "a/t.py": source})


def test_each_failed_case_of_unittest_shows_its_place(ws):
    source = """
        import unittest
        from a import helper
        class T(unittest.TestCase):
            def test_deep(self):
                helper.explode()
            def test_parts(self):
                for n in (1, 2):
                    with self.subTest(n=n):
                        self.fail("first\\nsecond")
        class U(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                raise KeyError(
                    1)
            def test_it(self):
                pass
        unittest.main()
    """
    assert explanation(write_test(ws, source).run("test", ":t", code=3, cwd="a")) == [
        "failed t.py::T::test_deep",
        "  t.py:5: helper.explode()",
        "  helper.py:2: raise OSError('no rig')",
        "  OSError: no rig",
        "failed t.py::T::test_parts",
        '  t.py:9: self.fail("first\\nsecond")',
        "  (n=1) AssertionError: first",
        "  second",
        "  and 1 more in this case",
        "failed t.py::U",
        "  t.py:13: raise KeyError( 1)",
        "  KeyError: 1",
    ]


def test_two_hundred_failures_take_a_line_each_and_are_not_repeated(ws):
    source = """
        import pytest
        @pytest.mark.parametrize("n", range(200))
        def test_it(n):
            assert n < 0
    """
    result = write_test(ws, source).run("test", "//a:t", "--flaky_test_attempts=2", code=3)
    assert explanation(result) == [
        "failed a/t.py::test_it[0]",
        "  a/t.py:4: assert n < 0",
        "  AssertionError: assert 0 < 0",
        *(f"failed a/t.py::test_it[{n}] - a/t.py:4: AssertionError: assert {n} < 0" for n in range(1, 200)),
        "200 cases failed as above",
    ]


SOURCES = {
    "pytest": """
        import pytest
        @pytest.mark.parametrize("word", ["fine", "it's a/b.c"])
        def test_it(word):
            assert word == "fine"
    """,
    "absltest": """
        from absl.testing import absltest, parameterized
        class T(parameterized.TestCase):
            @parameterized.parameters(1.5, 2.5)
            def test_it(self, number):
                self.assertEqual(number, 1.5)
        if __name__ == "__main__":
            absltest.main()
    """,
}


@pytest.mark.parametrize("framework, has_build_files", [("pytest", True), ("pytest", False), ("absltest", True)])
def test_the_name_of_a_failed_case_can_be_pasted_back(ws, framework, has_build_files):
    ws.write({"a/t_test.py": SOURCES[framework], "b/keep": "", "pyproject.toml": ""})
    if has_build_files:
        ws.write({"a/BUILD": 'py_test(name = "t_test", srcs = ["t_test.py"])'})
    else:
        (ws.root / "WORKSPACE").unlink()
    options = {"code": 3, "cwd": "b", "env": WITH_OUR_PACKAGES if framework == "absltest" else None}
    _, node_id = shlex.split(explanation(ws.run("test", "//...", **options))[0])
    assert node_id.startswith("../a/t_test.py::")
    assert "1 failing out of 1 test cases" in ws.run("test", node_id, **options).out


# It holds the GIL, and sleeps on after a signal.
IN_C = "list(map(__import__('ctypes').PyDLL(None).sleep, [600] * 9))"
STUCK = {
    "unittest": f"""
        import unittest
        class T(unittest.TestCase):
            def test_stuck(self):
                print("SEEN call")
                {IN_C}
        unittest.main()
    """,
    "in_c": f"""
        import pytest
        @pytest.fixture
        def rig():
            print("SEEN setup")
        def test_earlier():
            print("SEEN earlier")
            assert 1 == 2
        def test_stuck(rig):
            print("SEEN call")
            {IN_C}
    """,
    "in_python": """
        import logging, os, signal, time
        def test_stuck():
            signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
            logging.warning("\\nSEEN record")
            time.sleep(600)
    """,
}


@pytest.mark.parametrize("tags", [[], ["no-fork", "no-sandbox"]], ids=["forked", "fresh"])
def test_a_timeout_keeps_the_output_and_shows_the_case_and_its_stack(ws, tags):
    ws.write({f"{name}_test.py": source for name, source in STUCK.items()})
    ws.write({"BUILD": f'[py_test(name = n + "_test", srcs = [n + "_test.py"], tags = {tags}) for n in {[*STUCK]}]'})
    flags = ("--test_timeout=8", "--test_output=errors", "--local_resources=cpu=3", "--jobs=3")
    result = ws.run("test", "//...", *flags, code=3, env={"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(ws.root)})
    assert list(result.verdicts.values()) == ["TIMEOUT"] * 3
    assert set(result.seen) == {"call", "record", "setup"}
    for name in "unittest", "in_c":
        assert "SEEN call\n" in (ws.root / f"minibuild-testlogs/{name}_test/test.log").read_text()
    for name, case, line in ("unittest", "T::", 5), ("in_c", "", 10), ("in_python", "", 5):
        stack = f"  its stack, with the innermost call last:\n    {name}_test.py:{line} in test_stuck: "
        assert f"  timed out in {name}_test.py::{case}test_stuck\n{stack}" in result.err
        assert f"::error file={name}_test.py,line={line}," in result.out
    assert "    in_c_test.py:7: assert 1 == 2\n" in result.err


def test_a_crash_shows_the_case_and_its_stack(ws):
    result = write_test(ws, "import os, pytest\ndef test_it():\n    os.abort()\n").run("test", "//a:t", code=3)
    assert explanation(result) == [
        "ended in a/t.py::test_it",
        "its stack, with the innermost call last:",
        "  a/t.py:3 in test_it: os.abort()",
    ]


def library(*srcs):
    return f'py_library(name = "l", srcs = {[*srcs]}, imports = ["."], visibility = ["//visibility:public"])'


def test_a_hint_says_what_hides_a_module_that_the_test_has(ws):
    imports = {
        "halves": "import acme.left, acme.right",
        "own": "import real.left, real.right",
        "unlisted": "from kit import tool",
        "circle": "import ring.first",
    }
    ws.write({f"t/{name}.py": source for name, source in imports.items()})
    ones = ("acme/left.py", "real/__init__.py", "real/left.py", "kit/part.py", "ring/first.py", "ring/second.py")
    twos = ("acme/right.py", "real/right.py")
    ws.write({**{f"one/{file}": "" for file in ones}, **{f"two/{file}": "" for file in twos}})
    ws.write(
        {
            "one/BUILD": library(*ones),
            "one/kit/__init__.py": "tool = 1",
            "one/ring/first.py": "from ring.second import x\ny = 1",
            "one/ring/second.py": "from ring.first import y\nx = 1",
            "two/BUILD": library(*twos),
            "t/BUILD": f"""
                py_library(name = "both", deps = ["//one:l", "//two:l"])
                [py_test(name = n, srcs = [n + ".py"], deps = [":both"]) for n in {[*imports]}]
            """,
        }
    )

    def hint(name):
        return explanation(ws.run("test", f"//t:{name}", code=3))

    assert hint("halves") == [
        "acme.right cannot be imported: an empty one/acme/__init__.py was invented, and it hides two/acme/right.py",
        "set legacy_create_init = False on //t:halves, or use --incompatible_default_to_explicit_init_py",
    ]
    ws.run("test", "//t:halves", "--incompatible_default_to_explicit_init_py")
    assert (
        hint("own")[0] == "real.right cannot be imported: real is one/real/__init__.py, which hides two/real/right.py"
    )
    assert hint("unlisted")[0] == "//t:unlisted lacks one/kit/__init__.py, so an empty one was invented in its place"
    assert hint("circle") == []


def test_a_hint_says_when_an_invented_file_hides_an_installed_package(ws):
    ws.write({"absl/BUILD": 'py_test(name = "t", srcs = ["t.py"])', "absl/t.py": "import absl.flags"})
    cause = explanation(ws.run("test", "//absl:t", code=3, env=WITH_OUR_PACKAGES))[0]
    assert re.fullmatch(r"absl.flags .* an empty absl/__init__.py was invented, and it hides /.*/absl/flags", cause)


def test_reasons_are_the_text_of_their_elements_too(ws):
    source = """
        import unittest
        class T(unittest.TestCase):
            @unittest.skip("needs <paper>")
            def test_it(self):
                pass
        unittest.main()
    """
    write_test(ws, source).write({"BUILD": 'sh_test(name = "mute", srcs = ["s.sh"])', "s.sh": "#!/bin/sh\nexit 7"})
    ws.run("test", "//...", "--junit_xml=all.xml", code=3)

    def texts(*files):
        elements = (element for file in files for element in ElementTree.parse(ws.root / file).iter())
        return [element.text for element in elements if element.tag in ("error", "skipped")]

    own = texts("minibuild-testlogs/mute/test.xml", "minibuild-testlogs/a/t/test.xml")
    assert texts("all.xml") == own == ["it exited with status 7", "needs <paper>"]
