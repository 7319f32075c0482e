"""Isolation by Linux namespaces: a private root, process table, user and network."""

from __future__ import annotations

import _socket
import os
import resource
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import linux, protocol, rootfs, system
from .isolation import Isolation
from .protocol import Request, SetupError

# Not zero, or exec would grant every capability in the namespace, and file modes would not bind.
_USER_ID = 1000

# This name resolves everywhere, also for a program that asks the host's name server.
_HOSTNAME = "localhost"
_HOSTS = b"127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
_NAME_SERVICES = b"passwd: files\ngroup: files\nhosts: files dns\nprotocols: files\nservices: files\n"

_PER_PROGRAM = linux.CLONE_NEWNS | linux.CLONE_NEWIPC | linux.CLONE_NEWUTS | linux.CLONE_NEWNET

# What nearly every request says, and so what the template has.
_USUAL_USER = "minibuild"
_USUAL_HOME = "/minibuild/run/home"

# The kernel refuses a fork a little above the limit, so that the supervisor sees the limit passed and can say so.
_SPARE_PROCESSES = 100
_PIDS_NEVER_REUSED = 300


class Namespaces(Isolation):
    needs_founder = True
    folders_in_memory = ("/", "/dev/shm")  # The root holds what is written to the overlay.

    def __init__(self, network: bool) -> None:
        super().__init__(network)
        if not linux.AVAILABLE:
            raise SetupError("namespaces need Linux")
        self._as_root = os.geteuid() == 0
        # Before these versions, the first would count all of the user's processes, and the second set the machine's.
        self._has_own_process_count = linux.is_at_least(5, 14)
        self._has_own_pid_max = linux.is_at_least(6, 14)
        self._system = system.readable()
        self._etc = {"/etc/hosts": _HOSTS, "/etc/nsswitch.conf": _NAME_SERVICES}
        for path in ("/etc/hosts", *system.RESOLVER_FILES) if network else ():
            if os.path.exists(path):
                with open(path, "rb") as file:
                    self._etc[path] = self._etc.get(path, b"") + file.read()

    def found(self) -> None:
        _become_init()
        self._processes = os.open("/proc/self/ns/pid", os.O_RDONLY)
        self._enter_template()

    def fork(self) -> int:
        """The child is PID 1 of a new namespace, so its death ends all that runs in there."""
        linux.enter(self._processes, linux.CLONE_NEWPID)  # Only from its own can a process ask for another.
        linux.unshare(linux.CLONE_NEWPID)
        child = os.fork()
        if not child:
            os.close(self._processes)
        return child

    def prepare(self) -> None:
        shared = linux.CLONE_NEWNET if self.network else 0
        linux.unshare(_PER_PROGRAM & ~shared)
        linux.set_hostname(_HOSTNAME)
        if not self.network:
            handle = _socket.socket(_socket.AF_INET, _socket.SOCK_DGRAM)
            linux.raise_loopback(handle.fileno())
            handle.close()
        self._template.begin()

    def host_path(self, path: str) -> str:
        return rootfs.HOST + path

    def limit_processes(self, request: Request) -> None:
        if self._as_root and self._has_own_pid_max:  # No resource limit binds root.
            most = request.max_processes + _SPARE_PROCESSES + _PIDS_NEVER_REUSED
            with suppress(OSError, SetupError):
                _write(self.host_path("/proc/sys/kernel/pid_max"), b"%d" % most)

    def set_up_files(self, request: Request) -> None:
        self.observer = self._template.finish(
            request, self._files(request.env.get("USER") or _USUAL_USER, request.home)
        )

    def folders_on_disk(self, request: Request) -> list[str]:
        return [os.path.dirname(request.out)]

    def confine(self, request: Request) -> None:
        # Keyrings belong to a user namespace, so programs must not share the founder's.
        _become_user(0)
        if self._has_own_process_count:
            most, (soft, hard) = request.max_processes + _SPARE_PROCESSES, resource.getrlimit(resource.RLIMIT_NPROC)
            if soft == resource.RLIM_INFINITY or soft > most:
                resource.setrlimit(resource.RLIMIT_NPROC, (most, hard))
        linux.set_capabilities(effective=0, permitted=0)
        linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)

    @contextmanager
    def visit(self, connection: int) -> Iterator[Request]:
        """Only the files of the host come back. The namespaces of later programs lie inside those made here."""
        _become_init(connection)
        host = os.open("/proc/self/ns/mnt", os.O_RDONLY)
        linux.unshare(linux.CLONE_NEWNS)
        self._enter_template()
        self.prepare()
        request = protocol.receive(connection) or os._exit(0)
        self.set_up_files(request)
        os.chdir(os.path.join(request.root, request.cwd))
        held = linux.capabilities()
        linux.set_capabilities(effective=0, permitted=held)
        yield request
        linux.set_capabilities(effective=held, permitted=held)
        linux.enter(host, linux.CLONE_NEWNS)
        os.close(host)

    def _enter_template(self) -> None:
        self._template = rootfs.Template(self._system, self._files(_USUAL_USER, _USUAL_HOME), self._as_root)

    def _files(self, user: str, home: str) -> dict[str, bytes]:
        users = f"root:x:0:0::/root:/bin/sh\n{user}:x:{_USER_ID}:{_USER_ID}::{home}:/bin/sh\n"
        return {
            **self._etc,
            "/etc/passwd": os.fsencode(f"{users}nobody:x:65534:65534::/:/bin/false\n"),
            "/etc/group": os.fsencode(f"root:x:0:\n{user}:x:{_USER_ID}:\nnogroup:x:65534:\n"),
        }


def _become_user(other_namespaces: int) -> None:
    user, group = os.geteuid(), os.getegid()
    linux.unshare(linux.CLONE_NEWUSER | other_namespaces)
    _write("/proc/self/setgroups", b"deny")
    _write("/proc/self/uid_map", b"%d %d 1" % (_USER_ID, user))
    _write("/proc/self/gid_map", b"%d %d 1" % (_USER_ID, group))


def _become_init(*only_for_init: int) -> None:
    """Returns in a child, since only children enter a new PID namespace. The parent waits for it, and ends."""
    _become_user(linux.CLONE_NEWNS | linux.CLONE_NEWPID)
    init = os.fork()
    if init:
        for descriptor in only_for_init:
            os.close(descriptor)
        with suppress(ChildProcessError):  # With SIGCHLD ignored, this is how the wait ends.
            os.waitpid(init, 0)
        os._exit(0)
    linux.prctl(linux.PR_SET_PDEATHSIG, signal.SIGKILL)


def _write(path: str, content: bytes) -> None:
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.write(descriptor, content)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None
    finally:
        os.close(descriptor)
