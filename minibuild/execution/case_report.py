"""Reads what a test process left behind to show which cases ran: the harness's report, and JUnit XML.

The test could write to both files and could die at any byte, so nothing here trusts their kind, size or content.
`sandbox/harness/journal.py` defines the report's records. A fully cached command imports this module, so it imports
little.
"""

from __future__ import annotations

import os
import stat
from collections.abc import Mapping
from typing import Any, BinaryIO, Literal, NamedTuple

from minibuild.cache.digest import hash_value

Status = Literal["passed", "failed", "skipped"]

_HEADER = b"minibuild-test-report\t1\n"
_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed", "skipped": "skipped"}
_LONGEST_RECORD = 128 * 1024
_LONGEST_MESSAGE = 300
_MOST_LINES = 12
_MOST_CASES = 500_000
_TAG_LENGTH = 8
_XML_CHUNK = 1024 * 1024
_LARGEST_XML = 256 * _XML_CHUNK


class Case(NamedTuple):
    name: str
    status: Status
    seconds: float = 0.0
    message: str = ""
    file: str | None = None
    line: int | None = None
    skip_reason: str = ""


class Explanation(NamedTuple):
    """What the terminal says of a failed case."""

    name: str
    """Its node id, from the workspace's root, if it has one."""
    message: tuple[str, ...]
    places: tuple[tuple[str, int], ...] = ()
    """The files and lines on the way from the case to the error."""
    is_node_id: bool = False
    failures: int = 1
    """Subtests and tear-downs can each fail."""


class SearchedPackage(NamedTuple):
    """Where Python looked for a module that it did not find. Paths in the runfiles are relative to them."""

    name: str
    file: str
    rival: str
    """What a folder later on the path has under the same name, if anything."""


class CaseReport(NamedTuple):
    cases: tuple[Case, ...] = ()
    framework: str | None = None
    """The first that ran of "unittest", "absltest" and "pytest"."""
    matched: int | None = None
    """How many cases the filter matched before sharding (for absltest, after). None if no framework ran."""
    auto_started: bool = False
    missing_modules: tuple[str, ...] = ()
    """Candidates for the imports that failed, the most specific first."""
    problem: str | None = None
    """Why the run is a failure even if its exit status is 0."""
    timings: tuple[tuple[str, float], ...] = ()
    """The tag and the seconds of each case, if the harness chose the cases of this shard."""
    skipped: str | None = None
    """Why no case ran, if the file was skipped as a whole."""
    left_out: tuple[str, ...] = ()
    """The tests that are defined and that nothing ran, as `file.py::Class::test`."""
    dealt: str = ""
    """Stands for the cases that the harness shared out among the shards."""
    suits_pytest: bool = False
    """Whether pytest ran, or would have if a conftest.py had been among the inputs."""
    found: tuple[str, ...] = ()
    """Those of the cases that were asked for by name which it has."""
    listed: tuple[str, ...] = ()
    """The node ids of its cases, under --collect_only."""
    unfinished: bool = False
    """Whether the process ended in the middle of a run."""
    explanations: tuple[Explanation, ...] = ()
    """One for each failed case."""
    running: Explanation | None = None
    """The case that was running when the time was up, or else when the process ended."""
    searched: Mapping[str, SearchedPackage] = {}
    """By missing module."""

    def to_store(self) -> dict[str, Any]:
        """Returns what the cache keeps of a pass."""
        return {name: getattr(self, name) for name in _STORED}

    @classmethod
    def from_store(cls, details: Mapping[str, Any]) -> CaseReport:
        """A result of an earlier release lacks the newer fields."""
        stored = cls(**{name: details[name] for name in _STORED if name in details})
        return stored._replace(cases=tuple(Case(*case) for case in stored.cases))


_STORED = (
    "cases",
    "framework",
    "matched",
    "auto_started",
    "skipped",
    "left_out",
    "dealt",
    "suits_pytest",
    "found",
    "listed",
)


