"""pytest under the harness."""

import pytest

MAIN = """
    if __name__ == "__main__":
        import pytest
        pytest.main(["-s", "-p", "no:cacheprovider", __file__, *__import__("sys").argv[1:]])
"""
TWO = """
    def test_one(): print("\\nRAN one")
    class TestB:
        def test_two(self): print("\\nRAN two")
"""


def ran(*runs):
    return sorted(name for run in runs for name in run.printed("RAN"))


def test_each_case_runs_in_one_shard_whatever_its_id(py_test):
    source = """
        import pytest
        WORDS = list({f"w{n}" for n in range(6)})
        class Box:
            def __init__(self, word): self.word = word
        @pytest.mark.parametrize("word", WORDS)
        def test_named(word): print("\\nRAN named", word)
        @pytest.mark.parametrize("word", WORDS, ids=lambda word: "same")
        def test_alike(word): print("\\nRAN alike", word)
        @pytest.mark.parametrize("pair", [(word, 1) for word in WORDS])
        def test_numbered(pair): print("\\nRAN numbered", pair[0])
        @pytest.mark.parametrize("box", [Box(word) for word in WORDS])
        def test_opaque(box): print("\\nRAN opaque", box.word)
    """
    runs = py_test.shards(3, source, MAIN)
    assert ran(*runs) == [f"{kind} w{n}" for kind in ("alike", "named", "numbered", "opaque") for n in range(6)]
    assert sorted(len(ran(run)) for run in runs) == [6, 6, 12]


def test_an_empty_shard_passes(py_test):
    py_test.write("a/t.py", TWO)
    runs = py_test.shards(2, module="pytest", args=["-s", "a/t.py"], TESTBRIDGE_TEST_ONLY="TestB::test_two")
    assert ran(*runs) == ["two"]
    assert [run.case_report.matched for run in runs] == [1, 1]


def test_a_filter_that_matches_nothing_passes(py_test):
    run = py_test.run(TWO, TESTBRIDGE_TEST_ONLY="nothing")
    assert run.passed and run.case_report.matched == 0


def test_a_wrapper_that_selects_is_not_overruled(py_test):
    py_test.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--num-shards', type=int)")
    arguments = ["--num-shards=2", "-k", "not two"]
    runs = py_test.shards(2, TWO, MAIN, args=arguments, TESTBRIDGE_TEST_ONLY="not two")
    assert [ran(run) for run in runs] == [["one"], ["one"]]


def test_xdist_is_observed_and_gives_way_to_shards(py_test):
    arguments = ["-p", "xdist.plugin", "-n", "1"]
    run = py_test.run(TWO, MAIN, args=arguments)
    assert run.passed and run.case_report.matched == len(run.xml_cases) == 2
    assert ran(*py_test.shards(2, args=arguments)) == ["one", "two"]


def test_every_kind_of_outcome(py_test):
    source = r"""
        import pytest, unittest
        @pytest.fixture
        def leaky():
            yield
            raise OSError("late")
        def test_pass(): pass
        def test_fail(): assert False, "\x00 ]]> <b>"
        def test_teardown(leaky): pass
        def test_skip(): pytest.skip("why")
        def test_exit(): raise SystemExit(0)
        def test_import(): from util import strings
        @pytest.mark.xfail
        def test_xfail(): assert False
        @pytest.mark.xfail(strict=True)
        def test_xpass(): pass
        def test_nested():
            class Inner(unittest.TestCase):
                def runTest(self): self.fail()
            assert Inner().run().failures
        class T(unittest.TestCase):
            def test_sub(self):
                with self.subTest(n=1): self.fail()
    """
    run = py_test.run(source, MAIN)
    assert (run.status, run.case_report.problem) == (0, "6 of 10 cases failed")
    assert {name: status for name, status in run.statuses.items() if status != "failed"} == {
        "test_pass": "passed",
        "test_skip": "skipped",
        "test_xfail": "skipped",
        "test_nested": "passed",
    }
    assert [(case.file, case.line) for case in run.case_report.cases[1:3]] == [("a/t.py", 8), ("a/t.py", 6)]
    assert len(run.xml_cases) == 10
    assert run.case_report.missing_modules[0] == "util.strings"


@pytest.mark.parametrize(
    ("source", "args", "problem"),
    [
        (TWO, ["--no-such-flag"], "pytest could not start: UsageError"),
        (TWO, ["missing.py"], "pytest ended with status 4"),
        ("", [], "pytest found no cases"),
        ("def test_x(): import os; os._exit(0)", [], "the process ended during a.t.test_x"),
        ("def test_x(): import pytest; pytest.exit('stop', returncode=0)", [], "the run was cut short by Exit: stop"),
    ],
)
def test_a_dropped_result_fails(py_test, source, args, problem):
    run = py_test.run(source, MAIN, args=args)
    assert (run.status, run.case_report.problem) == (0, problem)


@pytest.mark.parametrize("file", ["a/t.py", "a/conftest.py"])
def test_a_failed_import_in_collection_is_recorded(py_test, file):
    py_test.write("a/t.py", TWO)
    py_test.write(file, "from util import strings", TWO)
    run = py_test.run(TESTBRIDGE_TEST_ONLY="nothing")
    assert run.status != 0 and run.case_report.problem
    assert run.case_report.missing_modules[0] == "util.strings"
    if file == "a/t.py":
        assert run.case_report.cases[0][3:6] == ("ModuleNotFoundError: No module named 'util'", "a/t.py", 1)
