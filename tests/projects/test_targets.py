"""Where a project's root is, and which of its files become targets."""

import pytest

from tests.projects.conftest import PASSING, targets

FILES = dict.fromkeys(("a/test_a.py", "a/check_a.py", "b/test_b.py", "b/deep/c_test.py", "build/test_d.py"), "")
BY_DEFAULT = ["//a:test_a", "//b/deep:c_test", "//b:test_b"]
ONLY_A = {
    "pytest.toml": '[pytest]\ntestpaths = ["a"]',
    ".pytest.toml": '[pytest]\ntestpaths = ["a"]',
    "pytest.ini": "[pytest]\ntestpaths = a",
    ".pytest.ini": "[pytest]\ntestpaths = a",
    "pyproject.toml": '[tool.pytest.ini_options]\ntestpaths = "a"',
    "tox.ini": "[tox]\n[pytest]\ntestpaths =\n    a\n",
    "setup.cfg": "[tool:pytest]\ntestpaths: a",
}


def test_each_file_that_pytest_collects_is_a_target(project):
    others = ("test_top.py", "a/test é.txt", "a/conftest.py", ".hidden/test_e.py", "a/BUILD", "a/test_a/test_f.py")
    project.write(FILES | dict.fromkeys(others, "# >>>"))
    assert targets(project) == sorted([*BY_DEFAULT, "//:test_top", "//a:test é.txt_test", "//a/test_a:test_f"])


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("python_files = check_*.py deep/*.py", "//a:check_a //b/deep:c_test"),
        ("norecursedirs = deep a", "//b:test_b //build:test_d"),
        ("testpaths = */deep a/check_a.py", "//a:check_a //b/deep:c_test"),
        ("testpaths = gone", " ".join(BY_DEFAULT)),
        ("addopts = --ignore a --ignore-glob=*/deep", "//b:test_b"),
        ("testpaths = a\naddopts = --doctest-modules", "//a:check_a //a:test_a"),
        ("testpaths = a\naddopts = --pyargs", "//:other_tests //a:test_a"),
    ],
)
def test_pytests_settings_choose_the_files(project, settings, expected):
    assert targets(project.write({**FILES, "pytest.ini": f"[pytest]\n{settings}"})) == expected.split()


def test_each_configuration_file_outranks_those_after_it(project):
    project.write(FILES)
    for name, text in reversed(ONLY_A.items()):
        assert targets(project.write({name: text})) == ["//a:test_a"], name
        project.write({name: text.replace('"a"', '"b"').replace(" a", " b")})


@pytest.mark.parametrize(
    "text",
    [
        '[tool.pytest]\ntestpaths = ["a"]',
        '[tool]\nother.key = 1\npytest.ini_options.testpaths = ["a"]',
        'tool = { pytest = { ini_options = { testpaths = ["a"] } } }',
        '[ "tool" . "pytest" . ini_options ]\r\ntestpaths = ["a"]\r\n',
    ],
)
def test_every_spelling_of_the_table_counts(project, text):
    assert targets(project.write({**FILES, "pyproject.toml": text})) == ["//a:test_a"]


def test_files_without_pytests_section_are_passed_over(project):
    project.write({**FILES, "setup.cfg": ONLY_A["setup.cfg"], "tox.ini": "[tox]\n# [pytest]\n# testpaths = b"})
    project.write({"pyproject.toml": "[tool.pytest-watcher]\nnow = true\n# [tool.pytest.ini_options]"})
    assert targets(project) == ["//a:test_a"]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("pytest.ini", "[pytest]\n\ntestpaths", "pytest.ini:3: unexpected line: 'testpaths'"),
        ("tox.ini", "[pytest]\na = 1\na = 2", "tox.ini:3: duplicate name 'a'"),
        ("pyproject.toml", "[tool.pytest]\ntestpaths = [a]", "pyproject.toml:2:14: Invalid value"),
        ("pytest.ini", "[pytest]\naddopts = -k 'a", "pytest.ini: cannot split 'addopts' into words: no closing"),
    ],
)
def test_a_broken_configuration_is_located(project, name, text, expected):
    assert project.write({**FILES, name: text}).error("test").startswith(expected)


def test_the_root_has_both_the_code_and_pytests_configuration(project):
    project.write({"tests/pytest.ini": "", "tests/test_a.py": "", "member/setup.py": "", "member/test_b.py": ""})
    assert targets(project, cwd="tests") == ["//member:test_b", "//tests:test_a"]
    assert targets(project, cwd="member") == ["//:test_b"]
    project.write({"pytest.ini": ""})
    assert targets(project, cwd="member") == ["//member:test_b", "//tests:test_a"]
    project.write({"other/.git/HEAD": ""})
    assert "is not in a workspace or a project" in project.error("test", cwd="other", code=2)


def test_minibuild_toml_marks_a_project_until_there_is_a_build_file(project):
    (project.root / "pyproject.toml").unlink()
    project.write({"minibuild.toml": "", "test_a.py": "", "env/pyvenv.cfg": "", "env/BUILD": ""})
    assert targets(project) == ["//:test_a"]
    assert targets(project.write({"sub/BUILD": 'sh_test(name = "t", srcs = ["t.sh"])'})) == ["//sub:t"]


def test_what_only_pytest_can_find_runs_in_one_more_test(project):
    hook = """
        import pytest

        class Item(pytest.Item):
            def runtest(self):
                print("\\nSEEN", self.name)

        class File(pytest.File):
            def collect(self):
                yield Item.from_parent(self, name=self.path.name)

        def pytest_collect_file(parent, file_path):
            return File.from_parent(parent, path=file_path) if file_path.suffix == ".case" else None
    """
    speaking = "def test_it():\n    print('\\nSEEN', __name__)"
    project.write({"conftest.py": hook, "x.case": "", "test_a.py": speaking, "test_b:c.py": speaking})
    result = project.run("test", "--test_output=all", "--test_arg=-s")
    assert result.verdicts == {"//:other_tests": "PASSED", "//:test_a": "PASSED"}
    assert result.seen == ["test_a", "test_b:c", "x.case"]


def test_tests_behind_a_link_to_a_folder_run(project):
    project.write({"pytest.ini": "[pytest]\ntestpaths = tests", "tests/test_a.py": "", "data/file": ""})
    (project.root / "tests/linked").symlink_to("../data")
    assert targets(project) == ["//tests:test_a"]
    assert "1 passing" in project.write({"data/test_b.py": PASSING}).run("test", ":other_tests").out


def test_a_file_in_which_no_case_runs_is_skipped(project):
    files = {
        "conftest.py": "collect_ignore = ['test_ignored.py']",
        "test_ignored.py": "assert False",
        "test_marked.py": f"import pytest\n@pytest.mark.skip\n{PASSING}",
        "test_needy.py": "import pytest\npytest.importorskip('absent')",
        "test_broken.py": "import absent",
    }
    result = project.write(files).run("test", code=3)
    skipped = dict.fromkeys(("//:test_ignored", "//:test_marked", "//:test_needy"), "SKIPPED")
    assert result.verdicts == {**skipped, "//:test_broken": "FAILED"}
    assert "every case was skipped" in result.out and "pytest finds no tests in it" in result.out


def test_a_project_without_tests_says_so(project):
    assert "No test targets were found" in project.error("test", code=4)


def test_a_text_file_is_a_test_once_it_has_an_example(project):
    assert targets(project.write({"test_a.py": PASSING, "test.txt": "data"})) == ["//:test_a"]
    assert targets(project.write({"test.txt": ">>> 1\n1"})) == ["//:test.txt_test", "//:test_a"]
