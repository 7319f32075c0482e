"""Runs minibuild's commands for the `rig` fixture, and brings a fault about at a chosen moment of one.

Each command is a fork of this process, which has done the importing, so that hundreds are affordable. A moment is the
Nth time that a stage is about to use the operating system, so it is the same on a slow machine as on a fast one.
"""

import collections
import contextlib
import ctypes
import gc
import importlib
import json
import os
import pkgutil
import signal
import sys
import threading
import time

import minibuild
from minibuild.cli.main import run_and_exit

_LIBC = ctypes.CDLL(None)  # Some builds of Python lack os.memfd_create.
_CLOSE_ON_EXEC = 1
_SET_CHILD_SUBREAPER = 36
_EVENTS = ("open", "os.", "fcntl.", "socket.", "subprocess.")
# The first of these that is on the stack names the stage.
STAGES = {
    "eviction": ("cache/eviction.py",),
    "set-up": ("python/runtime.py", "python/probe.py", "host/level_probe.py"),
    "loading": ("loading/",),
    "staging": ("inputs/trees.py", "local/slots.py"),
    "storing": ("cache/store.py", "cache/records.py", "execution/outputs.py"),
    "launching": ("execution/",),
}


def stage_of(frame):
    names = ""
    while frame:
        names, frame = names + frame.f_code.co_filename, frame.f_back
    return next((stage for stage, parts in STAGES.items() if any(f"/{part}" in names for part in parts)), None)


def fill(folder):
    with contextlib.suppress(OSError), open(f"{folder}/ballast", "ab", buffering=0) as file:
        while True:
            file.write(bytes(1 << 20))


def be_the_command(order, outputs):
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    for number, descriptor in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs[:2]]):
        os.dup2(descriptor, number)
    counts = collections.Counter()

    def watch(event, arguments):
        if event.startswith(_EVENTS) and threading.current_thread() is threading.main_thread():
            stage = stage_of(sys._getframe(1))
            os.write(outputs[2], f"{stage} ".encode())
            counts[stage] += 1
            if [stage, counts[stage]] == order["moment"]:
                fill(order["fill"]) if order["fill"] else os.kill(os.getpid(), signal.SIGKILL)

    if order["moment"]:
        sys.addaudithook(watch)
    sys.argv[1:] = order["args"]
    run_and_exit()


def carry_out(order):
    outputs = [_LIBC.memfd_create(name, _CLOSE_ON_EXEC) for name in (b"out", b"err", b"stages")]
    if not (command := os.fork()):
        try:
            be_the_command(order, outputs)
        except BaseException:
            sys.excepthook(*sys.exc_info())
        os._exit(99)
    if marker := order["kill_on"]:
        while not os.path.exists(marker) and not os.waitid(os.P_PID, command, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            time.sleep(0.002)
        os.kill(command, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(os.waitpid(command, 0)[1])
    # Every orphan becomes our child. One that stays makes the alarm end this process, and so fails the test.
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    out, err, stages = (os.pread(each, 1 << 24, 0).decode() for each in outputs)
    for each in outputs:
        os.close(each)
    return code, out, err, collections.Counter(stages.split())


def main():
    _LIBC.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for module in pkgutil.walk_packages(minibuild.__path__, "minibuild."):
        if not any(part in module.name for part in ("__main__", "remote", "watch", "check")):
            importlib.import_module(module.name)
    gc.freeze()  # Or a fork's first collection would copy every page.
    print("ready", flush=True)
    for line in sys.stdin:
        signal.alarm(200)
        print(json.dumps(carry_out(json.loads(line))), flush=True)
        signal.alarm(0)


if __name__ == "__main__":
    main()
