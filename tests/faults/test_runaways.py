"""Tests that print, fork, write or allocate without end. Each has a hard stop of its own, in case ours fails."""

import json
import os
import re
import subprocess
import sys
import textwrap
import uuid
from contextlib import suppress
from pathlib import Path

import pytest


@pytest.fixture(params=["namespaces", "landlock", "process"])
def level(request, ws):
    result = ws.run("info", "sandbox", f"--sandbox_level={request.param}", code=None)
    if "does not work here" in result.err:
        pytest.skip(result.err)
    ws.write({".bazelrc": f"test --sandbox_level={request.param} --jobs=2 --local_resources=cpu=2"})
    return request.param


def declare(ws, name, source, **attributes):
    ws.write({f"{name}.py": "import os, sys, time\n" + textwrap.dedent(source)})
    attributes = {"name": name, "srcs": [f"{name}.py"], **attributes}
    with open(ws.root / "BUILD", "a") as file:
        print(f"py_test({', '.join(f'{key} = {value!r}' for key, value in attributes.items())})", file=file)


def problems(text):
    return dict(re.findall(r"^FAIL: //:(\w+): (.*) \(see ", text, re.M))


def processes_named(word):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            found += [path.parent.name] if word.encode() in path.read_bytes() else []
    return found


FLOOD = """
    print("first words", flush=True)
    for _ in range(40):
        os.write(1, b"a line of just thirty-two bytes\\n" * 32768)
    # The disk gets its room back while the test still runs.
    while os.fstat(1).st_blocks * 512 > 1 << 20:
        time.sleep(0.01)
    print("last words")
"""


def test_a_flood_of_output_keeps_its_ends_and_its_verdict(ws, level):
    declare(ws, "passes", FLOOD)
    declare(ws, "fails", FLOOD + "    sys.exit(1)")
    shown = "all" if level == "landlock" else "streamed"
    flags = ("--max_log_size=64K", f"--test_output={shown}", "--test_timeout=20")
    result = ws.run("test", "//...", *flags, code=3)
    assert result.verdicts == {"//:passes": "PASSED", "//:fails": "FAILED"}
    assert len(result.out) < 2 * 66_000
    assert result.out.count("first words\n") == result.out.count("last words\n") == 2

    log = (ws.root / "minibuild-testlogs/fails/test.log").read_text()
    head, dropped, tail = re.split(
        r"\n\[minibuild: ([\d,]+) bytes are left out here; --max_log_size keeps more]\n", log
    )
    assert len(head) + int(dropped.replace(",", "")) + len(tail) == (40 << 20) + len("first words\nlast words\n")
    assert set((head + tail).splitlines()) == {"first words", "a line of just thirty-two bytes", "last words"}
    assert 60_000 < len(head + tail) <= 65_536


def test_a_greater_log_size_is_not_answered_with_the_cut_log(ws):
    declare(ws, "t", "print('x' * 5000)")
    assert "left out here" in ws.run("test", ":t", "--max_log_size=1K", "--test_output=all").out
    assert "x" * 5000 in ws.run("test", ":t", "--test_output=all").out


# Every process doubles, in a session of its own, seven times: 128 in all.
DOUBLING = """
    for _ in range(7):
        if not os.fork():
            os.setsid()
    os.execv("/bin/sleep", [sys.argv[1], "60"])
"""
THREADS = """
    import threading
    for _ in range(100):
        threading.Thread(target=time.sleep, args=[60]).start()
"""


def test_endless_processes_threads_and_memory_are_stopped(ws, level):
    word = uuid.uuid4().hex
    declare(ws, "forks", DOUBLING, args=[word])
    declare(ws, "threads", THREADS)
    declare(ws, "grows", "os.fork(); held = b'x' * (40 << 20); time.sleep(60)", tags=["requires-mem:70"])
    declare(ws, "modest", "os.system('sleep 0.3 | sleep 0.3')", tags=["requires-mem:70"])
    result = ws.run("test", "//...", "--max_processes=50", "--test_timeout=30", code=3)
    crowd = "it had more than 50 processes and threads at once, which --max_processes forbids"
    memory = "it used more than the 70 MiB of its requires-mem tag"
    assert problems(result.err) == {"forks": crowd, "threads": crowd, "grows": memory}
    assert result.verdicts["//:modest"] == "PASSED"
    assert not processes_named(word)


