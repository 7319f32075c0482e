"""The cache's installed distributions: where each lies, and whether it is still as it was installed.

site-packages/      its modules, compiled, and its metadata
bin/, data/         its scripts and its other files, where rules_python puts them
receipt             its digest, what it requires, and the fingerprint of all of the above
"""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from minibuild.cache import files, integrity
from minibuild.cache.digest import Digest, hash_bytes, hash_value
from minibuild.cache.signatures import stamp
from minibuild.python.edits import Edits
from minibuild.python.interpreter import Interpreter
from minibuild.python.locks import Option, Pin, normalise

SITE = "site-packages"
_RECEIPT = "receipt"
_FORMAT = 2


class Dependency(NamedTuple):
    """One `Requires-Dist`, without its versions, since the lock has settled those."""

    name: str
    extras: Sequence[str]
    marker: str

    @classmethod
    def parse(cls, line: str) -> Dependency:
        from packaging.requirements import InvalidRequirement, Requirement

        # Old distributions have versions that `packaging` refuses, such as ">=3.6.*", and we have no use for them.
        head, separator, marker = " ".join(line.split()).partition(";")
        try:
            parsed = Requirement(re.split(r"[(<>=!~@]", head)[0] + separator + marker)
        except InvalidRequirement:
            raise ValueError(f"it requires '{line}', which is not valid") from None
        return cls(normalise(parsed.name), sorted(map(normalise, parsed.extras)), str(parsed.marker or ""))


class Distribution(NamedTuple):
    folder: str
    digest: Digest
    """By content, and without any path of this machine."""
    requires: list[Dependency]


def folder_for(pin: Pin, options: Sequence[Option], edits: Edits, interpreter: Interpreter, root: str) -> str:
    # Without hashes, only its index tells one project's "tools==1.0" from another's.
    source = pin.hashes or (list(pin.files or options), stamp(pin.path))
    key = (_FORMAT, pin.requirement, source, interpreter.identity)
    return f"{root}/{pin.name}-{hash_value((*key, edits.digest()) if any(edits) else key)[:20]}"


def find_intact(folder: str, interpreter: Interpreter) -> Distribution | None:
    try:
        checksum, fingerprint, text = files.read(f"{folder}/{_RECEIPT}").split(b"\n")
        if checksum != hash_bytes(fingerprint + text).encode():
            return None
        if not integrity.verify(fingerprint, folder, _entries(folder, interpreter), partial(_write, folder, text)):
            return None
    except (OSError, ValueError):
        return None
    digest, requires = json.loads(text)
    return Distribution(folder, digest, [Dependency(*each) for each in requires])


def write_receipt(folder: str, interpreter: Interpreter, digest: Digest, requires: list[Dependency]) -> None:
    _write(
        folder, json.dumps([digest, requires]).encode(), integrity.fingerprint(folder, _entries(folder, interpreter))
    )


def renew_receipt(folder: str, interpreter: Interpreter) -> None:
    """Call it after hard-linking the files of an intact distribution, or their new ctimes will have them read again."""
    _, fingerprint, text = files.read(f"{folder}/{_RECEIPT}").split(b"\n")
    _write(folder, text, integrity.with_new_ctimes(fingerprint, _entries(folder, interpreter)))


def _write(folder: str, text: bytes, fingerprint: bytes) -> None:
    checksum = hash_bytes(fingerprint + text).encode()
    files.write_atomically(f"{folder}/{_RECEIPT}", b"\n".join((checksum, fingerprint, text)))


def _entries(folder: str, interpreter: Interpreter) -> integrity.Entries:
    # Outside a sandbox, pytest and `python -O` add bytecode under other names, and check it themselves.
    ours = f".{interpreter.cache_tag}.pyc"
    # The only files at the top are the receipt, and perhaps a new one that another command is writing.
    return integrity.entries_of(
        folder, lambda path: "/" in path and ("/__pycache__/" not in path or path.endswith(ours))
    )
