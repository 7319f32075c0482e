"""Starts the fork server of `sandbox/launcher`, and speaks its protocol. Nothing here waits for it."""

from __future__ import annotations

import atexit
import marshal
import os
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from minibuild.cache import files, temporaries
from minibuild.errors import MachineError
from minibuild.execution.host.levels import Level
from minibuild.execution.local.launch import Exit, Launch, Mount, Places

# The server may be another version of Python. All of them read this version of the format.
_MARSHAL_VERSION = 2
_LENGTH_SIZE = 8

# Variables that the loader, libc or Python read once, when a process starts. Bazel's PYTHON_RUNFILES is not one.
_READ_AT_START = ("PYTHON", "LC_", "LANG", "LOCPATH", "LD_", "DYLD_", "GLIBC_TUNABLES", "MALLOC_")
_NOT_READ_AT_START = ("PYTHON_RUNFILES", "LANGUAGE")

# Where namespaces show the tree and the scratch folder.
_ROOT = "/minibuild/root"
_SCRATCH = "/minibuild/run"

real_path = cache(os.path.realpath)
"""Cached, since every launch of a command repeats the same few paths."""


class ForkServer:
    """The server's process. It ends, with all that it started, when we hang up or die."""

    def __init__(self, python: str, env: Mapping[str, str], preloading: bool = False) -> None:
        self._start_variables = _start_variables(env)
        # Most launches repeat the same mounts, and there may be hundreds.
        self._resolve = cache(_resolve)
        # Forks inherit the server's sys.stdout, so it must be made for what a log is: a regular file.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._control, theirs = socket.socketpair()
        with theirs:
            try:
                self.process = subprocess.Popen(
                    [python, "-m", "_minibuild.launcher", str(theirs.fileno()), *["preload"] * preloading],
                    env=env,
                    # The working folder leads sys.path, and this one holds no modules.
                    cwd=os.path.dirname(python),
                    stdin=subprocess.DEVNULL,
                    stdout=self._output,
                    stderr=self._output,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            except OSError as error:
                self.hang_up()
                raise MachineError(f"cannot start {python}: {error.strerror}") from None
        self._control.setblocking(False)

    def fileno(self) -> int:
        """The descriptor that becomes writable when `connect` is worth another try."""
        return self._control.fileno()

    def hang_up(self) -> None:
        self._control.close()
        self._output.close()

    def kill(self) -> None:
        """Kills the server's process group, with whatever an import has started. Use it only while no program runs."""
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def connect(self, level: Level, network: bool) -> socket.socket:
        """Has the server fork a supervisor, and connects to it. Raises BlockingIOError if the queue is full."""
        order = level.value[0].upper() if network else level.value[0]
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                socket.send_fds(self._control, [order.encode()], [theirs.fileno()])
            except ConnectionError:
                pass  # The server is dead. The connection gives no reply, and `decode` says why.
            except OSError:
                ours.close()
                raise
        return ours

    def encode(self, level: Level, tree: str, scratch: str, places: Places, launch: Launch) -> bytes:
        """Returns the one request that a connection takes."""
        argv, env, venv = list(launch.argv), dict(launch.env), launch.venv
        if level is not Level.NAMESPACES:
            env.setdefault("TMPDIR", places.tmp)
        if level is Level.LANDLOCK:  # git dies of a file that is there and cannot be read.
            env.setdefault("GIT_CONFIG_NOSYSTEM", "1")
        if venv is not None:
            del argv[0]
            if _start_variables(env) != self._start_variables:
                argv, venv = [f"{venv}/bin/python3", f"{venv}/start.py", *argv], None
        fields = {
            "argv": argv,
            "env": env,
            "venv": launch.preload.venv if launch.preload else venv,
            "cwd": launch.cwd,
            "outputs": list(launch.outputs),
            "timeout": launch.timeout,
            "memory_limit": launch.memory_limit,
            **launch.limits._asdict(),
            "log": real_path(launch.log),
            "has_terminal": launch.terminal is not None,
            "observe": launch.observe,
            "tree": tree,
            "scratch": scratch,
            "hidden": [real_path(folder) for folder in launch.hidden],
            "mounts": [self._resolve(mount) for mount in launch.mounts],
            "root": places.root,
            "tmp": places.tmp,
            "home": places.home,
            "out": places.out,
        }
        body = marshal.dumps({name: _encode(value) for name, value in fields.items()}, _MARSHAL_VERSION)
        return len(body).to_bytes(_LENGTH_SIZE, "big") + body

    def decode(self, reply: bytes) -> Exit | str:
        """Decodes a supervisor's whole reply. Returns how the process ended, or why it did not run."""
        if not reply:
            last_words = os.pread(self._output.fileno(), 1 << 16, 0).decode(errors="replace").strip().splitlines()
            return ": ".join(["the launcher died", *last_words[-1:]])
        fields = marshal.loads(reply)
        return str(fields["error"]) if "error" in fields else Exit(**fields)


_early: dict[tuple[str, frozenset[tuple[str, str]]], ForkServer] = {}


def start_early(python: str, env: Mapping[str, str]) -> None:
    """Lets a server warm up while the caller does something else. Asking twice starts one."""
    key = (python, frozenset(env.items()))
    if key not in _early:
        # The launch that needs this interpreter reports what is wrong with it.
        with suppress(MachineError):
            _early[key] = ForkServer(python, env)


def adopt_or_start(python: str, env: Mapping[str, str]) -> ForkServer:
    return _early.pop((python, frozenset(env.items())), None) or ForkServer(python, env)


@atexit.register
def end_unused() -> None:
    """Ends the early servers that nobody adopted. Call it before an exec, which runs no exit handlers."""
    while _early:
        server = _early.popitem()[1]
        server.kill()
        server.hang_up()
        server.process.wait()


@contextmanager
def make_places(level: Level, tree: str, scratch: str, tmp: str | None = None) -> Iterator[Places]:
    """Makes the folders of one run, and afterwards removes all that it left. The paths must be free of links.

    `tmp` is where to make the temporary folder, at the levels that show the host's paths.
    """
    home, out = f"{scratch}/home", f"{scratch}/out"
    with ExitStack() as cleanup:
        cleanup.callback(_empty, scratch)
        try:
            os.mkdir(home)
            os.mkdir(out)
            if level is Level.NAMESPACES:
                os.mkdir(f"{scratch}/tmp")
                places = Places(_ROOT, f"{_SCRATCH}/tmp", f"{_SCRATCH}/home", f"{_SCRATCH}/out", out)
            elif tmp:
                os.mkdir(tmp, 0o700)
                cleanup.callback(files.remove, tmp)
                places = Places(tree, tmp, home, out, out)
            else:
                place = None if os.access(temporaries.parent(), os.W_OK) else scratch
                places = Places(tree, cleanup.enter_context(temporaries.temporary_folder(place)), home, out, out)
        except OSError as error:
            raise MachineError(f"cannot make {error.filename}: {error.strerror}") from error
        yield places


def _resolve(mount: Mount) -> tuple[str, str, bool]:
    try:
        return os.path.realpath(mount.source, strict=True), os.path.normpath(mount.target), mount.writable
    except OSError as error:
        raise MachineError(f"cannot mount {mount.source} in the sandbox: {error.strerror}") from None


def _empty(folder: str) -> None:
    for name in os.listdir(folder):
        files.remove(f"{folder}/{name}")


def _start_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {name: env[name] for name in env if name.startswith(_READ_AT_START) and name not in _NOT_READ_AT_START}


def _encode(value: object) -> object:
    """Turns text beyond ASCII into bytes, since the server may disagree with us on the encoding of file names."""
    if isinstance(value, str):
        return value if value.isascii() else os.fsencode(value)
    if isinstance(value, (list, tuple)):
        return type(value)(map(_encode, value))
    if isinstance(value, dict) and not "".join((*value, *value.values())).isascii():
        return {_encode(name): _encode(text) for name, text in value.items()}
    return value
