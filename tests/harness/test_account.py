"""Exit status 0 is a pass only if the tests that are defined were run, or are named."""

import pytest

GOOD = """
    import os, sys, unittest
    class Good(unittest.TestCase):
        def test_good(self): pass
"""
BAD = """
    class Bad(unittest.TestCase):
        def test_bad(self): self.fail()
"""
MAIN = "if __name__ == '__main__':\n  unittest.main()"


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        (["import a.leaves", GOOD, MAIN], "a/t.py exited at line 1, before it defined Good::test_good"),
        ([GOOD, MAIN, BAD], "a/t.py exited at line 7, before it defined Bad::test_bad"),
        (["import os; os._exit(0)", GOOD, MAIN], "the process ended before it came to its tests"),
        (["import os", "def test_it(): pass", "os._exit(0)"], "the process ended before it came to its tests"),
        (["import atexit, os; atexit.register(os._exit, 0)", "1 / 0"], "its main file ended with ZeroDivisionError"),
        (["import atexit, os; atexit.register(os._exit, 0)", "exit(1)"], "its main file ended with SystemExit"),
        (["raise SystemExit(256)"], "its main file ended with SystemExit"),
        (["def test_it(): 1 / 0", "try: test_it()\nexcept Exception: pass"], "its only case failed"),
        (["async def test_it(): pass", "test_it()"], "its only case failed"),
        ([GOOD, "def test_beside(tmp_path): assert False", MAIN], "1 of 2 cases failed"),
        (["def hidden(): yield", "def test_it(): return hidden()"], "its only case failed"),
        (["async def test_a(): pass", "def test_b(): pass", "test_a(); test_b()"], "its only case failed"),
        (
            ["import pytest", "@pytest.mark.parametrize('n', [1, 0])\ndef test(n): 1 / n", "test(1)"],
            "1 of 2 cases failed",
        ),
        (["import unittest", "def test_a(): raise unittest.SkipTest", "test_a()"], "its main file ended with SkipTest"),
        (["'>>> 1\\n2'", "import doctest; doctest.testmod()"], "doctest.testmod found failures"),
    ],
)
def test_no_pass(py_test, parts, problem):
    py_test.write("a/leaves.py", "raise SystemExit")
    assert py_test.run(*parts).case_report.problem == problem


@pytest.mark.parametrize(
    ("parts", "named"),
    [
        ([GOOD, MAIN], []),
        ([GOOD, BAD, "unittest.main(defaultTest='Good')"], ["Bad::test_bad"]),
        ([GOOD, BAD, "unittest.main(defaultTest='Good', exit=False); os._exit(0)"], ["Bad::test_bad"]),
        ([GOOD, "def test_data(n): return n", "DATA = test_data(1)", MAIN], []),
        (["def test_a(): pass", "def test_b(): 1 / 0", "test_a()\nif not 1: test_b()"], ["test_b"]),
        (["def test_a(n): pass", "test_a(1); import os; os._exit(0)"], []),
        ([GOOD, "def test_data(n): pass", MAIN], ["test_data"]),
        (["def test_model(model): pass", "def main(): pass", "main()"], ["test_model"]),
        (["def test_ids(): yield 1", "assert next(test_ids())"], ["test_ids"]),
        (["def test_a(n): pass", "import threading; t = threading.Thread(target=test_a, args=[1])",
          "t.start(); t.join()"], []),
        (["ALL = []", "@ALL.append\ndef test_a(n): pass", "if __name__ == '__main__': ALL[0](1)"], []),
        ([GOOD, "import pytest", "def load_tests(*_): pass"], ["load_tests"]),
        (["def test_a(): pass", "class TestB:\n  def __init__(self): pass\n  def test_b(self): pass"],
         ["TestB::test_b"]),
        (["def test_a(): pass", "def test_b(): 1 / 0", "import pytest",
          "if __name__ == '__main__': pytest.main([__file__ + '::test_a'])"], ["test_b"]),
        ([GOOD, "if __name__ == '__main__': os.execv('/bin/true', ['true'])"], ["Good::test_good"]),
    ],
)  # fmt: skip
def test_what_was_left_out_on_purpose_is_named(py_test, parts, named):
    run = py_test.run(*parts)
    assert run.passed and run.case_report.left_out == tuple(f"a/t.py::{name}" for name in named)


@pytest.mark.parametrize(
    ("parts", "args", "reason"),
    [
        (["import pytest; pytest.importorskip('absent', reason='optional')", GOOD], [], "optional"),
        (["import pytest; pytest.importorskip('absent', reason='optional')", GOOD, MAIN], [], "optional"),
        (["import unittest; raise unittest.SkipTest('elsewhere')", GOOD, MAIN], [], "elsewhere"),
        (["def test_it(): pass"], ["-m", "slow"], "pytest deselects every case"),
        (["def test_it(): pass"], ["--ignore=a"], "conftest.py or pytest's configuration ignores its file"),
        ([GOOD, MAIN], ["-k", "other"], "-k deselects every case"),
    ],
)
def test_a_skipped_file_says_why(py_test, parts, args, reason):
    run = py_test.run(*parts, args=args)
    assert run.passed and (run.case_report.skipped, run.case_report.left_out) == (reason, ())
