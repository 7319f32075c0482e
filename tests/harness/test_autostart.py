"""Files that define tests and never start them, and scripts that only look like such files."""

import textwrap

import pytest

BAD_CASE = """
    import unittest
    class T(unittest.TestCase):
        def test_it(self): self.fail()
"""
FUNCTION = "def test_it(): assert False"
GUARD = "if __name__ == '__main__':\n  print('nothing to start')"


@pytest.mark.parametrize(
    ("source", "framework"),
    [
        ([BAD_CASE], "unittest"),
        ([BAD_CASE, "import sys; sys.exit(0)"], "unittest"),
        (["from a.lib import T"], "unittest"),
        (["from a import lib", "class U(lib.T): pass"], "unittest"),
        (["import unittest", "class TestMixin:\n  def test_it(self): self.fail()",
          "class T(TestMixin, unittest.TestCase): pass"], "unittest"),
        ([FUNCTION, "def main(): test_it()", GUARD], "pytest"),
        (["class TestIt:\n  def test_it(self): assert False", GUARD], "pytest"),
        (["for name in ['test_it']: globals()[name] = lambda: 1 / 0"], "pytest"),
    ],
)  # fmt: skip
def test_tests_are_started_and_the_top_level_runs_once(py_test, source, framework):
    py_test.write("a/lib.py", BAD_CASE, FUNCTION)
    run = py_test.run("open('ran', 'x').close()", *source)
    assert (run.status, run.case_report.framework, run.case_report.auto_started) == (1, framework, True)
    assert [(case.name.rpartition(".")[2], case.status) for case in run.case_report.cases] == [("test_it", "failed")]
    assert f"minibuild: a/t.py defines tests but does not start them; running them with {framework}\n" in run.log


@pytest.mark.parametrize(
    "rest",
    [
        "assert test_value(1) == 1",
        "def main(): test_value(1)\nif __name__ == '__main__': main()",
        "def run(test): test(1)\nrun(test_value)",
        "for test in [test_value]: test()",
        "for name, test in list(globals().items()):\n  if name.startswith('test_'): test()",
        "del test_value\nfrom unittest import *\nclass TestServer: pass",
    ],
)
def test_a_script_stays_a_script(py_test, rest):
    run = py_test.run("def test_value(value=0): return value", rest)
    assert run.passed and not run.log
    assert (run.case_report.framework, run.case_report.matched, run.case_report.auto_started) == (None, None, False)
    assert not (run.folder / "test.xml").exists()


@pytest.mark.parametrize(
    "source",
    [
        FUNCTION,
        "def register(): pass\n" + FUNCTION + "\nregister()",
        "class Base: pass\nclass TestIt(Base):\n  def test_it(self): assert False",
        "class TestOuter:\n  class TestInner:\n    def test_it(self): assert False",
        "from json.tool import main as other\nmain = list\nVALUE = main()\n" + FUNCTION,
        "class Cases:\n  __test__ = True\n  def test_it(self): assert False",
        "import pytest\n" + textwrap.dedent(BAD_CASE),
    ],
)
def test_pytest_imports_its_own_kind_of_file_without_a_word(py_test, source):
    run = py_test.run("assert __name__ == 'a.t'; open('ran', 'x').close()", source)
    assert (run.status, run.case_report.framework, run.case_report.auto_started) == (1, "pytest", False)
    assert [case.name.rpartition(".")[2] for case in run.case_report.cases] == ["test_it"]
    assert "does not start them" not in run.log


@pytest.mark.parametrize("source", [BAD_CASE, "from a.lib import *"])
def test_a_conftest_is_read_before_the_file(py_test, source):
    py_test.write("conftest.py", "import os; os.environ['READY'] = ''")
    py_test.write("a/lib.py", BAD_CASE)
    run = py_test.run("import os; READY = os.environ['READY']", source)
    assert (run.case_report.framework, list(run.statuses.values())) == ("pytest", ["failed"])


@pytest.mark.parametrize("config", ["", "python_functions = check_*", "addopts = --doctest-modules"])
@pytest.mark.parametrize("script", ["assert sys.argv[1] == '--own'", "def check_it(n): pass\ncheck_it(1)\nsys.exit()"])
def test_a_script_in_a_pytest_project_stays_a_script(py_test, config, script):
    py_test.write("pytest.ini", "[pytest]", config)
    py_test.write("conftest.py", "")
    run = py_test.run("import sys; print('RAN', __name__)", script, args=["--own"])
    assert run.passed and run.printed("RAN") == ["__main__"] and not run.case_report.cases


def test_the_targets_arguments_can_ask_for_doctests(py_test):
    assert list(py_test.run("'>>> 1\\n2'", args=["--doctest-modules"]).statuses.values()) == ["failed"]


def test_calling_a_helper_does_not_make_a_script(py_test):
    run = py_test.run("def test_data(): pass", "DATA = test_data()", FUNCTION)
    assert run.statuses["test_it"] == "failed"


@pytest.mark.parametrize("ending", ["", GUARD])
def test_pytest_is_configured_from_the_runfiles_only(py_test, ending):
    py_test.write("../pytest.ini", "[pytest]\naddopts = --no-such-flag")
    py_test.write("../conftest.py", "raise SystemExit(9)")
    py_test.write("conftest.py", "import pytest\n@pytest.fixture\ndef answer(): return 42")
    run = py_test.run("def test_it(answer, cache): assert answer == 42", ending)
    assert run.passed and run.statuses == {"test_it": "passed"}


def test_pytest_reads_a_declared_config_and_explains_assertions(py_test):
    py_test.write("pytest.ini", "[pytest]\npython_functions = test check")
    run = py_test.run("def test_it(): pass\ndef check_it(): assert len('ab') == 3")
    assert run.statuses == {"test_it": "passed", "check_it": "failed"}
    assert "assert 2 == 3" in run.case_report.cases[1].message


def test_absltest_cases_get_their_flags(py_test):
    source = """
        from absl import flags
        from absl.testing import absltest
        SIZE = flags.DEFINE_integer("size", 0, "")
        class T(absltest.TestCase):
            def test_it(self): self.assertEqual(SIZE.value, 3)
    """
    run = py_test.run(source, args=["--size=3"])
    assert run.passed and (run.case_report.framework, run.statuses) == ("absltest", {"T.test_it": "passed"})


def test_without_a_report_tests_are_only_started(py_test):
    run = py_test.run(BAD_CASE, report=False, TESTBRIDGE_TEST_ONLY="nothing")
    assert run.status == 1 and not list(run.folder.iterdir())


@pytest.mark.parametrize(("chosen", "started_again"), [([], False), (["T.test_a"], True)])
def test_cases_that_copies_of_the_file_ran_are_not_started_again(py_test, chosen, started_again):
    run = py_test.run(f"""
        import subprocess, sys
        from absl.testing import absltest, parameterized
        class T(parameterized.TestCase):
            def test_a(self): pass
            @parameterized.parameters(1, 2)
            def test_b(self, number): pass
        if sys.argv[1:2] == ["child"]:
            absltest.main(argv=[sys.argv[0], *{chosen}])
        subprocess.run([sys.executable, sys.argv[0], "child"], check=True)
    """)
    assert run.passed and (run.case_report.auto_started, len(run.case_report.cases)) == (started_again, 3)
