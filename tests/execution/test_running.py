"""Order, repetition, failure and interruption."""

import os
import re
import signal

import pytest


def order(result):
    return re.findall(r"Test output for //:(\w+)", result.out)


def test_the_longest_starts_first_by_size_and_then_by_record(ws, declare):
    declare("guessed", size="large")
    declare("slow", "import time; time.sleep(1)", size="small")
    declare("alone", size="enormous", tags=["exclusive"])
    command = ("test", "//...", "--local_test_jobs=1", "-t-", "--test_output=all")
    assert order(ws.run(*command)) == ["guessed", "slow", "alone"]
    assert order(ws.run(*command)) == ["slow", "guessed", "alone"]


def test_declared_resources_let_tests_meet(ws, declare, shared):
    os.mkfifo(shared / "meeting")
    for mode in "rw":
        declare(mode, f'open("{shared}/meeting", "{mode}")', tags=["cpu:2", "resources:desk:1", "requires-mem:1g"])
    flags = ["--local_resources=cpu=4", "--local_resources=memory=2048", f"--sandbox_writable_path={shared}"]
    ws.run("test", "//...", *flags, "--local_resources=desk=2", "--test_timeout=60")
    result = ws.run("test", "//...", *flags, "--local_resources=desk=1", "--test_timeout=1", code=3)
    assert result.verdicts == {"//:r": "TIMEOUT", "//:w": "TIMEOUT"}
    assert "TIMEOUT: //:r: it was stopped at its timeout of 1 s (see minibuild-testlogs/r/test.log)" in result.err


def test_a_pass_on_a_later_attempt_is_flaky_and_not_cached(ws, declare, shared, logs):
    fails_once = f'mark = Path("{shared}", E["TEST_TARGET"][3:]); failed = mark.exists(); mark.touch(); assert failed'
    declare("marked", fails_once, flaky=True)
    declare("flagged", fails_once)
    declare("hopeless", "sys.exit(1)", flaky=True)
    command = ("test", "//...", f"--sandbox_writable_path={shared}", "--flaky_test_attempts=flagged@2")
    result = ws.run(*command, code=3)
    assert result.verdicts == {"//:marked": "FLAKY", "//:flagged": "FLAKY", "//:hopeless": "FAILED"}
    assert "FLAKY, failed in 1 out of 2" in result.out
    assert "FAILED in 3 out of 3" in result.out
    assert logs("marked") == ["test.log", "test.xml", "test_attempts/attempt_1.log", "test_attempts/attempt_1.xml"]
    assert ws.run(*command, code=3).verdicts["//:marked"] == "PASSED"
    assert logs("marked") == ["test.log", "test.xml"]


def test_runs_and_shards(ws, declare, logs):
    source = """
        Path(E.get("TEST_SHARD_STATUS_FILE", os.devnull)).open("w")
        print("SEEN", E.get("TEST_SHARD_INDEX"), E.get("TEST_TOTAL_SHARDS"), E.get("TEST_RUN_NUMBER"))
        sys.exit(E.get("TEST_RUN_NUMBER") == "2")
    """
    declare("t", source, shard_count=2)
    command = ("test", ":t", "--test_output=all")
    runs = ["0 2 1", "0 2 2", "1 2 1", "1 2 2"]
    assert ws.run(*command, "--runs_per_test=2", code=3).seen == runs
    assert logs("t")[::2] == [f"shard_{shard}_of_2_run_{run}_of_2/test.log" for shard in "12" for run in "12"]
    assert ws.run(*command, "--runs_per_test=2", "--runs_per_test_detects_flakes").verdicts == {"//:t": "FLAKY"}
    assert ws.run(*command, "--test_sharding_strategy=forced=3").seen == [f"{n} 3 None" for n in range(3)]
    assert ws.run(*command, "--test_sharding_strategy=disabled").seen == ["None None None"]
    assert logs("t") == ["test.log", "test.xml"]


def test_what_fails_a_test_besides_its_status(ws, declare):
    declare("killed", "os.kill(os.getpid(), 9)")
    declare("premature", 'Path(E["TEST_PREMATURE_EXIT_FILE"]).touch()')
    declare("infrastructure", 'Path(E["TEST_INFRASTRUCTURE_FAILURE_FILE"]).write_text("disk")')
    declare("unsharded", shard_count=2)
    result = ws.run("test", "//...", code=3)
    assert list(result.verdicts.values()) == ["FAILED"] * 4
    for reason in "killed by signal 9", "TEST_PREMATURE_EXIT_FILE", "INFRASTRUCTURE", "TEST_SHARD_STATUS_FILE":
        assert reason in result.err


def test_going_on_after_failures(ws, declare):
    ws.write({"BUILD": 'genrule(name = "g", outs = ["g.txt"], cmd = "echo why >&2; exit 7")\n'})
    declare("unbuilt", data=["g.txt"])
    declare("fails", "sys.exit(1)", size="large")
    declare("passes")
    stopped = ws.run("test", ":fails", ":passes", "--jobs=1", "--notest_keep_going", code=3)
    assert stopped.verdicts == {"//:fails": "FAILED", "//:passes": "NO STATUS"}
    broken = ws.run("test", "//...", "--jobs=1", code=1)
    assert "why\nERROR: BUILD:1:8: Genrule //:g failed: it exited with status 7\n" in broken.err
    assert broken.verdicts["//:passes"] == "NO STATUS"
    declare("mistagged", tags=["cpu:many"])
    went_on = ws.run("test", "//...", "--keep_going", code=1)
    assert "ERROR: BUILD:5:8: cannot read the tag 'cpu:many'\n  write cpu:N\n" in went_on.err
    assert went_on.out.endswith("Executed 2 out of 4 tests: 1 test passes, 2 fail to build and 1 fails locally.\n")


@pytest.mark.parametrize("number, tags", [(signal.SIGINT, []), (signal.SIGTERM, ["no-sandbox"])], ids=["int", "term"])
def test_a_signal_ends_every_process_and_keeps_finished_results(ws, declare, shared, number, tags):
    os.mkfifo(shared / "alive")
    stubborn = f"""
        import signal, time
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        alive = open("{shared}/alive", "wb", buffering=0)
        if os.fork() == 0:
            os.setsid()
            alive.write(b"!")
        time.sleep(120)
        alive.write(b"survived")
    """
    declare("finished", size="large")
    declare("stubborn", stubborn, tags=tags)
    flag = f"--sandbox_writable_path={shared}"
    with ws.start("test", "//...", "--jobs=1", flag) as process, open(shared / "alive", "rb", buffering=0) as alive:
        assert alive.read(1) == b"!"
        process.send_signal(number)
        out, err = process.communicate()
        os.set_blocking(alive.fileno(), False)
        assert alive.read(8) == b"", "a process still holds the pipe"
    assert process.returncode == 8, err
    assert re.search(r"//:stubborn +NO STATUS", out)
    assert ws.run("test", ":finished", flag).verdicts == {"//:finished": "cached PASSED"}
