"""The environment that is made for a project without BUILD files and without an environment of its own."""

import os
import signal
import subprocess
import sys
import time

import pytest
from uv import find_uv_bin

MAKING = "Making an environment"
BACKEND = """
import os, re, subprocess, time, zipfile

def build_editable(folder, *_):
    while os.path.exists(gate := os.environ.get("GATE", "")):
        open(gate + ".reached", "w").close()
        time.sleep(0.02)
    version = re.search('__version__ = "(.*)"', open("src/tool/__init__.py").read())[1]
    if os.path.exists(".git"):
        version = subprocess.check_output(["git", "describe", "--tags", "--dirty"], text=True).strip()
    if os.path.exists("src/tool/fast.c"):
        sources = [open(f"src/tool/{name}").read() for name in sorted(os.listdir("src/tool")) if name.endswith(".c")]
        open("src/tool/fast.py", "w").write(f"TEXT = {''.join(sources)!r}")
    open("README.md").read()
    requires = re.findall(r'"(.*?)"', re.search("dependencies = (.*)", open("pyproject.toml").read())[1])
    headers = ["Metadata-Version: 2.1", "Name: tool", f"Version: {version}", "Provides-Extra: testing"]
    headers += [f"Requires-Dist: {each}" for each in [*requires, 'gamma; extra == "testing"']]
    info = f"tool-{version}.dist-info"
    with zipfile.ZipFile(f"{folder}/tool-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("tool.pth", os.path.abspath("src"))
        if os.path.exists("bundled.py"):
            wheel.write("bundled.py", "tool_data/bundled.py")
        wheel.writestr(f"{info}/METADATA", "\\n".join(headers))
        wheel.writestr(f"{info}/entry_points.txt", "[console_scripts]\\ntool = tool:main")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "".join(f"{name},,\\n" for name in [*wheel.namelist(), f"{info}/RECORD"]))
    return f"tool-{version}-py3-none-any.whl"
"""
PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "tool"
dynamic = ["version"]
dependencies = ["alpha==1"]
optional-dependencies = { testing = ["gamma"] }
[dependency-groups]
dev = ["beta"]
docs = ["delta"]
"""
PROBE = """
import importlib.metadata
def test_it():
    found = {f"{each.name}={each.version}" for each in importlib.metadata.distributions()}
    print("\\nSEEN", *sorted(each for each in found if each.startswith(("alpha", "beta", "gamma", "delta", "tool"))))
