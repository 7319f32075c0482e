"""Runs the program in this process, for tests that need hundreds of commands."""

import gc
import io
import os
from contextlib import redirect_stderr, redirect_stdout

import pytest
from hypothesis import HealthCheck, settings

from minibuild.cli.main import main

EFFORT = int(os.environ.get("MINIBUILD_TEST_EFFORT", "1"))


@pytest.fixture
def seeded():
    """Makes the settings of a property. MINIBUILD_TEST_EFFORT multiplies its number of examples."""
    return lambda examples: settings(
        max_examples=examples * EFFORT,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )


@pytest.fixture
def command(ws, monkeypatch):
    """Returns the exit code, the output and the messages. A Python exception passes through."""
    monkeypatch.chdir(ws.root)
    monkeypatch.delenv("BAZELRC", raising=False)
    for name, value in ws.env.items():
        monkeypatch.setenv(name, value)

    def run(*args):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            code = main(["--nosystem_rc", *args])
        return code, out.getvalue(), err.getvalue()

    thresholds = gc.get_threshold()
    yield run
    gc.set_threshold(*thresholds)
