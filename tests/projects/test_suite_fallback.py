"""A file that passes under a bare pytest only because of what another test file imports."""

from tests.projects.conftest import PASSING, ran

RELIES = "import lib\ndef test_it():\n    assert lib.lazy.VALUE == 1\n"
FILES = {"lib/__init__.py": "", "lib/lazy.py": "VALUE = 1", "test_b.py": RELIES}


def test_it_passes_with_a_warning_until_it_imports_what_it_uses(project):
    project.write({**FILES, "test_c.py": f"import lib.lazy\n{PASSING}"})
    first = project.run("test")
    assert first.verdicts == {"//:test_b": "PASSED", "//:test_c": "PASSED"}
    assert "//:test_b passes only if the other test files are imported too" in first.err
    assert "2 passing, 0 skipped and 0 failing" in first.out
    assert ran(project.run("test")) == set()

    assert project.write({"test_c.py": PASSING}).run("test", code=3).verdicts["//:test_b"] == "FAILED"

    project.write({"test_b.py": f"import lib.lazy\n{RELIES}"}).run("test")
    assert ran(project.write({"test_c.py": f"{PASSING}# edited"}).run("test")) == {"test_c"}


def test_the_errors_and_skips_of_other_files_are_not_its_own(project):
    others = {
        "test_a.py": "import absent",
        "test_c.py": "import lib.lazy, pytest\npytest.skip('no', allow_module_level=True)",
        "sub/conftest.py": "raise ValueError",
        "sub/test_d.py": PASSING,
    }
    result = project.write({**FILES, **others}).run("test", "//:test_b")
    assert "1 passing, 0 skipped and 0 failing" in result.out


def test_a_flaky_file_gets_no_second_chance(project, tmp_path):
    mark = str(tmp_path / "ran")
    source = f"import os\ndef test_it():\n    assert os.path.exists({mark!r}) or os.mkdir({mark!r})"
    project.write({"test_a.py": source, "pyproject.toml": '[tool.minibuild.tests."**"]\ntags = ["no-sandbox"]'})
    assert project.run("test", code=3).verdicts == {"//:test_a": "FAILED"}


def test_a_failed_assertion_runs_once_in_a_file_that_has_stood_alone(project, tmp_path):
    project.write({"test_a.py": PASSING, "pyproject.toml": '[tool.minibuild.tests."**"]\ntags = ["no-sandbox"]'})
    project.run("test")
    counter = tmp_path / "runs"
    project.write(
        {"test_a.py": f"def test_it():\n    with open({str(counter)!r}, 'a') as f: f.write('x')\n    assert 0"}
    )
    project.run("test", code=3)
    assert counter.read_text() == "x"
