"""The built wheel, installed outside the checkout, runs the example workspace."""

import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parent.parent


@pytest.mark.empty_cache
def test_the_wheel_runs_the_example(ws, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, PROJECT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    assert {name.split("/")[0].split("-")[0] for name in zipfile.ZipFile(wheel).namelist()} == {"minibuild"}

    tool = tmp_path / "tool"
    venv.create(tool, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", tool / "bin/python", "install", "--no-deps", "--no-index"]
    subprocess.run([*pip, wheel], check=True)
    # The dependencies come from this environment, so that the test needs no network. Its .pth files are not run.
    [site] = tool.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    example = shutil.copytree(PROJECT / "examples/workspace", tmp_path / "example", symlinks=True)
    env = {name: value for name, value in ws.env.items() if name != "PYTHONPATH"} | {"CC": "/no/compiler"}

    def minibuild(*args):
        done = subprocess.run([tool / "bin/minibuild", *args], cwd=example, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    for executed in (7, 0):
        summary = f"Executed {executed} out of 11 tests: 7 tests pass and 4 were skipped."
        assert summary in minibuild("test", "//...", "--local_devices=none")
    assert minibuild("run", "//app:finder", "--", "blue", "light") == "sky\n"
