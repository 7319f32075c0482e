"""Tests that fail on a worker, and workers and servers that fail. Nothing but a pass may look like one."""

import hashlib
import json
import os
import signal
import sys
import threading
import time

import grpc
import pytest

from minibuild.remote import messages

ONE_TEST = {"BUILD": 'py_test(name = "t", srcs = ["t.py"])', "t.py": "print('SEEN ran')"}
SLEEPS_THERE = """
    import os, time
    if os.path.exists("/work/job.json"):
        open("/shared/started", "w").close()
        while True:
            open("/shared/alive", "w").close()
            time.sleep(0.02)
"""


@pytest.fixture
def shared(casd, tmp_path):
    """A folder that workers can write to, as /shared."""
    (folder := tmp_path / "shared").mkdir()
    casd.start(f"--bind-mount={folder}:/shared", options=["--cache-failures=true"])
    return folder


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def stored(casd, data):
    name = hashlib.sha256(data).hexdigest()
    return next(casd.state.glob(f"**/objects/{name[:2]}/{name[2:]}"), None)


def test_no_failure_and_no_second_try_comes_from_the_servers_cache(ws, casd, shared, tmp_path):
    ws.write(
        {
            "BUILD": """
                [
                    py_test(name = name, srcs = ["t.py"], main = "t.py", flaky = name == "flaky")
                    for name in ("passes", "fails", "hides", "flaky")
                ]
                py_test(name = "hangs", srcs = ["hangs.py"], timeout = "short", tags = ["manual"])
                genrule(name = "forgets", outs = ["o"], cmd = "echo >> /shared/forgets", tags = ["manual"])
            """,
            "hangs.py": "import time; time.sleep(100)",
            "t.py": """
                import os, unittest
                name = os.environ["TEST_TARGET"][3:]
                class Case(unittest.TestCase):
                    def test(self):
                        with open("/shared/" + name, "a") as file:
                            file.write("x")
                            self.assertTrue(name == "passes" or name == "flaky" and file.tell() % 2 == 0)
                unittest.main(exit=name in ("passes", "fails"))
            """,
        }
    )
    flags = (f"--remote_executor={casd.url}", "--noremote_upload_local_results")

    def runs():
        return {path.name: path.stat().st_size for path in shared.iterdir()}

    first = ws.run("test", "//...", "//:hangs", *flags, "--test_timeout=1,300,900,3600", code=3)
    verdicts = {"//:passes": "PASSED", "//:fails": "FAILED", "//:hides": "FAILED", "//:flaky": "FLAKY"}
    assert first.verdicts == verdicts | {"//:hangs": "TIMEOUT"}
    assert first.out.endswith("2 tests pass and 3 fail remotely.\n")
    assert "it did not make the file o" in ws.error("build", "//:forgets", *flags)
    assert runs() == {"passes": 1, "fails": 1, "hides": 1, "flaky": 2, "forgets": 1}

    ws.env["XDG_CACHE_HOME"] = str(tmp_path / "empty")
    second = ws.run("test", "//...", "//:forgets", *flags, "--keep_going", code=1)
    assert second.verdicts == verdicts | {"//:passes": "cached PASSED"}
    assert runs() == {"passes": 1, "fails": 2, "hides": 2, "flaky": 4, "forgets": 2}

    for flag, total in (("--nocache_test_results", 2), ("--runs_per_test=2", 4), ("--runs_per_test=2", 6)):
        assert ws.run("test", "//:passes", *flags, flag).verdicts == {"//:passes": "PASSED"}
        assert runs()["passes"] == total


def test_a_worker_with_another_interpreter_or_none_gives_no_result(ws, casd, tmp_path):
    # Not every machine has two Pythons, so this is the real one under another number.
    other = f'#!/bin/sh\nexec {os.path.realpath(sys.executable)} -c "import sys; sys.version_info = (3, 99); $5"\n'
    ws.write({**ONE_TEST, "../other/python": other.replace("sys.version", "sys.executable = '$0'; sys.version")})
    casd.start(f"--ro-bind-mount={tmp_path}/other:/other")
    version = "{}.{}".format(*sys.version_info)
    for python, words in (("/other/python", f"is Python 3.99, not {version}"), ("/none/python", "could not run /none")):
        result = ws.run("test", "//:t", f"--remote_executor={casd.url}", f"--remote_python={python}", code=34)
        assert result.verdicts == {"//:t": "NO STATUS"} and words in result.err


@pytest.mark.parametrize("fate", ["kill", "freeze"])
def test_a_server_that_dies_in_mid_run_is_an_error(ws, casd, shared, fate):
    ws.write({**ONE_TEST, "t.py": SLEEPS_THERE})
    patience = ("--remote_retries=1", "--remote_timeout=2")
    with ws.start("test", "//:t", f"--remote_executor={casd.url}", *patience) as process:
        wait_until((shared / "started").exists)
        getattr(casd, fate)()
        out, err = process.communicate(timeout=60)
    assert process.returncode == 34 and "NO STATUS" in out
    assert f"ERROR: the remote executor {casd.url}" in err and "WARNING" not in err


def test_local_fallback_warns_once_and_stores_nothing(ws, casd, shared, tmp_path):
    build = '[py_test(name = name, srcs = ["t.py"], main = "t.py") for name in ("a", "b", "c")]'
    ws.write({"BUILD": build, "t.py": SLEEPS_THERE})
    command = ("test", "//...", f"--remote_executor={casd.url}", "--remote_local_fallback", "--remote_retries=1")
    with ws.start(*command, "--trace=../trace.json") as process:
        wait_until((shared / "started").exists)
        casd.kill()
        out, err = process.communicate(timeout=60)
    assert process.returncode == 0 and "Executed 3 out of 3" in out and err.count("WARNING") == 1
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = sorted((each["name"], each["args"]["verdict"]) for each in events if each.get("cat") == "test")
    assert slices == [(f"//:{name}", "PASSED") for name in "abc"]

    again = ws.run(*command)
    assert set(again.verdicts.values()) == {"PASSED"} and again.err.count("WARNING") == 1


