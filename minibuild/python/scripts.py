"""Finds the scripts that installed packages have in `bin/`, and makes them start the Python that lies beside them."""

from __future__ import annotations

import os
import re

from minibuild.cache.files import names_in, read_if_possible

# Installers write the second form when the interpreter's path is long, or has a space.
_SHEBANG = re.compile(rb"\A#!(/bin/sh\n'''exec' .*\n' '''|.*python.*)\n")

# Shell and Python at once, so that it needs neither PATH nor the path of its environment.
_LAUNCHER = b"""#!/bin/sh
'''exec' "${0%/*}/python3" "$0" "$@"
' '''
"""


def python_body(path: str) -> bytes | None:
    """Returns a script without its `#!` line, or None if it is any other kind of program."""
    with open(path, "rb") as file:
        text = file.read(2)
        text += file.read() if text == b"#!" else b""
    return text[found.end() :] if (found := _SHEBANG.match(text)) else None


def with_launcher(body: bytes) -> bytes:
    # After the launcher's string and a docstring, Python would refuse an import from `__future__`.
    return b"#!/usr/bin/env python3\n" + body if b"from __future__" in body else _LAUNCHER + body


def script_names(site: str) -> list[str]:
    """Returns the names that the metadata in a site-packages folder gives to scripts."""
    names = set()
    for metadata in (f"{site}/{name}" for name in names_in(site) if name.endswith((".dist-info", ".egg-info"))):
        names.update(re.findall(rb"^\.\./.*/bin/([^/,\n]+),", read_if_possible(f"{metadata}/RECORD"), re.M))
        for section in re.findall(rb"_scripts\]\s*(.*?)(?:^\[|\Z)", _entry_points(metadata), re.M | re.S):
            names.update(re.findall(rb"^([^\s/=]+)\s*=", section, re.M))
    return sorted(map(os.fsdecode, names))


def _entry_points(metadata: str) -> bytes:
    return read_if_possible(f"{metadata}/entry_points.txt")
