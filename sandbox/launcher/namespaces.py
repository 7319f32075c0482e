"""Isolation by Linux namespaces: a private root, process table, user and network."""

from __future__ import annotations

import _socket
import os
import signal
from contextlib import contextmanager, suppress

from . import linux, protocol, rootfs, system
from .isolation import Isolation
from .protocol import Request, SetupError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

# Not zero, or exec would grant every capability in the namespace, and file modes would not bind.
_USER_ID = 1000

# This name resolves everywhere, also for a program that asks the host's name server.
_HOSTNAME = "localhost"
_HOSTS = b"127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
_NAME_SERVICES = b"passwd: files\ngroup: files\nhosts: files dns\nprotocols: files\nservices: files\n"

_NAMESPACES = linux.CLONE_NEWUSER | linux.CLONE_NEWNS | linux.CLONE_NEWPID | linux.CLONE_NEWIPC | linux.CLONE_NEWUTS


class Namespaces(Isolation):
    def __init__(self, network: bool) -> None:
        super().__init__(network)
        if not linux.AVAILABLE:
            raise SetupError("namespaces need Linux")
        self._as_root = os.geteuid() == 0
        self._system = system.readable()
        self._etc = {"/etc/hosts": _HOSTS, "/etc/nsswitch.conf": _NAME_SERVICES}
        for path in ("/etc/hosts", *system.RESOLVER_FILES) if network else ():
            if os.path.exists(path):
                with open(path, "rb") as file:
                    self._etc[path] = self._etc.get(path, b"") + file.read()

    def prepare(self, connection: int) -> None:
        self._unshare(connection)
        self._enter_root()

    def _unshare(self, connection: int) -> None:
        user, group = os.geteuid(), os.getegid()
        linux.unshare(_NAMESPACES | (0 if self.network else linux.CLONE_NEWNET))
        _write("/proc/self/setgroups", b"deny")
        _write("/proc/self/uid_map", b"%d %d 1" % (_USER_ID, user))
        _write("/proc/self/gid_map", b"%d %d 1" % (_USER_ID, group))
        _become_init(connection)
        linux.set_hostname(_HOSTNAME)
        if not self.network:
            handle = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
            linux.raise_loopback(handle.fileno())
            handle.close()

    def _enter_root(self) -> None:
        rootfs.begin(self._system, self._as_root)
        for path, content in self._etc.items():
            _write(path, content)

    def host_path(self, path: str) -> str:
        return rootfs.HOST + path

    def furnish(self, request: Request) -> None:
        name = request.env.get("USER") or "minibuild"
        users = [
            "root:x:0:0::/root:/bin/sh",
            f"{name}:x:{_USER_ID}:{_USER_ID}::{request.home}:/bin/sh",
            "nobody:x:65534:65534::/:/bin/false",
        ]
        _write("/etc/passwd", os.fsencode("\n".join(users) + "\n"))
        _write("/etc/group", os.fsencode(f"root:x:0:\n{name}:x:{_USER_ID}:\nnogroup:x:65534:\n"))
        rootfs.finish(self._system, request)

    def confine(self, request: Request) -> None:
        linux.set_capabilities(effective=0, permitted=0)
        linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)

    @contextmanager
    def visit(self, connection: int) -> Iterator[Request]:
        """Only the files of the host come back. The namespaces of later programs lie inside those made here."""
        self._unshare(connection)
        host = os.open("/proc/self/ns/mnt", os.O_RDONLY)
        linux.unshare(linux.CLONE_NEWNS)
        self._enter_root()
        request = protocol.receive(connection) or os._exit(0)
        self.furnish(request)
        os.chdir(os.path.join(request.root, request.cwd))
        held = linux.capabilities()
        linux.set_capabilities(effective=0, permitted=held)
        yield request
        linux.set_capabilities(effective=held, permitted=held)
        linux.enter_mounts(host)
        os.close(host)


def _become_init(connection: int) -> None:
    """Returns in a child, since only children enter a new PID namespace. Its death ends all that runs in there."""
    init = os.fork()
    if init:
        os.close(connection)
        with suppress(ChildProcessError):  # The server ignores SIGCHLD, and then this wait ends with an error.
            os.waitpid(init, 0)
        os._exit(0)
    linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)


def _write(path: str, content: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    try:
        os.write(descriptor, content)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
    finally:
        os.close(descriptor)
