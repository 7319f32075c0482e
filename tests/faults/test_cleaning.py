"""`clean` and `cache gc` take nothing from under a command that is at work."""

import signal
import subprocess
from dataclasses import replace

import pytest

from tests.faults.test_crowds import WAIT, wait_for

CLEANS = [("clean",), ("clean", "--expunge")]


@pytest.fixture
def gate(ws, tmp_path):
    """The target :t reaches this folder, waits there to be let go, and then reads its data."""
    (folder := tmp_path / "gate").mkdir()
    ws.write(
        {
            ".bazelrc": f"build --sandbox_writable_path={folder}",
            "BUILD": 'py_test(name = "t", srcs = ["t.py"], data = ["data.txt"])',
            "t.py": f"import os; os.system({WAIT.format(folder)!r}); import csv; print(open('data.txt').read())",
            "data.txt": "SEEN data",
        }
    )
    return folder


def read_until(stream, words):
    assert words in next((line for line in stream if words in line or "ERROR" in line), "it ended")


@pytest.mark.parametrize("clean", CLEANS, ids=" ".join)
def test_clean_waits_for_a_test(ws, gate, clean):
    with ws.start("test", ":t", "--test_output=all") as test:
        try:
            wait_for(gate / "reached", test)
            ws.run("cache", "gc", "--cache_size=0")
            replace(ws, root=ws.root.parent / "other").write({"WORKSPACE": ""}).run("clean")
            cleaner = ws.start(*clean)
            read_until(cleaner.stderr, f"Another command (process {test.pid}) is using")
            logs = (ws.root / "minibuild-testlogs").resolve(strict=True)
        finally:
            (gate / "go").touch()
        assert "SEEN data" in test.communicate()[0] and test.returncode == 0
    assert "Removed" in cleaner.communicate()[1] and cleaner.returncode == 0
    assert not logs.exists() and not (ws.root / "minibuild-testlogs").is_symlink()


def test_clean_refuses_while_a_program_runs(ws, gate):
    with ws.start("run", ":t") as program:
        try:
            wait_for(gate / "reached", program)
            for clean in CLEANS:
                assert f"`minibuild run` started (process {program.pid}) is using" in ws.error(*clean, code=36)
            ws.run("cache", "gc", "--cache_size=0")
        finally:
            (gate / "go").touch()
        assert program.communicate()[0] == "SEEN data\n"
    ws.run("clean")


def test_a_watch_that_is_idle_holds_nothing_and_goes_on_afterwards(ws, gate):
    (gate / "go").touch()
    with ws.start("test", ":t", "--watch", "--test_output=all", stderr=subprocess.STDOUT) as watch:
        try:
            for number, command in enumerate([*CLEANS, ("cache", "gc", "--cache_size=0")]):
                read_until(watch.stdout, "Watching for changes")
                assert "Waiting" not in ws.run(*command).err
                ws.write({"data.txt": f"round {number}"})
                read_until(watch.stdout, f"round {number}")
        finally:
            watch.send_signal(signal.SIGINT)
            watch.communicate()
