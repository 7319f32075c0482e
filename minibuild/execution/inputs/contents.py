"""The content of an action's inputs: what they need built, their identity, and the tree that they make."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from minibuild.actions.artifacts import Copy, EmptyFolder, File, Inputs, Placement, Source, Spawn, Symlink, Text
from minibuild.actions.depsets import gather
from minibuild.actions.installations import Installation, Member
from minibuild.cache.digest import Blob, hash_bytes
from minibuild.cache.store import Store
from minibuild.errors import BuildError, MachineError
from minibuild.execution.host.machine import Machine
from minibuild.execution.inputs.action_keys import Identity
from minibuild.loading.repo_names import plain_links
from minibuild.loading.root import is_output_link
from minibuild.loading.sources import FileKind, Sources


class Folder(NamedTuple):
    files: tuple[tuple[str, Blob], ...]
    """Sorted by their relative paths."""


Content = Blob | Folder | Symlink | Installation
Layout = dict[str, Blob | str]
"""What lies at each path of a tree: a file, or the target of a link. A path that ends in a slash is an empty folder."""

_NOTHING = Blob(hash_bytes(b""))


class Contents:
    """Each file is looked at once a command."""

    def __init__(self, workspace_name: str, store: Store, sources: Sources, machine: Machine) -> None:
        self.workspace_name = workspace_name
        self.inputs_unchanged = True
        """False once a file has turned out to differ from what was hashed."""
        self._store = store
        self._sources = sources
        self._machine = machine
        self._known: dict[File, Content] = {}
        self._originals: dict[Blob, bytes | list[str]] = {_NOTHING: b""}
        """Where to get a blob that the store lacks: its bytes, or every file that held them."""
        self._makers = gather(_maker_of)

    def prerequisites(self, inputs: Inputs) -> list[Spawn]:
        """Returns the actions that must have run before anything else can be asked about these inputs."""
        return [maker for maker in self._makers_of(inputs) if isinstance(maker, Spawn)]

    def installations(self, inputs: Inputs) -> list[Installation]:
        return [maker for maker in self._makers_of(inputs) if isinstance(maker, Installation)]

    def set_output(self, file: File, content: Content) -> None:
        self._known[file] = content

    def of(self, file: File) -> Content:
        content = self._known.get(file)
        if content is None:
            copies = []
            while file not in self._known and isinstance(file.origin, Copy):
                copies.append((file, file.origin))
                file = file.origin.source
            content = self._known[file] = self._known[file] if file in self._known else self._find(file)
            for file, copy in reversed(copies):
                content = self._known[file] = self._copied(content, copy)
        return content

    def identity(self, file: File) -> Identity:
        content = self.of(file)
        if isinstance(content, Blob):
            return Identity([("", spelled(content))])
        if isinstance(content, Folder):
            return Identity([("", "folder"), *((f"/{name}", spelled(blob)) for name, blob in content.files)])
        if isinstance(content, Symlink):
            return Identity([("", f"link to {content.target}")])
        return Identity(self._machine.identity(content))

    def layout(self, inputs: Inputs, installations: list[object] | None = None) -> Layout:
        """Given a list, this installs nothing. It adds each installation's path and identity to that instead."""
        layout: Layout = {}
        files = inputs.files.to_list()
        self._lay(layout, "", {file.path: file for file in files}, installations)
        layout |= _links_in_external(files)
        for path, runfiles in inputs.runfiles:
            self._lay(layout, f"{path}/" if path else "", runfiles.layout(self.workspace_name), installations)
        return layout

    def place_of(self, member: Member) -> str:
        return self._machine.install(member).links[""]

    def stored(self, blob: Blob) -> Blob:
        """Makes sure that the store has a blob. Returns another if the user's file changed since it was hashed."""
        if self._store.has(blob):
            return blob
        original = self._originals.get(blob)
        if original is None:
            raise MachineError("a file was removed from the cache during this command", hint="run it again")
        if isinstance(original, bytes):
            return self._store.add_bytes(original, blob.executable)
        # An edit to one of several equal files must not reach the tests that read the others.
        for path in original[:-1]:
            with suppress(BuildError):
                if self._copy_in(path, blob.executable) == blob:
                    return blob
        copied = self._copy_in(original[-1], blob.executable)
        self.inputs_unchanged &= copied == blob
        return copied

    def _copy_in(self, path: str, executable: bool) -> Blob:
        try:
            return self._store.add_file(path, executable)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError) as error:
            if error.filename not in (path, None):
                raise
            raise _unreadable(path, error.strerror) from None

    def _makers_of(self, inputs: Inputs) -> set[Spawn | Installation]:
        return {maker for depset in inputs.depsets() for maker in self._makers(depset)}

    def _lay(self, layout: Layout, prefix: str, files: Mapping[str, File | None], named: list[object] | None) -> None:
        for path, file in files.items():
            content = _NOTHING if file is None else self.of(file)
            if isinstance(content, Blob):
                layout[prefix + path] = content
            elif isinstance(content, Folder):
                layout.update((f"{prefix}{path}/{name}", blob) for name, blob in content.files or [("", _NOTHING)])
            elif isinstance(content, Symlink):
                layout[prefix + path] = content.target
            elif named is not None:
                named.append((prefix + path, self._machine.identity(content)))
            else:
                layout.update((prefix + path + name, to) for name, to in self._machine.install(content).links.items())

    def _find(self, file: File) -> Content:
        origin = file.origin
        if isinstance(origin, Source):
            path = origin.absolute_path
            try:
                return Folder(tuple(self._walk(path, "", ()))) if file.is_directory else self._source(path)
            except OSError as error:
                raise _unreadable(error.filename or path, error.strerror) from None
        if isinstance(origin, Text):
            return self._blob(_encoded(origin.content), origin.executable)
        if isinstance(origin, EmptyFolder):
            return Folder(())
        assert isinstance(origin, Symlink | Installation), f"{file} is used before it is built"
        return origin

    def _copied(self, content: Content, copy: Copy) -> Content:
        if not isinstance(content, Blob) or not (copy.substitutions or copy.executable > content.executable):
            return content
        with open(self._store.path(self.stored(content)), "rb") as file:
            data = file.read()
        for old, new in copy.substitutions:
            data = data.replace(_encoded(old), _encoded(new))
        return self._blob(data, copy.executable or content.executable)

    def _blob(self, data: bytes, executable: bool) -> Blob:
        blob = Blob(hash_bytes(data), executable)
        self._originals[blob] = data
        return blob

    def _source(self, path: str) -> Blob:
        blob = self._sources.blob(path)
        if isinstance(paths := self._originals.setdefault(blob, []), list):
            paths.append(path)
        return blob

    def _walk(self, folder: str, prefix: str, above: tuple[str, ...]) -> Iterator[tuple[str, Blob]]:
        """Follows links, but not those that loop, dangle, or lead to minibuild's own outputs."""
        real = os.path.realpath(folder)
        if real in above:
            return
        for name, kind in sorted(self._sources.listing(folder).items()):
            if is_output_link(f"{folder}/{name}"):
                continue
            if kind is FileKind.FILE:
                yield prefix + name, self._source(f"{folder}/{name}")
            else:
                yield from self._walk(f"{folder}/{name}", f"{prefix}{name}/", (*above, real))


def spelled(blob: Blob) -> str:
    return f"{blob.digest}.x" if blob.executable else blob.digest


def _maker_of(element: File | Placement) -> tuple[Spawn | Installation, ...]:
    origin = element.origin if isinstance(element, File) else element.target_file.origin
    while isinstance(origin, Copy):
        origin = origin.source.origin
    if isinstance(origin, Member):
        return (origin.packages,)
    return (origin,) if isinstance(origin, Spawn | Installation) else ()


def _links_in_external(files: Iterable[File]) -> Iterator[tuple[str, str]]:
    """A command may spell a path as release 0.1.0 did, with the repository's plain name."""
    folders: dict[str, set[str]] = {}
    for file in files:
        if name := file.owner.repo_name:
            folders.setdefault(file.path.partition("external/")[0], set()).add(name)
    for top, names in folders.items():
        yield from ((f"{top}external/{link}", to) for link, to in plain_links(names).items())


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _unreadable(path: str, reason: str | None) -> BuildError:
    return BuildError(f"cannot read the input {path}: {reason}")
