"""Root is a special case in every level, so when root runs the tests they run once more as somebody else."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []}

# Those whose outcome can depend on who runs them.
REPEATED = "ordinary_needs or only_mounts or look_the_same or writes_reach or outputs_come or descendants_are_dead"


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
def test_as_an_ordinary_user():
    here = Path(__file__).parent
    packages = Path(pytest.__file__).parents[1]
    env = {"PATH": "/usr/bin:/bin", "PYTHONPATH": str(packages), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    def works(python: str) -> bool:
        try:
            check = [python, "-c", "import minibuild.execution.local.launcher, pytest"]
            return subprocess.run(check, env=env, cwd=here.parents[1], capture_output=True, **NOBODY).returncode == 0
        except OSError:
            return False

    python = next(filter(works, [sys.executable, "/usr/bin/python3"]), None)
    if python is None:
        pytest.skip("an ordinary user cannot reach an interpreter, the packages or this checkout")
    with tempfile.TemporaryDirectory() as folder:
        shutil.chown(folder, NOBODY["user"], NOBODY["group"])
        argv = [python, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--basetemp={folder}/t", "-k", REPEATED, here]
        run = subprocess.run(argv, env=env, cwd=here.parents[1], capture_output=True, text=True, **NOBODY)
    assert run.returncode == 0, run.stdout + run.stderr
