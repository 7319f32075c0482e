"""`minibuild coverage` merges all processes of all tests, and changes nothing that a test can see."""

import glob
import os
import re
import shutil
import sys

import coverage
import pytest

FUNCTIONS = ["first", "second", "tool", "fork", "spawn", "killed", "thread", "replaced", "plain", "never"]
LIBRARY = "".join(f"def {name}():\n    return '{name}'\n" for name in FUNCTIONS)
BUILD = """
    py_library(name = "lib", srcs = ["lib.py", "unused.py"])
    py_binary(name = "tool", srcs = ["tool.py"], deps = [":lib"])
    py_test(name = "family", srcs = ["family.py"], deps = [":lib"], data = [":tool"], shard_count = 2)
    py_test(name = "plain", srcs = ["plain.py"], deps = [":lib"])
"""
FAMILY = """
    import multiprocessing, os, signal, subprocess, sys, threading, unittest
    from app import lib

    class Test(unittest.TestCase):
        def test_programs(self):
            lib.first()
            code = "import os; from app import lib; lib.replaced(); os.execv('/bin/true', ['true'])"
            subprocess.run([sys.executable, "-c", code], check=True, cwd="/")
            subprocess.run(["app/tool"], check=True)

        def test_workers(self):
            lib.second()
            for method in ("fork", "spawn"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    self.assertEqual(pool.apply(getattr(lib, method)), method)
            if not (pid := os.fork()):
                lib.killed()
                signal.raise_signal(signal.SIGTERM)
            self.assertEqual(os.waitpid(pid, 0)[1], signal.SIGTERM)
            threading.Thread(target=lib.thread).start()

    if __name__ == "__main__":
        unittest.main()
"""
PLAIN = "from app import lib\nassert lib.plain() == 'plain'\n"
DEFAULT = "minibuild-testlogs/_coverage/coverage.lcov"


@pytest.fixture
def app(ws):
    tool = "from app import lib\nlib.tool()\n"
    files = {"BUILD": BUILD, "lib.py": LIBRARY, "unused.py": "x = 1\n", "tool.py": tool, "family.py": FAMILY}
    return ws.write({f"app/{name}": text for name, text in {**files, "plain.py": PLAIN}.items()})


def hits(path):
    records = re.findall(r"SF:(.*)\n((?:.*\n)*?)end_of_record", path.read_text())
    return {name: {int(line) for line in re.findall(r"^DA:(\d+),1", body, re.M)} for name, body in records}


def called(path):
    return {FUNCTIONS[line // 2 - 1] for line in hits(path)["app/lib.py"] if line % 2 == 0}


def test_shards_and_children_are_merged_and_cached(app, tmp_path):
    shared = f"--disk_cache={tmp_path}/shared"
    result = app.run("coverage", ":family", shared, "--coverage_output=out/all.lcov", cwd="app")
    report = app.root / "app/out/all.lcov"
    assert called(report) == set(FUNCTIONS) - {"plain", "never"}
    assert {name: lines for name, lines in hits(report).items() if name != "app/lib.py"} == {
        "app/tool.py": {1, 2},
        "app/unused.py": set(),
    }
    assert re.search(rf"^app/lib.py +{2 * len(FUNCTIONS)} +2 ", result.out, re.M)
    assert "lib.py" in (app.root / "minibuild-testlogs/_coverage/html/index.html").read_text()

    app.root = shutil.copytree(app.root, tmp_path / "other", ignore=shutil.ignore_patterns("minibuild-*"))
    result = app.run("coverage", "//app:family", shared, env={"XDG_CACHE_HOME": str(tmp_path / "empty")})
    assert result.verdicts == {"//app:family": "cached PASSED"}
    assert (app.root / DEFAULT).read_text() == report.read_text()


def test_an_unmeasured_pass_is_not_reused_and_old_lines_do_not_linger(app):
    app.run("test", "//app:plain")
    assert app.run("coverage", "//app:plain", "--sandbox_level=process").verdicts == {"//app:plain": "PASSED"}
    assert called(app.root / DEFAULT) == {"plain"}
    app.write({"app/plain.py": "from app import lib\ndef test_it():\n    assert lib.first() == 'wrong'\n"})
    app.run("coverage", "//app:plain", "--instrument_test_targets", code=3)
    assert called(app.root / DEFAULT) == {"first"}
    assert hits(app.root / DEFAULT)["app/plain.py"] == {1, 2, 3}


def test_the_settings_of_the_workspace_shape_the_report(app):
    settings = """
        [tool.coverage.run]
        branch = true
        parallel = true
        relative_files = true
        plugins = ["absent"]
        omit = ["app/unused.py"]
        [tool.coverage.paths]
        source = ["src", "*/app"]
        [tool.coverage.report]
        exclude_also = ["def never"]
    """
    result = app.write({"pyproject.toml": settings}).run("coverage", ":plain", cwd="app")
    assert list(hits(app.root / DEFAULT)) == ["app/lib.py"]
    assert re.search(rf"^app/lib.py +{2 * len(FUNCTIONS) - 2} ", result.out, re.M)
    assert "plugins are not loaded: absent" in result.err

    result = app.write({".coveragerc": "[run]\nbranch = True\nomit = app/*\n"}).run("coverage", "//app:plain")
    assert "there is no source to report on" in result.err
    assert hits(app.root / DEFAULT) == {}
    assert ".coveragerc" in app.write({".coveragerc": "nonsense"}).error("coverage", "//app:plain")


def test_a_test_keeps_its_own_coverage_py(app):
    test = """
        import coverage
        from app import lib
        assert "/vendor/" in coverage.__file__
        lib.first()
        measurement = coverage.Coverage(data_file=None)
        measurement.start()
        lib.second()
        measurement.stop()
        assert measurement.get_data().lines(lib.__file__) == [4]
        lib.plain()
    """
    build = """
    py_library(name = "vendor", srcs = glob(["vendor/**/*.py"]), data = glob(["vendor/**/*.so"]), imports = ["vendor"])
    py_test(name = "own", srcs = ["own.py"], deps = [":lib", ":vendor"])
    """
    app.write({"app/BUILD": BUILD + build, "app/own.py": test})
    shutil.copytree(os.path.dirname(coverage.__file__), app.root / "app/vendor/coverage")
    result = app.run("coverage", "//app:own", "--instrumentation_filter=-vendor")
    assert list(hits(app.root / DEFAULT)) == ["app/lib.py", "app/unused.py"]
    displaced = sys.version_info < (3, 12)
    assert called(app.root / DEFAULT) == {"first", "plain"} | (set() if displaced else {"second"})
    assert ("//app:own starts a coverage.py of its own" in result.err) == displaced


@pytest.mark.parametrize("version", ["3.8", "3.13"])
def test_another_interpreter_is_measured(app, version):
    found = glob.glob(os.path.expanduser(f"~/.pyenv/versions/{version}.*/bin/python3"))
    if not found:
        pytest.skip(f"pyenv has no Python {version}")
    app.run("coverage", "//app:family", f"--python={found[0]}")
    assert called(app.root / DEFAULT) == set(FUNCTIONS) - {"plain", "never"}
