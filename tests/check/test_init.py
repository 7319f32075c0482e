"""`minibuild init`: the BUILD files that it writes pass `check`, and run the tests as pytest does."""

import pytest

CONFIG = '[tool.pytest.ini_options]\npythonpath = ["src"]\n'


@pytest.fixture
def project(ws):
    for name in ("WORKSPACE", "MODULE.bazel"):
        (ws.root / name).unlink(missing_ok=True)
    return ws.write({"pyproject.toml": CONFIG})


def initialised(project, files):
    """Returns the verdicts of all tests."""
    project.write(files).run("init")
    checked = project.run("check", "--strict_deps", "//...")
    assert "WARNING" not in checked.err
    return project.run("test", "//...").verdicts


def contents(project):
    return {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}


def test_the_files_are_as_a_person_would_write_them(project):
    files = {
        "src/calc/__init__.py": "",
        "src/calc/adding.py": "import json\nfrom units import ONE",
        "src/calc/tables/a.csv": "",
        "src/units.py": "ONE = 1",
        "tools/release.py": "import notes, sphinx\nif __name__ == '__main__': pass",
        "tools/notes.py": "",
        "tests/conftest.py": "",
        "tests/test_sum.py": "import calc.adding\ndef test_it(): pass",
    }
    assert initialised(project, files) == {"//tests:test_sum": "PASSED"}
    assert (project.root / "src/calc/BUILD.bazel").read_text() == (
        'load("@rules_python//python:py_library.bzl", "py_library")\n\n'
        'package(default_visibility = ["//:__subpackages__"])\n\n'
        'py_library(\n    name = "calc",\n    srcs = [\n        "__init__.py",\n        "adding.py",\n    ],\n'
        '    data = glob(["tables/**"]),\n    imports = [".."],\n    deps = ["//src:units"],\n)\n'
    )
    assert (
        '# minibuild: ignore sphinx\npy_binary(\n    name = "release"'
        in (project.root / "tools/BUILD.bazel").read_text()
    )
    project.write({"tools/notes.py": "# edited"})
    assert project.run("test", "//...").verdicts == {"//tests:test_sum": "cached PASSED"}


def test_cycles_are_merged_and_fix_finds_the_merged_library(project):
    files = {
        "src/a/__init__.py": "def f():\n    import b",
        "src/b/__init__.py": "from . import inner",
        "src/b/inner/__init__.py": "import a",
        "tests/test_b.py": "import b.inner\ndef test_it(): pass",
        "tests/test_later.py": "def test_it(): pass",
    }
    assert set(initialised(project, files).values()) == {"PASSED"}
    assert project.run("query", "kind(py_library, //src/...)").out.split() == ["//src/a:a"]
    project.write({"tests/test_later.py": "import b.inner\ndef test_it(): pass"})
    assert 'Added "//src/a"' in project.run("check", "--strict_deps", "--fix", "//tests:test_later").err
    project.run("test", "//tests:test_later")


