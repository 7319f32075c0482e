"""Ctrl-C lets tests clean up, and a second one does not."""

import os
import re
import signal

import pytest

from minibuild.execution.local.interruption import GRACE_SECONDS


@pytest.mark.parametrize(
    "sent, tags, caught",
    [(signal.SIGINT, [], b"2"), (signal.SIGINT, ["no-fork"], b"2"), (signal.SIGHUP, ["no-sandbox"], b"15")],
)
def test_a_test_that_cleans_up_and_exits_with_zero_has_not_passed(ws, declare, shared, sent, tags, caught):
    os.mkfifo(shared / "alive")
    polite = f"""
        import signal, time
        def clean_up(number, frame):
            alive.write(b"%d" % number)
            sys.exit(0)
        if Path("{shared}/again").exists():
            sys.exit(1)
        alive = open("{shared}/alive", "wb", buffering=0)
        for number in signal.SIGINT, signal.SIGTERM:
            signal.signal(number, clean_up)
        alive.write(b"!")
        time.sleep(120)
    """
    declare("polite", polite, tags=tags)
    command = ("test", "//...", f"--sandbox_writable_path={shared}")
    with ws.start(*command) as process, open(shared / "alive", "rb", buffering=0) as alive:
        assert alive.read(1) == b"!"
        process.send_signal(sent)
        out, err = process.communicate()
        assert alive.read() == caught
    assert process.returncode == 8, err
    assert re.search(r"//:polite +NO STATUS", out)
    (shared / "again").touch()
    assert ws.run(*command, code=3).verdicts == {"//:polite": "FAILED"}


def test_a_second_signal_cuts_the_cleaning_short(ws, declare, shared):
    os.mkfifo(shared / "alive")
    slow = f"""
        import time
        alive = open("{shared}/alive", "wb", buffering=0)
        try:
            alive.write(b"!")
            time.sleep(120)
        finally:
            time.sleep({GRACE_SECONDS - 0.2})
            alive.write(b"cleaned")
    """
    declare("slow", slow)
    command = ("test", "//...", f"--sandbox_writable_path={shared}")
    with ws.start(*command) as process, open(shared / "alive", "rb", buffering=0) as alive:
        assert alive.read(1) == b"!"
        process.send_signal(signal.SIGINT)
        assert any("Another Ctrl-C ends it at once" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        out, _ = process.communicate()
        os.set_blocking(alive.fileno(), False)
        assert alive.read(8) == b""
    assert process.returncode == 8
    assert re.search(r"//:slow +NO STATUS", out)
