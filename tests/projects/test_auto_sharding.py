"""A file whose cases took long gets shards that nobody asked for, and these never fail it."""

import pytest

# The cases are only reported as slow.
SLOW = """
    import pytest

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(call):
        call.duration = 2.0 if call.when == "call" else 0.0
        yield
"""
CASES = """
    import pytest
    done = []

    @pytest.mark.parametrize("n", range(4))
    def test_it(n):
        done.append(n)
        assert {}
"""


@pytest.fixture
def slow(project):
    project.write(
        {"conftest.py": SLOW, "test_a.py": CASES.format(True), ".bazelrc": "test --local_resources=cpu=2 --jobs=2"}
    )
    return project


def shards(project):
    return len([*project.root.glob("minibuild-testlogs/test_a/**/test.log")])


@pytest.mark.only_at("namespaces")
def test_a_slow_file_is_sharded_when_it_next_has_to_run(slow):
    slow.write({"README": "one"}).run("test")
    assert slow.write({"README": "two"}).run("test").verdicts == {"//:test_a": "cached PASSED"}
    assert shards(slow) == 1
    assert "4 passing" in slow.write({"conftest.py": SLOW.replace("2.0", "2.1")}).run("test").out and shards(slow) == 2
    assert slow.write({"README": "three"}).run("test").verdicts == {"//:test_a": "cached PASSED"}
    slow.run("test", "test_a.py::test_it")
    assert shards(slow) == 1


def test_a_file_that_passes_only_whole_is_never_sharded_again(slow):
    slow.write({"test_a.py": CASES.format("len(done) == n + 1")}).run("test")
    result = slow.run("test", "--nocache_test_results")
    assert result.verdicts == {"//:test_a": "PASSED"} and "failed in shards and then passed whole" in result.err
    assert "failed in shards" not in slow.run("test", "--nocache_test_results").err and shards(slow) == 1


def test_a_failure_in_a_shard_still_fails_the_file(slow):
    slow.write({"test_a.py": CASES.format("str(n) != open('bad').read()"), "bad": ""}).run("test")
    result = slow.write({"bad": "2"}).run("test", code=3)
    assert "3 passing, 0 skipped and 1 failing" in result.out and shards(slow) == 1


def test_an_edit_that_makes_one_case_break_another_is_not_hidden_by_shards(slow):
    slow.run("test")
    assert slow.write({"test_a.py": CASES.format("len(done) <= 2")}).run("test", code=3).verdicts
