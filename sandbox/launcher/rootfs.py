"""Builds the file system that a program sees under namespaces.

The new root is entered first and filled afterwards, with the host at `HOST` until the end. So a link in a mount's
target is followed as the program would follow it, and can never lead to making a mount point on the host.
"""

from __future__ import annotations

import errno
import os

from . import copying, linux, system
from .observing import Observer
from .protocol import Request, SetupError

_TEMPLATE = "/.template"
_NEXT = "/.next"
HOST = f"{_TEMPLATE}/.host"

# The folders that are made of parts, rather than being one folder of the host.
_ASSEMBLED = ("/dev", "/etc", "/nix", "/sys")

_NO_PRIVILEGE = linux.MS_NOSUID | linux.MS_NODEV
_LINKS = {
    "/dev/fd": "/proc/self/fd",
    "/dev/stdin": "/proc/self/fd/0",
    "/dev/stdout": "/proc/self/fd/1",
    "/dev/stderr": "/proc/self/fd/2",
    "/dev/ptmx": "pts/ptmx",
    "/etc/mtab": "/proc/self/mounts",
}


class Template:
    """A read-only root with what is the same for every program. Each program's root shows its folders.

    That takes a few mounts, where filling them takes some forty.
    """

    def __init__(self, readable: dict[str, str], files: dict[str, bytes], as_root: bool) -> None:
        """Makes it, and enters it."""
        self._readable = readable
        self._files = files
        linux.make_private("/")
        # Any folder will do for a moment: the pivot uncovers it again.
        linux.mount("tmpfs", "/dev", _NO_PRIVILEGE, "mode=755")
        os.mkdir("/dev/.host")
        linux.pivot_root("/dev", "/dev/.host")
        os.chdir("/")
        os.symlink(".", _TEMPLATE)  # So that `HOST` is right in here too.
        os.mkdir(_NEXT)
        self._fill("/", files)
        linux.make_read_only("/", recursive=False)

        entries = [f"/{name}" for name in os.listdir("/") if not name.startswith(".")]
        self._links = {path: os.readlink(path) for path in entries if os.path.islink(path)}
        self._folders = [path for path in entries if path not in self._links]
        # The kernel lets the host's root write to these even without capabilities.
        guarded = ("/proc/sys", "/proc/sysrq-trigger") if as_root else ()
        self._guarded = [path for path in guarded if os.path.exists(HOST + path)]

    def begin(self) -> None:
        """Enters a new root that looks like this one. The process must have a mount namespace of its own."""
        linux.mount("tmpfs", _NEXT, _NO_PRIVILEGE, "mode=755")
        os.mkdir(_NEXT + _TEMPLATE)
        linux.pivot_root(_NEXT, _NEXT + _TEMPLATE)
        os.chdir("/")
        for folder in ("/proc", "/tmp", "/var", "/var/tmp", *self._folders):
            os.mkdir(folder)
        for folder in self._folders:
            linux.bind(_TEMPLATE + folder, folder)
        for path, destination in self._links.items():
            os.symlink(destination, path)
        linux.mount("proc", "/proc", _NO_PRIVILEGE | linux.MS_NOEXEC)
        for path in self._guarded:
            linux.bind(path, path)
            linux.make_read_only(path)
        _mount_private_devices()

    def finish(self, request: Request, files: dict[str, bytes]) -> Observer | None:
        """Adds what one program asked for, and lets go of the host."""
        changed = {_top(path) for path, content in files.items() if self._files.get(path) != content}
        for _, target, _ in request.mounts:
            if _top(target) in self._links or _top(target) in self._folders:
                changed |= {_top(target), _top(os.path.realpath(target))}
        # The template can take no mount points, so a program that needs some gets that folder made anew.
        for folder in changed.intersection(_ASSEMBLED, self._folders):
            linux.detach(folder)
            self._fill(f"{folder}/", files)
            if folder == "/dev":
                _mount_private_devices()
        observer = _mount_tree(request)
        _add_requested(self._readable, request)
        linux.detach(_TEMPLATE)
        os.rmdir(_TEMPLATE)
        linux.make_read_only("/", recursive=False)
        return observer

    def _fill(self, prefix: str, files: dict[str, bytes]) -> None:
        """Makes the paths that start with the prefix."""
        for folder in ("/etc/", "/dev/pts/", "/dev/shm/"):
            if folder.startswith(prefix):
                os.makedirs(folder, exist_ok=True)
        devices = {path: path for path in system.DEVICES if os.path.exists(HOST + path)}
        for path, real in {**_LINKS, **devices, **self._readable}.items():
            if not path.startswith(prefix):
                continue
            if path in _LINKS or system.is_inside(real, "/usr"):
                os.makedirs(os.path.dirname(path), exist_ok=True)
                os.symlink(real, path)
            else:
                _show(real, path, writable=False)
        for path, content in files.items():
            if path.startswith(prefix):
                with open(path, "wb") as file:
                    file.write(content)


def _top(path: str) -> str:
    return "/" + path.split("/")[1]


def _mount_private_devices() -> None:
    linux.mount("devpts", "/dev/pts", linux.MS_NOSUID | linux.MS_NOEXEC, "newinstance,ptmxmode=666,mode=620")
    linux.mount("tmpfs", "/dev/shm", _NO_PRIVILEGE)


def _add_requested(readable: dict[str, str], request: Request) -> None:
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
        if folder.startswith(source) and system.is_inside(folder, source)
    }
    # Outer paths go first. What the user mounts on purpose is not covered, and writable wins over read-only.
    steps = {(target, "", False) for target in covers - {target for _, target, _ in request.mounts}}
    steps |= {(target, source, writable) for source, target, writable in request.mounts}
    covered = []
    for target, source, writable in sorted(steps):
        if source:
            _show(source, target, writable)
        elif os.path.isdir(target):
            linux.mount("tmpfs", target, _NO_PRIVILEGE, "mode=755")
            covered.append(target)

    # The mounts that hide folders stayed writable until now, so that mount points could be made in them.
    for target in covered:
        linux.make_read_only(target, recursive=False)


def _mount_tree(request: Request) -> Observer | None:
    """Shows the tree so that it can be written to, and yet stays as it is: its files are those of the store."""
    root = request.root
    # The overlay covers its own layers. Binding the tree spares us from escaping its path in the options.
    _show(request.tree, f"{root}/lower", writable=False)
    os.mkdir(f"{root}/upper")
    os.mkdir(f"{root}/work")
    layers = f"lowerdir={root}/lower,upperdir={root}/upper,workdir={root}/work"
    observer = Observer(f"{root}/lower", f"{root}/upper") if request.observe else None
    try:
        linux.mount("overlay", root, _NO_PRIVILEGE, f"{layers},userxattr")
    except OSError:
        # Linux before 5.11, or a tree on a file system that cannot be a layer.
        copying.copy_tree(HOST + request.tree, f"{HOST}{request.scratch}/tree")
        _show(f"{request.scratch}/tree", root, writable=True)
        if observer:
            observer.close()
        return None
    if observer:
        observer.start(root)
    return observer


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
