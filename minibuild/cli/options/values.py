"""Readers for the values of flags. Each raises ValueError with what it expected."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from minibuild.regexes import compile_regex

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_TRUTH |= {"t": True, "y": True, "f": False, "n": False}
_MOST_REPEATS = 100_000
"""Of a test's runs, attempts or shards."""
_MOST_SLOTS = 10_000
_NUMBER = r"\d{0,15}\.?\d{1,20}"
_MACHINE_AMOUNT = re.compile(rf"(auto|HOST_CPUS|HOST_RAM)(?:([-*])({_NUMBER}))?")


def boolean(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise ValueError("true or false")
    return _TRUTH[text.lower()]


def tristate(text: str) -> bool | None:
    if text.lower() not in ("auto", *_TRUTH):
        raise ValueError("yes, no or auto")
    return _TRUTH.get(text.lower())


def choice(*words: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in words:
            raise ValueError(f"one of {', '.join(words)}")
        return text.lower()

    return read


def words(text: str) -> tuple[str, ...]:
    return tuple(filter(None, text.split(",")))


def filters(*known: str) -> Callable[[str], tuple[str, ...]]:
    def read(text: str) -> tuple[str, ...]:
        if any(word.removeprefix("-") not in known for word in words(text.lower())):
            raise ValueError(f"a list of {', '.join(known)}, where a leading minus excludes")
        return words(text.lower())

    return read


def positive(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) < 1:
        raise ValueError("a whole number of 1 or more")
    return int(text)


def slots(text: str) -> int:
    """Each has a lock file."""
    _check_limit(text, _MOST_SLOTS)
    return positive(text)


def count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,9}", text):
        raise ValueError("a whole number")
    return int(text)


def percentage(text: str) -> float:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?", text) or float(text) > 100:
        raise ValueError("a number from 0 to 100")
    return float(text)


IDE_TOOLS: tuple[str, ...] = ("pyright", "mypy", "vscode")


def ide_tools(text: str) -> tuple[str, ...]:
    return tuple(map(choice(*IDE_TOOLS), text.split(",")))


def duration(text: str) -> float:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?)(ms|s|m|h|d)?", text)
    if not match or not float(match[1]):
        raise ValueError("a time above 0 in seconds, or with ms, s, m, h or d")
    return float(match[1]) * {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}[match[2] or "s"]


def header(text: str) -> tuple[str, str]:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+=[ -~]*", text):
        raise ValueError("NAME=value, in printable ASCII")
    name, value = assignment(text)
    return name, value.strip()


def device_property(text: str) -> tuple[str, str, str]:
    kind, _, rest = text.partition(":")
    try:
        [kind] = device_kinds(kind)
        return (kind, *assignment(rest))
    except ValueError:
        raise ValueError("KIND:NAME=value, such as cuda:pool=gpu") from None


def size(text: str) -> int:
    match = re.fullmatch(r"(\d{1,15}(?:\.\d+)?) ?(?:([kmgt])i?)?b?", text.lower())
    if not match:
        raise ValueError("a size in bytes, or with K, M, G or T")
    return int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))


def part(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ValueError("K/N, where K is from 1 to N")
    return int(match[1]), int(match[2])


def is_boolean(text: str) -> bool:
    return text.lower() in _TRUTH


def switch_or_path(text: str) -> bool | str:
    return _TRUTH.get(text.lower(), text) if len(text) > 1 or text.isdigit() else text


def switch_or_cases(text: str) -> bool | str:
    if text != "cases" and not is_boolean(text):
        raise ValueError("cases, or no value")
    return _TRUTH.get(text.lower(), text)


def expressions(text: str) -> str:
    try:
        for expression in text.split(","):
            compile_regex(expression.lstrip("+-"))
    except ValueError:
        raise ValueError("a list of regular expressions, where a leading minus excludes") from None
    return text


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise ValueError("NAME=value")
    return name, value


def variable(text: str) -> tuple[str, str | None]:
    """A name alone takes its value from the caller's environment. `=NAME` takes back an earlier mention."""
    name, equals, value = text.partition("=")
    if not name and value and "=" not in value:
        return text, None
    if not name:
        raise ValueError("NAME, NAME=value or =NAME")
    return name, value if equals else None


def host_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def host_memory() -> float:
    """In MiB."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**20


def amount(text: str) -> float:
    if match := _MACHINE_AMOUNT.fullmatch(text):
        whole = host_memory() if match[1] == "HOST_RAM" else host_cpus()
        return max(whole * float(match[3]) if match[2] == "*" else whole - float(match[3] or 0), 1)
    if not re.fullmatch(_NUMBER, text):
        raise ValueError("a number, or auto, HOST_CPUS or HOST_RAM, optionally followed by -N or *N")
    return float(text)


def resource(text: str) -> tuple[str, float]:
    name, value = assignment(text)
    return name, amount(value)


def timeouts(text: str) -> tuple[int | None, ...]:
    """Returns the four of short, moderate, long and eternal. None keeps the default."""
    parts = text.split(",")
    if len(parts) not in (1, 4) or not all(re.fullmatch(r"-1|[1-9]\d{0,8}", part) for part in parts):
        raise ValueError("seconds, either one number or four separated by commas")
    return tuple(None if part == "-1" else int(part) for part in parts) * (4 // len(parts))


def per_target(text: str) -> tuple[str, int | None]:
    filters, _, number = text.rpartition("@")
    _check_limit(number, _MOST_REPEATS)
    try:
        return expressions(filters), None if number == "default" else positive(number)
    except ValueError:
        raise ValueError("a whole number of 1 or more, optionally after REGEX@") from None


def sharding(text: str) -> int | None:
    if text in ("explicit", "disabled"):
        return None if text == "explicit" else 0
    if not re.fullmatch(r"forced=[1-9]\d*", text):
        raise ValueError("explicit, disabled or forced=N")
    _check_limit(number := text.removeprefix("forced="), _MOST_REPEATS)
    return int(number)


def _check_limit(text: str, limit: int) -> None:
    if text.isdecimal() and float(text) > limit:
        raise ValueError(f"at most {limit:,}")


def device_kinds(text: str) -> tuple[str, ...]:
    from minibuild.execution.devices.kinds import KINDS

    if not words(text) or not all(word in KINDS for word in words(text.lower())):
        raise ValueError(f"a list of {', '.join(KINDS)}")
    return words(text.lower())


def inventory(text: str) -> dict[str, int]:
    from minibuild.execution.devices.kinds import ACCELERATORS

    names = [kind.name for kind in ACCELERATORS]
    entries = [] if text.lower() == "none" else [entry.strip().partition(":") for entry in text.lower().split(",")]
    if not all(name in names and re.fullmatch("[0-9]{1,3}", count) for name, _, count in entries):
        raise ValueError(f"none, or a list such as {','.join(f'{name}:2' for name in names)}")
    return {name: int(count) for name, _, count in entries}


def mount_pair(text: str) -> tuple[str, str]:
    source, _, target = text.partition(":")
    return absolute_path(source), absolute_path(target or source)


def absolute_path(text: str) -> str:
    if not os.path.isabs(text):
        raise ValueError("an absolute path")
    return text


def registry(text: str) -> str:
    """Empty means none."""
    if text and not text.lower().startswith(("https://", "http://", "file:")):
        raise ValueError("a URL that starts with https://, http:// or file://")
    return text.rstrip("/")