"""
MODULE = '__version__ = "1.0"\ndef main():\n    return 7\n'
ALL = "alpha=1 beta=2 gamma=2 tool=1.0"


@pytest.fixture
def bare(ws, wheels):
    for name in ("MODULE.bazel", "WORKSPACE", "BUILD", "t.py"):
        (ws.root / name).unlink(missing_ok=True)
    for name in ("alpha", "beta", "gamma", "delta"):
        wheels.add(name, "1"), wheels.add(name, "2")
    ws.env |= {"VIRTUAL_ENV": "", "PATH": f"{os.path.dirname(sys.executable)}:{ws.env['PATH']}"}
    ws.env["UV_CACHE_DIR"] = str(wheels.folder.with_name("uv"))
    return ws.write({"pytest.ini": "[pytest]\naddopts = -s", "tests/test_it.py": PROBE})


@pytest.fixture
def project(bare):
    return bare.write(
        {"pyproject.toml": PYPROJECT, "backend.py": BACKEND, "src/tool/__init__.py": MODULE, "README.md": ""}
    )


def run(ws, *flags, makes, code=0):
    result = ws.run("test", "--test_output=all", *flags, code=code)
    assert (MAKING in result.text) == makes, result.text
    return result


def installed(result):
    return next(line[5:] for line in result.text.splitlines() if line.startswith("SEEN"))


def edit(ws, name, old, new):
    text = (ws.root / name).read_text()
    assert old in text
    (ws.root / name).write_text(text.replace(old, new))


def git(ws, *arguments):
    subprocess.run(["git", "-c", "user.name=a", "-c", "user.email=a@b", *arguments], cwd=ws.root, check=True)


def uv(ws, wheels, *arguments):
    command = [find_uv_bin(), *arguments, "-q", "--no-index", f"--find-links={wheels.folder}"]
    subprocess.run(command, cwd=ws.root, env=ws.env | {"PYTHONDONTWRITEBYTECODE": "1"}, check=True)


def test_it_has_the_project_and_its_script_runs_the_current_code(project):
    project.write({"tests/test_run.py": "import subprocess\ndef test_it(): assert subprocess.call(['tool']) == 7"})
    before = set(project.root.rglob("*"))
    result = run(project, makes=True)
    assert installed(result) == ALL
    assert "no pytest, so its extra 'testing' is added" in result.text
    assert {path.name for path in set(project.root.rglob("*")) - before} <= {"minibuild-bin", "minibuild-testlogs"}
    edit(project, "src/tool/__init__.py", "return 7", "return 8")
    assert run(project, makes=False, code=3).verdicts["//tests:test_run"] == "FAILED"


def test_it_is_made_again_only_for_what_it_came_from(project):
    run(project, makes=True)
    project.write({"README.md": "new", "src/tool/more.py": "", "pyproject.toml": PYPROJECT + "[tool.ruff]\nfix = true"})
    run(project, makes=False)
    edit(project, "src/tool/__init__.py", "1.0", "1.1")
    assert "tool=1.1" in installed(run(project, makes=True))
    edit(project, "pyproject.toml", "alpha==1", "alpha==2")
    assert "alpha=2" in installed(run(project, makes=True))
    edit(project, "backend.py", "gamma", "delta")
    assert "delta=2" in installed(run(project, makes=True))
    edit(project, "backend.py", "delta", "gamma")
    run(project, makes=False)


def test_generated_files_reach_the_tests_and_follow_their_sources(project):
    project.write(
        {"src/tool/fast.c": "a", "tests/test_it.py": "from tool.fast import TEXT\ndef test_it(): assert TEXT == 'a'"}
    )
    run(project, makes=True)
    run(project, makes=False)
    project.write({"src/tool/fast.c": "b"})
    run(project, makes=True, code=3)
    project.write({"src/tool/fast.c": "a"})
    run(project, makes=False)
    project.write({"src/tool/other.c": "c"})
    run(project, makes=True, code=3)
    assert not (project.root / "src/tool/fast.py").exists()


def test_a_source_that_the_build_copies_is_never_stale(project):
    project.write(
        {"bundled.py": "X = 1", "tests/test_it.py": "from tool_data.bundled import X\ndef test_it(): assert X == 1"}
    )
    run(project, makes=True)
    project.write({"bundled.py": "X = 2"})
    run(project, makes=True, code=3)


def test_a_version_from_git_follows_the_tag(project):
    project.write({"pyproject.toml": PYPROJECT + '[tool.backend]\nsource = "vcs"'})
    (
        git(project, "init", "-q"),
        git(project, "add", "."),
        git(project, "commit", "-qm", "one"),
        git(project, "tag", "3.0"),
    )
    edit(project, "src/tool/__init__.py", "return 7", "return 88")
    assert "tool=3.0" in installed(run(project, makes=True))
    git(project, "commit", "-qam", "two")
    run(project, makes=False)
    git(project, "tag", "4.0")
    assert "tool=4.0" in installed(run(project, makes=True))


def test_changed_since_reaches_a_test_through_a_generated_file(project):
    test = "from tool.fast import TEXT\ndef test_it(): assert TEXT == 'a'"
    project.write({"src/tool/fast.c": "a", "tests/test_it.py": test})
    git(project, "init", "-q"), git(project, "add", "."), git(project, "commit", "-qm", "one")
    run(project, makes=True)
    result = run(project.write({"src/tool/fast.c": "b"}), "--changed_since=HEAD", makes=True, code=3)
    assert result.verdicts == {"//tests:test_it": "FAILED"}


@pytest.mark.parametrize("lock", ["uv.lock", "pylock.toml"])
def test_a_lock_decides_and_is_reported_when_out_of_date(project, wheels, lock):
    uv(project, wheels, "lock")
    if lock == "pylock.toml":
        uv(project, wheels, "export", "--no-emit-project", "-o", lock)
        (project.root / "uv.lock").unlink()
    text = (project.root / lock).read_text()
    wheels.add("beta", "3")
    result = run(project, makes=True)
    assert installed(result) == ALL
    assert "out of date" not in result.text
    edit(project, "pyproject.toml", "alpha==1", "alpha==2")
    assert installed(run(project, makes=True)) == ALL.replace("alpha=1", "alpha=2")
    assert f"{lock} is out of date" in run(project, makes=False).text
    assert (project.root / lock).read_text() == text


def test_named_default_groups_and_a_test_group(bare):
    groups = '[dependency-groups]\ndev = ["alpha"]\ndocs = ["beta"]\ntests = ["delta"]\n'
    bare.env.pop("UV_NO_CONFIG")
    result = run(bare.write({"pyproject.toml": groups + '[tool.uv]\ndefault-groups = ["docs"]'}), makes=True)
    assert installed(result) == "beta=2 delta=2"


def test_poetry_s_groups_and_lock(bare):
    pyproject = """
    [tool.poetry]
    package-mode = false
    dependencies = { python = "^3.8", alpha = "^1" }
    [tool.poetry.group.test.dependencies]
    beta = "*"
    gamma = [{ version = "1", python = "<3" }, { version = "~2.0", python = "^3.8" }]
    """
    bare.write({"pyproject.toml": pyproject, "poetry.lock": '[[package]]\nname = "beta"\nversion = "1"'})
    assert installed(run(bare, makes=True)) == "alpha=1 beta=1 gamma=2"
    edit(bare, "pyproject.toml", '"*"', '">=2"')
    result = run(bare, makes=True)
    assert installed(result) == "alpha=1 beta=2 gamma=2"
    assert "poetry.lock is not used" in result.text


def test_requirements_files_as_windows_saves_them_and_those_they_include(bare):
    run(bare, makes=False)
    files = {"requirements.txt": "-r base.in\r\n".encode("utf-16"), "base.in": "alpha==1"}
    bare.write(files | {"requirements-dev.txt": "\ufeffbeta\r\n".encode()})
    assert installed(run(bare, makes=True)) == "alpha=1 beta=2"
    assert installed(run(bare.write({"base.in": "alpha==2"}), makes=True)) == "alpha=2 beta=2"


def test_a_failure_says_how_to_supply_an_environment_and_that_is_then_used(project, empty_environment):
    edit(project, "pyproject.toml", "alpha==1", "alpha==9")
    assert project.run("query", "//...").out
    error = project.error("test")
    assert error.startswith("cannot make an environment for this project")
    assert "alpha==9" in error
    assert "make it in .venv" in error
    run(project, f"--python={empty_environment}", makes=False)


def test_the_interpreter_must_fit(project):
    project.write({".python-version": "3.99\r\n"})
    assert "instead of the 3.99 of .python-version, which this machine lacks" in run(project, makes=True).text
    edit(project, "pyproject.toml", "[project]", '[project]\nrequires-python = ">=3.99"')
    assert project.error("test", code=2).startswith("pyproject.toml: found no Python >=3.99")


def test_a_killed_build_is_cleared_and_commands_at_once_share_one(project, tmp_path):
    (gate := tmp_path / "gate").touch()
    with project.start("test", env={"GATE": str(gate)}, start_new_session=True) as killed:
        while not gate.with_suffix(".reached").exists():
            assert killed.poll() is None
            time.sleep(0.02)
        os.killpg(killed.pid, signal.SIGKILL)
    commands = [project.start("info", "python") for _ in range(2)]
    outputs = [each.communicate() for each in commands]
    assert outputs[0][0] == outputs[1][0]
    assert sum(MAKING in err for _, err in outputs) == 1
    environments = outputs[0][0].partition("/environments/")[0] + "/environments"
    assert len([name for name in os.listdir(environments) if not name.endswith(".lock")]) == 1
    run(project, makes=False)


def test_an_evicted_one_is_made_again(project):
    run(project, makes=True)
    project.run("cache", "gc", "--cache_size=1")
    run(project, makes=True)
