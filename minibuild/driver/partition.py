"""--partition: shares the selected targets among machines that never speak to each other.

The split rests only on what all of them have: the labels, the sizes in the BUILD files, and the timings files. It is
made before anything that could differ between them, such as devices, has removed a test.
"""

from __future__ import annotations

import heapq
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from minibuild.analysis.selection import Selected
from minibuild.cache.digest import hash_value
from minibuild.errors import BuildError, Location, UsageError
from minibuild.execution.testing import GUESSED_SECONDS
from minibuild.loading.sources import Sources
from minibuild.loading.targets import Rule

_REPORT_VERSION = 1
_LEAST_SECONDS = 0.01
"""Tests that took no time must still be spread."""


class Share(NamedTuple):
    targets: list[Selected]
    fingerprint: str
    """Is the same on all machines that made the same split."""


def share_of(selected: Sequence[Selected], part: int, parts: int, timings: Mapping[str, float]) -> Share:
    """`part` counts from 1. Each test, from the longest down, goes to the part that has least so far."""
    by_name = {str(each.target.label): each for each in selected}
    guesses = {name: _guess(each) for name, each in by_name.items() if each.runs}
    # The timed tests tell how far off the sizes of this workspace are.
    timed = sorted(guesses.keys() & timings.keys())
    scale = sum(timings[name] for name in timed) / sum(guesses[name] for name in timed) if timed else 1
    seconds = {name: max(timings.get(name, guess * scale), _LEAST_SECONDS) for name, guess in guesses.items()}
    loads = [(0.0, number) for number in range(min(parts, len(seconds)))]
    owners = {name: index % parts for index, name in enumerate(sorted(by_name.keys() - guesses.keys()))}
    for name in sorted(seconds, key=lambda name: (-seconds[name], name)):
        load, owners[name] = loads[0]
        heapq.heapreplace(loads, (load + seconds[name], owners[name]))
    ours = [each for name, each in by_name.items() if owners[name] == part - 1]
    return Share(ours, hash_value((parts, sorted(owners.items())))[:8])


def read_timings(paths: Iterable[str], sources: Sources) -> dict[str, float]:
    """A missing file is an error: a machine that went without it would make another split, and tests would be lost."""
    timings: dict[str, float] = {}
    for path in paths:
        try:
            report = json.loads(sources.read(path, path))
            if report["version"] != _REPORT_VERSION:
                raise ValueError(report["version"])
            known = {test["label"]: float(test["seconds"]) for test in report["tests"]}
        except BuildError as error:
            raise UsageError(error.message, error.location, "every machine needs the same timings") from None
        except (ValueError, LookupError, TypeError, RecursionError, OverflowError):
            hint = "--json_report writes one"
            raise UsageError(f"this is not a report of version {_REPORT_VERSION}", Location(path), hint) from None
        timings |= {label: seconds for label, seconds in known.items() if 0 < seconds < 1e9}
    return timings


def _guess(test: Selected) -> float:
    assert isinstance(test.target, Rule)
    size = test.target.get("size")
    return GUESSED_SECONDS[size if isinstance(size, str) and size in GUESSED_SECONDS else "medium"]
