"""Selects and observes the cases of unittest, and observes those of absltest.

Programs, runners, loaders and results are all replaced by real tests. What they share is that in the end a suite or
a case is called with a result. The first such call is the outermost run: there the suite is pruned, and the result's
methods are tapped until the call returns.
"""

from __future__ import annotations

import functools
import sys
import time
from unittest.case import TestCase
from unittest.main import TestProgram
from unittest.suite import BaseTestSuite, TestSuite

from .outcome import CaseOutcome, Failure, undriven
from .unittest_names import keywords_of, marks_of, name_of, node_ids_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from types import FrameType
    from typing import Any

    from .session import Session

_NO_TESTS_RAN = 5  # unittest's exit status, from Python 3.12 on.
__unittest = True  # unittest and pytest leave the frames of such a module out of tracebacks.


def install(session: Session) -> None:
    hooks = _Hooks(session)
    # A suite that overrides `run` is still entered through `__call__`.
    for owner, name in (BaseTestSuite, "__call__"), (BaseTestSuite, "run"), (TestSuite, "run"), (TestCase, "run"):
        setattr(owner, name, hooks.wrap_run(getattr(owner, name)))
    TestProgram.__init__ = hooks.wrap_program(TestProgram.__init__)  # type: ignore[method-assign]
    TestCase._callTestMethod = hooks.wrap_method_call(TestCase._callTestMethod)  # type: ignore[attr-defined]


