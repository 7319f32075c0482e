"""Calls that fail and may yet work, and uploads that a server refuses."""

import threading
from contextlib import closing
from types import SimpleNamespace

import grpc
import pytest
import trio

from minibuild.cache.digest import hash_value
from minibuild.cache.results import Result, Results
from minibuild.remote import messages
from minibuild.remote.cache import RemoteCache
from minibuild.remote.connection import Connection
from minibuild.remote.content import Sha
from minibuild.remote.settings import Endpoint
from minibuild.remote.storage import Storage
from minibuild.remote.transport import TransientError
from tests.faults.test_deep_folders import FILES, LIMITS

ONE_TEST = {"BUILD": 'py_test(name = "t", srcs = ["t.py"])', "t.py": "import time; time.sleep(0.5)"}


def endpoint(url, **settings):
    return Endpoint(*url.rpartition("=")[2].split("://"), **settings)


def fail_once(proxy, method, code, after=0):
    def fail(answers, context):
        del proxy.disturb[method]
        yield from (next(answers) for _ in range(after))
        context.abort(code, "once")

    proxy.disturb[method] = fail


@pytest.mark.parametrize("code", [grpc.StatusCode.CANCELLED, grpc.StatusCode.DEADLINE_EXCEEDED], ids=str)
def test_a_call_is_repeated_and_a_stream_rejoined(ws, proxy, code):
    for method in ("GetCapabilities", "GetActionResult", "FindMissingBlobs", "BatchReadBlobs", "WaitExecution"):
        fail_once(proxy, method, code)
    fail_once(proxy, "Execute", code, after=1)
    result = ws.write(ONE_TEST).run("test", "//:t", proxy.flag)
    assert result.verdicts == {"//:t": "PASSED"} and "WARNING" not in result.err and not proxy.disturb
    assert (len(proxy.executions()), len(proxy.sent("WaitExecution"))) == (1, 2)


@pytest.mark.parametrize(("name", "executions"), [("DEADLINE_EXCEEDED", 1), ("CANCELLED", 3)])
def test_an_action_is_not_run_again_after_its_own_timeout(ws, proxy, name, executions):
    response = messages.encode("ExecuteResponse", status={"code": grpc.StatusCode[name].value[0]})
    proxy.disturb["Execute"] = lambda *_: [messages.encode("Operation", done=True, response={"value": response})]
    assert name in ws.write(ONE_TEST).error("test", "//:t", proxy.flag, "--remote_retries=2", code=34)
    assert len(proxy.executions()) == executions


def ask(url, **settings):
    async def run():
        with closing(Connection(endpoint(url, **settings))) as connection:
            return await connection.call((await connection.transport()).get_result, Sha.of(b"action"))

    return trio.run(run)


def test_a_call_that_hangs_is_repeated_if_the_server_still_answers(proxy):
    def hang(answers, context):
        del proxy.disturb["GetActionResult"]
        context.add_callback((ended := threading.Event()).set)
        ended.wait()
        return []

    proxy.disturb["GetActionResult"] = hang
    assert ask(proxy.flag, timeout=1) is None
    assert [name for name, _ in proxy.calls[1:]] == ["GetActionResult", "GetCapabilities", "GetActionResult"]


@pytest.fixture
def pauses(monkeypatch):
    """Stands in for the clock, and lists the seconds of each pause."""

    async def sleep(seconds):
        asked.append(seconds)

    asked = []
    monkeypatch.setattr("minibuild.remote.connection.trio", SimpleNamespace(**vars(trio) | {"sleep": sleep}))
    return asked


@pytest.mark.parametrize(
    ("delay", "pause"), [({"seconds": 7, "nanos": 500_000_000}, 7.5), ({"seconds": 10**9}, 60), ({"seconds": -1}, 0.1)]
)
def test_retry_info_is_obeyed_within_a_bound(proxy, pauses, delay, pause):
    def busy(answers, context):
        info = {"type_url": "x/google.rpc.RetryInfo", "value": messages.encode("RetryInfo", retry_delay=delay)}
        details = [{"type_url": "x/google.rpc.Other", "value": b"\xff"}, info]
        context.set_trailing_metadata([("grpc-status-details-bin", messages.encode("Status", code=8, details=details))])
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "busy")

    proxy.disturb["GetActionResult"] = busy
    with pytest.raises(TransientError, match="busy"):
        ask(proxy.flag, retries=1)
    assert pauses == [pause]


def test_retry_after_is_obeyed_however_many_retries_there_are(nginx, pauses):
    nginx.start(f"location /ac/{Sha.of(b'action').hash} {{ add_header Retry-After 9 always; return 429; }}")
    with pytest.raises(TransientError, match="429"):
        ask(nginx.url, retries=1100)  # Two to that power is too large for a float.
    assert pauses == [9] * 1100


def send(nginx, folder, contents):
    """Sends a result for each content, a batch at a time. Returns the warnings."""
    results, warnings = Results(str(folder)), []

    async def run():
        with closing(Connection(endpoint(nginx.url, retries=1))) as connection:
            cache = RemoteCache(Storage(connection, results.store), results, warnings.append)
            for batch in contents:
                for content in batch:
                    results.put(hash_value(content), Result({"log": results.store.add_bytes(content)}, {}))
                await cache.send([hash_value(content) for content in batch])

    trio.run(run)
    return warnings


@pytest.mark.parametrize("status", [403, 413, 507, 444], ids=["denied", "too large", "full", "hung up"])
def test_one_refused_upload_does_not_stop_the_others(nginx, tmp_path, status):
    nginx.start(f"location /cas/{Sha.of(b'refused').hash} {{ return {status}; }}")
    [warning] = send(nginx, tmp_path / "local", [[b"refused", b"beside"], [b"later"]])
    assert warning.endswith("so not every result is stored there")
    assert len(list(nginx.root.glob("ac/*"))) == 2


def test_a_server_that_refuses_everything_is_left_alone(nginx, tmp_path):
    nginx.start("location /ac/ { limit_except GET { deny all; } }")
    assert len(send(nginx, tmp_path / "local", [[b"%d" % number] for number in range(110)])) == 1
    assert sum(status == "403" for _, _, status in nginx.requests()) == 100


def test_a_worker_leaves_out_outputs_that_lie_too_deep(ws, casd):
    ws.write(FILES | {"nest.py": FILES["nest.py"].replace("os.getcwd(), ", "")})
    assert ws.run("test", ":nest", f"--remote_executor={casd.url}").verdicts == {"//:nest": "PASSED"}
    assert LIMITS in (ws.root / "minibuild-testlogs/nest/test.log").read_text()
