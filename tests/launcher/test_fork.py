"""A program that is forked from the warm server cannot tell, and ends as a fresh one does."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest
import trio

from minibuild.execution.local import forkserver
from minibuild.execution.local.launch import Preload
from minibuild.execution.local.launcher import Level, open_launcher

PORTRAIT = """
    import sys
    warm = "unittest" in sys.modules
    import atexit, ctypes, json, locale, os, signal, subprocess, threading, time

    def is_open(descriptor):
        try:
            return bool(os.fstat(descriptor))
        except OSError:
            return False

    private = ("HOME", "OUT", "TEST_TMPDIR", "TMPDIR")
    print(json.dumps({
        "warm": warm,
        "arguments": [sys.argv, sys.executable, sys.prefix, sys.path, repr(sys.flags)],
        "main": sorted(globals()),
        "environment": {name: value for name, value in os.environ.items() if name not in private},
        "environment of a child": sorted(line.split("=")[0] for line in subprocess.getoutput("env").splitlines()),
        "signals": [repr(signal.getsignal(number)) for number in range(1, 32)],
        "blocked": list(signal.pthread_sigmask(signal.SIG_BLOCK, ())),
        "wakeup": signal.set_wakeup_fd(-1),
        "descriptors": list(filter(is_open, range(100))),
        "streams": [
            (stream.name, stream.encoding, stream.errors, stream.line_buffering, stream.seekable(), stream.isatty())
            for stream in (sys.stdin, sys.stdout, sys.stderr)
        ],
        "zone": [time.tzname, time.localtime(0).tm_hour],
        "locale": [locale.setlocale(locale.LC_CTYPE), sys.getfilesystemencoding()],
        "threads": [threading.current_thread().name, threading.main_thread().ident == threading.get_ident()],
        "ctypes": [ctypes.CDLL(None).abs(-3), ctypes.pointer(ctypes.c_int(4))[0]],
    }))
"""

ENDING = """
    import atexit, sys, threading, time
    class Last:
        def __del__(self, write=sys.stdout.write):
            write("finalised\\n")
    last = Last()
    atexit.register(print, "exit handler")
    threading.Thread(target=lambda: (time.sleep(0.02), print("thread"))).start()
    print("buffered")
    print("at once", file=sys.stderr, flush=True)
    sys.exit(3)
