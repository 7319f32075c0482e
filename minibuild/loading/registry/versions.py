"""The order of modules' versions, which is Semantic Versioning's with any number of parts, and letters in them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from minibuild.errors import BuildError, Location

_VERSION = re.compile(r"([a-zA-Z0-9.]+)(?:-([a-zA-Z0-9.-]+))?(?:\+[a-zA-Z0-9.-]+)?")

_Parts = tuple[tuple[bool, int, str], ...]


def normal_version(text: str, location: Location) -> str:
    """Drops what follows a plus sign, which tells no two versions apart."""
    match = _VERSION.fullmatch(text)
    if not match or not all(part for group in match.groups() if group for part in group.split(".")):
        raise BuildError(f"'{text}' is not a module's version", location, "write it as 1.2.3, 1.2.3-rc1 or 1.2.bcr.1")
    return text.partition("+")[0]


def version_key(version: str) -> tuple[_Parts, bool, _Parts]:
    """Takes a normal version. A prerelease comes before its release, and a number before a word."""
    release, _, prerelease = version.partition("-")
    return _parts(release), not prerelease, _parts(prerelease)


def _parts(text: str) -> _Parts:
    return tuple((not part.isdigit(), int(part) if part.isdigit() else 0, part) for part in text.split("."))


def allowed_version(module: str, asked: str, allowed: Sequence[str], location: Location) -> str:
    """Under `multiple_version_override`, a request gets the lowest of its versions that is high enough."""
    versions = (normal_version(each, location) for each in allowed)
    if high_enough := [each for each in versions if not asked or version_key(each) >= version_key(asked)]:
        return min(high_enough, key=version_key)
    problem = f"a module asks for {module} {asked}, which is higher than all of these versions"
    raise BuildError(problem, location, f'add "{asked}" to them')