def read_case_report(report: str, xml: str) -> CaseReport:
    """Combines the two files, either of which may be missing or damaged."""
    found = _Report()
    if (file := _open(report)) is not None:
        with file:
            found.read(file)
    cases, xml_problem, matched = found.cases, None, found.matched if found.framework else None
    only_googletest = False
    # absltest's XML repeats what the harness saw of it.
    if found.framework != "absltest" and (file := _open(xml)) is not None:
        with file:
            if os.fstat(file.fileno()).st_size != found.xml_size:
                own = _OwnXml()
                own.read(file)
                if not cases.kept:
                    cases = own.cases
                    if cases.total and not found.framework:  # Some other runner, or a child, has run the tests.
                        found.awaiting_tests, found.left_out = False, []
                elif not cases.failed:
                    for case in own.cases.kept:
                        if case.status == "failed":
                            cases.add(case)
                    cases.explanations = own.cases.explanations
                xml_problem = own.problem
                if only_googletest := own.is_of_googletest and not found.framework:
                    matched = own.cases.total
    # googletest makes `main` use the outcome. So status 0 after a failure is meant, as in a test of a listener.
    problem = found.problem() or (None if only_googletest else xml_problem)
    if cases.failed and not found.unfinished and not only_googletest:
        problem = f"{cases.failed} of {cases.total} cases failed" if cases.total > 1 else "its only case failed"
    has_run = (found.matched and not found.names["listed"]) or any(case.status != "skipped" for case in cases.kept)
    return CaseReport(
        cases=tuple(cases.kept),
        framework=found.framework,
        matched=matched,
        auto_started=found.auto_started,
        missing_modules=tuple(found.missing_modules),
        problem=problem,
        timings=tuple(found.timings.items()),
        skipped=None if has_run else found.skipped,
        left_out=tuple(found.left_out),
        dealt=hash_value(sorted(found.dealt)) if found.dealt else "",
        suits_pytest=found.suits_pytest,
        found=tuple(found.names["found"]),
        listed=tuple(found.names["listed"]),
        unfinished=found.unfinished,
        explanations=tuple(cases.explanations),
        running=found.stuck or found.running,
        searched=found.searched,
    )


def read_tracebacks(xml: str) -> dict[str, str]:
    """Returns the text of each failed case in a JUnit file, by the name of the case."""
    own = _OwnXml()
    if (file := _open(xml)) is not None:
        with file:
            own.read(file, with_tracebacks=True)
    return {name: "".join(pieces).strip() for name, pieces in own.tracebacks.items()}


def _open(path: str) -> BinaryIO | None:
    """Opens only a plain file: a pipe would block, and a link means something else outside the sandbox."""
    try:
        return open(path, "rb") if stat.S_ISREG(os.lstat(path).st_mode) else None
    except (FileNotFoundError, NotADirectoryError):  # Any other error may hide a failed case.
        return None


class _Cases:
    """Counts every case, but keeps a bounded number, with room reserved for failures."""

    def __init__(self) -> None:
        self.kept: list[Case] = []
        self.total = 0
        self.failed = 0
        self.explanations: list[Explanation] = []

    def add(self, case: Case, more_lines: tuple[str, ...] = ()) -> None:
        self.total += 1
        self.failed += case.status == "failed"
        if (self.failed if case.status == "failed" else self.total) <= _MOST_CASES:
            self.kept.append(case)
            if case.status == "failed":
                self.explanations.append(_explanation(case, more_lines))

    def explain_last(self, node_id: str, failures: int, places: list[str], more_lines: list[str]) -> None:
        if 0 < self.failed <= _MOST_CASES:
            last = self.explanations[-1]
            parts = (place.rpartition(":") for place in places)
            found = tuple((file, _line(line) or 0) for file, _, line in parts) or last.places
            message = (*last.message, *more_lines)
            self.explanations[-1] = Explanation(node_id or last.name, message, found, bool(node_id), failures)


