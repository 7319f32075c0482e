"""What goes into a remote cache and what comes out of it, through the real program and real servers."""

import json
import shutil
import signal
import socket
from dataclasses import replace
from pathlib import Path

import pytest

CASES = "import unittest\nimport lib\n\nclass T(unittest.TestCase):\n" + "".join(
    f"    def test_{n}(self):\n        print('\\nSEEN case', lib.same({n}))\n" for n in range(4)
)
WORKSPACE = {
    "defs.bzl": """
        def _folder(ctx):
            out = ctx.actions.declare_directory("folder")
            ctx.actions.run_shell(outputs = [out], arguments = [out.path], command =
                "mkdir $1/sub; touch $1/empty; head -c 16 /dev/urandom > $1/sub/tool; chmod +x $1/sub/tool")
            return DefaultInfo(files = depset([out]))

        folder = rule(_folder)
    """,
    "BUILD": """
        load(":defs.bzl", "folder")

        folder(name = "tree")
        genrule(name = "large", outs = ["large.bin"], cmd = "head -c 5000000 /dev/urandom > $@")
        py_library(name = "lib", srcs = ["lib.py"])
        py_test(name = "cases", srcs = ["cases.py"], deps = [":lib"], data = [":tree", ":large"], shard_count = 2)
    """,
    "lib.py": "def same(n):\n    return n\n\ndef unused():\n    return 0\n",
    "cases.py": CASES,
}
ONE_TEST = {"BUILD": 'sh_test(name = "t", srcs = ["t.sh"])', "t.sh": "#!/bin/sh\necho SEEN it"}


def lose_results(ws):
    """Cheaper than a new cache, whose runtime would have to be made again."""
    shutil.rmtree(Path(ws.env["XDG_CACHE_HOME"], "minibuild/v1/results"), ignore_errors=True)


def warnings(result):
    return [line for line in result.err.splitlines() if line.startswith("WARNING") and "remote" in line]


def contents(folder):
    files = (path for path in folder.resolve().rglob("*") if path.is_file())
    return {str(path.relative_to(folder.resolve())): (path.read_bytes(), path.stat().st_mode) for path in files}


def stored(nginx):
    """The manifest of each result on the server, by its path."""
    blobs = (path for path in nginx.root.glob("cas/*") if path.read_bytes().startswith(b'{"key"'))
    return {path: json.loads(path.read_bytes()) for path in blobs}


@pytest.mark.parametrize("kind", ["nginx", "casd"])
def test_a_second_checkout_gets_everything_from_the_server(ws, tmp_path, request, kind):
    command = ("coverage", "//...", f"--remote_cache={request.getfixturevalue(kind).url}", "--test_output=all")
    command += ("--coverage_output=lines.lcov",)
    other = replace(ws, root=tmp_path / "other", env=ws.env | {"XDG_CACHE_HOME": str(tmp_path / "empty")})
    shutil.copytree(ws.write(WORKSPACE).root, other.root)

    first, second = ws.run(*command), other.run(*command, "--explain")

    assert (first.verdicts, second.verdicts) == ({"//:cases": "PASSED"}, {"//:cases": "cached PASSED"})
    assert not warnings(first) + warnings(second) and " runs: " not in second.err
    assert second.seen == [f"case {n}" for n in range(4)]
    built = contents(other.root / "minibuild-bin")
    assert {"large.bin", "folder/empty", "folder/sub/tool"} <= built.keys()
    assert built == contents(ws.root / "minibuild-bin")
    logs = contents(other.root / "minibuild-testlogs/cases")
    assert "shard_2_of_2/test.xml" in logs and logs == contents(ws.root / "minibuild-testlogs/cases")
    lines = (other.root / "lines.lcov").read_text()
    assert "DA:2,1\nDA:4,1\nDA:5,0\n" in lines and lines == (ws.root / "lines.lcov").read_text()


