"""Runs minibuild's commands as forks of a process that has done the importing, which is half of what a command costs.

`Forks` is the tests' end. Run as a program, this file is the other end.
"""

import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

TIMEOUT = 300
# An interpreter reads these only as it starts, so a fork cannot take other values.
_READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")


class Forks:
    def __init__(self, env):
        self._env = dict(env)
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._server = subprocess.Popen([sys.executable, __file__], env=env, stdin=theirs)

    def close(self):
        self._socket.close()
        self._server.wait()

    def can_run(self, env):
        return all(env.get(name) == self._env.get(name) for name in env | self._env if name.startswith(_READ_AT_START))

    def run(self, args, cwd, env):
        """Returns the exit code, the output and the errors. Each call has its own pipes, so threads may share this."""
        readers, writers = zip(os.pipe(), os.pipe(), os.pipe(), strict=True)
        socket.send_fds(self._socket, [json.dumps([args, cwd, env], default=str).encode()], writers)
        for writer in writers:
            os.close(writer)
        with ThreadPoolExecutor(len(readers)) as threads:
            code, out, err = threads.map(_read, readers)
        assert code, f"the command did not end in {TIMEOUT} s, or its server died\n{err}{out}"
        return int(code), out, err


def _read(descriptor):
    with open(descriptor) as pipe:
        return pipe.read()


def _import_minibuild():
    import minibuild

    for module in pkgutil.walk_packages(minibuild.__path__, "minibuild."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    gc.freeze()  # Or a fork's first collection would copy every page.


def _serve():
    """Returns only in a fork that is to be a command, with the order for it."""
    orders = socket.socket(fileno=0)
    while True:
        order, pipes, _, _ = socket.recv_fds(orders, 1 << 20, 3)
        with suppress(ChildProcessError):  # Reaps the keepers that have ended.
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        if not order:
            os._exit(0)
        if not os.fork():
            orders.detach()
            if command := os.fork():
                _keep(command, pipes[0])
            return json.loads(order), pipes
        for pipe in pipes:
            os.close(pipe)


def _keep(command, pipe):
    """Waits for one command and sends its exit code, so that the server is free for the next."""

    def give_up(*_):
        os.kill(command, signal.SIGKILL)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(TIMEOUT)
    with suppress(BrokenPipeError):
        os.write(pipe, b"%d" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
    os._exit(0)


def _become(order, pipes):
    """Does what `python -m minibuild` does."""
    args, cwd, env = order
    nothing = os.open(os.devnull, os.O_RDWR)
    for number, descriptor in enumerate([nothing, *pipes[1:]]):
        os.dup2(descriptor, number)
    for descriptor in (nothing, *pipes):
        os.close(descriptor)
    # Python's own objects for these streams remember whether the old ones could seek.
    for name, number in (("stdin", 0), ("stdout", 1), ("stderr", 2)):
        old = getattr(sys, name)
        new = open(number, old.mode, 1 if number == 2 else -1, old.encoding, old.errors, closefd=False)  # noqa: SIM115
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, os.getcwd())
    sys.argv[1:] = args
    runpy.run_module("minibuild", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    del sys.path[0]  # This folder, whose subfolders are no packages of the program's.
    _import_minibuild()
    _become(*_serve())
