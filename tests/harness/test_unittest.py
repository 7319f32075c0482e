"""unittest and absltest under the harness."""

import pytest

CASES = """
    import os, subprocess, sys, unittest
    class A(unittest.TestCase):
        def test_one(self): print("\\nRAN A.one")
        def test_two(self): print("\\nRAN A.two")
    class B(unittest.TestCase):
        def test_one(self): print("\\nRAN B.one")
    def load(): return unittest.defaultTestLoader.loadTestsFromModule(sys.modules[__name__])
"""
ALL = ["A.one", "A.two", "B.one"]


def ran(*runs):
    return sorted(name for run in runs for name in run.printed("RAN"))


@pytest.mark.parametrize(
    "start",
    [
        "unittest.main()",
        "unittest.main(argv=['test'], testRunner=unittest.TextTestRunner(verbosity=2))",
        "unittest.TextTestRunner().run(load())",
        "load().run(unittest.TestResult())",
        "for case in {(A, 'test_one'), (A, 'test_two'), (B, 'test_one')}: case[0](case[1]).run()",
        "",
    ],
)
def test_each_case_runs_in_one_shard(py_test, start):
    runs = py_test.shards(4, CASES, start)
    assert ran(*runs) == ALL
    assert sum(len(run.xml_cases) for run in runs) == 3


def test_order_and_duplicates_do_not_matter(py_test):
    source = """
        import unittest
        class T(unittest.TestCase):
            def __init__(self, word):
                super().__init__("test_" + word[0])
                self.word = word
            def test_a(self): print("\\nRAN", self.word)
            test_b = test_c = test_a
        unittest.TextTestRunner().run(unittest.TestSuite(map(T, {c + n for c in "abc" for n in "123"})))
    """
    assert ran(*py_test.shards(3, source)) == [c + n for c in "abc" for n in "123"]


def test_a_test_that_shards_itself_is_not_sharded_again(py_test):
    runs = py_test.shards(2, CASES, "open(os.environ['TEST_SHARD_STATUS_FILE'], 'w').close(); unittest.main()")
    assert [ran(run) for run in runs] == [ALL, ALL]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("test_one", ["A.one", "B.one"]),
        ("A.test_one", ["A.one"]),
        ("a/t.py::B::test_one", ["B.one"]),
        ("__main__.B", ["B.one"]),
        ("A.*", ["A.one", "A.two"]),
        ("test_t?o", ["A.two"]),
        ("two B.", ["A.two", "B.one"]),
        ("two|B.,(", ["A.two", "B.one"]),
        ("nothing", []),
    ],
)
def test_filter(py_test, pattern, expected):
    run = py_test.run(CASES, "unittest.main()", TESTBRIDGE_TEST_ONLY=pattern)
    assert run.passed
    assert (ran(run), run.case_report.matched) == (expected, len(expected))


def test_every_kind_of_outcome(py_test):
    run = py_test.run(r"""
        import unittest
        def tearDownModule(): raise OSError("module")
        class T(unittest.TestCase):
            def test_pass(self): pass
            def test_fail(self): self.fail("\x00\x1b \ud800 \uffff ]]> <b> \"&")
            def test_skip(self): self.skipTest("why")
            def test_sub(self):
                for n in range(3):
                    with self.subTest(n=n): self.assertEqual(n, 0)
            @unittest.expectedFailure
            def test_expected(self): self.fail()
            @unittest.expectedFailure
            def test_unexpected(self): pass
        class U(unittest.TestCase):
            @classmethod
            def setUpClass(cls): raise KeyError("class")
            def test_never(self): pass
        unittest.main(exit=False)
    """)
    assert (run.status, run.case_report.problem) == (0, "5 of 8 cases failed")
    assert run.statuses == {
        "T.test_pass": "passed",
        "T.test_fail": "failed",
        "T.test_skip": "skipped",
        "T.test_sub": "failed",
        "T.test_expected": "passed",
        "T.test_unexpected": "failed",
        "U.setUpClass": "failed",
        "tearDownModule": "failed",
    }
    sub = next(case for case in run.case_report.cases if case.name == "a.t.T.test_sub")
    assert (sub.message, sub.file, sub.line) == ("(n=1) AssertionError: 1 != 0", "a/t.py", 10)
    failures = {case.get("name"): len(case.findall("failure")) for case in run.xml_cases}
    assert (len(failures), failures["test_sub"], failures["test_fail"]) == (8, 2, 1)


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("def test_x(self): os._exit(0)", "the process ended during a.t.C.test_x"),
        ("def test_x(self): sys.exit(0)", "1 of 4 cases failed"),
        ("def test_x(self): self._outcome.result.stop()", "the run was stopped before its end"),
        ("test_x = setUpClass = classmethod(lambda cls: sys.exit(0))", "the run was cut short by SystemExit"),
    ],
)
def test_a_run_that_is_cut_short_fails(py_test, body, problem):
    run = py_test.run(CASES, f"class C(unittest.TestCase):\n  {body}", "unittest.main(exit=False)")
    assert (run.status, run.case_report.problem) == (0, problem)


def test_leaving_abruptly_after_the_run_passes(py_test):
    run = py_test.run(CASES, "unittest.main(exit=False); os._exit(0)")
    assert run.passed and len(run.xml_cases) == 3