def test_shards_of_different_splits_never_count_together(ws, nginx):
    slow = CASES + "        import time; time.sleep(0.3)\n" + "    test_1 = test_3\n"
    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py", "lib.py"], shard_count = 2)', "t.py": slow})
    ws.write({"lib.py": WORKSPACE["lib.py"]})
    command = ("test", "//:t", f"--remote_cache={nginx.url}", "--test_output=all")
    every_case = ws.run(*command).seen
    entry = next(nginx.root.glob("ac/*"))
    in_turn = entry.read_bytes()
    ws.run(*command, "--nocache_test_results")
    assert len({manifest["details"]["split"] for manifest in stored(nginx).values()}) == 2

    entry.write_bytes(in_turn)
    lose_results(ws)
    result = ws.run(*command)
    assert "(1/2 cached) PASSED" in result.out and result.seen == every_case
    lose_results(ws)
    assert ws.run(*command).verdicts == {"//:t": "cached PASSED"}


def test_tags_and_flags_decide_what_is_sent_and_taken(ws, nginx):
    tags = ["plain", "no-remote-exec", "no-remote-cache-upload", "no-remote", "no-remote-cache", "no-cache", "local"]
    build = f'[sh_test(name = tag, srcs = ["t.sh"], tags = [tag]) for tag in {tags}]'
    ws.write(ONE_TEST | {"BUILD": build, ".bazelrc": f"build --remote_cache={nginx.url}"})

    def run(*flags):
        """Returns the tests that were cached, and how many entries were asked for and sent."""
        lose_results(ws)
        verdicts = ws.run("test", "//...", *flags).verdicts
        entries = [method for method, path, _ in nginx.requests() if path.startswith("/ac/") and path[4:].strip("0")]
        return {label[3:] for label in verdicts if "cached" in verdicts[label]}, *map(entries.count, ("GET", "PUT"))

    assert run("--noremote_upload_local_results") == (set(), 3, 0)
    assert run() == (set(), 3, 2)
    assert run("--noremote_accept_cached") == (set(), 0, 2)
    assert run() == ({"plain", "no-remote-exec"}, 3, 0)


def test_only_a_sound_first_pass_is_sent(ws, nginx, tmp_path):
    build = f"""
        sh_test(name = "fails", srcs = ["t.sh"], args = ["false"])
        sh_test(name = "flaky", srcs = ["t.sh"], args = ["'! mkdir {tmp_path}/tried'"], flaky = True)
        sh_test(name = "leaves_early", srcs = ["t.sh"], args = ["'touch $$TEST_PREMATURE_EXIT_FILE'"])
        genrule(name = "broken", outs = ["out"], cmd = "touch $@; false")
    """
    ws.write({"BUILD": build, "t.sh": '#!/bin/sh\neval "$1"'})
    result = ws.run("test", "//...", "-k", f"--remote_cache={nginx.url}", "--sandbox_level=process", code=1)
    assert result.verdicts == {"//:fails": "FAILED", "//:flaky": "FLAKY", "//:leaves_early": "FAILED"}
    assert {method for method, _, _ in nginx.requests()} == {"GET"}


def test_nothing_is_sent_if_the_packages_changed_meanwhile(ws, nginx, tmp_path):
    environment = shutil.copytree(ws.env["VIRTUAL_ENV"], tmp_path / "environment", symlinks=True)
    [packages] = environment.glob("lib/*/site-packages")
    ws.write({"BUILD": 'py_test(name = "t", srcs = ["t.py"])', "t.py": f"open('{packages}/new.py', 'w')"})
    flags = (f"--remote_cache={nginx.url}", "--sandbox_level=process")
    assert "nothing was cached" in ws.run("test", "//:t", *flags, env={"VIRTUAL_ENV": str(environment)}).err
    assert {method for method, _, _ in nginx.requests()} == {"GET"}