@pytest.mark.parametrize("level", ["namespaces"], indirect=True)
def test_the_kernel_refuses_forks_that_outrun_the_checks(ws, level):
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < ((6, 14) if os.geteuid() == 0 else (5, 14)):
        pytest.skip("this kernel has no limit for one sandbox")
    source = """
        import resource
        print("SEEN", min(resource.getrlimit(resource.RLIMIT_NPROC)[0], 999))
        print("SEEN", int(open("/proc/sys/kernel/pid_max").read()))
    """
    declare(ws, "t", source)
    before = Path("/proc/sys/kernel/pid_max").read_text()
    seen = ws.run("test", ":t", "--max_processes=50", "--test_output=all").seen
    assert "150" in seen and ("450" in seen or os.geteuid() != 0)
    assert Path("/proc/sys/kernel/pid_max").read_text() == before


FILL = """
    try:
        with open(os.path.expandvars(sys.argv[1]) + "/filler", "wb", buffering=0) as file:
            for _ in range(int(sys.argv[2])):
                file.write(bytes(1 << 20))
    except OSError:
        pass
"""


@pytest.mark.parametrize("level", ["namespaces"], indirect=True)
def test_files_in_memory_are_bounded(ws, level):
    declare(ws, "here", FILL, args=[".", "50"])
    declare(ws, "shm", FILL + "    time.sleep(60)", args=["/dev/shm", "50"])
    declare(ws, "tagged", FILL, args=["/dev/shm", "38"], tags=["requires-mem:36"])
    declare(ws, "modest", FILL, args=["/dev/shm", "20"])
    result = ws.run("test", "//...", "--max_files_in_memory=40M", "--test_timeout=30", code=3)
    where = "files in its working folder and /dev/shm"
    kept = f"it kept more than 40 MiB of {where}, which --max_files_in_memory forbids"
    tagged = f"it used more than the 36 MiB of its requires-mem tag, for {where}"
    assert problems(result.err) == {"here": kept, "shm": kept, "tagged": tagged}
    assert result.verdicts["//:modest"] == "PASSED"


def test_a_test_that_fills_the_disk_fails_alone(ws, level, tmp_path, unshare):
    places = {"tmpdir": "$$TEST_TMPDIR", "home": "$$HOME", "outputs": "$$TEST_UNDECLARED_OUTPUTS_DIR"}
    places |= {"tmp": "/tmp"} if level == "namespaces" else {"here": "."}
    for name, place in places.items():
        declare(ws, name, FILL + "    time.sleep(60)" * (name == "tmpdir"), args=[place, "80"])
    declare(ws, "modest", FILL, args=["$$TEST_TMPDIR", "10"], size="small")
    # One small private disk holds the cache and, below namespaces, TEST_TMPDIR.
    script = 'mount -t tmpfs -o size=48m small /var/tmp && "$@"; du -sm /var/tmp'
    command = [sys.executable, "-m", "minibuild", "test", "//...", "--jobs=1", f"--json_report={tmp_path}/report"]
    env = ws.env | {"XDG_CACHE_HOME": "/var/tmp/cache"}
    argv = [*unshare, "sh", "-c", script, "sh", *command, "--test_timeout=30"]
    run = subprocess.run(argv, cwd=ws.root, env=env, capture_output=True, text=True)
    found = {name: re.sub(r"\d+", "N", problem) for name, problem in problems(run.stderr).items()}
    assert found == dict.fromkeys(places, "it filled the disk with N MiB of files, which were removed"), run.stderr
    assert re.search(r"^//:modest +PASSED", run.stdout, re.M)
    assert json.loads((tmp_path / "report").read_text())["exit_code"] == 3
    assert int(run.stdout.splitlines()[-1].split()[0]) < 16
