"""Tells the user which wheel stands in, and whether it fits the checkout."""

from __future__ import annotations

import re

from minibuild import regexes
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.errors import BuildError, Location
from minibuild.loading.loader import Loader
from minibuild.loading.overrides import Wheel


def introduce(wheel: Wheel, loader: Loader) -> None:
    if wheel.hub and not ((hub := hubs_of(loader).find(wheel.hub)) and hub.resolved):
        raise BuildError(f"there is no hub @{wheel.hub} with a lock", wheel.location)
    loader.messages.note(f"{wheel.distribution} stands in for {wheel.stands_for}. Edits to that are not under test.")
    if not wheel.version_file:
        return
    main = loader.workspace.main
    text = main.read(wheel.version_file).decode(errors="replace") if main.is_file(wheel.version_file) else ""
    if not (ours := regexes.search(f"(?m){wheel.version_pattern}", text)):
        loader.messages.warn(Location(wheel.version_file), f"found no version to compare with {wheel.distribution}")
    elif not _is_release_of(wheel.distribution, ours[1]):
        hint = f"tests may fail for that alone. --prebuilt={wheel.name}=REQUIREMENT chooses another wheel"
        loader.messages.warn(
            None, f"the checkout is version {ours[1]}, and the wheel is {wheel.distribution}\n  {hint}"
        )


def _is_release_of(requirement: str, version: str) -> bool:
    """Nightlies carry the number of the release that they lead to, as a checkout does. A URL names its file."""
    return re.search(rf"(==\s*|-){re.escape(version)}(?!\.?\d)", requirement) is not None
