"""Decides which cases a process runs: those that match the filter and fall to its shard."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Tuple

    # What a case is called in every shard: its function, and the parameters that set it apart from its siblings.
    Key = Tuple[str, str]


# The splits for shards that disagree about their cases: see `minibuild.execution.balancing`.
BY_FUNCTION = "by function"
UNDIVIDED = "undivided"

# unittest reports these like cases when they fail.
_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")


def assign_shards(keys: Iterable[Key], total: int, split: str = "") -> dict[Key, int]:
    """Puts the cases that `split` pins where it says, and deals out the others in turn.

    Each shard computes this alone, so it depends on nothing but the set of keys and the split, which
    `minibuild.execution.balancing` writes.

    Cases with equal keys cannot be told apart, and stay together. A function's place does not depend on how many
    parameters the others have, so one with random parameters cannot displace them.
    """
    variants: dict[str, list[str]] = {}
    for function, variant in sorted(set(keys)):
        variants.setdefault(function, []).append(variant)
    # Not always from shard 0, or a file that starts many small runs would load that shard with them all.
    first = sum(map(ord, min(variants, default="")))
    pins = {tag: shard for shard, tags in enumerate(split.split(",")) for tag in tags.split()}
    return {
        (function, variant): pins.get(tag_of((function, variant)), shard) % total
        for place, function in enumerate(variants, first)
        for shard, variant in enumerate(variants[function], place)
    }


def tag_of(key: Key | list[Key]) -> str:
    """A short name for a case or a list of cases. Two cases with one tag only share a shard."""
    from binascii import crc32

    return f"{crc32(ascii(key).encode()):08x}"


class NamedCases:
    """Cases that were asked for by node id, or by their name in a report. Each stands for all that it holds."""

    def __init__(self, names: Iterable[str]) -> None:
        self.found: set[str] = set()
        self._names: dict[str, list[str]] = {}
        for name in names:
            scope, _, last = (dotted := _without_path(name)).rpartition(".")
            self._names.setdefault(scope if last in _FIXTURES else dotted, []).append(name)

    def include(self, spellings: Iterable[str]) -> bool:
        """Takes all that one case is called."""
        found = [
            name
            for dotted in map(_without_path, spellings)
            for end, character in enumerate(f"{dotted} ")
            if character in ".[ "
            for name in self._names.get(dotted[:end], ())
        ]
        self.found.update(found)
        return bool(found)


def _without_path(name: str) -> str:
    head, bracket, parameters = name.partition("[")
    return _dotted(head).strip(".") + bracket + parameters


class Filter:
    """The value of --test_filter. docs/reference/tests.md gives the syntax."""

    def __init__(self, text: str) -> None:
        import re

        # A separator between brackets is part of a parameter, as in `test_add[1, 2]`.
        words = re.findall(r"(?:\[[^\]]*\]|[^\s,|])+", text)
        patterns = []
        for word in words:
            word = _dotted(word)
            pattern = re.escape(word).replace(r"\*", ".*").replace(r"\?", ".")
            is_glob = "*" in word or "?" in word
            patterns.append(rf"(?:^|\.){pattern}(?:$|\[| )" if is_glob else pattern)
        self._pattern = re.compile("|".join(patterns), re.DOTALL)

    def matches(self, qualified_name: str) -> bool:
        return self._pattern.search(_dotted(qualified_name)) is not None


def _dotted(name: str) -> str:
    """Spells `pkg/t.py::Class::test` and `__main__.Class.test` as parts of `pkg.t.Class.test`."""
    if name.endswith(".py"):
        name = name[:-2]
    return name.replace(".py::", ".").replace("::", ".").replace("/", ".").replace("__main__.", ".")
