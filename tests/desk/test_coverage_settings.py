"""`minibuild coverage` comes to coverage.py's own total under the project's settings, and enforces their threshold."""

import glob
import os
import subprocess
import sys

import pytest

FILES = {
    "pytest.ini": "[pytest]\npythonpath = src",
    "setup.py": "never = 'run'\n",
    "src/app/__init__.py": "",
    "src/app/sign.py": """
        def sign(x):
            if x > 0:
                return 1
            return -1

        def halves(values):
            for value in values:
                if value:
                    yield value / 2
    """,
    "src/app/orphan.py": "a = 1\nb = 2\n",
    "tests/test_a.py": "from app.sign import sign\ndef test_it():\n    assert sign(1) == 1\n",
    "tests/test_b.py": "from app.sign import halves\ndef test_it():\n    assert list(halves([2])) == [1]\n",
}
BUILD = """
    py_library(name = "app", srcs = ["src/app/__init__.py", "src/app/sign.py"], imports = ["src"])
    [py_test(name = name, srcs = ["tests/%s.py" % name], deps = [":app"]) for name in ("test_a", "test_b")]
"""
SETTINGS = [
    (".coveragerc", "[run]\nbranch = True\nsource = src/app\n"),
    ("setup.cfg", "[coverage:run]\nsource = app\n[coverage:report]\nexclude_also = return -1\nprecision = 2\n"),
    ("tox.ini", "[coverage:run]\nbranch = True\ninclude = src/*, tests/*\nomit = tests/test_b.py\n"),
    ("pyproject.toml", "[tool.coverage.run]\nbranch = true\nsource_pkgs = ['app']\nsource_dirs = ['tests']\n"),
]


@pytest.fixture
def app(ws):
    return ws.write({**FILES, "BUILD": BUILD})


def table(text):
    return [line.split() for line in text[text.index("Name  ") :].splitlines()]


def table_of_coverage_py(ws):
    env = ws.env | {"COVERAGE_FILE": f"{ws.root}/../data", "PYTHONDONTWRITEBYTECODE": "1"}
    for words in (["run", "-m", "pytest", "-p", "no:cacheprovider"], ["report"]):
        command = [sys.executable, "-m", "coverage", *words]
        done = subprocess.run(command, cwd=ws.root, env=env, check=True, capture_output=True, text=True)
    return table(done.stdout)


@pytest.mark.parametrize("has_build_files", [True, False])
def test_each_edit_of_the_settings_gives_the_table_of_coverage_py(app, has_build_files):
    settings = SETTINGS
    if not has_build_files:
        for name in ("WORKSPACE", "BUILD"):
            (app.root / name).unlink()
        settings = [*SETTINGS, (".coveragerc", "[run]\nbranch = True\n")]
    for name, text in settings:
        assert table(app.write({name: text}).run("coverage").out) == table_of_coverage_py(app), name
        (app.root / name).unlink()


@pytest.mark.parametrize("version", ["3.8", "3.13"])
def test_another_interpreter_measures_the_same_branches(app, version):
    found = glob.glob(os.path.expanduser(f"~/.pyenv/versions/{version}.*/bin/python3"))
    if not found:
        pytest.skip(f"pyenv has no Python {version}")
    app.write({name: f"{FILES[name]}test_it()\n" for name in ("tests/test_a.py", "tests/test_b.py")})
    app.write({".coveragerc": "[run]\nbranch = True\nsource = src/app\n[report]\nshow_missing = True"})
    result = app.run("coverage", f"--python={found[0]}", "--notest_harness")
    assert table(result.out) == table_of_coverage_py(app)


def test_the_threshold_is_enforced_on_cached_tests_and_by_its_precision(app):
    def demand(settings):
        return app.write({".coveragerc": f"[report]\n{settings}\n"})

    demand("fail_under = 88").run("coverage")  # Seven lines of eight.
    result = demand("fail_under = 88\nprecision = 1").run("coverage", code=3)
    assert set(result.verdicts.values()) == {"cached PASSED"}
    assert "ERROR: the total coverage of 87.5% is less than fail_under = 88 in .coveragerc" in result.err
    app.run("coverage", "--coverage_fail_under=87.5")
    assert "from 0 to 100" in app.error("coverage", "--coverage_fail_under=101", code=2)
    assert "from 0 to 100" in demand("fail_under = 101").error("coverage")
    assert "of 0% is less" in demand("fail_under = 1\nomit = *").error("coverage", code=3)


@pytest.mark.parametrize("flag", ["--test_filter=test_it", "--test_keywords=test_a", "--partition=1/2"])
def test_a_narrowed_run_only_warns_unless_the_flag_insists(app, flag):
    app.write({".coveragerc": "[report]\nfail_under = 100\n"})
    assert "fail_under = 100, which is not enforced" in app.run("coverage", flag).err
    app.run("coverage", flag, "--coverage_fail_under=100", code=3)


def test_a_source_that_cannot_be_parsed_does_not_raise_the_total(app):
    settings = "[run]\nsource = src/app\n[report]\nfail_under = 80\n"
    app.write({".coveragerc": settings, "src/app/orphan.py": "def ("})
    result = app.run("coverage", code=3)
    assert "orphan.py" in result.err and "cannot be parsed" in result.err
    app.write({".coveragerc": f"{settings}ignore_errors = True\n"}).run("coverage")


def test_without_build_files_the_options_of_pytest_cov_count(ws):
    (ws.root / "WORKSPACE").unlink()
    options = ("--cov", "--cov-fail-under", "--cov-config")
    plugin = f"def pytest_addoption(parser):\n    for name in {options}:\n        parser.addoption(name)"
    ws.write({**FILES, "conftest.py": plugin, "other.ini": "[report]\nfail_under = 99"})

    def run(addopts, code):
        return ws.write({"pytest.ini": f"{FILES['pytest.ini']}\naddopts = {addopts}"}).run("coverage", code=code)

    assert "src/app/orphan.py" in run("--cov=app --cov-fail-under=70", 0).out
    assert "70% is less than fail_under = 71 in pytest.ini" in run("--cov app --cov-fail-under 71", 3).err
    assert "fail_under = 99 in other.ini" in run("--cov=app --cov-config=other.ini", 3).err
    assert "pytest.ini: --cov-fail-under takes a number" in run("--cov=app --cov-fail-under=most", 1).err