"""

# From 3.15 on, a fork leaves out the chained exceptions of an error at exit, so only the errors' types are compared.
TERSE_AT_EXIT = (
    "import os; sys.unraisablehook = lambda lost, write=os.write: write(2, lost.exc_type.__name__.encode()); "
    if sys.version_info >= (3, 15)
    else ""
)

# Each prints and ends in the same way, forked or fresh.
BEHAVIOURS = {
    "message": "raise SystemExit('why')",
    "wide status": "raise SystemExit(256 + 7)",
    "exception": "import atexit; atexit.register(print, 'handler'); raise KeyError(1)",
    "syntax": "def",
    "hard exit": "import atexit, os; atexit.register(print, 'no'); print('lost'); os._exit(4)",
    "failing handler": "import atexit, os; atexit.register(os._exit, 5)",
    "unflushable": "import os; print('lost'); os.close(1)",
    "interrupt": "import signal; signal.raise_signal(signal.SIGINT)",
    "terminated": "import os; os.kill(os.getpid(), 15)",
    "alarm": "import signal as s; s.signal(s.SIGALRM, lambda *_: exit(6)); s.setitimer(0, 0.01); s.pause()",
    "daemon": "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start(); print(t.active_count())",
    "unclosed": "file = open(1, 'w', closefd=False); file.write('flushed at the end')",
    "last words": "import os\nclass A:\n def __del__(s, p=print, j=os.path.join): p(j('a', 'b'))\nos.a = A\na = A()",
    "last status": "import os\nclass A:\n def __del__(s, end=os._exit): end(7)\na = A()",
    "last cycle": "import os\nclass A:\n def __del__(s, w=os.write): w(1, b'cycle')\na = A(); a.me = a; del a",
    "thread-local": "import threading; own = threading.local(); own.f = open(1, 'w', closefd=False); own.f.write('x')",
    "C buffers": "import ctypes; ctypes.CDLL(None).printf(b'from C')",
    "other stream": f"import sys; {TERSE_AT_EXIT}sys.stdout = open('/dev/full', 'w'); print('lost')",
    "early handlers": "import atexit, os; atexit._run_exitfuncs(); import sys; print(sys.modules['os'] is os)",
    "children": "import os; os.fork() or os._exit(9); print(os.wait()[1]); os.wait()",
    "input": "import sys; print(repr(sys.stdin.read()))",
    "main": "import __main__, pickle\nclass A: pass\nprint(__main__.A, __file__, __spec__, pickle.dumps(A()))",
    "seeded": "import random; random.seed(1); print(random.random(), hash('a'))",
    "multiprocessing": """
        import multiprocessing
        def square(number):
            return number * number
        if __name__ == "__main__":
            for method in multiprocessing.get_all_start_methods():
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(method, pool.map(square, [2, 3]), flush=True)
    """,
}

FRESH = ["venv/bin/python3", "venv/start.py"]


def installed_versions() -> list[Path]:
    found = Path(os.path.expanduser("~/.pyenv/versions")).glob("3.*/bin/python3")
    by_minor = {int(path.parents[1].name.split(".")[1]): path for path in found}
    supported = sorted(minor for minor in by_minor if minor >= 8)
    return [by_minor[minor] for minor in {*supported[:1], *supported[-1:]} - {sys.version_info.minor}]


def check_fork_is_like_fresh(rig):
    rig.stage(PORTRAIT)
    rig.env["ONLY_IN_THE_SERVER"] = ""

    async def main():
        async with open_launcher(rig.python, rig.env) as launcher:
            del rig.env["ONLY_IN_THE_SERVER"]
            env = {"TZ": "XYZ-5", "WORD": "größe", "PYTHON_RUNFILES": "."}
            forked = await rig.launch(launcher, args=["表"], env=env)
            fresh = await rig.launch(launcher, [f"{forked.places.root}/{word}" for word in FRESH] + ["表"], env=env)
            assert forked.exit.status == 0, forked.log
            forked, fresh = json.loads(forked.log), json.loads(fresh.log)
            assert (forked.pop("warm"), fresh.pop("warm")) == (True, False)
            assert forked == fresh

            rig.stage(ENDING)
            ended = await rig.launch(launcher)
            assert ended.log.splitlines() == ["at once", "buffered", "thread", "exit handler", "finalised"]
            assert ended.exit.status == 3

    trio.run(main)


def test_a_fork_is_like_a_fresh_interpreter(rig):
    check_fork_is_like_fresh(rig)


@pytest.mark.parametrize("python", sorted(installed_versions()), ids=lambda path: path.parents[1].name)
def test_the_oldest_and_the_newest_version(make_rig, python):
    check_fork_is_like_fresh(make_rig(python=str(python)))


@pytest.mark.parametrize("source", BEHAVIOURS.values(), ids=BEHAVIOURS)
def test_a_fork_behaves_as_a_fresh_interpreter(make_rig, source):
    rig = make_rig()
    rig.env["PYTHONHASHSEED"] = "0"
    rig.stage(source)

    async def main():
        async with open_launcher(rig.python, rig.env) as launcher:
            forked = await rig.launch(launcher, timeout=60)
            fresh = await rig.launch(launcher, [f"{forked.places.root}/{word}" for word in FRESH], timeout=60)
            assert (forked.exit.status, forked.log) == (fresh.exit.status, fresh.log)
            assert not forked.exit.timed_out

    trio.run(main)


def test_an_early_server_is_adopted_or_ended(make_rig):
    rig = make_rig()
    for env in (rig.env, rig.env, {"UNUSED": "1"}):
        forkserver.start_early(rig.python, env)
    used, unused = (server.process for server in forkserver._early.values())
    assert rig.output("print(1)") == "1\n"
    assert (used.returncode, unused.poll()) == (0, None)
    forkserver.end_unused()
    assert unused.returncode is not None


def test_variables_read_at_start_get_a_fresh_interpreter(make_rig):
    source = "import sys; print(sys.flags.optimize, sys.argv[1:])"
    assert make_rig().output(source, args=["x"], env={"PYTHONOPTIMIZE": "2"}) == "2 ['x']\n"


def test_forks_do_not_share_random_numbers(make_rig):
    rig = make_rig()
    rig.stage("import random; print(random.random())")

    async def main():
        async with open_launcher(rig.python, rig.env) as launcher:
            assert float((await rig.launch(launcher)).log) != float((await rig.launch(launcher)).log)

    trio.run(main)


def test_the_launchers_modules_are_not_left_loaded(make_rig):
    source = "import sys; print([name for name in sys.modules if 'launcher' in name or name in ('ctypes', 'select')])"
    assert make_rig().output(source) == "[]\n"


def test_signals_that_minibuild_ignores_reach_tests(make_rig):
    rig = make_rig()
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert rig.run(["sh", "-c", "kill -HUP $$"]).exit.status == -signal.SIGHUP
    finally:
        signal.signal(signal.SIGHUP, before)


def test_idle_preloading_servers_are_ended(make_rig, tmp_path):
    rig = make_rig(Level.PROCESS)
    venv = (rig.tree / "venv").resolve()
    site = tmp_path / "site"
    site.mkdir()
    (site / "heavy.py").write_text("import posix; PID = posix.getpid()")
    shutil.copytree(venv, venv := tmp_path / "venv", symlinks=True)
    (venv / "packages.json").write_text(json.dumps({"sites": {str(site): {}}, "folders": []}))
    (rig.tree / "venv").unlink()
    (rig.tree / "venv").symlink_to(venv)
    rig.stage("import heavy; print(heavy.PID)")

    async def main():
        async with open_launcher(rig.python, rig.env) as launcher:
            preload = Preload(("heavy",), str(venv))
            servers = [int((await rig.launch(launcher, env={"N": n}, preload=preload)).log) for n in "12134"]
            assert servers[0] == servers[2]
            with pytest.raises(ProcessLookupError):
                os.kill(servers[1], 0)
            os.kill(servers[0], 0)

    trio.run(main)
