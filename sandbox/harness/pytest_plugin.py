"""The pytest plugin that selects and observes the cases of one run."""

from __future__ import annotations

import functools
import re
from typing import TYPE_CHECKING, Any, Generator

import pytest

from .outcome import CaseOutcome, Failure, undriven
from .tracebacks import causes, describe, explain, shorten

if TYPE_CHECKING:
    from .selection import Key
    from .session import Session


def turn_off_xdist(config: pytest.Config) -> None:
    if hasattr(config.option, "numprocesses"):
        config.option.numprocesses, config.option.dist, config.option.tx = 0, "no", []


class Plugin:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._run: pytest.Session | None = None
        self._problem: str | None = None
        self._collected = 0
        self._selected: int | None = None  # Stays None where xdist's workers collect.
        self._finished = 0
        self._skip_reason = ""
        self._outcomes: dict[str, CaseOutcome] = {}
        self._errors: dict[str, BaseException] = {}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, Any, None]:
        # xdist's workers are child processes, which would each collect every case.
        if self._session.is_filtered or self._session.total_shards > 1 or self._session.options.pdb:
            turn_off_xdist(config)
        call = yield
        if call.excinfo is not None:
            self._session.note_missing_modules(call.excinfo[1])
            self._problem = f"the run was cut short by {call.excinfo[0].__name__}"
        elif self._run is None and call.get_result():
            self._problem = f"pytest ended with status {int(call.get_result())}"
        if self._problem is not None:  # `end` may have run already, inside this hook.
            self._session.note("problem", self._problem)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._run = session

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._collected += 1
        self._session.collected += 1
        account = self._session.account
        self._account_for(item.nodeid, str(item.path))
        if isinstance(item, pytest.Function):
            if item.cls is not None:
                account.collect_method(item.cls, item.originalname)
            if str(item.path) == account.main:
                account.module = account.module or item.module

    def _account_for(self, nodeid: str, file: str) -> None:
        names = ["", "", *nodeid.partition("[")[0].split("::")[1:]]
        account = self._session.account
        account.collect(file, names[-2], names[-1])
        if file == account.main and self._run and not account.collected_by_pytest:
            patterns = [self._run.config.getini(f"python_{kind}") for kind in ("functions", "classes")]
            account.collected_by_pytest, account.default_names = True, patterns == [["test"], ["Test"]]

    # Outermost, to see what is left after -k, -m and every conftest.py.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, config: pytest.Config, items: list[pytest.Item]
    ) -> Generator[None, Any, None]:
        yield
        if config.option.collectonly:
            self._session.skip("pytest was only asked to collect its cases")
            return
        outcomes = [self._new_outcome(item.nodeid) for item in items]
        keep = self._session.select(
            [outcome.qualified_name for outcome in outcomes],
            [_key(item) for item in items],
            lambda index: [outcomes[index].node_id],
            filtered=config.option.keyword.strip() == self._session.filter_text and not self._session.options.keywords,
            sharded=(getattr(config.option, "num_shards", None) or 1) > 1,  # pytest-shard's option.
        )
        self._selected = sum(keep)
        if not all(keep):
            config.hook.pytest_deselected(items=[item for item, kept in zip(items, keep) if not kept])
            items[:] = [item for item, kept in zip(items, keep) if kept]

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if not report.passed:
            outcome = self._new_outcome(report.nodeid)
            self._add(outcome, report, "error")
            self._session.record(outcome)
            if report.skipped:
                self._skip_reason = outcome.skip_reason.replace("Skipped: ", "", 1)
                if self._run:
                    self._session.account.skipped_files.add(str(self._run.config.rootpath / report.fspath))

    def pytest_exception_interact(self, call: pytest.CallInfo[Any]) -> None:
        if call.excinfo is not None:
            self._session.note_missing_modules(call.excinfo.value)
            if call.when == "collect":  # Only here does the exception come before its report.
                error = call.excinfo.value
                wrapped = isinstance(error, pytest.Collector.CollectError) and error.__cause__ is not None
                self._errors["collect"] = causes(error)[1] if wrapped else error

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        outcome = self._outcomes[nodeid] = self._new_outcome(nodeid)
        self._session.note("start", outcome.qualified_name, outcome.node_id)
        if self._selected is None and self._run:
            self._session.collected += 1
            self._account_for(nodeid, str(self._run.config.rootpath / nodeid.partition("::")[0]))

    # Only pytest's own way to call a function comes after this hook, and that drives no coroutine or generator.
    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> None:
        function = pyfuncitem.obj

        @functools.wraps(function)
        def checked(**arguments: object) -> object:
            __tracebackhide__ = True
            pyfuncitem.obj = function
            result = function(**arguments)
            if problem := undriven(result):
                pytest.fail(problem, pytrace=False)
            return result

        pyfuncitem.obj = checked

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        yield  # For a TestCase, pytest fills in the exception only now.
        self._errors.clear()
        if call.excinfo is not None:
            self._errors[call.when] = call.excinfo.value

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome = self._outcomes.get(report.nodeid)
        if outcome is None:  # xdist reports a crashed worker, and some plugins their own cases, out of turn.
            outcome = self._new_outcome(report.nodeid)
            self._add(outcome, report, "error")
            if outcome.failures:
                self._session.record(outcome)
            return
        if not hasattr(report, "context"):  # The time of a subtest is part of its case's.
            outcome.seconds += report.duration
        if str(report.outcome) == "rerun":  # pytest-rerunfailures: only the last attempt counts.
            del self._outcomes[report.nodeid]
        else:
            self._add(outcome, report, "failure" if report.when == "call" else "error")

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        if nodeid in self._outcomes:
            self._finished += 1
            self._session.record(self._outcomes.pop(nodeid))

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if not self._session.has_failures():  # pytest.exit can choose status 0.
            self._problem = f"the run was cut short by {excinfo.exconly(tryshort=True).rpartition('outcomes.')[2]}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        ours = self._session
        if session.exitstatus != pytest.ExitCode.NO_TESTS_COLLECTED:
            return
        if self._skip_reason and not self._collected:
            ours.skip(self._skip_reason)
        elif self._collected and not (ours.matched or ours.is_filtered):
            ours.skip("pytest deselects every case")
        elif ours.is_in_project and not self._collected:
            ours.skip("pytest finds no tests in it")
        if ours.skipped or ours.may_find_nothing or ours.may_be_empty(self._collected):
            session.exitstatus = pytest.ExitCode.OK
        else:
            ours.note("empty")

    def end(self) -> None:
        """Runs when pytest has finished, and every other plugin has had its say on the exit status."""
        for outcome in self._outcomes.values():
            if outcome.failures:
                self._session.record(outcome)
        if self._selected is None:
            self._session.note("matched", self._finished)
        status = int(self._run.exitstatus) if self._run else 0
        if status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            self._problem = self._problem or f"pytest ended with status {status}"
        elif self._finished < (self._selected or 0) and not self._session.has_failures():
            self._problem = self._problem or f"pytest ran only {self._finished} of its {self._selected} cases"
        self._session.end(self._problem)
        self._session.checkpoint()

    def _new_outcome(self, nodeid: str) -> CaseOutcome:
        head, bracket, parameters = nodeid.partition("[")
        path, *names = head.split("::")
        file = self._workspace_path(path)
        if not names:
            return CaseOutcome("", nodeid, file + nodeid[len(path) :])
        module = re.sub(r"\.py$", "", file).replace("/", ".").lstrip(".")
        return CaseOutcome(
            ".".join([module, *names[:-1]]), names[-1] + bracket + parameters, file + nodeid[len(path) :]
        )

    def _workspace_path(self, path: str) -> str:
        """Node ids are relative to pytest's root folder, which depends on its arguments."""
        return self._session.relative(str(self._run.config.rootpath / path)) if self._run and path else path

    def _add(self, outcome: CaseOutcome, report: pytest.TestReport | pytest.CollectReport, kind: str) -> None:
        error = self._errors.pop(report.when or "", None)
        if report.failed:
            details = report.longreprtext
            if missing_fixture := getattr(report.longrepr, "errorstring", None):
                outcome.failures.append(Failure(kind, shorten(missing_fixture), details))
            elif error is not None:
                outcome.failures.append(describe(kind, error, self._session.root, details))
            else:
                crash = getattr(report.longrepr, "reprcrash", None)
                outcome.failures.append(Failure(kind, shorten(crash.message if crash else details), details))
                if crash:
                    explain(outcome.failures[-1], crash.message, [(str(crash.path), crash.lineno)], self._session.root)
            # Without a frame of the user's, the place of the case itself is the best there is.
            file, line, _ = getattr(report, "location", None) or ("", None, "")
            if line is not None and not outcome.failures[-1].places:
                outcome.failures[-1].places = [(self._workspace_path(file), line + 1)]
        elif report.skipped:
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected failure"
            outcome.skip_reason = shorten(reason)
        elif report.when == "call":
            outcome.passed = True


