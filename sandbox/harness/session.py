"""The state of one test process: what Bazel's variables ask of it, and what its frameworks have done."""

from __future__ import annotations

import os
import sys

from . import junit
from .journal import Journal
from .last_words import LastWords
from .options import PytestFlags
from .outcome import CaseOutcome, Failure
from .selection import BY_FUNCTION, UNDIVIDED, Filter, NamedCases, assign_shards, tag_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from .account import Account
    from .selection import Key

_ABSLTEST_XML = b'<?xml version="1.0"?>\n<testsuites name=""'


class Session:
    """Only the outermost run of the test's own process counts: any other is the test's subject, not the test."""

    def __init__(self, account: Account, report: str | None) -> None:
        # Read now, since the test may change its variables and its folder.
        variables = os.environ if report else {}
        self.root = os.getcwd()
        self.account = account
        self.filter_text = variables.get("TESTBRIDGE_TEST_ONLY", "").strip()
        self._cases = os.environ.pop("MINIBUILD_TEST_CASES", "") if report else ""
        self.options = PytestFlags(os.environ.pop("MINIBUILD_TEST_OPTIONS", "") if report else "")
        self.fail_fast = variables.get("TESTBRIDGE_TEST_RUNNER_FAIL_FAST") == "1"
        self.is_filtered = bool(self.filter_text or self._cases or self.options.filters)
        self.total_shards = int(variables.get("TEST_TOTAL_SHARDS") or 1)
        self._shard = int(variables.get("TEST_SHARD_INDEX") or 0)
        self._split = os.environ.pop("MINIBUILD_SHARD_SPLIT", "")
        # These differ from shard to shard below the strongest sandbox level, and may be part of a case's parameters.
        self._own_folders = [account.runfiles, *filter(None, map(variables.get, ("TEST_TMPDIR", "HOME")))]
        self._status_file = variables.get("TEST_SHARD_STATUS_FILE")
        self.xml_file = variables.get("XML_OUTPUT_FILE")
        self._suite = variables.get("TEST_BINARY", "test")

        self.started = False  # Whether the test has started a framework.
        self.matched = 0  # How many cases of the latest run the filter kept.
        self.collected = 0  # How many cases all runs found.
        self.may_find_nothing = False  # Set when pytest is asked about a file that need not have tests.
        self.is_in_project = False  # Without BUILD files, a file in which no case runs is skipped.
        self.skipped = False
        self.last_words = LastWords()
        self._journal = Journal(report) if report else None
        self._getpid, self._pid = os.getpid, os.getpid()
        self._framework: str | None = None
        self._running = False
        self._sharding_is_ours: bool | None = None
        self._tags: dict[str, str] = {}  # By name, for the cases that fell to this shard.
        self._outcomes: list[CaseOutcome] = []
        self._problem: str | None = None
        self._xml_existed = False
        self._xml_written: bytes | None = None

    def prepare_for_timeout(self) -> None:
        if self._journal is not None:
            self.last_words.prepare(lambda: self.note("time is up"))

    def owns_process(self) -> bool:
        return self._getpid() == self._pid

    def is_outermost(self) -> bool:
        """Notes that a framework is being started, and says whether to manage that run."""
        self.started = True
        self.account.calls.stop()
        return self._journal is not None and not self._running and self.owns_process()

    def note(self, *record: object) -> None:
        if self._journal is not None and self.owns_process():
            self._journal.add(*record)

    def announce(self, framework: str) -> None:
        """Says that the harness is starting tests which the script has not."""
        self.note("auto")
        sys.stdout.flush()
        path = self.relative(str(getattr(self.account.module, "__file__", "")))
        message = f"minibuild: {path} defines tests but does not start them; running them with {framework}"
        print(message, file=sys.stderr, flush=True)

    def main_module_name(self) -> str:
        """What `__main__` would be called if it were imported."""
        if self.account.main is None:
            return str(getattr(sys.modules["__main__"].__spec__, "name", "__main__"))
        return os.path.splitext(self.relative(self.account.main))[0].replace(os.sep, ".").lstrip(".")

    def relative(self, path: str) -> str:
        return os.path.relpath(os.path.join(self.root, path), self.root)

    def begin(self, framework: str) -> None:
        self._running = True
        self._framework = framework
        self._xml_existed = self.xml_file is not None and os.path.exists(self.xml_file)
        self.note("begin", framework)

    def end(self, problem: str | None = None) -> None:
        if problem is not None:
            self.fail(problem)
        self.note("end")
        self._running = False
        if self.xml_file and self._framework != "absltest" and not self._xml_existed and self.owns_process():
            _remove_xml_of_child(self.xml_file)

    def fail(self, problem: str) -> None:
        self._problem = self._problem or problem
        self.note("problem", problem)

    def skip(self, reason: str) -> None:
        self.skipped = True
        self.note("skipped", reason)

    def select(
        self,
        names: Sequence[str],
        keys: Sequence[Key],
        node_ids: Callable[[int], list[str]],
        *,
        wanted: Sequence[bool] = (),
        filtered: bool = False,
        sharded: bool = False,
    ) -> list[bool]:
        """Says for each case whether to run it. `filtered` and `sharded` tell what the test has done itself.

        `node_ids` gives those of the case at an index, the usual one first. `wanted` is what -k and -m make of each.
        """
        keep = [True] * len(names)
        if self.filter_text and not filtered:
            keep = list(map(Filter(self.filter_text).matches, names))
        if self._cases:
            named = NamedCases(self._cases.split("\n"))
            keep = [named.include([name, *node_ids(index)]) and keep[index] for index, name in enumerate(names)]
            for name in sorted(named.found):
                self.note("found", name)
        if wanted:
            keep = [all(pair) for pair in zip(keep, wanted)]
        self.matched = sum(keep)
        self.note("matched", self.matched)
        if self.options.collect_only and self.matched:
            for index in (index for index, kept in enumerate(keep) if kept):
                self.note("listed", [*node_ids(index), names[index]][0])
            self.skip("its cases were only collected")
            return [False] * len(names)
        if self._claim_sharding(sharded) and not sharded and self._split != UNDIVIDED:
            keys = [self._portable(key) for key in keys]
            dealt = sorted({key for key, kept in zip(keys, keep) if kept})
            self.note("dealt", tag_of(dealt))
            shards = assign_shards(dealt, self.total_shards, "" if self._split == BY_FUNCTION else self._split)
            keep = [kept and shards[key] == self._shard for key, kept in zip(keys, keep)]
            self._tags = {name: tag_of(key) for name, key, kept in zip(names, keys, keep) if kept}
        return keep

    def _portable(self, key: Key) -> Key:
        function, variant = key
        for folder in self._own_folders:
            variant = variant.replace(folder, "")
        return function, "" if self._split == BY_FUNCTION else variant

    def may_be_empty(self, collected: int) -> bool:
        """Whether the filter or the sharding explains that a run which collected so many cases ran none."""
        if self.is_filtered:
            return True
        return self.total_shards > 1 and (collected > 0 or not self._sharding_is_ours)

    def _claim_sharding(self, sharded: bool) -> bool:
        """Touches the status file, unless the test has: by that it says that it shards itself."""
        if self._sharding_is_ours is None:
            self._sharding_is_ours = not sharded and not (self._status_file and os.path.exists(self._status_file))
            if self._status_file:
                with open(self._status_file, "a"):
                    pass
        return self._sharding_is_ours and self.total_shards > 1

    def record(self, outcome: CaseOutcome) -> None:
        self._outcomes.append(outcome)
        first = outcome.failures[0] if outcome.failures else Failure("", "" if outcome.passed else outcome.skip_reason)
        seconds = f"{outcome.seconds:.6f}"
        self.note("case", outcome.qualified_name, outcome.status, seconds, first.message, first.file, first.line)
        if outcome.failures:
            places = (f"{file}:{line}" for file, line in first.places)
            self.note(
                "explained", outcome.node_id, len(outcome.failures), len(first.places), *places, *first.more_lines
            )
        if outcome.qualified_name in self._tags:
            self.note("took", self._tags[outcome.qualified_name], seconds)

    def has_failures(self) -> bool:
        return any(outcome.failures for outcome in self._outcomes)

    def note_missing_modules(self, error: BaseException) -> None:
        from .tracebacks import missing_modules, nearest_package

        for name in missing_modules(error):
            self.note("missing", name)
            if found := nearest_package(name, self.account.runfiles):
                self.note("searched", name, *found)

    def checkpoint(self) -> None:
        """Brings the report and the XML up to date, in case the test goes on to `os._exit`."""
        self._write_account()
        self._write_xml()

    def note_left_out(self, file: str, name: str) -> None:
        self.note("left", f"{self.relative(file)}::{name}")

    def _write_account(self) -> None:
        """The first shard speaks for all. If they share out their cases themselves, minibuild strikes off the rest."""
        self.note("account")
        account = self.account
        if self._shard or self.is_filtered or self.skipped or self._problem or not self.owns_process():
            return
        for test in account.worth_naming():
            self.note_left_out(str(getattr(account.module, "__file__", "")), test.path)
        for file, name in account.left_out_of_other_sources():
            self.note_left_out(file, name)

    def _write_xml(self) -> None:
        """Writes the cases so far, unless the file is the test's own."""
        if not self.xml_file or self._framework in (None, "absltest") or not self.owns_process():
            return
        outcomes = self._outcomes
        if self._problem is not None and not self.has_failures():
            if not outcomes:
                return  # minibuild's one-case XML holds the log, which says more.
            outcomes = [*outcomes, CaseOutcome("", self._suite)]
            outcomes[-1].failures.append(Failure("error", self._problem))
        content = junit.render(self._suite, outcomes)
        existing = _head(self.xml_file, len(self._xml_written or b"") + 1)
        if content == existing or existing not in (None, self._xml_written):
            return
        with open(self.xml_file, "wb") as file:
            file.write(content)
        self._xml_written = content
        self.note("xml", len(content))

    def finish(self, error: BaseException | None) -> None:
        """Completes the report and the XML. `error` is what makes the process fail, if anything does."""
        if self._journal is None or not self.owns_process():
            return
        if error is not None:
            self.note_missing_modules(error)
            # An exit handler can still make the status 0.
            if not (self._problem or self.has_failures()):
                self.note("raised", type(error).__name__)
            self._problem = self._problem or f"the test ended with {type(error).__name__}; see the log"
        self.checkpoint()
        self._journal.flush()  # A report that cannot be written may hide a failure, so this raises.


def _remove_xml_of_child(path: str) -> None:
    """An absltest program that a case starts inherits XML_OUTPUT_FILE, and its cases are not this test's."""
    if _head(path, len(_ABSLTEST_XML)) == _ABSLTEST_XML:
        os.remove(path)


def _head(path: str, size: int) -> bytes | None:
    try:
        with open(path, "rb") as file:
            return file.read(size)
    except FileNotFoundError:
        return None
