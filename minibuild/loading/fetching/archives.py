"""Unpacks zip and tar files through a `ConfinedFolder`, which keeps their entries from escaping it."""

from __future__ import annotations

import importlib
import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from enum import Enum
from functools import partial
from tempfile import TemporaryDirectory
from typing import IO, NamedTuple, cast

from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.fetching import programs
from minibuild.loading.fetching.tree import ConfinedFolder, parts_of

_ZIP_TYPES = ("zip", "whl", "jar", "war", "aar", "nupkg")
_TAR_TYPES = ("tar", "tar.gz", "tgz", "tar.bz2", "tbz", "tar.xz", "txz", "tar.zst", "tzst")
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_ZIP_MADE_ON_UNIX = 3
_LONGEST_LINK = 4096
# zipfile raises RuntimeError for an encrypted entry, and for a compression that it lacks.
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError)


class _Kind(Enum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"
    HARD_LINK = "hard link"
    SPECIAL = "device or pipe"


class _ArchiveEntry(NamedTuple):
    name: str
    kind: _Kind
    mode: int
    target: str
    open: Callable[[], IO[bytes]]


class Layout(NamedTuple):
    """Where entries go."""

    strip_prefix: str = ""
    folder: str = ""
    renames: Mapping[str, str] = {}

    def place(self, name: str) -> str | None:
        """Returns None for an entry outside the prefix."""
        parts, prefix = parts_of(self.renames.get(name, name)), parts_of(self.strip_prefix)
        return "/".join(parts_of(self.folder) + parts[len(prefix) :]) if parts[: len(prefix)] == prefix else None


def archive_type(stated: str, *names: str) -> str:
    """Returns the type that was stated, or else that of the first file name that tells one."""
    known = _ZIP_TYPES + _TAR_TYPES
    if stated in known:
        return stated
    if stated:
        hint = did_you_mean(stated, known) or f"the types are {', '.join(known)}"
        raise BuildError(f"'{stated}' is not a type of archive that minibuild knows", hint=hint)
    for name in names:
        if found := next((type for type in known if name.lower().endswith(f".{type}")), None):
            return found
    raise BuildError(f"cannot tell what type of archive '{names[0]}' is", hint=f"set type to one of {', '.join(known)}")


def unpack(file: str, type: str, shown: str, tree: ConfinedFolder, layout: Layout, environ: Mapping[str, str]) -> None:
    try:
        with _zip_entries(file) if type in _ZIP_TYPES else _tar_entries(file, environ) as entries:
            _write(entries, tree, layout)
    except BuildError as error:
        error.message = f"cannot unpack {shown}: {error.message}"
        raise
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:  # The decompressors' own complaints have no number.
            raise
        raise BuildError(f"cannot unpack {shown}: it is not a sound {type} archive") from None


def _write(entries: Iterator[_ArchiveEntry], tree: ConfinedFolder, layout: Layout) -> None:
    left_out: set[str] = set()
    found = False
    for entry in entries:
        path = layout.place(entry.name)
        if path is None:
            left_out.update(parts_of(entry.name)[:1])
            continue
        found = True
        if entry.kind is _Kind.FOLDER:
            tree.folder(path)
        elif entry.kind is _Kind.FILE:
            with entry.open() as source, tree.create(path, entry.mode) as file:
                shutil.copyfileobj(source, file)
        elif entry.kind is _Kind.LINK:
            tree.link_within(path, entry.target)
        elif entry.kind is _Kind.SPECIAL:
            raise BuildError(f"'{entry.name}' is a {entry.kind.value}")
        elif (original := layout.place(entry.target)) is None:
            raise BuildError(f"'{entry.name}' is a hard link to '{entry.target}', which lies outside strip_prefix")
        else:
            tree.duplicate(path, original)
    if layout.strip_prefix and not found:
        hint = f"at its top it has: {', '.join(sorted(left_out)[:8])}" if left_out else None
        raise BuildError(f"it has no folder '{layout.strip_prefix}' to strip", hint=hint)


@contextmanager
def _zip_entries(file: str) -> Iterator[Iterator[_ArchiveEntry]]:
    def entry(member: zipfile.ZipInfo) -> _ArchiveEntry:
        mode = member.external_attr >> 16 if member.create_system == _ZIP_MADE_ON_UNIX else 0
        kind, target = _Kind.FOLDER if member.filename.endswith("/") else _Kind.FILE, ""
        if stat.S_ISLNK(mode):
            with archive.open(member) as content:
                kind, target = _Kind.LINK, os.fsdecode(content.read(_LONGEST_LINK))
        # As in Bazel, a file whose mode is unknown is executable.
        return _ArchiveEntry(member.filename, kind, mode or 0o755, target, partial(archive.open, member))

    with zipfile.ZipFile(file) as archive:
        yield map(entry, archive.infolist())


@contextmanager
def _tar_entries(file: str, environ: Mapping[str, str]) -> Iterator[Iterator[_ArchiveEntry]]:
    def entry(member: tarfile.TarInfo) -> _ArchiveEntry:
        tests = {
            _Kind.FILE: member.isreg,
            _Kind.FOLDER: member.isdir,
            _Kind.LINK: member.issym,
            _Kind.HARD_LINK: member.islnk,
        }
        kind = next((kind for kind, test in tests.items() if test()), _Kind.SPECIAL)
        return _ArchiveEntry(
            member.name, kind, member.mode, member.linkname, lambda: cast("IO[bytes]", archive.extractfile(member))
        )

    with ExitStack() as stack:
        with open(file, "rb") as start:
            is_zstd = start.read(len(_ZSTD_MAGIC)) == _ZSTD_MAGIC
        if is_zstd and not _python_has_zstd():
            folder = stack.enter_context(TemporaryDirectory(prefix="minibuild-"))
            outcome = programs.run(["zstd", "-dqf", "-o", "plain.tar", "--", file], folder, environ)
            if not outcome.succeeded:
                raise BuildError("zstd failed", hint=outcome.complaint)
            file = f"{folder}/plain.tar"
        archive = stack.enter_context(tarfile.open(file))
        yield map(entry, archive)


def _python_has_zstd() -> bool:
    try:
        importlib.import_module("compression.zstd")
    except ImportError:
        return False
    return True