@pytest.mark.parametrize(
    "source",
    [
        "unittest.main(exit=False)",
        "unittest.TextTestRunner().run(unittest.TestSuite())",
        "def test_it(): assert False\nunittest.main()",
        "unittest.main()\nclass T(unittest.TestCase):\n  def test_it(self): self.fail()",
        "class T(unittest.TestCase):\n  def test_it(self): self.fail()\n  unittest.main()",
    ],
)
def test_a_runner_that_finds_no_cases_fails(py_test, source):
    run = py_test.run("import unittest", source)
    assert run.case_report.problem in (
        "unittest found no cases",
        "a/t.py exited at line 2, before it defined T::test_it",
    )


@pytest.mark.parametrize("start", ["unittest.main()", "import pytest"])
def test_an_async_or_generator_case_fails_unless_its_class_drives_it(py_test, start):
    source = """
        import asyncio, unittest
        class Plain(unittest.TestCase):
            async def test_it(self): pass
        class Isolated(Plain, unittest.IsolatedAsyncioTestCase): pass
        class Own(Plain):
            def _callTestMethod(self, method): asyncio.run(method())
        class Hidden(unittest.TestCase):
            def test_it(self): return Plain.test_it(self)
        class Generator(unittest.TestCase):
            def test_it(self): yield
    """
    run = py_test.run(source, start)
    assert not run.passed
    assert {name for name, status in run.statuses.items() if status == "passed"} == {"Isolated.test_it", "Own.test_it"}
    assert len(run.statuses) == 5


def test_nested_runs_and_children_are_left_alone(py_test):
    py_test.write(
        "a/child.py",
        """
        from absl.testing import absltest
        class Child(absltest.TestCase):
            def test_outer_fails(self): self.fail()
        absltest.main()
        """,
    )
    source = """
        import os, subprocess, sys, unittest
        class Outer(unittest.TestCase):
            class Inner(unittest.TestCase):
                def test_a(self): self.fail()
                test_b = test_a
            def failures(self):
                return len(unittest.defaultTestLoader.loadTestsFromTestCase(self.Inner)(unittest.TestResult()).failures)
            def test_outer(self):
                self.assertNotIn("MINIBUILD_TEST_REPORT", os.environ)
                self.assertEqual(self.failures(), 2)
                self.assertEqual(subprocess.call([sys.executable, "a/child.py"]), 1)
                if os.fork() == 0:
                    self.fail("in the child, which goes on to finish the run")
                self.assertNotEqual(os.wait()[1], 0)
        unittest.main()
    """
    run = py_test.run(source, TESTBRIDGE_TEST_ONLY="test_outer")
    assert run.passed and run.statuses == {"Outer.test_outer": "passed"}
    assert [case.get("name") for case in run.xml_cases] == ["test_outer"]


def test_mocks_do_not_reach_the_report(py_test):
    run = py_test.run("""
        import unittest
        from unittest import mock
        class T(unittest.TestCase):
            def test_a(self):
                for name in "os.open", "os.write", "os.getpid":
                    mock.patch(name, side_effect=OSError).start()
            def test_b(self): mock.patch.stopall()
        unittest.main()
    """)
    assert run.passed and len(run.case_report.cases) == 2


def test_the_tests_own_xml_is_kept(py_test):
    xml = "<testsuite><testcase name='own'><failure message='no'/></testcase></testsuite>"
    run = py_test.run(CASES, f"unittest.main(exit=False); open(os.environ['XML_OUTPUT_FILE'], 'w').write({xml!r})")
    assert (run.folder / "test.xml").read_text() == xml
    assert run.case_report.problem == "1 of 4 cases failed"


def test_absltest_selects_for_itself(py_test):
    runs = py_test.shards(2, CASES, "from absl.testing import absltest; absltest.main()", TESTBRIDGE_TEST_ONLY="one")
    assert ran(*runs) == ["A.one", "B.one"]
    assert [(run.case_report.framework, run.case_report.matched, len(run.xml_cases)) for run in runs] == [
        ("absltest", 1, 1)
    ] * 2


def test_no_filter_hides_a_module_that_cannot_be_imported(py_test):
    py_test.write("a/t.py", "from util import strings")
    run = py_test.run(module="unittest", args=["a.t"], TESTBRIDGE_TEST_ONLY="other")
    assert run.status == 1 and run.case_report.problem
    assert run.case_report.missing_modules == ("util.strings", "util")


@pytest.mark.parametrize(
    ("statement", "first"),
    [
        ("from util import strings", "util.strings"),
        ("import util.strings", "util.strings"),
        ("from a import strings", "a.strings"),
        ("from a import lib", "a.sibling"),
        ("import importlib; importlib.import_module('a.gone')", "a.gone"),
        ("class C(unittest.TestCase):\n  def test_x(self): from util import strings\nunittest.main()", "util.strings"),
    ],
)
def test_a_failed_import_is_recorded(py_test, statement, first):
    py_test.write("a/lib.py", "from . import sibling")
    run = py_test.run("import unittest", statement)
    assert run.status == 1 and run.case_report.missing_modules[0] == first


def test_the_usual_path_imports_nothing_slow(py_test):
    run = py_test.run(CASES, "unittest.main(exit=False); print('\\nNEW', *sys.modules)")
    modules = run.printed("NEW")[0].split()
    assert not {"xml", "pytest", "_minibuild.harness.outline", "_minibuild.harness.tracebacks"} & set(modules)
