"""Reads what MODULE.bazel.lock says of the registries' files. minibuild never writes it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from minibuild.errors import BuildError, Location
from minibuild.loading.repository import Repository

NAME = "MODULE.bazel.lock"
NOT_FOUND = "not found"

_REMEDY = "have Bazel write it again, or pass --lockfile_mode=off"


class ModuleLock(NamedTuple):
    hashes: Mapping[str, str] = {}
    """For each URL, the file's SHA-256 or `NOT_FOUND`."""


def read_lock(main: Repository) -> ModuleLock:
    """A lock from before Bazel 7.2 has no hashes."""
    text = main.sources.read_text(main.absolute(NAME), NAME) if main.is_file(NAME) else ""
    try:
        content = json.loads(text) if text.strip() else {}
    except json.JSONDecodeError as error:
        problem = "it has a merge conflict" if "\n<<<<<<<" in f"\n{text}" else f"it is not JSON: {error.msg}"
        raise BuildError(problem, Location(NAME, error.lineno, error.colno), _REMEDY) from None
    hashes = content.get("registryFileHashes", {}) if isinstance(content, dict) else None
    if not isinstance(hashes, dict) or not all(map(_is_hash, hashes.values())):
        raise BuildError("its registryFileHashes is not a table of SHA-256 checksums", Location(NAME), _REMEDY)
    return ModuleLock(hashes)


def _is_hash(value: object) -> bool:
    return value == NOT_FOUND or (isinstance(value, str) and bool(re.fullmatch("[0-9a-f]{64}", value)))
