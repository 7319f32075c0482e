"""Builds the file system that a program sees under namespaces.

The new root is entered first and filled afterwards, with the host at `HOST` until the end. So a link in a mount's
target is followed as the program would follow it, and can never lead to making a mount point on the host.
"""

from __future__ import annotations

import errno
import os

from . import copying, linux, system
from .protocol import Request, SetupError

HOST = "/.host"

_NO_PRIVILEGE = linux.MS_NOSUID | linux.MS_NODEV
_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
    "/etc/mtab": "/proc/self/mounts",
}


def begin(readable: dict[str, str], as_root: bool) -> None:
    """Enters a new root, and puts in it what is the same for every program."""
    linux.make_private("/")
    # Any folder will do for a moment: the pivot uncovers it again.
    linux.mount("tmpfs", "/dev", _NO_PRIVILEGE, "mode=755")
    os.mkdir("/dev" + HOST)
    linux.pivot_root("/dev", "/dev" + HOST)
    os.chdir("/")

    for folder in ("/proc", "/etc", "/tmp", "/var", "/var/tmp", "/dev", "/dev/pts", "/dev/shm"):
        os.mkdir(folder)
    linux.mount("proc", "/proc", _NO_PRIVILEGE | linux.MS_NOEXEC)
    linux.mount("devpts", "/dev/pts", linux.MS_NOSUID | linux.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620")
    linux.mount("tmpfs", "/dev/shm", _NO_PRIVILEGE)
    # The kernel lets the host's root write to these even without capabilities.
    for path in ("/proc/sys", "/proc/sysrq-trigger") if as_root else ():
        if os.path.exists(path):
            linux.bind(path, path)
            linux.make_read_only(path)
    for path, destination in _LINKS.items():
        os.symlink(destination, path)

    for device in system.DEVICES:
        if os.path.exists(HOST + device):
            _show(device, device, writable=False)
    for path, real in readable.items():
        if system.is_inside(real, "/usr"):
            os.makedirs(os.path.dirname(path), exist_ok=True)
            os.symlink(real, path)
        else:
            _show(real, path, writable=False)


def finish(readable: dict[str, str], request: Request) -> None:
    """Adds what one program asked for, and lets go of the host."""
    _lay_tree(request)
    # One mount for the temporary, home and output folders, since a file cannot be renamed from one mount to another.
    _show(request.scratch, os.path.dirname(request.out), writable=True)
    os.mkdir(f"{HOST}{request.scratch}/slash-tmp")
    for place in ("/tmp", "/var/tmp"):
        _show(f"{request.scratch}/slash-tmp", place, writable=True)

    shown = [(real, path) for path, real in readable.items() if not system.is_inside(real, "/usr")]
    shown += [(source, target) for source, target, _ in request.mounts]
    covers = {
        os.path.join(target, os.path.relpath(folder, source))
        for source, target in shown
        for folder in request.hidden
        if system.is_inside(folder, source)
    }
    # Outer paths go first. What the user mounts on purpose is not covered, and writable wins over read-only.
    steps = {(target, "", False) for target in covers - {target for _, target, _ in request.mounts}}
    steps |= {(target, source, writable) for source, target, writable in request.mounts}
    laid = []
    for target, source, writable in sorted(steps):
        if source:
            _show(source, target, writable)
        elif os.path.isdir(target):
            linux.mount("tmpfs", target, _NO_PRIVILEGE, "mode=755")
            laid.append(target)

    # Covers and the root stayed writable until now, to take mount points.
    for target in laid:
        linux.make_read_only(target, recursive=False)
    linux.detach(HOST)
    os.rmdir(HOST)
    linux.make_read_only("/", recursive=False)


def _lay_tree(request: Request) -> None:
    """Shows the tree so that it can be written to, and yet stays as it is: its files are those of the store."""
    root = request.root
    # The overlay covers its own layers. Binding the tree spares us from escaping its path in the options.
    _show(request.tree, f"{root}/lower", writable=False)
    os.mkdir(f"{root}/upper")
    os.mkdir(f"{root}/work")
    layers = f"lowerdir={root}/lower,upperdir={root}/upper,workdir={root}/work"
    try:
        linux.mount("overlay", root, _NO_PRIVILEGE, f"{layers},userxattr")
    except OSError:
        # Linux before 5.11, or a tree on a file system that cannot be a layer.
        copying.copy_tree(HOST + request.tree, f"{HOST}{request.scratch}/tree")
        _show(f"{request.scratch}/tree", root, writable=True)


def _show(source: str, target: str, writable: bool) -> None:
    """Mounts a file or a folder of the host."""
    try:
        linux.bind(HOST + source, target)
    except FileNotFoundError:
        if not os.path.exists(HOST + source):
            raise SetupError(f"cannot mount {source}: it does not exist") from None
        _make_mount_point(target, os.path.isdir(HOST + source))
        linux.bind(HOST + source, target)
    if not writable:
        linux.make_read_only(target)


def _make_mount_point(target: str, folder: bool) -> None:
    create = os.mkdir if folder else os.mknod
    try:
        try:
            create(target)
        except (FileNotFoundError, FileExistsError):
            # Folders are missing on the way, or a link leads to where nothing is yet.
            real = os.path.realpath(target)
            os.makedirs(os.path.dirname(real), exist_ok=True)
            create(real)
    except OSError as error:
        if error.errno != errno.EROFS:
            raise
        raise SetupError(f"cannot mount on {target}: it does not exist, and the folder above is read-only") from None
