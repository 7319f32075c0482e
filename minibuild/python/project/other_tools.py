"""Translates the groups and locks of Poetry, PDM and Hatch, which uv does not read, into requirements."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from minibuild.python.project.declarations import TEST_NAMES, lookup, table_of

_WANTED = ("dev", *TEST_NAMES)


def requirements_for_tests(pyproject: dict[str, Any]) -> Iterator[str]:
    tool = pyproject.get("tool")
    tables = [lookup(tool, "poetry", "group", name, "dependencies") for name in _WANTED]
    tables.append(lookup(tool, "poetry", "dev-dependencies"))
    if lookup(tool, "poetry", "package-mode") is False:  # Otherwise its backend reports them.
        tables.append(lookup(tool, "poetry", "dependencies"))
    for table in tables:
        for name, entries in table.items() if isinstance(table, dict) else ():
            for entry in entries if isinstance(entries, list) else [entries]:
                if name != "python":
                    yield _from_poetry(name, entry if isinstance(entry, dict) else {"version": entry})

    lists = [lookup(tool, "uv", "dev-dependencies")]
    lists += [lookup(tool, "pdm", "dev-dependencies", name) for name in _WANTED]
    lists += [
        lookup(tool, "hatch", "envs", name, key)
        for name in ("default", "hatch-test", *TEST_NAMES)
        for key in ("dependencies", "extra-dependencies")
    ]
    for found in lists:
        # The others are options, or hold a tool's own placeholders.
        yield from (each for each in found or () if isinstance(each, str) and each[:1] != "-" and "{" not in each)


def pins_in(root: str, lock: str) -> list[str]:
    """Leaves out what is not from the default index, or has a version for each platform."""
    packages = [each for each in table_of(root, lock).get("package", ()) if isinstance(each, dict)]
    plain = [
        each for each in packages if "version" in each and each.keys().isdisjoint(("source", "git", "path", "url"))
    ]
    versions = {(str(each.get("name")), str(each["version"])) for each in plain}
    counts = Counter(name for name, _ in versions)
    return sorted(f"{name}=={version}" for name, version in versions if counts[name] == 1)


def _from_poetry(name: str, entry: dict[str, Any]) -> str:
    if extras := entry.get("extras"):
        name += f"[{','.join(map(str, extras))}]"
    if "git" in entry:
        revision = next((f"@{entry[key]}" for key in ("rev", "tag", "branch") if key in entry), "")
        name += f" @ git+{entry['git']}{revision} "
    elif place := entry.get("url") or entry.get("path"):
        name += f" @ {place} "
    else:
        name += ",".join(map("".join, _bounds(entry.get("version", "*"))))
    markers = [f"python_full_version {sign} '{version}'" for sign, version in _bounds(entry.get("python", "*"))]
    markers += [f"sys_platform == '{entry['platform']}'"] if "platform" in entry else []
    markers += [f"({entry['markers']})"] if "markers" in entry else []
    return f"{name}; {' and '.join(markers)}" if markers else name


def _bounds(constraint: object) -> Iterator[tuple[str, str]]:
    """Of alternatives it takes the last, which is the newest."""
    for sign, version in re.findall(r"([<>=!~^]*)\s*(\d[\w.*+!-]*)", str(constraint).rpartition("|")[2]):
        if sign in ("^", "~"):
            numbers = [int(each) for each in re.findall(r"\d+", re.split(r"[^\d.]", version)[0])]
            fixed = 1 if sign == "~" else next((index for index, each in enumerate(numbers) if each), len(numbers))
            *kept, last = numbers[: fixed + 1]
            yield from ((">=", version), ("<", ".".join(map(str, [*kept, last + 1]))))
        else:
            yield "==" if sign in ("", "=") else sign, version