def _key(item: pytest.Item) -> Key:
    """Names a case so that every shard means the same case by the name.

    A node id does not: pytest numbers the parameters that it cannot print (`pair0`) and those that print alike
    (`a0`, `a1`) in the order given, and the order of a set differs from one process to the next.
    """
    function, _, label = item.nodeid.partition("[")
    label = re.sub(r"0x[0-9a-f]+", "", label[:-1])
    parameters: dict[str, object] = getattr(getattr(item, "callspec", None), "params", {})
    if not parameters:
        return function, label
    for name in parameters:
        label = re.sub(rf"\b{re.escape(name)}\d+", name, label)
    values = ",".join(_spell(parameters[name]) for name in sorted(parameters))
    return function, f"{label.rstrip('0123456789')} {values}"


def _spell(value: object, depth: int = 4) -> str:
    """Spells plain data alike in every process. Of any other object, only the type is dependable."""
    if value is None or type(value) in (bool, int, float, str, bytes):
        return hex(value) if type(value) is int else ascii(value)  # Python refuses to print a huge int in decimal.
    if depth and isinstance(value, (tuple, list, set, frozenset, dict)):
        # Sorted, since even a list may have been made from a set.
        members = value.items() if isinstance(value, dict) else value
        return f"({','.join(sorted(_spell(member, depth - 1) for member in members))})"
    return type(value).__name__