class _Hooks:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._collected = 0
        self._program: TestProgram | None = None
        self._depth = 0

    def wrap_method_call(self, original: Callable[..., None]) -> Callable[..., None]:
        """TestCase itself drops what a method returns, and so passes one that is async or a generator."""

        @functools.wraps(original)
        def call(case: TestCase, method: Callable[[], object]) -> None:
            @functools.wraps(method)
            def checked() -> object:
                self._depth += 1
                try:
                    result = method()
                finally:
                    self._depth -= 1
                if not self._depth and (problem := undriven(result)):  # A deeper case is the subject of a test.
                    raise TypeError(problem)
                return result

            original(case, checked)

        return call

    def wrap_program(self, original: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(original)
        def start(*args: Any, **kwargs: Any) -> None:
            session = self._session
            if not session.is_outermost():
                return original(*args, **kwargs)
            self._program = args[0]
            try:
                return original(*args, **kwargs)
            except SystemExit as error:
                # Some versions of Python also give this status if every case was skipped.
                if error.code == _NO_TESTS_RAN and (self._collected or session.skipped or session.may_be_empty(0)):
                    error.code = int(session.has_failures())
                raise
            finally:
                session.checkpoint()

        return start

    def wrap_run(self, original: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(original)
        def run(test: Any, result: Any = None, *args: Any, **kwargs: Any) -> Any:
            if not self._session.is_outermost():
                return original(test, result, *args, **kwargs)
            if result is None and isinstance(test, TestCase):
                result = test.defaultTestResult()
            return self._run_outermost(test, result, lambda: original(test, result, *args, **kwargs))

        return run

    def _run_outermost(self, test: Any, result: Any, run: Callable[[], Any]) -> Any:
        session = self._session
        callers = _calling_modules()
        is_absltest = "absl.testing.absltest" in callers
        session.begin("absltest" if is_absltest else "unittest")
        dropped = self._select(test, is_absltest)
        if next(_cases(test), None) is None and not session.is_filtered:
            if getattr(self._program, "testNamePatterns", None):
                session.skip("-k deselects every case")
            elif not session.may_be_empty(0):
                session.note("empty")
        reusable = _prune(test, dropped) if dropped else []
        observer = _ResultObserver(session, result)
        problem = None
        try:
            returned = result if id(test) in dropped else run()
            if getattr(result, "shouldStop", False) and not session.has_failures():
                problem = "the run was stopped before its end"
            return returned
        except BaseException as error:
            problem = f"the run was cut short by {type(error).__name__}"
            raise
        finally:
            observer.detach()
            for suite, members in reusable:
                suite._tests = members
            session.end(problem)

    def _select(self, test: Any, is_absltest: bool) -> set[int]:
        """Returns the identities of the cases that are not to run."""
        # The loader turns a module that it cannot import into a failing case, which no filter may hide.
        cases = [case for case in _cases(test) if type(case).__name__ != "_FailedTest"]
        self._collected = len(cases)
        self._session.collected += len(cases)
        for case in cases:
            if function := getattr(case, "_testFunc", None):  # A FunctionTestCase.
                self._session.account.collect(str(self._session.account.main), "", getattr(function, "__name__", ""))
            self._session.account.collect_method(type(case), getattr(case, "_testMethodName", ""))
        main = self._session.main_module_name()
        names = [name_of(case, main) for case in cases]
        # What follows a space is the repr of parameters, which may differ from one process to the next.
        keys = [(name.partition(" ")[0], "") for name in names]

        def node_ids(index: int) -> list[str]:
            return node_ids_of(cases[index], self._session)

        options, wanted = self._session.options, []
        if options.keywords or options.marks:
            wanted = [options.selects(keywords_of(case, self._session), marks_of(case)) for case in cases]
        keep = self._session.select(names, keys, node_ids, wanted=wanted, filtered=is_absltest, sharded=is_absltest)
        return {id(case) for case, kept in zip(cases, keep) if not kept}


def _calling_modules() -> set[object]:
    names = set()
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        names.add(frame.f_globals.get("__name__"))
        frame = frame.f_back
    return names


def _is_plain_suite(test: Any) -> bool:
    """A suite that keeps its members in a way of its own cannot be pruned, and counts as one case."""
    return getattr(type(test), "__iter__", None) is BaseTestSuite.__iter__ and hasattr(test, "_tests")


def _cases(test: Any) -> Iterator[Any]:
    if _is_plain_suite(test):
        for member in test:
            yield from _cases(member)
    elif test is not None:  # A suite forgets the members that have run.
        yield test


def _prune(test: Any, dropped: set[int]) -> list[tuple[Any, list[Any]]]:
    """Removes cases in place, so suites keep their classes. Returns the members of suites that can run again."""
    if not _is_plain_suite(test):
        return []
    reusable = [] if test._cleanup else [(test, test._tests)]
    test._tests = [member for member in test if id(member) not in dropped]
    for member in test:
        reusable += _prune(member, dropped)
    return reusable


class _ResultObserver:
    """Taps one result object. A proxy would not do: suites and cases keep state on the result, and test its type."""

    def __init__(self, session: Session, result: Any) -> None:
        self._session = session
        self._result = result
        self._main = session.main_module_name()
        self._clock = time.perf_counter
        self._running: dict[int, tuple[CaseOutcome, float]] = {}
        self._shadowed: dict[str, Any] = {}
        self._failed: set[str] = set()
        listeners: dict[str, Callable[..., None]] = {
            "startTest": self._start,
            "stopTest": self._stop,
            "addSuccess": self._pass,
            "addExpectedFailure": self._pass,
            "addSkip": self._skip,
            "addFailure": functools.partial(self._fail, "failure"),
            "addError": functools.partial(self._fail, "error"),
            "addUnexpectedSuccess": self._unexpected_success,
            "addSubTest": self._subtest,
        }
        for name, listener in listeners.items():
            if hasattr(result, name):
                self._shadowed[name] = vars(result).get(name)
                setattr(result, name, _tapped(getattr(result, name), listener))

    def detach(self) -> None:
        for name, own in self._shadowed.items():
            if own is None:
                vars(self._result).pop(name, None)
            else:
                setattr(self._result, name, own)

    def _new_outcome(self, test: Any) -> CaseOutcome:
        head, space, parameters = name_of(test, self._main).partition(" ")
        scope, _, name = head.rpartition(".")
        return CaseOutcome(scope, name + space + parameters, next(iter(node_ids_of(test, self._session)), ""))

    def _start(self, test: Any) -> None:
        outcome = self._new_outcome(test)
        self._running[id(test)] = outcome, self._clock()
        self._session.note("start", outcome.qualified_name, outcome.node_id)

    def _stop(self, test: Any) -> None:
        if id(test) in self._running:
            outcome, began = self._running.pop(id(test))
            outcome.seconds = max(0.0, self._clock() - began)
            self._session.record(outcome)

    def _update(self, test: Any, *, passed: bool = False, reason: str = "", failure: Failure | None = None) -> None:
        running = self._running.get(id(test)) or self._running.get(id(getattr(test, "test_case", None)))
        outcome = running[0] if running else self._new_outcome(test)
        outcome.passed |= passed
        outcome.skip_reason = reason or outcome.skip_reason
        if failure is not None:
            outcome.failures.append(failure)
        if not running:  # Class and module fixtures are never started or stopped.
            self._session.record(outcome)
        if failure is not None:
            self._failed.add(outcome.qualified_name)
            most = 1 if self._session.fail_fast else self._session.options.max_failures
            if most and len(self._failed) >= most:
                self._result.shouldStop = True

    def _pass(self, test: Any, *_: object, err: object = None) -> None:
        self._update(test, passed=True)

    def _skip(self, test: Any, reason: object = "") -> None:
        self._update(test, reason=str(reason))

    def _unexpected_success(self, test: Any, *_: object) -> None:
        self._update(test, failure=Failure("failure", "passed, but was expected to fail"))

    def _fail(self, kind: str, test: Any, err: Any = None, label: str = "") -> None:
        from .tracebacks import describe

        error = err[1] if isinstance(err, tuple) else err
        if isinstance(error, BaseException):
            failure = describe(kind, error, self._session.root)
            self._session.note_missing_modules(error)
            if self._session.options.pdb:
                from . import post_mortem

                if post_mortem.debug(error):
                    self._result.shouldStop = True
        else:
            failure = Failure(kind, "see the log")
        failure.message = f"{label} {failure.message}".lstrip()
        self._update(test, failure=failure)

    def _subtest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is None:
            self._pass(test)
        else:
            kind = "failure" if issubclass(err[0], test.failureException) else "error"
            self._fail(kind, test, err, label=subtest.id()[len(test.id()) :])


def _tapped(method: Callable[..., Any], listener: Callable[..., None]) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        # Other frameworks add keywords of their own, such as testtools' `details`.
        listener(*args, **{name: kwargs[name] for name in ("test", "subtest", "err", "reason") if name in kwargs})
        return method(*args, **kwargs)

    return call