def test_ctrl_c_cancels_remote_work(ws, shared, proxy):
    ws.write({**ONE_TEST, "t.py": SLEEPS_THERE})
    with ws.start("test", "//:t", proxy.flag) as process:
        wait_until((shared / "alive").exists)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 8 and len(proxy.sent("CancelOperation")) == 1

    def has_stopped():
        (shared / "alive").unlink(missing_ok=True)
        time.sleep(0.5)
        return not (shared / "alive").exists()

    wait_until(has_stopped)


def test_a_lost_input_is_sent_again_and_a_damaged_one_is_never_run(ws, casd, proxy):
    ws.write({**ONE_TEST, "t.py": (source := b"raise SystemExit(1)")})
    lose = threading.Semaphore()

    def lose_it_once(answers, context):
        yield from answers
        if (path := stored(casd, source)) and lose.acquire(blocking=False):
            path.unlink()

    proxy.disturb["BatchUpdateBlobs"] = lose_it_once
    assert ws.run("test", "//:t", proxy.flag, code=3).verdicts == {"//:t": "FAILED"}
    assert [blob.data for blob in proxy.uploads()].count(source) == 2

    (path := stored(casd, source)).chmod(0o644)
    path.write_bytes(source.replace(b"1", b"0"))
    assert "the worker was given damaged inputs" in ws.error("test", "//:t", proxy.flag, code=34)


def test_a_failed_status_outranks_a_result_that_passed(ws, proxy):
    def fail(answers, context):
        for data in answers:
            if (operation := messages.decode("Operation", data)).done:
                response = messages.decode("ExecuteResponse", operation.response.value)
                assert response.result.output_directories and not response.result.exit_code
                response.status.code, response.status.message = 13, "disk fault, token-of-the-user"
                operation.response.value = response.SerializeToString()
            yield operation.SerializeToString()

    proxy.disturb["Execute"] = fail
    flags = ("--remote_retries=1", "--remote_header=x-key=token-of-the-user")
    result = ws.write(ONE_TEST).run("test", "//:t", proxy.flag, *flags, code=34)
    assert result.verdicts == {"//:t": "NO STATUS"} and "INTERNAL: disk fault, ***" in result.err
    assert len(proxy.executions()) == 2


def test_a_dropped_stream_is_rejoined_or_else_started_again(ws, proxy):
    def drop(answers, context):
        del proxy.disturb["Execute"]
        yield next(answers)
        context.abort(grpc.StatusCode.UNAVAILABLE, "dropped")

    ws.write({**ONE_TEST, "t.py": "import time; time.sleep(0.5)"})
    command = ("test", "//:t", proxy.flag, "--nocache_test_results")
    proxy.disturb["Execute"] = drop
    assert ws.run(*command).verdicts == {"//:t": "PASSED"}
    assert (len(proxy.executions()), len(proxy.sent("WaitExecution"))) == (1, 1)

    proxy.calls.clear()
    proxy.disturb |= {"Execute": drop, "WaitExecution": lambda _, context: context.abort(grpc.StatusCode.NOT_FOUND, "")}
    assert ws.run(*command).verdicts == {"//:t": "PASSED"}
    assert (len(proxy.executions()), len(proxy.sent("WaitExecution"))) == (2, 1)


def test_only_a_queue_that_stands_still_times_out(ws, casd, proxy):
    def staged(stage, name="made up"):
        metadata = {"value": messages.encode("ExecuteOperationMetadata", stage=stage)}
        return messages.encode("Operation", name=name, metadata=metadata)

    one_worker = threading.Lock()

    def in_turn(answers, context):
        yield staged(2)
        with one_worker:
            yield staged(3)
            time.sleep(1.5 if next(turns) == 0 else 0)
            yield list(answers)[-1]

    def never(answers, context):
        yield staged(2)
        wait_until(lambda: not context.is_active())

    turns = iter(range(2))
    proxy.disturb["Execute"] = in_turn
    command = ("test", "//:t", proxy.flag, "--remote_queue_timeout=1", "--runs_per_test=2")
    ws.write(ONE_TEST).run(*command)
    proxy.disturb["Execute"] = never
    error = ws.error(*command, "--remote_default_exec_properties=pool=none", code=34)
    assert "no worker took it in 1 s. It asks for pool=none" in error
    assert len(proxy.sent("CancelOperation")) == 2


def test_a_worker_keeps_the_limits(ws, casd):
    ws.write(
        {
            "BUILD": """
                [py_test(name = name, srcs = [name + ".py"]) for name in ("prints", "forks")]
                py_test(name = "grows", srcs = ["grows.py"], tags = ["requires-mem:30"])
            """,
            "prints.py": "print('line\\n' * 100_000)",
            "forks.py": "import os; os.system('for i in $(seq 30); do sleep 60 & done; wait')",
            "grows.py": "import time; held = b'x' * (40 << 20); time.sleep(60)",
        }
    )
    result = ws.run("test", "//...", f"--remote_executor={casd.url}", "--max_log_size=1K", "--max_processes=20", code=3)
    assert "//:forks: it had more than 20 processes and threads" in result.err
    assert "//:grows: it used more than the 30 MiB" in result.err
    assert result.verdicts["//:prints"] == "PASSED"
    assert "bytes are left out here" in (ws.root / "minibuild-testlogs/prints/test.log").read_text()