def _explanation(case: Case, more_lines: tuple[str, ...]) -> Explanation:
    file, _, number = case.message.rpartition(":")
    if more_lines and " " not in file and (line := _line(number)):  # googletest starts a message with its place.
        return Explanation(case.name, more_lines, ((file, line),))
    places = ((case.file, case.line),) if case.file and case.line else ()
    return Explanation(case.name, (case.message, *more_lines), places)


class _Report:
    def __init__(self) -> None:
        self.cases = _Cases()
        self.framework: str | None = None
        self.matched = 0
        self.auto_started = False
        self.missing_modules: dict[str, None] = {}
        self.timings: dict[str, float] = {}
        self.xml_size: int | None = None
        self.unfinished = False
        self.running_case: str | None = None
        self.running: Explanation | None = None
        self.stuck: Explanation | None = None
        self.searched: dict[str, SearchedPackage] = {}
        self.empty = False
        self.stated_problem: str | None = None
        self.damaged = False
        self.skipped: str | None = None
        self.left_out: list[str] = []
        self.names: dict[str, list[str]] = {"found": [], "listed": []}
        self.dealt: list[str] = []
        self.suits_pytest = False
        self.awaiting_tests = False
        self.raised: str | None = None

    def read(self, file: BinaryIO) -> None:
        try:
            if file.readline(len(_HEADER)) not in (_HEADER, b""):
                raise ValueError("unknown version")
            while line := file.readline(_LONGEST_RECORD):
                if not line.endswith(b"\n"):
                    raise ValueError("incomplete record")
                self._apply(line[:-1].decode().split("\t"))
        except (OSError, ValueError, KeyError):
            self.damaged = True

    def _apply(self, record: list[str]) -> None:
        match record:
            case ["start", name, node_id]:
                self.running_case, self.running = name, Explanation(node_id or name, (), is_node_id=bool(node_id))
            case ["explained", node_id, failures, count, *rest]:
                self.cases.explain_last(node_id, int(failures), rest[: int(count)], rest[int(count) :])
            case ["time is up"]:  # The signal may wake the case, and others may follow it.
                self.stuck = self.running
            case ["searched", module, package, file, rival]:
                self.searched[module] = SearchedPackage(package, file, rival)
            case ["case", name, status, seconds, message, file, line]:
                self.running_case = self.running = None
                case = Case(name, _STATUSES[status], _non_negative(seconds), message, file or None, _line(line))
                self.cases.add(case._replace(message="", skip_reason=message) if status == "skipped" else case)
            case ["took", tag, seconds] if len(tag) == _TAG_LENGTH and tag.isascii() and tag.isalnum():
                if len(self.timings) < _MOST_CASES:
                    self.timings[tag] = self.timings.get(tag, 0.0) + _non_negative(seconds)
            case ["begin", framework]:
                self.framework = self.framework or framework
                self.unfinished, self.awaiting_tests = True, False
                self.suits_pytest |= framework == "pytest"
            case ["no entry point"]:
                self.suits_pytest = True
            case ["awaiting tests"]:
                self.awaiting_tests = True
            case ["account"]:
                self.awaiting_tests, self.left_out = False, []
            case ["left", name]:
                if len(self.left_out) < _MOST_CASES:
                    self.left_out.append(name)
            case ["found" | "listed" as kind, name]:
                if len(self.names[kind]) < _MOST_CASES:
                    self.names[kind].append(name)
            case ["dealt", digest]:
                self.dealt.append(digest)
            case ["skipped", reason]:
                self.skipped = self.skipped or reason[:_LONGEST_MESSAGE]
            case ["raised", kind]:
                self.raised = kind
            case ["end"]:
                self.unfinished = False
            case ["matched", count]:
                self.matched += int(count)
            case ["missing", module]:
                self.missing_modules[module] = None
            case ["auto"]:
                self.auto_started = True
            case ["empty"]:
                self.empty = True
            case ["problem", text]:
                self.stated_problem = self.stated_problem or text
            case ["xml", size]:
                self.xml_size = int(size)
            case _:
                raise ValueError("unknown record")

    def problem(self) -> str | None:
        """What is wrong apart from failed cases."""
        if self.unfinished:
            if self.running_case is not None:
                return f"the process ended during {self.running_case}"
            return f"the process ended before {self.framework} had finished"
        if self.damaged:
            return "the report of its cases is damaged"
        if self.stated_problem:
            return self.stated_problem
        if self.empty and not self.cases.total and not self.matched:
            return f"{self.framework} found no cases"
        if self.awaiting_tests:
            return "the process ended before it came to its tests"
        return self.raised and f"its main file ended with {self.raised}"


