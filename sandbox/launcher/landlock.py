"""Isolation by Landlock, for machines that refuse namespaces: the host's paths, of which only some can be opened."""

from __future__ import annotations

import os
import stat
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from . import linux, system
from .isolation import Isolation
from .protocol import Request, SetupError

_SYS_CREATE_RULESET, _SYS_ADD_RULE, _SYS_RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = 1
_RULE_PATH, _RULE_PORT = 1, 2

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_REFER, _TRUNCATE = 1 << 13, 1 << 14
_READ = _EXECUTE | _READ_FILE | _READ_DIR
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_CONNECT_TCP = 2
_SCOPE_ABSTRACT_SOCKETS, _SCOPE_SIGNALS = 1, 2

# The first version of Landlock that has each feature.
_HAS_REFER, _HAS_TRUNCATE, _HAS_TCP, _HAS_SCOPES = 2, 3, 4, 6

# Namespaces have private versions of these. Here programs need the host's.
_SHARED_READABLE = ("/proc", "/etc/passwd", "/etc/group", "/etc/hosts", "/etc/nsswitch.conf", *system.RESOLVER_FILES)
_SHARED_WRITABLE = ("/dev/ptmx", "/dev/pts", "/dev/shm", *system.DEVICES)


class Landlock(Isolation):
    dropped_capabilities = linux.ALL_CAPABILITIES

    def __init__(self, network: bool) -> None:
        super().__init__(network)
        if not linux.AVAILABLE:
            raise SetupError("Landlock needs Linux")
        self._version = linux.syscall("use Landlock", _SYS_CREATE_RULESET, None, 0, _ASK_VERSION)
        if self._version < _HAS_REFER:
            raise SetupError("Landlock before Linux 5.19 forbids moving a file to another folder")
        self._all_rights = (_REFER * 2 - 1) | (_TRUNCATE if self._version >= _HAS_TRUNCATE else 0)
        shared = [os.path.realpath(path) for path in _SHARED_READABLE if os.path.exists(path)]
        self._readable = [*system.readable().values(), *shared]
        self._writable = [os.path.realpath(path) for path in _SHARED_WRITABLE if os.path.exists(path)]
        self._ports = _ephemeral_ports_only() if not network and self._version >= _HAS_TCP else None

    def set_up_files(self, request: Request) -> None:
        for source, target, _ in request.mounts:
            if source != target and source != os.path.realpath(target):
                raise SetupError(f"cannot show {source} at {target}: only namespaces can move a path")

    @contextmanager
    def visit(self, connection: int) -> Iterator[Request]:
        """There is no leaving Landlock, so the request's mounts must hold the folders of all later programs."""
        with super().visit(connection) as request:
            self._restrict(request, may_list=True)
            self.close()  # Forks inherit these rules.
            self._ports = None
            yield request

    def confine(self, request: Request) -> None:
        self._restrict(request, may_list=False)

    def _restrict(self, request: Request, may_list: bool) -> None:
        """`may_list` lets forks list the folders that hold hidden ones, as they must to make their own rules."""
        scopes = _SCOPE_SIGNALS | (0 if self.network else _SCOPE_ABSTRACT_SOCKETS)
        rules = _create_ruleset(self._all_rights, scopes=scopes if self._version >= _HAS_SCOPES else 0)
        # The log is here because writing to /dev/stdout opens it anew.
        own = (request.root, request.tmp, request.home, request.out, request.log)
        for path in self._readable:
            _allow_around(rules, path, _READ, request.hidden)
        for path in (*self._writable, *own):
            _allow_around(rules, path, self._all_rights, request.hidden)
        for source, _, writable in request.mounts:
            _allow_around(rules, source, self._all_rights if writable else _READ, request.hidden)
        for path in (*self._readable, *self._writable, *(mount[0] for mount in request.mounts)) if may_list else ():
            if any(system.is_inside(folder, path) for folder in request.hidden):
                _allow(rules, path, _READ_DIR)
        super().confine(request)
        linux.prctl(linux.PR_SET_NO_NEW_PRIVS, 1)
        # Each layer copies those before it, so the long one goes last.
        for layer in (rules, self._ports):
            if layer is not None:
                linux.syscall("enter Landlock", _SYS_RESTRICT_SELF, layer, 0)
        os.close(rules)

    def close(self) -> None:
        if self._ports is not None:
            os.close(self._ports)


def _create_ruleset(files: int, network: int = 0, scopes: int = 0) -> int:
    handled = struct.pack("3Q", files, network, scopes)
    return linux.syscall("create Landlock rules", _SYS_CREATE_RULESET, handled, len(handled), 0)


def _allow(rules: int, path: str, rights: int) -> None:
    descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        if not stat.S_ISDIR(os.fstat(descriptor).st_mode):
            rights &= _FILE_RIGHTS
        linux.syscall(f"allow {path}", _SYS_ADD_RULE, rules, _RULE_PATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)


def _allow_around(rules: int, path: str, rights: int, hidden: list[str]) -> None:
    """Landlock cannot deny, so a folder that holds a hidden one is allowed entry by entry."""
    below = [folder for folder in hidden if system.is_inside(folder, path)]
    if not below:
        _allow(rules, path, rights)
        return
    for name in os.listdir(path):
        entry = os.path.join(path, name)
        if entry not in below:
            with suppress(FileNotFoundError):
                _allow_around(rules, entry, rights, below)


def _ephemeral_ports_only() -> int:
    """Returns rules that let a test reach a server that it bound to port 0, but no service on a well-known port.

    Landlock knows ports and not addresses, so this is as close as it gets to a private loopback.
    """
    with open("/proc/sys/net/ipv4/ip_local_port_range", "rb") as file:
        first, last = map(int, file.read().split())
    # A layer that is silent on moves between folders forbids them.
    rules = _create_ruleset(_REFER, _CONNECT_TCP)
    _allow(rules, "/", _REFER)
    for port in range(first, last + 1):
        linux.syscall("allow a port", _SYS_ADD_RULE, rules, _RULE_PORT, struct.pack("2Q", _CONNECT_TCP, port), 0)
    return rules
