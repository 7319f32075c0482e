"""What a command line came to last time, and all that this rested on, so that the next run need only `stat`.

The plan rests on the BUILD and .bzl files, folder listings and variables that were read, on some facts about the
machine, and on minibuild's own code. If any of these differs, the ledger is void. Otherwise the graph is the same, and
only a target that is not settled, or that a changed source reaches, or whose logs, outputs or stored results were
touched, is planned again. The ledger only ever repeats a pass that the cache holds: it makes no verdict of its own.
"""

from __future__ import annotations

import marshal
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from minibuild.cache.digest import Digest
from minibuild.cache.file_digests import ABSENT, NO_SIGNATURE, blob_of, settled_signature, signature, signature_of
from minibuild.cache.layout import Cache
from minibuild.cli.environ import WatchedEnviron
from minibuild.execution.case_report import CaseReport
from minibuild.execution.host.machine import Machine
from minibuild.execution.results import Attempt, CaseTotals, Summary, TestResult, Verdict
from minibuild.loading.sources import Seen, Sources

if TYPE_CHECKING:
    from minibuild.actions.plan import Plan

_NO_CONTENT = (NO_SIGNATURE, "", False)


class Entry(NamedTuple):
    """One target that has work of its own. A library of plain sources has none, and so no entry."""

    label: tuple[str, str, str]
    """Its repository, package and name."""
    named: bool
    runs: bool
    node: int
    products: dict[str, int] | None = None
    """The signatures of what it left in the cache. None if it is not settled: it failed, or may not be cached."""
    seconds: tuple[float, ...] = ()
    """Those of each shard."""
    skip_reason: str | None = None
    account: tuple[Any, ...] = ()


