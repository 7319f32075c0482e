"""The manual's commands do what it says: the tutorial, the files for CI, and the flags in every example."""

import os
import re
import shlex
import subprocess
import sys

import pytest
import yaml

from minibuild.cli.options.parser import parse
from minibuild.cli.options.startup import split_startup
from minibuild.errors import MinibuildError
from tests.conftest import PROJECT
from tests.prebuilt.test_protos import INDEX_SETTINGS, UNREACHABLE

PAGES = sorted([PROJECT / "README.md", *PROJECT.glob("docs/**/*.md")])
BLOCK = re.compile(r"(?:`(?P<file>[^`\n]+)`:\n\n)?```(?P<language>\w*)\n(?P<text>.*?)```", re.S)


def blocks(name):
    return list(BLOCK.finditer((PROJECT / "docs" / name).read_text()))


@pytest.fixture
def env(ws, tmp_path):
    """A shell's variables, with `minibuild` on PATH."""
    ws.write({"../bin/minibuild": f'#!/bin/sh\nPYTHONPATH={PROJECT} exec {sys.executable} -m minibuild "$@"\n'})
    (tmp_path / "bin/python").symlink_to(os.path.realpath(sys.executable))
    return {**ws.env, "PATH": f"{tmp_path}/bin:{ws.env['PATH']}", "PYTHONPATH": ""}


def bash(script, folder, env):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL, "text": True}
    return subprocess.run(["bash", "-ec", script], cwd=folder, env=env, **options)


def without_times(text):
    return [re.sub(r"\d+\.\d+s", "", line) for line in text.splitlines()]


def test_the_tutorial(env, tmp_path):
    folder, commands = tmp_path, 0
    for block in blocks("getting-started.md"):
        if block["file"]:
            (tmp_path / block["file"]).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / block["file"]).write_text(block["text"])
        for command, shown in re.findall(r"^\$ (.*)\n((?:[^$\n].*\n)*)", block["text"], re.M):
            if command.startswith("cd "):
                folder = tmp_path / command[3:]
                continue
            done = bash(command, folder, env)
            printed = iter(without_times(done.stdout))
            assert all(line in printed for line in without_times(shown)), f"{command}\n{done.stdout}"
            assert done.returncode == (3 if "FAILED" in shown else 0), done.stdout
            commands += 1
    assert commands > 10


LIBRARY = {
    "pyproject.toml": """
        [build-system]
        requires = ["flit_core"]
        build-backend = "flit_core.buildapi"

        [project]
        name = "library"
        version = "1"
        description = ""
        dependencies = ["six"]
        optional-dependencies = { test = ["pytest"] }
    """,
    ".gitignore": ".results\n.venv\nreports\nminibuild-*\n",
    "src/library/__init__.py": "from six import PY3",
    "tests/test_library.py": "import library\ndef test_it():\n    assert library.PY3",
}


def github_steps(workflow):
    steps = workflow["jobs"]["test"]["steps"]
    return [step["run"] for step in steps if "run" in step]


@pytest.mark.parametrize(
    ("file", "steps_of"),
    [(".github/workflows/test.yml", github_steps), (".gitlab-ci.yml", lambda jobs: jobs["test"]["script"])],
    ids=["GitHub", "GitLab"],
)
def test_a_job_installs_the_project_and_a_later_one_reuses_its_results(ws, env, tmp_path, file, steps_of):
    [text] = [block["text"] for block in blocks("ci.md") if block["file"] == file]
    # minibuild is installed already, and a test must not change the kernel's settings.
    steps = [step for step in steps_of(yaml.safe_load(text)) if not re.search("minibuild.git|sysctl|doctor", step)]
    (ws.root / "WORKSPACE").unlink()
    ws.write(LIBRARY)
    del env["VIRTUAL_ENV"]
    env |= {name: value for name, value in os.environ.items() if INDEX_SETTINGS.fullmatch(name)}
    env.setdefault("XDG_CONFIG_HOME", os.path.expanduser("~/.config"))
    env |= {"PART": "1/1", "CI_NODE_INDEX": "1", "CI_NODE_TOTAL": "1", "RUNNER_TEMP": str(tmp_path)}
    bash("git init -q; git add .", ws.root, env).check_returncode()
    for job, executed in (("first", 1), ("second", 0)):
        bash("git clean -qxfd -e .results", ws.root, env).check_returncode()
        done = bash("\n".join(steps), ws.root, env | {"XDG_CACHE_HOME": str(tmp_path / job)})
        if done.returncode and (UNREACHABLE.search(done.stdout) or "NewConnectionError" in done.stdout):
            pytest.skip("needs a package index")
        assert f"Executed {executed} out of 1 test: 1 test passes." in done.stdout
        assert 'name="test_it"' in (ws.root / "reports/junit.xml").read_text()


def test_every_example_has_a_real_command_and_real_flags(ws, monkeypatch):
    monkeypatch.chdir(ws.root)
    problems, count = [], 0
    for page in PAGES:
        text = page.read_text()
        code = [*(block["text"] for block in BLOCK.finditer(text)), *re.findall(r"^ {4}(.*)", text, re.M)]
        for line in re.findall(r"^(?:\$ )?minibuild (.*)", "\n".join(code).replace("\\\n", ""), re.M):
            count += 1
            try:
                startup, (name, *words) = split_startup(shlex.split(line.split(" | ")[0], comments=True))
                parse(name, words, startup, {})
            except MinibuildError as error:
                problems.append(f"{page.name}: {line}: {error}")
    assert count > 30
    assert problems == []
