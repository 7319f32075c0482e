"""The differences from Bazel that docs/reference/rules.md and docs/compatibility.md list, and how to recognise them."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import NamedTuple

FAILS = "(fails)"
CRASHES = "(crashes)"


class Comparison(NamedTuple):
    name: str
    source: str
    bazel: str
    minibuild: str


class Known(NamedTuple):
    reason: str
    source: str
    """A regular expression that finds the cause in the case."""
    fits: Callable[[Comparison], bool]


def _only_bazel_fails(case: Comparison) -> bool:
    return case.bazel == FAILS


def _only_minibuild_fails(case: Comparison) -> bool:
    return case.minibuild == FAILS


def _both_answer(case: Comparison) -> bool:
    return FAILS not in (case.bazel, case.minibuild)


def _alike_but_for_at_signs(case: Comparison) -> bool:
    return case.bazel.replace("@", "") == case.minibuild.replace("@", "")


def _alike_but_for_empty_ranges(case: Comparison) -> bool:
    def plain(found: re.Match[str]) -> str:
        return found[0] if range(*map(int, found[1].split(","))) else "range(0)"

    theirs, ours = (re.sub(r"range\(([-\d, ]+)\)", plain, text) for text in (case.bazel, case.minibuild))
    return theirs == ours


def _keeps_tests_elsewhere(case: Comparison) -> bool:
    """Whether minibuild selects more, and none of it lies in a tree that is subtracted."""
    theirs, ours = set(case.bazel.split()), set(case.minibuild.split())
    folder = case.source.removeprefix("in //").partition(":")[0]
    trees = [
        f"{'' if absolute else folder}/{path}".lstrip("/")
        for absolute, path in re.findall(r" -(@*//)?(\S*?)\.\.\.", case.source)
    ]
    extra = [name.removeprefix("//").replace(":", "/").lstrip("/") for name in ours - theirs]
    return _both_answer(case) and theirs < ours and not any(name.startswith(tuple(trees)) for name in extra)


_KNOWN = (
    Known("a label as text", r"Label\(", _alike_but_for_at_signs),
    Known("split takes keywords", r"maxsplit =", _only_bazel_fails),
    Known("a frozen list in a depset", r"depset\(.*FROZEN_LIST", _only_minibuild_fails),
    Known("a negative number in hexadecimal or octal", r'"%[xXo]" % .*([-~]|hash)', _both_answer),
    Known("enumerate passes 32 bits", r"enumerate\(.*2147483647", _both_answer),
    Known("indenting a lone number", r"json\.(encode_)?indent\(", _only_bazel_fails),
    Known("indenting what is not JSON", r"json\.indent\(", _only_minibuild_fails),
    Known("to_json takes what json.encode takes", r"\.to_json\(", _only_bazel_fails),
    Known("infinity spelt out", r'float\("infinity"', _only_bazel_fails),
    Known("a float among spaces", r'float\(" 1"', _only_minibuild_fails),
    Known("a method as a key", r"getattr\(", lambda c: _only_bazel_fails(c) and "<built-in method" in c.minibuild),
    Known("the suites of a subtracted tree", r"(: test|--build_tests_only) .* -\S*\.\.\.", _keeps_tests_elsewhere),
    Known("the bounds of an empty range", r"range\(.*\)\[.*:", _alike_but_for_empty_ranges),
    Known(
        "parentheses in a glob", r'"[^",]*(\*[^",]*\(|\)[^",]*\*)[^",]*"', lambda case: case.name.startswith("globs")
    ),
    Known("a path that needs tidying", r"^in //.*\w/([:' ]|$)", _only_bazel_fails),
    Known("a path that needs tidying", r"^in //.*[ '/-](\.\.?([/:' ]|$)|\.\.\./)", _only_bazel_fails),
)


def reason_for(case: Comparison) -> str | None:
    """A crash of minibuild is never known."""
    if case.minibuild == CRASHES:
        return None
    return next((known.reason for known in _KNOWN if re.search(known.source, case.source) and known.fits(case)), None)
