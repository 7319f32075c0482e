"""A hub's distribution is preloaded for the tests that declare it, and for no others."""

import venv

import pytest


def test_only_tests_that_declare_a_distribution_are_served(ws, wheels):
    wheels.add("heavy", files={"heavy.py": "import os; TOKEN = os.urandom(8).hex()"})
    wheels.add("other")
    rule = 'py_test(name = "{}", srcs = ["t.py"], main = "t.py", deps = ["@pypi//{}"])\n'
    ws.write(
        {
            "minibuild.toml": 'preload = ["heavy"]',
            "lock.txt": "heavy==1\nother==1\n",
            "BUILD": rule.format("a", "heavy") + rule.format("b", "heavy") + rule.format("c", "other"),
            "t.py": "import heavy; print('SEEN', heavy.TOKEN)",
        }
    )
    result = ws.run("test", "//...", "--test_output=all", code=3)
    assert result.verdicts == {"//:a": "PASSED", "//:b": "PASSED", "//:c": "FAILED"}
    assert result.seen == [result.seen[0]] * 2


@pytest.mark.parametrize("path_file", ["app.pth", "__editable__.app-1.pth"])
def test_the_workspace_s_editable_package_is_refused_for_what_it_is(ws, path_file):
    venv.create(ws.root / ".venv", symlinks=True)
    del ws.env["VIRTUAL_ENV"]
    [site] = ws.root.glob(".venv/lib/*/site-packages")
    (site / path_file).write_text(f"{ws.root}/src")
    (site / "app-1.dist-info").mkdir()
    build = 'py_test(name = "t", srcs = ["t.py", "src/app/__init__.py"])'
    ws.write({"minibuild.toml": 'preload = ["app"]', "BUILD": build, "t.py": "import app", "src/app/__init__.py": ""})
    [warning] = [line for line in ws.run("test", "//:t").err.splitlines() if "preloading" in line]
    assert "not preloading app: it is this workspace's own code" in warning
