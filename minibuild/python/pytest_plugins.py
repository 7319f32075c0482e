"""Tells whether an installed pytest plugin collects files of its own, such as notebooks or YAML."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial

from minibuild.cache import files
from minibuild.cache.digest import hash_value
from minibuild.cache.records import Records
from minibuild.cache.signatures import stamp

_HOOK = b"def pytest_collect_file"


def has_collecting_plugin(sites: Iterable[str], memos: Records) -> bool:
    """A yes is only a reason to ask pytest."""
    keys = {site: hash_value(("collecting plugins", site, stamp(site))) for site in sites}
    return any(memos.remember(key, partial(_any_collects, site)) for site, key in keys.items())


def _any_collects(site: str) -> bool:
    for name in files.names_in(site):
        entry_points = files.read_if_possible(f"{site}/{name}/entry_points.txt").decode(errors="replace")
        section = entry_points.partition("[pytest11]")[2].partition("\n[")[0]
        for top in re.findall(r"=\s*(\w+)", section):
            found = files.walk(f"{site}/{top}") if files.names_in(f"{site}/{top}") else ()
            package = (entry.path for path, entry in found if path.endswith(".py"))
            if any(_HOOK in files.read_if_possible(path) for path in (f"{site}/{top}.py", *package)):
                return True
    return False
