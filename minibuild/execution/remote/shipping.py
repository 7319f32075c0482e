"""Packs a command for a worker that has nothing of ours but an interpreter. `sandbox/worker.py` unpacks it.

    work/job.json       what to run, and the links to make first
    work/root/          the command's tree
    work/parts/NAME/    a runtime, a distribution, a folder of the interpreter's own packages, or an editable install

There is no link among the inputs, since servers differ on those.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
from collections.abc import Callable, Collection, Iterator
from functools import cache
from typing import NamedTuple

from minibuild.actions.installations import WantedRuntime
from minibuild.cache import files
from minibuild.cache.digest import Blob
from minibuild.cache.store import Store
from minibuild.execution.commands import Command
from minibuild.execution.devices.kinds import KINDS
from minibuild.execution.host.machine import Machine
from minibuild.execution.host.pythons import Python
from minibuild.execution.inputs.contents import Contents, Layout
from minibuild.execution.inputs.trees import files_and_folders
from minibuild.execution.remote import relocation
from minibuild.remote.content import Origin, Sha
from minibuild.remote.merkle import Forest, Leaf, MerkleTree

FOLDER = "work"
OUTPUT = "out"
_MADE_THERE = ("bin", "bytecode", "packages.json", "pyvenv.cfg", "seal")
"""The parts of a runtime that name paths of this machine."""
_THERE = "\0work\0"
"""Stands for the worker's folder."""
_PYC_HEADER_SIZE = 16


class WorkerRequest(NamedTuple):
    """All that packing needs, gathered beforehand, so that a thread can do it."""

    command: Command
    layout: Layout
    pythons: dict[Python, bool]
    """Maps each interpreter to whether its own packages are wanted. The default comes first."""
    distributions: list[str]


class Shipment(NamedTuple):
    argv: list[str]
    tree: MerkleTree
    inputs_unchanged: bool


class _OwnPackages(NamedTuple):
    """An interpreter's own packages, by their paths on the worker."""

    sites: list[str]
    parts: dict[str, MerkleTree]
    texts: dict[str, str]
    """The files that the worker writes, because they name its folder."""


class Shipper:
    def __init__(self, machine: Machine, contents: Contents, store: Store, remote_python: str | None) -> None:
        self._machine = machine
        self._contents = contents
        self._store = store
        self._remote_python = remote_python
        self._forest = Forest()
        self._leaf: Callable[[Blob], tuple[Leaf, bool]] = cache(self._leaf_of)
        self._part: Callable[[str, tuple[str, ...]], MerkleTree] = cache(self._tree_of)
        self._own: Callable[[Python], _OwnPackages] = cache(self._own_packages_of)

    def order(self, command: Command) -> WorkerRequest:
        pythons = {self._machine.pythons.default: False}
        distributions: set[str] = set()
        for installation in self._contents.installations(command.inputs):
            if isinstance(installation, WantedRuntime):
                python = self._machine.pythons.serving(installation)
                pythons[python] = pythons.get(python, False) or installation.own_packages
            else:
                distributions.update(self._machine.install(installation).folders)
        for python in pythons:
            python.runtime  # noqa: B018 - It is built now, and not in the thread.
        return WorkerRequest(command, self._contents.layout(command.inputs), pythons, sorted(distributions))

    def pack(self, order: WorkerRequest) -> Shipment:
        command, default = order.command, next(iter(order.pythons))
        entries: dict[str, Leaf | MerkleTree] = {}
        places: dict[str, str] = {}
        texts: dict[str, str] = {}

        def add(folder: str, left_out: tuple[str, ...]) -> str:
            tree = self._part(folder, left_out)
            entries[places.setdefault(folder, _place_of(tree))] = tree
            return places[folder]

        runtimes = []
        for python, with_own in order.pythons.items():
            own = self._own(python) if with_own else _OwnPackages([], {}, {})
            entries |= own.parts
            texts |= own.texts
            version = ".".join(map(str, python.interpreter.version[:2]))
            folder = add(python.runtime.path, _MADE_THERE)
            runtimes.append(
                {"folder": folder, "python": self._executable(python), "version": version, "sites": own.sites}
            )
        for folder in order.distributions:
            add(folder, ("receipt",))
        links, inputs_unchanged, listing = {}, True, hashlib.sha256()
        for path, entry in sorted(files_and_folders(order.layout)[0].items()):
            if isinstance(entry, Blob):
                leaf, is_same = self._leaf(entry)
                entries[f"root/{path}"] = leaf
                listing.update(os.fsencode(f"{path}\0{leaf.sha.hash}"))
                inputs_unchanged &= is_same
            else:
                inside = next(folder for folder in places if f"{entry}/".startswith(f"{folder}/"))
                links[path] = places[inside] + entry[len(inside) :]
        job = {name: getattr(command, name) for name in ("argv", "env", "cwd", "outputs", "folders", "timeout")}
        job |= {"runtimes": runtimes, "links": links, "texts": texts, "inputs": listing.hexdigest()}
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
        own = _OwnPackages([], {}, {})

        def add(folder: str, left_out: Collection[str]) -> str:
            tree = self._part(folder, tuple(sorted(left_out)))
            own.parts[place := _place_of(tree)] = tree
            return place

        def send(folder: str, names: Collection[str]) -> str:
            return f"{_THERE}/{add(folder, set(os.listdir(folder)).difference(names))}"

        for site in python.own_packages.sites:
            texts = relocation.rewritten_path_files(site, python.own_packages, send)
            # Python would prefer old bytecode to a rewritten module.
            own.sites.append(place := add(site, [*texts, "__pycache__"]))
            own.texts.update((f"{place}/{name}", text) for name, text in texts.items())
        return own

    def _leaf_of(self, wanted: Blob) -> tuple[Leaf, bool]:
        path = self._store.path(blob := self._contents.stored(wanted))
        return Leaf(Sha.of(path), blob.executable, path), blob == wanted

    def _tree_of(self, folder: str, left_out: tuple[str, ...]) -> MerkleTree:
        return self._forest.tree(dict(_walk(folder, "", left_out, (os.path.realpath(folder),))))


def _place_of(part: MerkleTree) -> str:
    return f"parts/{part.root.hash[:16]}"


def _walk(folder: str, prefix: str, left_out: tuple[str, ...], above: tuple[str, ...]) -> Iterator[tuple[str, Leaf]]:
    """Follows links, but not in circles."""
    for entry in list(os.scandir(folder)):
        if entry.name in left_out:
            continue
        if entry.is_dir():
            if (real := os.path.realpath(entry.path)) not in above:
                yield from _walk(entry.path, f"{prefix}{entry.name}/", (), (*above, real))
        elif entry.is_file():
            origin: Origin | None = _timeless(entry.path) if folder.endswith("/__pycache__") else entry.path
            if origin is not None:
                yield prefix + entry.name, Leaf(Sha.of(origin), bool(entry.stat().st_mode & stat.S_IXUSR), origin)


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
    stamp = b"".join((number & 0xFFFFFFFF).to_bytes(4, "little") for number in (int(source.st_mtime), source.st_size))
    # The flag 1 marks it as never to be checked against its source. The digest of the tree covers both files.
    return data[:4] + (1).to_bytes(4, "little") + bytes(8) + data[_PYC_HEADER_SIZE:] if data[8:16] == stamp else None
