"""A project's targets are ordinary ones, so the other commands and flags work on them."""

import re

import pytest

from tests.desk.test_watch import watching
from tests.projects.conftest import PASSING, ran
from tests.selecting.test_changed_since import commit

FILES = {
    "pytest.ini": "[pytest]\npythonpath = src",
    ".gitignore": "minibuild-*\n_version.py\n*.log",
    "src/app/__init__.py": "def used():\n    return 1\n\ndef unused():\n    return 2\n",
    "src/app/_version.py": "",
    "tests/test_a.py": "import app\ndef test_it():\n    assert app.used() == 1",
    "tests/deep/test_b.py": PASSING,
}
A, B = "//tests:test_a", "//tests/deep:test_b"


@pytest.fixture
def app(project):
    return project.write(FILES)


def test_query(app):
    assert app.run("query", "kind(py_test, //tests:all)", "--output=label_kind").out == f"py_test rule {A}\n"
    assert app.run("query", "rdeps(//..., tests/test_a.py)").out.split() == [A, "//tests:test_a.py"]
    assert app.run("query", A, "--output=location").out.startswith(f"{app.root}/tests/test_a.py:1:1")


@pytest.mark.only_at("namespaces")
def test_coverage_counts_the_code_and_not_the_tests(app):
    for readme, expected in (("one", {"test_a", "test_b"}), ("two", set())):
        assert ran(app.write({"README": readme}).run("coverage")) == expected
        report = (app.root / "minibuild-testlogs/_coverage/coverage.lcov").read_text()
        assert re.findall("^DA:(.*)", report, re.M) == ["1,1", "2,1", "4,1", "5,0"]


@pytest.mark.only_at("namespaces")
def test_watch(app):
    with watching(app, "test") as watcher:
        assert ran(watcher.after()) == {"test_a", "test_b"}
        assert watcher.after({"src/app/__init__.py": ""}).verdicts == {A: "FAILED", B: "cached PASSED"}
        assert watcher.after({"tests/deep/test_c.py": PASSING}).verdicts["//tests/deep:test_c"] == "PASSED"
        settings = '[tool.minibuild.tests."tests/deep"]\ntags = ["manual"]'
        assert watcher.after({"pyproject.toml": settings}).verdicts == {A: "FAILED"}


def test_changed_since_goes_by_the_whole_snapshot(app):
    (app.root / "empty").mkdir()
    commit(app.root)
    assert app.write({"debug.log": ""}).run("test", "--changed_since=HEAD").verdicts == {}
    result = app.write({"tests/data": ""}).run("test", "--changed_since=HEAD")
    assert result.verdicts.keys() == {A, B} and "tests/data was added" in result.err


def test_partition_and_last_failed(app):
    app.write({"src/app/__init__.py": ""})
    parts = [app.run("test", f"--partition={number}/2", code=None).verdicts for number in (1, 2)]
    assert {A: "FAILED"} in parts and {B: "PASSED"} in parts
    assert app.write(FILES).run("test", "--last_failed").verdicts == {A: "PASSED"}


def test_a_test_may_have_the_name_of_a_folder_beside_it(project):
    project.write({"test_a.py": PASSING, "test_a/test_b.py": PASSING}).run("test")
    project.run("test", "test_a.py", "--nocache_test_results")
    assert len([*project.root.glob("minibuild-testlogs/test_a/**/test.log")]) == 2


def test_completion_offers_labels_and_paths(app):
    def complete(line, cwd="."):
        rows = app.run("completion", "fish", "--", f"minibuild {line}", cwd=cwd).out.splitlines()
        return [row.partition("\t")[0] for row in rows]

    assert complete("test //") == ["//...", "//:", "//tests/", "//tests:"]
    assert complete("test //tests/d") == ["//tests/deep:"]
    assert complete("test //tests:") == ["//tests:all", A]
    assert complete("test t") == ["tests/"]
    assert complete("test tests/") == ["tests/deep/", "tests/test_a.py"]
    assert complete("test ../t", cwd="tests/deep") == ["../test_a.py"]
