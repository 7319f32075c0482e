"""--watch runs again after the edits that reach the command, and after no others."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from tests.conftest import Result

BUILD = """
    load(":defs.bzl", "WORD")
    sh_test(name = "a", srcs = ["a.sh"], args = [WORD], data = glob(["*.txt"]) + ["folder"])
    sh_test(name = "b", srcs = ["b.sh"])
"""
A = '#!/bin/sh\necho SEEN "$1" $EXTRA $(cat *.txt) $(find folder -type f | sort)\n'
WAITING = "Watching for changes"


class Watcher:
    def __init__(self, ws, process):
        self.ws, self.process = ws, process

    def after(self, files=()):
        """Makes the edits, each at one stroke, and returns the next round."""
        for name, text in dict(files).items():
            self.ws.write({"../draft": text})
            (self.ws.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.ws.root / "../draft").replace(self.ws.root / name)
        text = self.until(WAITING)
        return Result(0, text, "")

    def until(self, words):
        text = ""
        while words not in text:
            line = self.process.stdout.readline()
            assert line, text
            text += line
        return text

    def resources(self):
        folder = Path(f"/proc/{self.process.pid}")
        links = [os.path.realpath(link) for link in (folder / "fd").iterdir()]
        children = "".join(path.read_text() for path in folder.glob(f"task/{self.process.pid}/children"))
        return len(links), len(children.split())


@contextmanager
def watching(ws, *args):
    with ws.start(*args, "--watch", stderr=subprocess.STDOUT) as process:
        before = signal.signal(signal.SIGALRM, lambda *_: process.kill())  # So that a missed edit fails, not hangs.
        signal.alarm(120)
        try:
            yield Watcher(ws, process)
            process.send_signal(signal.SIGINT)
            assert (process.stdout.read().strip(), process.wait()) == ("", 8)
        finally:
            signal.alarm(0)
            signal.signal(signal.SIGALRM, before)
            process.kill()


def test_each_kind_of_edit_starts_one_run(ws):
    ws.write({"BUILD": BUILD, "defs.bzl": "WORD = 'w'", "a.sh": A, "b.sh": "#!/bin/sh\n", "1.txt": "1", "folder/x": ""})
    ws.write({".bazelrc": "test --test_output=streamed"})
    with watching(ws, "test", "//...") as watcher:
        assert watcher.after().seen == ["w 1 folder/x"]
        assert watcher.after({"b.sh": "#!/bin/sh\nfalse"}).verdicts == {"//:a": "cached PASSED", "//:b": "FAILED"}
        time.sleep(0.3)
        descriptors, children = watcher.resources()
        assert watcher.after({"defs.bzl": "WORD = 'v'"}).seen == ["v 1 folder/x"]
        assert watcher.after({"2.txt": "2"}).seen == ["v 12 folder/x"]
        assert watcher.after({"folder/deep/y": ""}).seen == ["v 12 folder/deep/y folder/x"]
        (ws.root / "b.sh").unlink()
        assert "ERROR" in watcher.after().text
        assert watcher.after({"b.sh": "#!/bin/sh\n"}).verdicts["//:b"].endswith("PASSED")
        assert "ERROR: BUILD:1" in watcher.after({"BUILD": "sh_test("}).text
        assert len(watcher.after({"BUILD": BUILD}).verdicts) == 2
        assert "ERROR" in watcher.after({"minibuild.toml": "flags = ["}).text
        assert watcher.after({"minibuild.toml": "flags = ['--test_env=EXTRA=t']"}).seen[0].startswith("v t ")
        assert "ERROR" in watcher.after({".bazelrc": "test --nonsense"}).text
        assert watcher.after({".bazelrc": "test --test_output=all"}).seen[0].startswith("v t ")
        assert "//new:c" in watcher.after({"new/BUILD": "sh_test(name = 'c', srcs = ['//:b.sh'])"}).text
        time.sleep(0.3)
        now = watcher.resources()
        assert now[0] <= descriptors + 4 and now[1] == children  # The watch itself has four.


def test_only_edits_that_reach_the_command_count(ws, tmp_path):
    build = 'sh_test(name = "t", srcs = ["t.sh"], data = glob(["*.txt", "*.lcov"]))'
    gate = tmp_path / "gate"
    script = f"#!/bin/sh\necho SEEN $(cat *.txt)\nuntil [ -e {gate} ]; do sleep 0.05; done\n"
    ws.write({"BUILD": build, "t.sh": script, "1.txt": "1"})
    flags = ("--test_output=streamed", "--sandbox_level=process", "--coverage_output=own.lcov")
    with watching(ws, "coverage", "//...", *flags) as watcher:
        for edit, seen in (({"1.txt": "2"}, "SEEN 1"), ({"3.txt": "3"}, "SEEN 2")):
            watcher.until(seen)
            ws.write(edit)  # While the test runs.
            gate.touch()
            watcher.until("PASSED")
            gate.unlink()
        gate.touch()
        assert watcher.after().verdicts == {}
        assert watcher.after().seen == ["23"]
        ws.write({"notes.md": "", ".1.txt.swp": "", "docs/page.md": ""})
        (ws.root / "1.txt").touch()
        time.sleep(1.2)
        assert watcher.after({"1.txt": "4"}).seen == ["43"]


def test_a_run_that_the_ledger_answers_is_watched_too(ws):
    ws.write({"BUILD": 'sh_test(name = "t", srcs = ["t.sh"])', "t.sh": "#!/bin/sh\n"}).run("test", "//:t")
    with watching(ws, "test", "//:t") as watcher:
        assert watcher.after().verdicts == {"//:t": "cached PASSED"}
        assert watcher.after({"BUILD": 'sh_test(name = "t", srcs = ["t.sh"])  # '}).verdicts
        assert watcher.after({"t.sh": "#!/bin/sh\nfalse"}).verdicts == {"//:t": "FAILED"}
        assert watcher.after({"t.sh": "#!/bin/sh\n"}).verdicts == {"//:t": "cached PASSED"}
        (ws.root / "t.sh").chmod(0o644)
        assert "//:t" in watcher.after().text