class Ledger:
    def __init__(self, key: Digest, cache: Cache, sources: Sources, environ: WatchedEnviron, machine: Machine) -> None:
        self._key = key
        self._cache = cache
        self._sources = sources
        self._environ = environ
        self._machine = machine
        self._page: dict[str, Any] = cache.memos.read_marshalled(key) or {}
        self._entries: dict[str, Entry] = {}
        self._refreshed = False

    @property
    def notices(self) -> list[tuple[str, str]]:
        """What loading and analysis printed, with its severity."""
        return list(self._page["notices"])

    @property
    def target_count(self) -> int:
        return int(self._page["target count"])

    @property
    def has_tests(self) -> bool:
        return bool(self._page["skipped"]) or any(entry.runs for entry in self._entries.values())

    def footprint(self) -> Seen:
        """Returns the files that the record rests on, if it holds."""
        if not self._entries:
            return {}
        files: Seen = self._page["read"][1]
        return files | {path: known[:2] for path, known in self._page["sources"].items() if known[1]}

    def stale_entries(self) -> list[Entry] | None:
        """Returns the targets to plan again, or None if it is all of them."""
        page = self._page
        if not page:
            return None
        if not self._plan_holds():
            return None
        self._cache.pins.pin_all(page["uses"])
        self._entries = {name: Entry(*entry) for name, entry in page["entries"].items()}
        reached = self._reached_from([*page["volatile"], *self._changed_sources()])
        stale = [
            name
            for name, entry in self._entries.items()
            if entry.products is None or entry.node in reached or not _all_match(entry.products)
        ]
        for name in stale:
            self._entries[name] = self._entries[name]._replace(products=None)
        return [self._entries[name] for name in stale]

    def settled_results(self) -> Iterator[TestResult]:
        for name, entry in self._entries.items():
            if entry.runs and entry.products is not None:
                parts = tuple((Attempt(name, Verdict.PASSED, s, "", CaseReport(), cached=True),) for s in entry.seconds)
                verdict = Verdict.SKIPPED if entry.skip_reason else Verdict.PASSED
                yield TestResult(name, verdict, parts, entry.skip_reason, CaseTotals(*entry.account))
        for name, reason in self._page["skipped"]:
            yield TestResult(name, Verdict.SKIPPED, reason=reason)

    def start_page(self, plan: Plan, summary: Summary, notices: Iterable[tuple[str, str]]) -> None:
        """Replaces the record with that of a whole plan. `settle` then fills in what became of it."""
        from minibuild.execution.inputs.reach import Reach

        reach = Reach()
        self._entries = {}
        for label, (named, runs, inputs) in plan.targets().items():
            if runs or str(label) in summary.products:
                node = reach.add_target(inputs)
                self._entries[str(label)] = Entry((label.repo_name, label.package, label.name), named, runs, node)
        modules = (module for name, module in list(sys.modules.items()) if name.partition(".")[0] == "minibuild")
        self._page = {
            "code": {path: signature_of(path) for module in modules if (path := module.__file__)},
            "read": self._sources.observations(),
            "variables": {},
            "machine": {},
            "notices": list(notices),
            "target count": len(plan.goals) + len(plan.tests),
            "skipped": [(str(skip.label), skip.reason) for skip in plan.skipped],
            "sources": dict.fromkeys(reach.sources, _NO_CONTENT),
            "volatile": reach.volatile,
            # Only a change makes the graph worth unpacking.
            "graph": marshal.dumps((reach.sources, reach.users)),
        }

    def settle(self, summary: Summary) -> None:
        """Notes what became of the targets that were planned."""
        page = self._page
        for confirmed, read in zip(page["read"], self._sources.observations(), strict=True):
            if any(path in confirmed and confirmed[path][1] != digest for path, (_, digest) in read.items()):
                return  # The targets that were planned again saw other BUILD files than the record is of.
        for path, (current, blob) in summary.sources.items():
            known = page["sources"].get(path)
            if known not in (None, _NO_CONTENT) and known[1:] != blob:
                return  # It changed after it was checked, so the old targets and the new saw different content.
            if known:
                page["sources"][path] = (current, *blob)
        results = {result.label: result for result in summary.tests}
        for name, products in summary.products.items():
            if name in self._entries and products is not None and ABSENT not in products.values():
                entry = self._entries[name]._replace(products=products)
                if result := results.get(name):
                    seconds = tuple(attempt.seconds for attempt in result.attempts)
                    entry = entry._replace(seconds=seconds, skip_reason=result.reason, account=tuple(result.account))
                self._entries[name] = entry
        page["variables"] |= self._environ.answers()
        page["machine"] |= self._machine.facts()
        self._save()

    def keep_signatures(self) -> None:
        """Saves the next run from reading a file again that was only touched, or has settled since."""
        if self._refreshed:
            self._save()

    def _save(self) -> None:
        self._page["entries"] = {name: tuple(entry) for name, entry in self._entries.items()}
        # Eviction keeps the blobs of a result with it. The others matter only to a test that runs.
        self._page["uses"] = [name for name in self._cache.pins.pinned if not name.startswith("blobs/")]
        self._cache.memos.write_marshalled(self._key, self._page)

    def _plan_holds(self) -> bool:
        page = self._page
        if not _all_match(page["code"]) or not self._environ.still_gives(page["variables"]):
            return False
        read = self._sources.confirm(page["read"])
        if read is None:
            return False
        self._refreshed |= read != page["read"]
        page["read"] = read
        return all(self._machine.answer(question) == answer for question, answer in page["machine"].items())

    def _changed_sources(self) -> list[int]:
        sources, changed = self._page["sources"], []
        for path, known in sources.items():
            try:
                status = os.stat(path)
                if signature(status) == known[0]:
                    continue
                now = (
                    (settled_signature(status), *blob_of(path, status)) if stat.S_ISREG(status.st_mode) else _NO_CONTENT
                )
            except OSError:
                now = _NO_CONTENT
            self._refreshed |= now != known
            sources[path] = now
            if now is _NO_CONTENT or now[1:] != known[1:]:
                changed.append(path)
        uses = marshal.loads(self._page["graph"])[0] if changed else {}
        return [node for path in changed for node in uses[path]]

    def _reached_from(self, nodes: list[int]) -> set[int]:
        users = marshal.loads(self._page["graph"])[1] if nodes else []
        reached = set()
        while nodes:
            if (node := nodes.pop()) not in reached:
                reached.add(node)
                nodes += users[node]
        return reached


def _all_match(signatures: dict[str, int]) -> bool:
    return list(map(signature_of, signatures)) == list(signatures.values())
