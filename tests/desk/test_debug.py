"""--debug and --debug_shell on a terminal, and without one."""

import fcntl
import os
import select
import shutil
import subprocess
import sys
import termios
from contextlib import contextmanager
from pathlib import Path

import absl
import pytest

CASE = """
    from {module}
    class Test(framework.TestCase):
        def test_it(self):
            secret = 6 * 7
            breakpoint()
            self.assertEqual(secret, 42)
    framework.main()
"""
TESTS = {
    "unit.py": CASE.replace("from {module}", "import unittest as framework"),
    "abseil.py": CASE.format(module="absl.testing import absltest as framework"),
    "plain.py": "def test_it():\n    secret = 6 * 7\n    breakpoint()\n    assert secret == 42\n",
    "slow.py": "import time\nprint('asleep', flush=True)\ntime.sleep(600)\n",
    "BUILD": """
        [py_test(name = n, srcs = [n + ".py"], shard_count = 3) for n in ("unit", "plain", "slow")]
        py_test(name = "abseil", srcs = ["abseil.py"] + glob(["absl/**/*.py"], allow_empty = True))
    """,
}


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.text, self.rest = descriptor, "", ""

    def expect(self, words):
        start = len(self.text) - len(self.rest)
        while words not in self.text[start:]:
            assert select.select([self.descriptor], [], [], 60)[0], self.text
            self.text += os.read(self.descriptor, 4096).decode(errors="replace")
        self.rest = self.text[start:].partition(words)[2]

    def answer(self, prompt, keys):
        self.expect(prompt)
        os.write(self.descriptor, keys.encode())


@contextmanager
def on_terminal(ws, *args, code):
    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    own = {"start_new_session": True, "preexec_fn": lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)}
    with ws.start("test", "--color=no", *args, **streams, **own) as process:
        try:
            yield (terminal := Terminal(ours))
            assert process.wait(60) == code, terminal.text
            assert termios.tcgetattr(theirs) == modes
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def with_level(ws, level):
    ws.write({**TESTS, "probe/BUILD": "sh_test(name = 't', srcs = ['t.sh'])", "probe/t.sh": "#!/bin/sh\n"})
    if level != "process" and ws.run("test", "//probe:t", f"--sandbox_level={level}", code=None).code:
        pytest.skip(f"this machine has no {level}")
    return f"--sandbox_level={level}"


@pytest.mark.parametrize(("level", "name"), [("namespaces", "unit"), ("landlock", "plain"), ("process", "abseil")])
def test_a_breakpoint_and_a_shell_at_each_level(ws, level, name):
    flag = with_level(ws, level)
    (ws.root / "absl").symlink_to(Path(absl.__file__).parent)
    with on_terminal(ws, name, "--debug", flag, code=0) as terminal:
        terminal.answer("(Pdb) ", "p secret + 1\r")
        terminal.answer("43", "c\r")
        terminal.expect("PASSED")

    with on_terminal(ws, "slow", "--debug_shell", flag, code=7) as terminal:
        terminal.answer("$ ", "run_test\r")
        terminal.answer("asleep", "\x03")
        terminal.answer("$ ", "echo $TEST_TARGET-$?; exit 7\r")
        terminal.expect("//:slow-130")
    assert "job control" not in terminal.text


def test_ctrl_c_reaches_the_test(ws):
    with on_terminal(ws.write(TESTS), "slow", "--debug", code=3) as terminal:
        terminal.answer("asleep", "\x03")
        terminal.expect("KeyboardInterrupt")
        terminal.expect("FAILED")


def piped(ws, keys, *args):
    with ws.start("test", *args, stdin=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        return process.communicate(keys, timeout=60)[0], process.returncode


def test_input_that_is_not_a_terminal(ws):
    ws.write(TESTS)
    text, code = piped(ws, "p secret + 1\nc\n", "unit", "--debug")
    assert (code, "43\n" in text) == (0, True), text
    # That pass was not stored, and the end of the input quits the debugger.
    assert ws.run("test", "unit", "--debug", code=3).verdicts == {"//:unit": "FAILED"}
    last_word = "BdbQuit" if sys.version_info < (3, 14) else "(Pdb)"  # A newer pdb exits with no traceback.
    with ws.start("test", "unit", "--debug", preexec_fn=lambda: os.close(0)) as process:
        assert (last_word in process.communicate(timeout=60)[0], process.returncode) == (True, 3)

    text, code = piped(ws, "echo $((6 * 7))\n", "unit", "--debug_shell")
    assert (code, "42\n" in text, "PASSED" in text) == (0, True, False), text
    assert ws.error("test", "//...", "--debug", code=2).startswith("--debug takes one test, not 4")


@pytest.mark.parametrize("name", ["unit", "abseil", "plain", "script"])
def test_pdb_opens_at_the_failure(ws, name):
    sources = {path: text.replace("breakpoint()", "secret += 1") for path, text in TESTS.items()}
    sources["BUILD"] += (
        "    py_test(name = 'script', srcs = ['script.py'])\n        py_test(name = 'ok', srcs = ['ok.py'])"
    )
    ws.write({**sources, "script.py": "def f(secret):\n    assert not secret\nf(43)", "ok.py": ""})
    if name == "abseil":
        shutil.copytree(Path(absl.__file__).parent, ws.root / "absl")
    with on_terminal(ws, ":ok", f":{name}", "--pdb", code=3) as terminal:
        terminal.answer("(Pdb) ", "p secret * 100\n")
        terminal.expect("4300")
        terminal.answer("(Pdb) ", "q\n")
        terminal.expect("FAILED")
