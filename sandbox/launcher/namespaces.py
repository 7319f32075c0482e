"""Isolation by Linux namespaces: a private root, process table, user and network."""

from __future__ import annotations

import _socket
import os
import signal

from . import linux, rootfs, system
from .isolation import Isolation
from .protocol import Request, SetupError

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
        self._system = system.readable()
        self._etc = {"/etc/hosts": _HOSTS, "/etc/nsswitch.conf": _NAME_SERVICES}
        for path in ("/etc/hosts", *system.RESOLVER_FILES) if network else ():
            if os.path.exists(path):
                with open(path, "rb") as file:
                    self._etc[path] = self._etc.get(path, b"") + file.read()

    def prepare(self, connection: int) -> None:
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
        rootfs.begin(self._system, as_root=user == 0)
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


def _become_init(connection: int) -> None:
    """Returns in a child, since only children enter a new PID namespace. Its death ends all that runs in there."""
    init = os.fork()
    if init:
        os.close(connection)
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
