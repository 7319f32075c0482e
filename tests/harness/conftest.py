"""Runs a py_test through the real runtime, in a runfiles tree of its own and with Bazel's variables."""

import itertools
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import pytest

from minibuild.cache.records import Records
from minibuild.execution.case_report import CaseReport, read_case_report
from minibuild.python.interpreter import find_interpreter
from minibuild.python.stub import program_file
from tests.runtimes import runtime_with_own_packages


@dataclass(frozen=True)
class Run:
    status: int
    log: str
    case_report: CaseReport
    folder: Path

    @property
    def passed(self):
        return self.status == 0 and self.case_report.problem is None

    @property
    def statuses(self):
        return {case.name.removeprefix("a.t."): case.status for case in self.case_report.cases}

    @property
    def xml_cases(self):
        return list(ElementTree.parse(self.folder / "test.xml").iter("testcase"))

    def printed(self, word):
        return [line.removeprefix(word + " ") for line in self.log.splitlines() if line.startswith(word + " ")]


class PyTest:
    """The target //a:t, whose main file is a/t.py."""

    def __init__(self, folder, runtime):
        self._folder = folder
        self._runs = itertools.count()
        self.runfiles = folder / "t.runfiles"
        (self.runfiles / "ws").mkdir(parents=True)
        (self.runfiles / "venv").symlink_to(runtime.path)
        self.write("a/__init__.py", "")

    def write(self, path, *parts):
        file = self.runfiles / "ws" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("\n".join(map(textwrap.dedent, parts)))

    def run(self, *source, args=(), module=None, report=True, **variables):
        if source:
            self.write("a/t.py", *source)
        program = program_file("venv", None if module else "ws/a/t.py", module, ["ws"], "ws", True, True)
        (self.runfiles / "venv.json").write_text(program)
        folder = self._folder / f"run{next(self._runs)}"
        folder.mkdir()
        environment = {
            "PATH": os.defpath,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "TEST_BINARY": "a/t",
            "TEST_TMPDIR": str(folder),
            "XML_OUTPUT_FILE": str(folder / "test.xml"),
            **variables,
        }
        if report:
            environment["MINIBUILD_TEST_REPORT"] = str(folder / "report")
        if "TEST_TOTAL_SHARDS" in variables:
            environment["TEST_SHARD_STATUS_FILE"] = str(folder / "sharded")
        done = subprocess.run(
            [self.runfiles / "venv/bin/python3", self.runfiles / "venv/start.py", *args],
            cwd=self.runfiles / "ws",
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=120,
        )
        print(done.stdout)
        return Run(
            done.returncode, done.stdout, read_case_report(str(folder / "report"), str(folder / "test.xml")), folder
        )

    def shards(self, total, *source, **options):
        """Runs every shard, each with another hash seed, and checks that all pass."""
        runs = [
            self.run(*source, TEST_TOTAL_SHARDS=str(total), TEST_SHARD_INDEX=str(n), PYTHONHASHSEED=str(n), **options)
            for n in range(total)
        ]
        assert all(run.passed and (run.folder / "sharded").exists() for run in runs)
        return runs


@pytest.fixture(scope="session")
def harness_runtime(tmp_path_factory):
    """Set HARNESS_PYTHON to try the harness with another interpreter and its pytest."""
    folder = tmp_path_factory.mktemp("runtime")
    records = Records(str(folder / "records"))
    interpreter = find_interpreter(os.environ.get("HARNESS_PYTHON", sys.executable), str(folder), os.environ, records)
    return runtime_with_own_packages(interpreter, str(folder), str(folder), records)


@pytest.fixture
def py_test(tmp_path, harness_runtime):
    return PyTest(tmp_path, harness_runtime)
