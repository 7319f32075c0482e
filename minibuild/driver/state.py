"""Records the last run's results, the files that it read and the graph of its targets.

The next run with the same settings `stat`s those files. It loads again only the packages whose inputs differ, compares
their targets, and plans again only those that a change reaches. A change to the workspace's own files, to the machine
or to minibuild invalidates everything. The state only repeats passes that the cache holds: it makes no verdict itself.
"""

from __future__ import annotations

import marshal
import sys
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from minibuild.cache.signatures import ABSENT, signature_of
from minibuild.driver.environment import CommandEnvironment
from minibuild.driver.graph import Graph, Seeds, is_label, is_package, package_of
from minibuild.errors import BuildError, Location
from minibuild.execution.case_report import CaseReport
from minibuild.execution.results import Attempt, CaseTotals, Execution, TestResult, Verdict
from minibuild.loading.dependencies import EVERYTHING
from minibuild.loading.sources import FileTable

if TYPE_CHECKING:
    from minibuild.actions.plan import Plan
    from minibuild.analysis.selection import Selected

_FORMAT = 3


class Entry(NamedTuple):
    """A selected target that has work or a verdict of its own. A library of plain sources has neither."""

    products: dict[str, int] | None = None
    """The signatures of what it left in the cache. None if it has to be planned again, as after a failure."""
    is_test: bool = False
    attempts: tuple[tuple[str, float, str, str], ...] = ()
    """For each shard: its title, its seconds, its log, and the key of its stored result."""
    skip_reason: str | None = None
    totals: tuple[Any, ...] = ()
    location: tuple[Any, ...] = ()


class PackageState(NamedTuple):
    fingerprints: dict[str, str]
    selected: dict[str, tuple[bool, bool]]
    """For each selected label: whether it was named, and whether it runs as a test."""
    counted: dict[str, int]
    """How many of the plan's goals and tests each selected label came to."""


class Replan(NamedTuple):
    selected: list[Selected]
    cached: list[TestResult]
    has_loaded: bool


class Footprint(NamedTuple):
    """What a command has depended on, whether or not it came to its end."""

    table: FileTable
    graph: Graph


