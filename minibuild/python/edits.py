"""Changes a freshly installed distribution as its workspace asks: patches it, and takes files out of it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import NamedTuple

from minibuild.cache.digest import Digest, hash_bytes, hash_value

_RECORD_DIFF = re.compile(
    rb"^(diff .*\n(index .*\n)?)?--- \S*\.dist-info/RECORD\s(.*\n)??\+\+\+ .*\n((?!--- )[-+ @\\].*\n?)*", re.MULTILINE
)


class WheelPatch(NamedTuple):
    wheel: str
    """The name of the file that it is for."""
    name: str
    content: bytes
    strip: int

    def for_installed_files(self) -> bytes:
        """Drops the changes to RECORD. uv has rewritten that file, so they would not apply."""
        return _RECORD_DIFF.sub(b"", self.content)

    def fits(self, metadata: str) -> bool:
        """Whether the patch is for the wheel that this `.dist-info` folder came from."""
        from packaging.tags import parse_tag
        from packaging.utils import canonicalize_version

        _, version, *rest = self.wheel.removesuffix(".whl").split("-")
        installed = metadata.removesuffix(".dist-info").rpartition("-")[2]
        tags = {tag for line in header_values(f"{metadata}/WHEEL", "Tag") for tag in parse_tag(line)}
        same_build = not tags.isdisjoint(parse_tag("-".join(rest[-3:])))
        return same_build and canonicalize_version(version) == canonicalize_version(installed)


class Edits(NamedTuple):
    patches: tuple[WheelPatch, ...] = ()
    srcs_excludes: tuple[str, ...] = ()
    data_excludes: tuple[str, ...] = ()

    def digest(self) -> Digest:
        patches = [(patch.wheel, hash_bytes(patch.content), patch.strip) for patch in self.patches]
        return hash_value((patches, self.srcs_excludes, self.data_excludes))

    def excludes_for(self, path: str) -> tuple[str, ...]:
        return self.srcs_excludes if path.endswith(".py") else self.data_excludes


class WheelEditor(NamedTuple):
    """Patching and globbing belong to loading, which this layer cannot import."""

    patch: Callable[[WheelPatch, str], None]
    matches: Callable[[str, str], bool]


def header_values(path: str, name: str) -> list[str]:
    """Reads a field of a METADATA or WHEEL file."""
    from email.parser import BytesHeaderParser

    with open(path, "rb") as file:
        return [str(value) for value in BytesHeaderParser().parse(file).get_all(name, [])]


def rewrite_record(metadata: str, paths: list[str]) -> None:
    """Updates RECORD to list the files as they now are, unless it was itself excluded."""
    import base64
    import csv
    import hashlib

    site, own = os.path.dirname(metadata), f"{os.path.basename(metadata)}/RECORD"
    if own not in paths:
        return
    with open(f"{site}/{own}", "w", encoding="utf-8", errors="surrogateescape", newline="") as record:
        rows = csv.writer(record, lineterminator="\n")
        for path in sorted(set(paths) - {own}):
            with open(f"{site}/{path}", "rb") as file:
                checksum = base64.urlsafe_b64encode(hashlib.sha256(file.read()).digest()).rstrip(b"=")
                rows.writerow([path, f"sha256={checksum.decode()}", file.tell()])
        rows.writerow([own, "", ""])
