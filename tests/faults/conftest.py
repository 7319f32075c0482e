"""A rig in which commands can be killed and disks filled, and a workspace whose right answer is known."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.conftest import PROJECT, Result

SAMPLE = """
genrule(name = "copy", srcs = ["word.txt"], outs = ["copy.txt"], cmd = "cat $< > $@")
sh_test(name = "shell", srcs = ["shell.sh"], data = ["copy.txt"])
py_test(name = "python", srcs = ["python.py"], data = ["copy.txt"])
"""


class Rig:
    """Mounts of its own, with a small disk for the cache and another as /var/tmp. `driver.py` runs the commands."""

    def __init__(self, ws, driver, disk):
        self.ws = ws
        self.disk = disk
        self.stages = {}
        """How many moments each stage had in the last command that was given a moment."""
        self._driver = driver

    def see(self, path):
        """Returns a path of the rig as it can be reached from outside."""
        return Path(f"/proc/{self._driver.pid}/root{path}")

    def mounts(self):
        return Path(f"/proc/{self._driver.pid}/mountinfo").read_text()

    def remount(self, folder, options):
        enter = ["nsenter", f"--target={self._driver.pid}", "--user", "--mount", "--preserve-credentials"]
        command = [*enter, "mount", "--options-mode=ignore", "-o", f"remount,{options}", folder]
        for _ in range(100):  # The disk is busy until the kernel has let go of the last sandbox, which it does later.
            if not subprocess.run(command).returncode:
                return
            time.sleep(0.05)
        pytest.fail(f"cannot remount {folder}")

    def run(self, *args, code=0, moment=None, fill=None, kill_on=None):
        """Returns when no process of the command is left. At `moment` it is killed, or the disk `fill` is filled."""
        order = {"args": args, "cwd": self.ws.root, "env": self.ws.env, "moment": moment, "fill": fill}
        print(json.dumps(order | {"kill_on": kill_on}, default=str), file=self._driver.stdin, flush=True)
        reply = self._driver.stdout.readline()
        assert reply, "the command, or a process that it left, did not end"
        *fields, self.stages = json.loads(reply)
        result = Result(*fields)
        assert "Traceback" not in result.err, result.err
        assert code in (None, result.code), f"exit code {result.code}\n{result.text}"
        return result


@pytest.fixture
def unshare(tmp_path):
    """The words that give a command mounts of its own, so that it can put a small disk over /var/tmp."""
    words = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*words, "true"], capture_output=True).returncode:
        pytest.skip("this needs user namespaces")
    for needed in (tmp_path, PROJECT, Path(sys.prefix), Path(sys.base_prefix)):
        if needed.resolve().is_relative_to("/var/tmp"):
            pytest.skip(f"a disk over /var/tmp would hide {needed}")
    return words


@pytest.fixture
def rig(ws, tmp_path, unshare):
    (disk := tmp_path / "disk").mkdir()
    ws.env |= {"MINIBUILD_CACHE": f"{disk}/cache", "MINIBUILD_LEASES": f"{tmp_path}/leases"}
    script = 'mount -t tmpfs -o size=32m disk "$0" && mount -t tmpfs -o size=32m tmp /var/tmp && exec "$@"'
    command = [*unshare, "sh", "-c", script, disk, sys.executable, Path(__file__).with_name("driver.py")]
    with subprocess.Popen(command, env=ws.env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as driver:
        assert driver.stdout.readline() == "ready\n"
        yield Rig(ws, driver, disk)


class Sample:
    """Two tests that print a generated word, and pass unless it starts with "bad"."""

    def __init__(self, ws):
        self.ws = ws
        ws.write(
            {
                "BUILD": SAMPLE,
                "shell.sh": "#!/bin/sh\nread word < copy.txt; echo $word\ncase $word in bad*) exit 1; esac\n",
                "python.py": "word = open('copy.txt').read()\nprint(word, end='')\nexit(word.startswith('bad'))\n",
            }
        )
        self.say("good")

    def say(self, word):
        self.word = word
        self.ws.write({"word.txt": word + "\n"})

    def check(self, result, see=None, names=("python", "shell")):
        """With `see`, which says how to reach the cache, the logs and the output are checked too."""
        verdict, code = ("FAILED", 3) if self.word.startswith("bad") else ("PASSED", 0)
        found = {label: each.removeprefix("cached ") for label, each in result.verdicts.items()}
        assert (result.code, found) == (code, {f"//:{name}": verdict for name in names}), result.text
        if see:
            logs, built = (see((self.ws.root / f"minibuild-{link}").readlink()) for link in ("testlogs", "bin"))
            for file in (built / "copy.txt", *(logs / name / "test.log" for name in names)):
                assert file.read_text() == self.word + "\n", file


@pytest.fixture
def sample(ws):
    return Sample(ws)