class BuildState:
    def __init__(self, command: CommandEnvironment) -> None:
        settings = command.settings
        self.narrowed = False
        self._command = command
        self._key = command.cache.workspace_key("build state", _FORMAT, settings.affecting_results())
        # These choose their tests by what lies outside the record, or need the whole plan.
        by_history = settings.narrowing.last_failed or settings.narrowing.changed_since is not None
        self._is_kept = not (by_history or settings.request.coverage or settings.execution.testing.debug)
        self._record: dict[str, Any] = {}
        self._entries: dict[str, Entry] = {}
        self._packages: dict[str, PackageState] = {}
        """Those that have been unpacked from the record."""
        self._outdated: set[str] = set()
        self._graph_changed = self._entries_changed = False

    @cached_property
    def _graph(self) -> Graph:
        """Only a change makes it worth unpacking."""
        return Graph(self._record.get("graph", b""))

    def counts(self) -> tuple[int, int]:
        """Returns how many targets the whole plan has, and how many of them are tests that run."""
        counts = self._record["counts"] | {name: sum(each.counted.values()) for name, each in self._packages.items()}
        entries = self._entries.values()
        return sum(counts.values()), sum(e.is_test and (e.products is None or bool(e.attempts)) for e in entries)

    def footprint(self) -> Footprint:
        sources = self._command.sources
        self._graph.add(sources.dependencies, set())
        return Footprint(sources.table(), self._graph)

    def invalidate(self, with_cases: bool) -> Replan | None:
        """Returns the targets to plan again, or None if it is all of them."""
        command = self._command
        record = self._record = (self._is_kept and command.cache.memos.read_marshalled(self._key)) or {}
        if not record or not _all_match(record["code"]) or not command.environ.still_gives(record["variables"]):
            return None
        changes = command.sources.compare(FileTable(*record["table"]))
        if not record["system"].isdisjoint((*changes.contents, *changes.entries)):
            return None
        seeds = self._graph.seeds(changes, command.sources, command.settings.loading) if any(changes) else None
        self._graph_changed = bool(seeds and seeds.declarations)
        if seeds and self._graph_changed:
            self._outdated = self._graph.rdeps(seeds.declarations, lambda node: not is_package(node))
        if EVERYTHING in self._outdated or any(command.machine.answer(q) != a for q, a in record["machine"].items()):
            return None
        command.cache.pins.pin_all(record["pins"])
        # Once a declaration has changed, no requested target may need such a repository, and then it must not be made.
        if record["rechecked"] and (self._graph_changed or not self._same_repositories(record["rechecked"])):
            return None
        self.narrowed = record["narrowed"]
        self._entries = {label: Entry(*entry) for label, entry in record["entries"].items()}
        try:
            replan = self._replan(seeds or Seeds(set(), set()), with_cases)
        except BuildError:
            return None  # A whole plan reports it in its context, and may not even need the broken package.
        return replan if command.sources.is_as_compared else None

    def start_afresh(self, selected: Sequence[Selected], plan: Plan, narrowed: bool) -> None:
        self._record = {"packages": {}, "counts": {}, "notices": [], "code": {}, "variables": {}, "machine": {}}
        self._record |= {"rechecked": {}, "system": set()}
        self._entries, self._packages, self._outdated, self._graph = {}, {}, set(), Graph()
        self._command.sources.confirmed = FileTable({}, {}, {}, {})
        self.narrowed = narrowed
        # A build of one target is not recorded, so that it can always say where its files are.
        self._is_kept &= len(plan.goals) != 1 or self._command.settings.request.run_tests
        if self._is_kept:
            self._graph_changed = True
            self.add_plan(selected, plan)

    def add_plan(self, selected: Sequence[Selected], plan: Plan) -> bool:
        """Returns False if the plan clashes with the targets that were not planned again."""
        if not self._command.sources.is_as_compared:
            return False
        self._entries_changed = True
        for target, named, runs in selected:
            state, label = self._package(str(target.label.package_id)), str(target.label)
            state.selected[label], state.counted[label] = (named, runs), 0
            self._entries.pop(label, None)
        for planned in [goal.label for goal in plan.goals] + [test.label for test in plan.tests]:
            self._package(str(planned.package_id)).counted[str(planned)] += 1
        self._entries |= {str(test.label): Entry(is_test=True) for test in plan.tests}
        self._entries |= {str(skip.label): Entry({}, True, skip_reason=skip.reason) for skip in plan.skipped}
        if not self._graph_changed:
            return True
        dependencies = self._command.sources.dependencies
        self._update_graph()
        return "graph" not in self._record or not self._graph.has_shared_output(dependencies)

    def save(self, execution: Execution) -> None:
        """Notes what became of the planned targets. After any trouble the earlier record stays, which is still true."""
        command, record, summary = self._command, self._record, execution.summary
        trouble = summary.build_failed or summary.interrupted or command.notices.errors
        if not self._is_kept or trouble or not execution.inputs_unchanged or command.sources.incomplete:
            return
        table = command.sources.table()
        if not (self._entries_changed or self._graph_changed) and table == record["table"]:
            return
        self._add_results(execution)
        if self._graph_changed:
            if not self._entries_changed:
                self._update_graph()
            record["graph"] = self._graph.to_bytes()
            kept = [notice for notice in record["notices"] if notice[0] not in self._outdated]
            known = set(kept)
            record["notices"] = kept + [notice for notice in command.notices.about_plan if notice not in known]
        for name, state in self._packages.items():
            record["packages"][name], record["counts"][name] = marshal.dumps(tuple(state)), sum(state.counted.values())
        modules = (module for name, module in list(sys.modules.items()) if name.partition(".")[0] == "minibuild")
        record["code"] |= {path: signature_of(path) for module in modules if (path := module.__file__)}
        record["variables"] |= command.environ.answers()
        record["rechecked"] |= command.sources.rechecked
        record["system"] |= command.sources.system_paths
        record["machine"] |= command.machine.facts() if self._entries_changed else {}
        record["entries"] = {label: tuple(entry) for label, entry in self._entries.items()}
        # Eviction keeps the blobs of a result with it. The others matter only to a test that runs.
        record["pins"] = [name for name in command.cache.pins.pinned if not name.startswith("blobs/")]
        record["table"], record["narrowed"] = tuple(table), self.narrowed
        command.cache.memos.write_marshalled(self._key, record)

    def _same_repositories(self, roots: dict[str, str]) -> bool:
        """A repository's folder is named after its content."""
        try:
            return all(self._command.loader.workspace.repository(name).root == root for name, root in roots.items())
        except BuildError:
            return False

    def _replan(self, seeds: Seeds, with_cases: bool) -> Replan | None:
        reselected: list[Selected] = []
        if seeds.declarations:
            changed = self._load_again()
            if EVERYTHING in self._outdated or (changed and self._command.settings.narrowing.partition):
                return None
            if not self._command.settings.narrowing.partition:
                reselected = self._select_again()
        reached = self._graph.rdeps(seeds.contents, is_label) if seeds.contents else set()
        if EVERYTHING in reached:
            return None
        stale = {label for label in self._outdated if label in self._package(package_of(label)).selected}
        stale.update(str(each.target.label) for each in reselected)
        cached = []
        for label, entry in self._entries.items():
            if label in stale or label in reached or entry.products is None or not _all_match(entry.products):
                stale.add(label)
            elif entry.is_test:
                result = self._result(label, entry, with_cases)
                cached.append(result) if result else stale.add(label)
        self._command.notices.replay(notice for notice in self._record["notices"] if notice[0] not in self._outdated)
        known = {str(each.target.label): each for each in reselected}
        selected = [known.get(label) or self._selected(label) for label in sorted(stale)]
        return Replan(selected, cached, bool(selected or seeds.declarations))

    def _load_again(self) -> bool:
        """Adds to `_outdated` the targets that the outdated packages now declare differently, with their users."""
        from minibuild.driver.fingerprints import Fingerprints
        from minibuild.loading.labels import parse_package

        loader, changed = self._command.loader, set[str]()
        fingerprints, loaded = Fingerprints(loader), {}
        for name in sorted(filter(is_package, self._outdated)):
            package_id = parse_package(name)
            with loader.dependencies.scope(package_id):
                exists = loader.workspace.repository(package_id.repository).build_file(package_id.path)
            loaded[name] = fingerprints.of(loader.package(package_id)) if exists else {}
            before = self._package(name).fingerprints
            changed.update(label for label, _ in before.items() ^ loaded[name].items())
            changed.update(self._graph.users.get(name, ()))
            self._packages[name] = self._package(name)._replace(fingerprints=loaded[name])
        # A warning has the line of its target in it.
        changed.update(user for user, _, _ in self._record["notices"] if is_label(user) and package_of(user) in loaded)
        # Any other package that is reached only lists a changed target in a suite, and keeps its edges.
        self._outdated |= {node for node in self._graph.rdeps(changed, is_label) if not is_package(node)}
        return bool(changed)

    def _select_again(self) -> list[Selected]:
        """Matches the patterns in the outdated packages. Returns the targets that are new, or selected differently."""
        from minibuild.analysis.selection import select_targets
        from minibuild.driver.selection import raise_error

        command, graph = self._command, self._graph
        packages: set[str] = set()
        wanted = set(filter(is_package, self._outdated))
        selected: list[Selected] = []
        while (wanted := graph.linked_by_suites(wanted)) != packages:
            packages = wanted
            request = command.settings.request
            selected = select_targets(request, command.loader, raise_error, lambda each: str(each) in packages)  # noqa: B023
            graph.suite_links |= command.sources.dependencies.suite_links
        now = {str(each.target.label): each for each in selected}
        before = {label: how for name in packages for label, how in self._package(name).selected.items()}
        for label in before.keys() - now.keys():
            state = self._package(package_of(label))
            del state.selected[label], state.counted[label]
            self._entries.pop(label, None)
        for label in now.keys() & self._entries.keys():
            self._entries[label] = self._entries[label]._replace(location=tuple(now[label].target.location))
        return [each for label, each in now.items() if before.get(label) != each[1:] or label in self._outdated]

    def _selected(self, label: str) -> Selected:
        from minibuild.analysis.selection import Selected
        from minibuild.loading.labels import Label, parse_package

        package, _, name = label.partition(":")
        with self._command.sources.dependencies.scope(None):
            target = self._command.loader.target(Label(parse_package(package), name))
        return Selected(target, *self._package(package).selected[label])

    def _update_graph(self) -> None:
        from minibuild.driver.fingerprints import Fingerprints

        self._graph.add(self._command.sources.dependencies, self._outdated)
        fingerprints = Fingerprints(self._command.loader)
        for package in self._command.loader.packages:
            if not (state := self._package(str(package.id))).fingerprints:
                state.fingerprints.update(fingerprints.of(package))

    def _package(self, name: str) -> PackageState:
        if name not in self._packages:
            stored = self._record["packages"].get(name)
            self._packages[name] = PackageState(*marshal.loads(stored)) if stored else PackageState({}, {}, {})
        return self._packages[name]

    def _add_results(self, execution: Execution) -> None:
        results = {result.label: result for result in execution.summary.tests}
        for label, products in execution.products.items():
            entry = Entry(None if products is None or ABSENT in products.values() else products)
            if result := results.get(label):
                attempts = tuple((each.title, each.seconds, each.log, each.key) for each in result.attempts)
                entry = Entry(
                    entry.products, True, attempts, result.reason, (*result.totals,), (*(result.location or ()),)
                )
            self._entries[label] = entry

    def _result(self, label: str, entry: Entry, with_cases: bool) -> TestResult | None:
        """Returns None if its stored cases are wanted, and are gone."""
        parts = []
        for title, seconds, log, key in entry.attempts:
            stored = self._command.cache.results.named(key) if with_cases else None  # type: ignore[arg-type]
            if with_cases and not stored:
                return None
            report = CaseReport.from_store(stored.details) if stored else _NO_CASES
            parts.append((Attempt(title, Verdict.PASSED, seconds, log, report, cached=True),))
        verdict = Verdict.SKIPPED if entry.skip_reason else Verdict.PASSED
        location = Location(*entry.location) if entry.location else None
        return TestResult(label, verdict, tuple(parts), entry.skip_reason, CaseTotals(*entry.totals), location)


_NO_CASES = CaseReport()


def _all_match(signatures: dict[str, int]) -> bool:
    return list(map(signature_of, signatures)) == list(signatures.values())