class _OwnXml:
    """Streams the JUnit XML that a test wrote itself. What precedes any damage still counts."""

    def __init__(self) -> None:
        self.cases = _Cases()
        self.problem: str | None = None
        self.is_of_googletest = False
        """That framework applies the filter itself, and lists only the cases that match."""
        self.tracebacks: dict[str, list[str]] = {}
        self._case: Case | None = None
        self._more_lines: tuple[str, ...] = ()
        self._in_failure = False

    def read(self, file: BinaryIO, with_tracebacks: bool = False) -> None:
        from xml.parsers import expat

        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.EntityDeclHandler = self._refuse_entity
        if with_tracebacks:
            parser.buffer_text = True
            parser.CharacterDataHandler = self._text
        try:
            while chunk := file.read(_XML_CHUNK):
                if file.tell() > _LARGEST_XML:
                    self.problem = "its XML is too large to check for failures"
                    break
                parser.Parse(chunk, False)
            parser.Parse(b"", True)
        except (expat.ExpatError, OSError, ValueError, LookupError):
            pass  # Bazel asks nothing of this file, so damage alone is no failure.
        self._end("testcase")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "testcase":
            self._end(tag)
            name = ".".join(filter(None, (attributes.get("classname"), attributes.get("name"))))
            skipped = attributes.get("status") == "notrun" or attributes.get("result") in ("skipped", "suppressed")
            self._case = Case(
                name[:_LONGEST_RECORD],
                "skipped" if skipped else "passed",
                _non_negative(attributes.get("time", "")),
                file=attributes.get("file"),
                line=_line(attributes.get("line", "")),
            )
        elif tag in ("testsuite", "testsuites"):
            self.is_of_googletest |= tag == "testsuites" and attributes.get("name") == "AllTests"
            if any(_non_negative(attributes.get(count, "")) for count in ("failures", "errors")):
                self.problem = "its XML reports failures"
        elif tag in ("failure", "error"):
            self._in_failure = True
            if self._case is None:
                self.problem = "its XML reports failures"
            elif self._case.status != "failed":
                lines = attributes.get("message", "").strip().split("\n", _MOST_LINES)[:_MOST_LINES]
                message, *more = (line[:_LONGEST_MESSAGE] for line in lines)
                self._case, self._more_lines = self._case._replace(status="failed", message=message), tuple(more)
        elif tag == "skipped" and self._case is not None and self._case.status != "failed":
            reason = attributes.get("message", "").strip()[:_LONGEST_MESSAGE]
            self._case = self._case._replace(status="skipped", skip_reason=reason)

    def _text(self, text: str) -> None:
        if self._in_failure and self._case is not None:
            self.tracebacks.setdefault(self._case.name, []).append(text)

    def _end(self, tag: str) -> None:
        self._in_failure = False
        if tag == "testcase" and self._case is not None:
            self.cases.add(self._case, self._more_lines)
            self._case = None

    def _refuse_entity(self, *_: object) -> None:
        raise ValueError("entities can expand without bound")


def _non_negative(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        return 0.0
    return value if 0 < value < float("inf") else 0.0


def _line(text: str) -> int | None:
    return int(text) or None if text.isdecimal() and len(text) < 10 else None