def test_a_test_gets_what_no_import_shows(project):
    files = {
        "pyproject.toml": CONFIG + 'addopts = "-p plugin"',
        "README.md": "hello",
        "src/plugin.py": "import pytest\n@pytest.fixture\ndef answer(): return 42",
        "src/app/__init__.py": "import importlib\ndef load(name): return importlib.import_module('app.' + name)",
        "src/app/backend/__init__.py": "",
        "src/other.py": "X = 1",
        "src/used_by_sample.py": "",
        "tests/helpers.py": "",
        "tests/samples/broken.py": "print 'old'",
        "tests/samples/script.py": "import used_by_sample",
        "tests/samples/12:00.txt": "",
        "tests/unit/test_all.py": """
            import pathlib, runpy
            import app
            TESTS = pathlib.Path(__file__).parent.parent
            def test_it(answer, monkeypatch):
                assert __name__ == "test_all"
                assert (TESTS.parent / "README.md").read_text() == "hello"
                assert sorted(path.name for path in TESTS.glob("s*/*.py")) == ["broken.py", "script.py"]
                runpy.run_path(str(next(TESTS.glob("*/scr*"))))
                app.load("back" + "end")
                monkeypatch.setattr("other.X", 2)
        """,
        "tests/test_base.py": "import helpers\nclass TestBase:\n    def test_it(self): pass",
        "tests/test_derived.py": "from test_base import TestBase",
        "tests/test_guarded.py": "def test_it(answer): pass\nif __name__ == '__main__':\n    raise SystemExit(1)",
        "tests/test_data.py": "def test_it(): pass",
        "tests/test_data/x.txt": "",
        "tests/test_text.txt": ">>> 1 + 1\n2\n",
    }
    names = ("test_base", "test_derived", "test_guarded", "test_data_test", "test_text.txt_test")
    expected = ["//tests/unit:test_all", *(f"//tests:{name}" for name in names)]
    assert initialised(project, files) == dict.fromkeys(expected, "PASSED")
    assert not (project.root / "tests/samples/BUILD.bazel").exists()


def test_a_submodule_that_only_another_test_imports_is_there(project):
    files = {
        "src/pkg/__init__.py": "def later():\n    from . import lazy",
        "src/pkg/lazy.py": "X = 1",
        "tests/test_a.py": "import pkg.lazy\ndef test_it(): pass",
        "tests/test_b.py": "import pkg\ndef test_it():\n    assert pkg.lazy.X",
    }
    assert initialised(project, files) == {"//tests:test_a": "PASSED", "//tests:test_b": "PASSED"}


def test_doctests_of_modules_become_tests(project):
    files = {
        "pyproject.toml": CONFIG + 'addopts = "--doctest-modules"',
        "src/pkg/__init__.py": "",
        "src/pkg/one.py": "'''\n>>> from pkg import two\n>>> two.X\n2\n'''",
        "src/pkg/two.py": "X = 2",
    }
    assert initialised(project, files) == {"//src/pkg:one": "PASSED"}
    project.write({"src/pkg/two.py": "X = 3"}).run("test", "//...", code=3)


def test_settings_by_glob_become_attributes(project):
    settings = """
        [tool.minibuild.tests."tests/test_a.py"]
        tags = ["exclusive"]
        env = { PRICE = "$5" }
        timeout = 400
        shard_count = 2
        data = ["assets"]
    """
    test = "import os\ndef test_it():\n    assert os.environ['PRICE'] == '$5' and os.listdir('ass' + 'ets')"
    project.write({"pyproject.toml": settings, "assets/x.bin": "", "tests/test_a.py": test}).run("init")
    written = (project.root / "tests/BUILD.bazel").read_text()
    assert all(line in written for line in ('timeout = "long"', 'tags = ["exclusive"]', "shard_count = 2"))
    assert "has no effect" in project.run("test", "//...").err


def test_nothing_is_overwritten_and_a_new_folder_joins_the_old(project):
    own = 'py_library(name = "mine", srcs = glob(["**/*.py"]), visibility = ["//visibility:public"])'
    project.write({"lib/BUILD": own, "lib/sub/x.py": "", "MODULE.bazel": "# mine"})
    before = contents(project)
    assert initialised(project, {"tests/test_a.py": "import lib.sub.x\ndef test_it(): pass"})
    assert before.items() <= contents(project).items()
    assert not (project.root / "lib/sub/BUILD.bazel").exists()

    before = contents(project)
    assert "Wrote 0 BUILD files" in project.run("init").err
    assert contents(project) == before
    assert len(initialised(project, {"more/test_b.py": "import lib.sub.x\ndef test_it(): pass"})) == 2


def test_a_failure_leaves_no_file(project):
    project.write({"a/x.py": "", "b/y.py": ""})
    (project.root / "b/BUILD.bazel").symlink_to("nowhere")
    before = contents(project)
    assert "cannot write b/BUILD.bazel" in project.error("init", code=36)
    assert contents(project) == before
