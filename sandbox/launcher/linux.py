"""The Linux system calls that the standard library lacks. Each raises an OSError that says what was tried."""

from __future__ import annotations

import ctypes
import errno
import os
import struct
import sys

AVAILABLE = sys.platform == "linux"

CLONE_NEWNS = 0x00020000
CLONE_NEWUTS = 0x04000000
CLONE_NEWIPC = 0x08000000
CLONE_NEWUSER = 0x10000000
CLONE_NEWPID = 0x20000000
CLONE_NEWNET = 0x40000000

MS_RDONLY = 0x1
MS_NOSUID = 0x2
MS_NODEV = 0x4
MS_NOEXEC = 0x8
MS_REMOUNT = 0x20
MS_BIND = 0x1000
MS_REC = 0x4000
MS_PRIVATE = 0x40000

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36
PR_SET_NO_NEW_PRIVS = 38

CAP_DAC_OVERRIDE = 1 << 1
CAP_DAC_READ_SEARCH = 1 << 2
ALL_CAPABILITIES = (1 << 64) - 1

_PUNCH_HOLE_KEEPING_SIZE = 3
_MNT_DETACH = 2
_AT_FDCWD = -100
_AT_RECURSIVE = 0x8000
_SIOCSIFFLAGS = 0x8914
_IFF_UP = 1
_CAPABILITY_HEADER = struct.pack("Ii", 0x20080522, 0)

# Calls added since Linux 5.1 have one number on every architecture. Older ones do not.
_SYS_MOUNT_SETATTR = 442
_SYS_PIVOT_ROOT = {"x86_64": 155, "aarch64": 41, "riscv64": 41, "loongarch64": 41, "ppc64le": 203, "s390x": 217}

_libc = ctypes.CDLL(None, use_errno=True)


def _call(what: str, function: str, *args: int | str | bytes | ctypes.Array[ctypes.c_char] | None) -> int:
    # ctypes passes an integer as an int, which leaves half of a variadic function's long undefined.
    converted = [
        ctypes.c_long(arg) if isinstance(arg, int) else os.fsencode(arg) if isinstance(arg, str) else arg
        for arg in args
    ]
    result: int = getattr(_libc, function)(*converted)
    if result < 0:
        code = ctypes.get_errno()
        raise OSError(code, os.strerror(code), f"cannot {what}")
    return result


def syscall(what: str, number: int, *args: int | str | bytes | None) -> int:
    return _call(what, "syscall", number, *args)


def prctl(option: int, value: int) -> None:
    _call(f"set process option {option}", "prctl", option, value, 0, 0, 0)


def unshare(flags: int) -> None:
    _call("create namespaces", "unshare", flags)


def enter(namespace: int, kind: int) -> None:
    _call("return to a namespace", "setns", namespace, kind)


def is_at_least(major: int, minor: int) -> bool:
    first, second, *_ = os.uname().release.replace("-", ".").replace("+", ".").split(".")
    return (int(first), int(second)) >= (major, minor)


def punch_hole(descriptor: int, start: int, size: int) -> None:
    if ctypes.sizeof(ctypes.c_long) == 8:  # Otherwise the offsets would wrap around.
        _call("free a part of a file", "fallocate", descriptor, _PUNCH_HOLE_KEEPING_SIZE, start, size)


def flush_c_streams() -> None:
    _libc.fflush(None)


def set_hostname(name: str) -> None:
    _call("set the host name", "sethostname", name, len(name))


def raise_loopback(any_socket: int) -> None:
    _call("bring up the loopback", "ioctl", any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def mount(kind: str, target: str, flags: int = 0, options: str | None = None) -> None:
    _call(f"mount {kind} on {target}", "mount", kind, target, kind, flags, options)


def bind(source: str, target: str) -> None:
    _call(f"mount {target}", "mount", source, target, None, MS_BIND | MS_REC, None)


def make_private(target: str) -> None:
    _call("separate the mounts from the host's", "mount", None, target, None, MS_PRIVATE | MS_REC, None)


def detach(target: str) -> None:
    _call(f"unmount {target}", "umount2", target, _MNT_DETACH)


def pivot_root(new: str, old: str) -> None:
    if hasattr(_libc, "pivot_root"):
        _call("change the root", "pivot_root", new, old)
    else:
        syscall("change the root", _SYS_PIVOT_ROOT[os.uname().machine], new, old)


def make_read_only(target: str, recursive: bool = True) -> None:
    what = f"make {target} read-only"
    attributes = struct.pack("4Q", MS_RDONLY, 0, 0, 0)
    try:
        syscall(what, _SYS_MOUNT_SETATTR, _AT_FDCWD, target, _AT_RECURSIVE * recursive, attributes, len(attributes))
    except OSError as error:
        # Linux before 5.12, or a seccomp filter from that time.
        if error.errno not in (errno.ENOSYS, errno.EPERM):
            raise
        for point in _mount_points(os.path.realpath(target)) if recursive else [target]:
            # A user namespace may not clear these, and a remount clears what it does not repeat.
            locked = os.statvfs(point).f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC)
            _call(what, "mount", None, point, None, MS_REMOUNT | MS_BIND | MS_RDONLY | locked, None)


def _mount_points(top: str) -> list[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        escaped = [line.split(b" ")[4] for line in table]
    points = []
    for field in escaped:
        first, *rest = field.split(b"\\")
        points.append(os.fsdecode(first + b"".join(bytes([int(part[:3], 8)]) + part[3:] for part in rest)))
    return [point for point in points if f"{point}/".startswith(f"{top}/") and os.path.exists(point)]


def capabilities() -> int:
    """Returns the permitted set."""
    data = ctypes.create_string_buffer(24)
    _call("read the capabilities", "capget", _CAPABILITY_HEADER, data)
    low, high = struct.unpack("4xI8xI4x", data.raw)
    return int(low | high << 32)


def set_capabilities(effective: int, permitted: int) -> None:
    data = struct.pack("6I", effective & 0xFFFFFFFF, permitted & 0xFFFFFFFF, 0, effective >> 32, permitted >> 32, 0)
    _call("drop capabilities", "capset", _CAPABILITY_HEADER, data)