def test_a_pass_that_has_since_failed_here_is_not_fetched(ws, nginx, tmp_path):
    """It failed in a command without the server, which ended before the other shard ran."""
    script = f"#!/bin/sh\ntouch $TEST_SHARD_STATUS_FILE; test ! -e {tmp_path}/broken"
    ws.write({"BUILD": 'sh_test(name = "t", srcs = ["t.sh"], shard_count = 2)', "t.sh": script})
    command, remote = ("test", "//:t", "--sandbox_level=process"), f"--remote_cache={nginx.url}"
    ws.run(*command, remote)
    lose_results(ws)
    (tmp_path / "broken").touch()
    ws.run(*command, "--jobs=1", "--notest_keep_going", code=3)
    nginx.requests()
    assert ws.run(*command, remote, code=3).verdicts == {"//:t": "FAILED"}
    assert nginx.requests() == []


@pytest.mark.parametrize("kind", ["nginx", "casd"])
def test_a_server_killed_in_mid_run_costs_one_warning(ws, request, kind):
    server = request.getfixturevalue(kind)
    build = f"""
        genrule(name = "kills", outs = ["out"], cmd = "kill -9 {server.process.pid}; touch $@")
        [sh_test(name = name, srcs = ["t.sh"], data = [":kills"]) for name in ["a", "b"]]
    """
    ws.write(ONE_TEST | {"BUILD": build})
    result = ws.run("test", "//...", f"--remote_cache={server.url}", "--remote_retries=1", "--sandbox_level=process")
    assert result.verdicts == {"//:a": "PASSED", "//:b": "PASSED"}
    [warning] = warnings(result)
    assert warning.startswith(f"WARNING: the remote cache {server.url}: ") and warning.endswith("so it is not used")


def test_a_silent_cache_in_a_bazelrc_is_soon_given_up(ws, casd):
    casd.freeze()
    ws.write(ONE_TEST | {".bazelrc": f"build --remote_cache={casd.url} --remote_timeout=1h"})
    result = ws.run("test", "//:t")
    assert warnings(result) == [f"WARNING: the remote cache {casd.url}: it gave no answer in 3 s, so it is not used"]
    assert result.verdicts == {"//:t": "PASSED"}


@pytest.mark.parametrize("waits_for", ["GET", "PUT"])
def test_ctrl_c_ends_a_wait_for_the_server(ws, nginx, waits_for):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(60)
        upstream = f"proxy_pass http://127.0.0.1:{silent.getsockname()[1]};"
        stall = f"if ($request_method = {waits_for}) {{ {upstream} }}"
        nginx.start(f"proxy_read_timeout 1h; location = /ac/{'0' * 64} {{ }} location / {{ {stall} }}")
        process = ws.write(ONE_TEST).start("test", "//:t", f"--remote_cache={nginx.url}", "--remote_timeout=1h")
        try:
            with silent.accept()[0]:
                process.send_signal(signal.SIGINT)
                _, err = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 8 and "Interrupted" in err


@pytest.mark.empty_cache
def test_only_the_protocol_in_use_is_imported_or_needed(ws, nginx, casd, tmp_path):
    def run(*flags):
        lose_results(ws)
        result = ws.run("test", "//:t", *flags, env=env)
        assert result.verdicts == {"//:t": "PASSED"}
        return result

    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    ws.write(ONE_TEST)
    imported = {line.rpartition("| ")[2].strip().partition(".")[0] for line in run().err.splitlines()}
    assert "trio" in imported and imported.isdisjoint({"grpc", "google", "urllib3"})

    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['grpc'] = None")
    env = {"PYTHONPATH": f"{tmp_path}:{ws.env['PYTHONPATH']}"}
    [warning] = warnings(run(f"--remote_cache={casd.url}"))
    assert "gRPC needs the package grpcio: install minibuild with its extra `remote`" in warning
    assert not warnings(run(f"--remote_cache={nginx.url}")) and stored(nginx)
