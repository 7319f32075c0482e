"""Packs a command for a worker that has nothing of ours but an interpreter. `sandbox/worker.py` unpacks it.

    work/job.json       what to run, and the links to make first
    work/root/          the command's tree
    work/parts/NAME/    a virtual environment, a distribution, the interpreter's own packages, or an editable install

There is no link among the inputs, since servers differ on those.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from minibuild.actions.installations import Development, Venv
from minibuild.cache import files
from minibuild.cache.digest import Blob
from minibuild.cache.integrity import LONG_AGO_NS
from minibuild.cache.signatures import signature
from minibuild.cache.store import Store
from minibuild.execution.commands import Command
from minibuild.execution.devices.kinds import KINDS
from minibuild.execution.host.machine import Machine
from minibuild.execution.host.pythons import Python
from minibuild.execution.inputs.contents import Contents, Layout
from minibuild.execution.inputs.trees import files_and_folders
from minibuild.python.editable import PATH_FILE_SUFFIXES, SIBLINGS, Pointer, read_path_file, rewrite
from minibuild.python.folders import contains
from minibuild.remote.content import Origin, Sha
from minibuild.remote.merkle import Forest, Leaf, MerkleTree

FOLDER = "work"
OUTPUT = "out"
_MADE_THERE = ("bytecode", "packages.json", "pyvenv.cfg", "seal")
"""The parts of a virtual environment that name paths of this machine, as its links to the interpreter do."""
_PYC_HEADER_SIZE = 16


class WorkerRequest(NamedTuple):
    """All that packing needs, gathered beforehand, so that a thread can do it."""

    command: Command
    layout: Layout
    venvs: dict[str, tuple[Python, bool]]
    """Each folder with its interpreter, and whether that one's own packages are wanted. The runtime comes first."""
    distributions: list[str]


class Shipment(NamedTuple):
    argv: list[str]
    tree: MerkleTree
    inputs_unchanged: bool


class _OwnPackages(NamedTuple):
    """An interpreter's own packages, by their paths on the worker."""

    sites: dict[str, dict[str, str]]
    parts: list[MerkleTree]


