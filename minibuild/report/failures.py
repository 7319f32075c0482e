"""Words why an attempt failed: its failed cases with their places, where it was stuck, and the end of its log."""

from __future__ import annotations

import linecache
import os
import re
import shlex
from collections.abc import Iterator, Sequence

from minibuild.execution.case_report import Explanation
from minibuild.execution.results import Attempt, Verdict
from minibuild.execution.stacks import StackFrame, read_stacks
from minibuild.report import logs
from minibuild.report.console import Console, one_line

_TAIL_LINES = 20
_MOST_CASES_WITH_A_TAIL = 5
_MOST_CASES_IN_FULL = 10
_MOST_CASES = 500
_MOST_THREADS = 4
_MOST_FRAMES = 12
_MOST_LINES_OF_A_STATEMENT = 6
_LONGEST_STATEMENT = 200
_LONGEST_TAIL_LINE = 2000


class FailureExplainer:
    """Speaks for one target, and says nothing twice, however many of its shards and runs fail alike."""

    def __init__(self, console: Console, root: str, with_tail: bool) -> None:
        self._paint = console.paint
        self._root = root
        self._with_tail = with_tail
        self._shown: set[Explanation] = set()
        self._in_full: set[object] = set()
        self._stacks: set[tuple[StackFrame, ...]] = set()

    def explain(self, attempt: Attempt) -> Iterator[str]:
        report, timed_out = attempt.case_report, attempt.verdict is Verdict.TIMEOUT
        yield from self._cases(report.explanations)
        if report.running:
            yield f"{self._paint('timed out in' if timed_out else 'ended in', 'red')} {self._name(report.running)}"
        if timed_out or report.running:
            output, stacks = read_stacks(attempt.log, attempt.folder)
            yield from self._threads(stacks)
            tail = [line[:_LONGEST_TAIL_LINE] for line in output.rstrip().splitlines()[-_TAIL_LINES:]]
        else:  # After many failures, the end of the log only lists them again.
            tail = logs.tail(attempt.log, _TAIL_LINES) if len(report.explanations) <= _MOST_CASES_WITH_A_TAIL else []
        if self._with_tail:
            self._with_tail = False
            yield from (self._paint("| ", "dim") + line for line in tail)

    def _cases(self, cases: Sequence[Explanation]) -> Iterator[str]:
        """The first case to fail at a place is shown in full. Any other takes one line."""
        fresh = [case for case in cases if case not in self._shown]
        self._shown.update(fresh[:_MOST_CASES])
        for case in fresh[:_MOST_CASES]:
            title = f"{self._paint('failed', 'red')} {self._name(case)}"
            origin = case.places or case.message
            if origin in self._in_full or len(self._in_full) >= _MOST_CASES_IN_FULL:
                place = f"{self._place(*case.places[0])}: " if case.places else ""
                yield f"{title} - {place}{one_line(case.message[0])}"
                continue
            self._in_full.add(origin)
            yield title
            yield from (f"  {self._place(*place)}{self._statement(*place)}" for place in case.places)
            yield from (f"  {one_line(line)}" for line in case.message if line)
            if case.failures > 1:
                yield f"  and {case.failures - 1} more in this case"
        if len(fresh) > _MOST_CASES:
            yield f"and {len(fresh) - _MOST_CASES} more cases"
        if repeated := len(cases) - len(fresh):
            yield f"{repeated} {'case' if repeated == 1 else 'cases'} failed as above"

    def _threads(self, stacks: Sequence[Sequence[StackFrame]]) -> Iterator[str]:
        """Shows the main thread, and the others that are in the user's code."""
        wanted = [stack for number, stack in enumerate(stacks) if not number or any(map(_is_own, stack))]
        fresh = [stack for stack in dict.fromkeys(map(_without_framework, wanted)) if stack not in self._stacks]
        self._stacks.update(fresh)
        for stack in fresh[:_MOST_THREADS]:
            thread = "its stack" if stack == _without_framework(stacks[0]) else "another thread"
            yield f"{thread}, with the innermost call last:"
            for number, (file, line, function) in enumerate(stack):
                if number < _MOST_FRAMES // 2 or number >= len(stack) - _MOST_FRAMES // 2:
                    yield f"  {self._place(file, line)} in {one_line(function)}{self._statement(file, line)}"
                elif number == _MOST_FRAMES // 2:
                    yield "  ..."

    def _name(self, case: Explanation) -> str:
        """A node id is spelled so that a shell in the current folder takes it as one argument."""
        if not case.is_node_id:
            return one_line(case.name)
        file, colons, rest = case.name.partition("::")
        word = one_line(f"{self._from_here(file)}{colons}{rest}")
        return word if re.fullmatch(r"[\w@%+=:,./\[\]-]+", word) else shlex.quote(word)

    def _place(self, file: str, line: int) -> str:
        return f"{one_line(file if file.startswith(('/', '<')) else self._from_here(file))}:{line}"

    def _from_here(self, file: str) -> str:
        return os.path.relpath(os.path.join(self._root, file))

    def _statement(self, file: str, line: int) -> str:
        """Quotes the source, after a colon. The test chose the path, so only the workspace's Python files are read."""
        path = os.path.normpath(os.path.join(self._root, file))
        if not (path.startswith(self._root + "/") and path.endswith(".py") and os.path.isfile(path)):
            return ""
        linecache.checkcache(path)  # Under --watch it may have changed.
        text = ""
        for number in range(line, line + _MOST_LINES_OF_A_STATEMENT):
            text = f"{text} {linecache.getline(path, number).strip()}".strip()
            if sum(map(text.count, "([{")) <= sum(map(text.count, ")]}")):
                break
        return text and f": {one_line(text[:_LONGEST_STATEMENT])}"


def _is_own(frame: StackFrame) -> bool:
    return not frame.file.startswith(("/", "<"))


def _without_framework(stack: Sequence[StackFrame]) -> tuple[StackFrame, ...]:
    """Starts where the test framework last called the user's code."""
    own = [number for number, frame in enumerate(stack) if _is_own(frame)]
    if not own:
        return tuple(frame for frame in stack if "/_minibuild/" not in frame.file)
    runner = [n for n in range(own[-1]) if re.search(r"/(_minibuild|_pytest|unittest)/(?!mock)", stack[n].file)]
    return tuple(stack[next(number for number in own if number > max(runner, default=-1)) :])
