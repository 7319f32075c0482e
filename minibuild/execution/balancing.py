"""Shares a test's cases among its shards by how long they took.

Only the test's own process knows its cases, so minibuild does not list them. It hands every shard the same *split*,
which pins the slow cases that it has heard of. `sandbox/harness/selection.py` deals out all others in turn. So the
shards of any one split cover each case once, however stale the durations are, and those of two splits may not.

That holds only if all shards find the same cases. Each reports a digest of those that it found, and if these differ,
the test runs again under a coarser split.

A split is no part of a key, or new durations would make a passed test run again. A stored shard names its split
instead, and stored shards count only together with others of the same split.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NewType, TypeVar

from minibuild.cache.history import ShardTimes

Split = NewType("Split", str)
"""For each shard, the tags of the cases that are pinned to it: `tag tag,tag,` for three shards."""

VARIABLE = "MINIBUILD_SHARD_SPLIT"
IN_TURN = Split("")
BY_FUNCTION = Split("by function")
"""All parameters of a function go to one shard, so the shards need only agree about the functions."""
UNDIVIDED = Split("undivided")
"""Every shard runs every case that it finds."""

_MOST_PINS = 2000  # A split has to fit in one environment variable.
_LEAST_SECONDS_GAINED = 0.25
_LEAST_SHARE_GAINED = 0.1

_Shard = TypeVar("_Shard")


def reusable(stored: Mapping[_Shard, Split]) -> tuple[Split, list[_Shard]]:
    """Returns the split that most of the stored shards ran under, and those shards. There must be one."""
    [(split, _)] = Counter(stored.values()).most_common(1)
    return split, [shard for shard in stored if stored[shard] == split]


def coarser(split: Split) -> Split:
    """Returns the split to try when the shards have found different cases."""
    return UNDIVIDED if split == BY_FUNCTION else BY_FUNCTION


def balance(last: Sequence[ShardTimes | None]) -> Split:
    """Chooses the split for a run of all shards, from what each of them last reported."""
    known = [times for times in last if times]
    if not known:
        return IN_TURN
    seconds = {tag: taken for times in known for tag, taken in times.cases.items()}
    loads = [0.0] * len(last)
    pins: list[list[str]] = [[] for _ in last]
    slowest_first = sorted(seconds, key=lambda tag: (-seconds[tag], tag))
    for tag in slowest_first[:_MOST_PINS]:
        # The count breaks ties, which spreads cases that took no time.
        shard = min(range(len(last)), key=lambda n: (loads[n], len(pins[n])))
        loads[shard] += seconds[tag]
        pins[shard].append(tag)
    longest = max(loads) + sum(seconds[tag] for tag in slowest_first[_MOST_PINS:]) / len(last)

    # Noise must not move cases, or a failure that depends on its neighbours would come and go.
    before = max(sum(times.cases.values()) for times in known)
    splits = {times.split for times in known}
    if len(splits) == 1 and before - longest < max(_LEAST_SECONDS_GAINED, before * _LEAST_SHARE_GAINED):
        return Split(splits.pop())
    return Split(",".join(" ".join(tags) for tags in pins)) if seconds else IN_TURN