class Shipper:
    def __init__(self, machine: Machine, contents: Contents, store: Store, remote_python: str | None) -> None:
        self._machine = machine
        self._contents = contents
        self._store = store
        self._remote_python = remote_python
        self._forest = Forest()
        self._leaf: Callable[[Blob], tuple[Leaf, bool]] = cache(self._leaf_of)
        self._leaves: dict[tuple[int, int], Leaf] = {}
        self._part: Callable[..., MerkleTree] = cache(self._tree_of)
        self._own: Callable[[Python], _OwnPackages] = cache(self._own_packages_of)

    def order(self, command: Command) -> WorkerRequest:
        default = self._machine.pythons.default
        venvs = {default.runtime.path: (default, False)}
        distributions: set[str] = set()
        for installation in self._contents.installations(command.inputs):
            installed = self._machine.install(installation)
            if isinstance(installation, Venv):
                wanted = installation.runtime
                venvs[installed.links[""]] = (self._machine.pythons.serving(wanted), wanted.own_packages)
            elif not (isinstance(installation, Development) and installation.part == "library"):
                # A library needs its whole interpreter, which the worker must have in the same place.
                distributions.update(installed.folders)
        return WorkerRequest(command, self._contents.layout(command.inputs), venvs, sorted(distributions))

    def pack(self, order: WorkerRequest) -> Shipment:
        command, default = order.command, self._machine.pythons.default
        entries: dict[str, Leaf | MerkleTree] = {}
        places: dict[str, str] = {}

        def add(folder: str, tree: MerkleTree) -> str:
            entries[places.setdefault(folder, f"parts/{_name_of(tree)}")] = tree
            return places[folder]

        runtimes = []
        for path, (python, with_own) in order.venvs.items():
            own = self._own(python) if with_own else _OwnPackages({}, [])
            entries |= {f"parts/{_name_of(part)}": part for part in own.parts}
            folder = add(path, self._part(path, _MADE_THERE, json.dumps({"sites": own.sites, "folders": []})))
            version = ".".join(map(str, python.interpreter.version[:2]))
            runtimes.append({"folder": folder, "python": self._executable(python), "version": version})
        runtimes[1:] = sorted(runtimes[1:], key=lambda each: each["folder"])
        for folder in order.distributions:
            add(folder, self._part(folder, ("receipt",)))
        links, symlinks, inputs_unchanged, listing = {}, {}, True, hashlib.sha256()
        for path, entry in sorted(files_and_folders(order.layout)[0].items()):
            if isinstance(entry, Blob):
                leaf, is_same = self._leaf(entry)
                entries[f"root/{path}"] = leaf
                listing.update(os.fsencode(f"{path}\0{leaf.sha.hash}"))
                inputs_unchanged &= is_same
            elif inside := next((folder for folder in places if f"{entry}/".startswith(f"{folder}/")), None):
                links[path] = places[inside] + entry[len(inside) :]
            else:
                symlinks[path] = entry
        job = {name: getattr(command, name) for name in ("argv", "env", "cwd", "outputs", "folders", "timeout")}
        job |= {"runtimes": runtimes, "links": links, "inputs": listing.hexdigest()}
        job |= {"symlinks": symlinks, "empty_folders": [path for path in order.layout if path.endswith("/")]}
        job |= {"memory_limit": command.requirements.memory_limit, "limits": self._machine.isolation.limits._asdict()}
        job |= {
            "device": command.requirements.device.kind,
            "device_probe": KINDS[command.requirements.device.kind].worker_probe,
        }
        text = json.dumps(job, sort_keys=True).encode()
        entries["job.json"] = Leaf(Sha.of(text), False, text)
        site = f"{runtimes[0]['folder']}/lib/{default.interpreter.library_name}/site-packages"
        start = f"import sys; sys.path.append('{site}'); from _minibuild.worker import main; main()"
        tree = self._forest.tree({FOLDER: self._forest.tree(entries, ["root"])})
        return Shipment([self._executable(default), "-I", "-S", "-B", "-c", start], tree, inputs_unchanged)

    def _executable(self, python: Python) -> str:
        return self._remote_python or python.interpreter.base_executable

    def _own_packages_of(self, python: Python) -> _OwnPackages:
        """Ships the code that `.pth` files name too, and rewrites those paths."""
        installed, own = python.own_packages, _OwnPackages({}, [])

        def send(folder: str, left_out: Collection[str]) -> str:
            own.parts.append(tree := self._part(folder, tuple(sorted(left_out))))
            return f"{SIBLINGS}/{_name_of(tree)}"

        def move(pointer: Pointer) -> str:
            folder, names = pointer.entries()
            # No more is sent than a local sandbox would show.
            shown = [name for name in names if any(contains(each, f"{folder}/{name}") for each in installed.folders)]
            return send(folder, set(os.listdir(folder)).difference(shown)) + pointer.path[len(folder.rstrip("/")) :]

        for site in installed.sites:
            texts: dict[str, str] = {}
            for name in sorted(name for name in os.listdir(site) if name.endswith(PATH_FILE_SUFFIXES)):
                file = read_path_file(site, name)
                texts |= rewrite(file, {p.path: installed.redirected.get(p.path) or move(p) for p in file.pointers})
            # The bytecode of a rewritten hook names paths of this machine.
            own.sites[send(site, [*texts, "__pycache__"])] = texts
        return own

    def _leaf_of(self, wanted: Blob) -> tuple[Leaf, bool]:
        path = self._store.path(blob := self._contents.stored(wanted))
        return Leaf(Sha.of(path), blob.executable, path), blob == wanted

    def _tree_of(self, folder: str, left_out: tuple[str, ...], packages: str | None = None) -> MerkleTree:
        """`packages` is the text of a virtual environment's packages.json."""
        origins = _walk(folder, "", left_out, (os.path.realpath(folder),))
        leaves = {name: self._leaf_at(origin, status) for name, origin, status in origins}
        if packages:
            leaves["packages.json"] = Leaf(Sha.of(text := packages.encode()), False, text)
        return self._forest.tree(leaves)

    def _leaf_at(self, origin: Origin, status: os.stat_result) -> Leaf:
        """Environments share their files by links, and each file is read once."""
        if (key := (status.st_dev, signature(status))) not in self._leaves:
            self._leaves[key] = Leaf(Sha.of(origin), bool(status.st_mode & stat.S_IXUSR), origin)
        return self._leaves[key]


def _name_of(part: MerkleTree) -> str:
    return part.root.hash[:16]


def _walk(
    folder: str, prefix: str, left_out: tuple[str, ...], above: tuple[str, ...]
) -> Iterator[tuple[str, Origin, os.stat_result]]:
    """Follows links, but not in circles."""
    for entry in list(os.scandir(folder)):
        if prefix + entry.name in left_out or (prefix == "bin/" and re.fullmatch(r"python[\d.]*", entry.name)):
            continue
        if entry.is_dir():
            if (real := os.path.realpath(entry.path)) not in above:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", left_out, (*above, real))
        elif entry.is_file():
            origin: Origin | None = _timeless(entry.path) if folder.endswith("/__pycache__") else entry.path
            if origin is not None:
                yield prefix + entry.name, origin, entry.stat()


def _timeless(path: str) -> bytes | None:
    """Returns bytecode that stays valid whatever mtimes a worker gives its files, or None if it is already stale."""
    folder, name = os.path.split(path)
    if name.count(".") != 2:  # pytest's or an optimiser's, which come and go.
        return None
    data = files.read(path)
    if data[4:8] != bytes(4):
        return data
    try:
        source = os.stat(f"{os.path.dirname(folder)}/{name.partition('.')[0]}.py")
    except OSError:
        return None
    if source.st_mtime_ns == LONG_AGO_NS != os.stat(path).st_mtime_ns:  # It was added to a finished folder.
        return None
    stamp = b"".join((number & 0xFFFFFFFF).to_bytes(4, "little") for number in (int(source.st_mtime), source.st_size))
    # The flag 1 marks it as never to be checked against its source. The digest of the tree covers both files.
    return data[:4] + (1).to_bytes(4, "little") + bytes(8) + data[_PYC_HEADER_SIZE:] if data[8:16] == stamp else None
