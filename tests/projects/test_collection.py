"""What pytest would run does run, or a warning says that it does not."""

import subprocess

import pytest

from tests.projects.conftest import PASSING, targets

FAILING = "def test_it():\n    assert False\n"
PLUGIN = """
    import pytest

    class Item(pytest.Item):
        def runtest(self):
            assert self.path.read_text() == "good"

    class File(pytest.File):
        def collect(self):
            yield Item.from_parent(self, name="it")

    def pytest_collect_file(parent, file_path):
        return File.from_parent(parent, path=file_path) if file_path.suffix == ".case" else None
"""


@pytest.fixture
def project(project):
    return project.write({"tests/test_a.py": PASSING})


@pytest.mark.parametrize(
    "files",
    [
        {"conftest.py": "pytest_plugins = ['plugin']"},
        {"conftest.py": "from plugin import *"},
        {"pytest.ini": "[pytest]\npythonpath = .\naddopts = -p plugin"},
        {"conftest.py": "def pytest_configure(config):\n    config.option.doctestmodules = True", "m.py": "'>>> 1'"},
        {"conftest.py": "def pytest_ignore_collect():\n    return False", "build/test_b.py": FAILING},
        {"docs/conftest.py": "import absent"},
    ],
)
def test_what_the_projects_own_plugins_add_can_fail(project, files):
    result = project.write({"plugin.py": PLUGIN, "x.case": "bad", **files}).run("test", code=3)
    assert result.verdicts == {"//:other_tests": "FAILED", "//tests:test_a": "PASSED"}


def test_a_plugin_that_is_turned_off_adds_no_target(project):
    assert targets(project.write({"pytest.ini": "[pytest]\naddopts = -p no:doctest"})) == ["//tests:test_a"]


def test_a_folder_or_a_file_can_be_named_for_a_plugins_cases(project):
    project.write({"conftest.py": PLUGIN, "tests/x.case": "bad", "more/y.case": "good"})
    expected = {"//tests:other_tests": "FAILED", "//tests:test_a": "PASSED"}
    assert project.run("test", "tests", code=3).verdicts == expected
    assert project.run("test", "--last_failed", code=3).verdicts == {"//tests:other_tests": "FAILED"}
    assert list(project.run("test", cwd="more").verdicts) == ["//more:other_tests"]
    for word in ("tests/x.case", "tests/x.case::it", "//tests:x.case_test"):
        assert project.run("test", word, code=3).verdicts == {"//tests:x.case_test": "FAILED"}


@pytest.mark.parametrize(
    ("flags", "label"),
    [
        (["-o", "python_files=check_*.py"], "//:check_b"),
        (["--override-ini=addopts="], "//slow:test_c"),
        (["--test_arg=--doctest-modules"], "//:m"),
        (["-p", "plugin"], "//:other_tests"),
    ],
)
def test_the_command_line_can_make_more_files_tests(project, flags, label):
    project.write({"pytest.ini": "[pytest]\npythonpath = .\naddopts = --ignore=slow", "plugin.py": PLUGIN})
    project.write({"check_b.py": FAILING, "slow/test_c.py": FAILING, "m.py": "'>>> 1'", "x.case": "bad"})
    assert project.run("test").verdicts == {"//tests:test_a": "PASSED"}
    assert project.run("test", *flags, code=3).verdicts[label] == "FAILED"


def test_an_ignored_conftest_counts_and_an_ignored_test_is_named(project):
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    project.write({".gitignore": "conftest.py\nmade\nbuild\n", "build/test_b.py": FAILING})
    assert "git ignores it" not in project.run("test").err
    result = project.write({"tests/made/deep/test_c.py": FAILING}).run("test")
    assert "tests/made/deep/test_c.py: pytest would collect this file, but git ignores it" in result.err
    project.write({"tests/conftest.py": "import absent"}).run("test", code=3)


@pytest.mark.parametrize("path", ["slow", "slow/test_b.py"])
def test_what_a_conftest_ignores_runs_when_it_is_named(project, path):
    project.write({"conftest.py": "collect_ignore = ['slow']", "slow/test_b.py": FAILING})
    assert project.run("test").verdicts["//slow:test_b"] == "SKIPPED"
    assert project.run("test", "tests", path, code=3).verdicts["//slow:test_b"] == "FAILED"


def test_a_node_id_in_addopts_runs(project):
    project.write({"pytest.ini": "[pytest]\ntestpaths = tests\naddopts = tests b.py::test_it", "b.py": FAILING})
    assert project.run("test", code=3).verdicts == {"//:b": "FAILED", "//tests:test_a": "PASSED"}


def test_a_nearer_configuration_gets_a_warning(project):
    project.write({"tests/pytest.ini": "[pytest]\nfilterwarnings = error"})
    assert "tests/pytest.ini" not in project.run("test").err
    assert "tests/pytest.ini: pytest would go by this file" in project.run("test", "tests").err


@pytest.mark.parametrize(
    "files", [{"tests/test_a.py": "def tset_it(): pass"}, {"pytest.ini": "[pytest]\naddopts = -m slow"}]
)
def test_a_run_without_any_case_fails(project, files):
    for _ in ("run", "cached"):
        assert "pytest found no case to run" in project.write(files).run("test", code=4).err


def test_an_import_error_is_not_blamed_on_the_filter(project):
    result = project.write({"tests/test_b.py": "import absent"}).run("test", "-kit", code=3)
    assert "no case matches" not in result.out
