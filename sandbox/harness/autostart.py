"""Starts a py_test, and afterwards runs the tests that its main file left out, which Bazel would report as passed."""

from __future__ import annotations

import os
import sys

from ..imports import find_pytest
from .pytest_setup import PytestSetup
from .selection import Filter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection
    from types import ModuleType
    from typing import Any, NoReturn

    from .account import Account, DefinedTest
    from .session import Session


def run(session: Session, run_main: Callable[[], None]) -> None:
    account = session.account
    if _is_usual_unittest_file(account.source):
        _await_tests(session, b"def test" in account.source)
    elif account.main is not None:
        _look_at_main(session, account.main)

    account.module, last_line = sys.modules["__main__"], None
    try:
        run_main()
    except SystemExit as error:
        if not is_success(error):
            raise
        last_line = _line_of_exit(error)
    finally:
        account.calls.stop()
    if not session.owns_process():
        return
    if last_line is not None and (unreached := account.never_reached(last_line)):
        session.fail(_unreached(session, last_line, unreached))
    elif not session.started and getattr(getattr(sys.modules.get("doctest"), "master", None), "failures", None):
        session.fail("doctest.testmod found failures")
    elif not session.has_failures():
        _run_the_rest(session)


def run_in_project(session: Session, root: str, scope: dict[str, Any]) -> NoReturn:
    if not find_pytest():
        sys.exit("minibuild: there is no pytest for this version of Python; install it in the project's environment")
    from . import pytest_project

    sys.exit(pytest_project.run(session, root, scope))


def is_success(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and error.code in (None, 0)


def _is_usual_unittest_file(source: bytes) -> bool:
    """Such a file is spared the parser. It is a script, and its framework will say what ran."""
    has_guard = b'\nif __name__ == "__main__":' in source.replace(b"'", b'"')
    starts = (has_guard and b"test.main(" in source) or b"\nunittest.main(" in source
    return starts and not any(start in b"\n" + source for start in (b"\ndef test", b"\nasync def test"))


def _look_at_main(session: Session, main: str) -> None:
    """Exits through pytest if it is pytest's to import the file. Else prepares to watch the script."""
    account, outline = session.account, session.account.outline
    setup = PytestSetup(main, account.runfiles)
    if not outline.has_entry_point():
        if outline.defines_anything():
            session.note("no entry point")
        applies = outline.is_written_for_pytest() or setup.applies() or setup.changes_collection(account.source)
        if applies and find_pytest():
            _start_pytest(session, None, sys.argv[1:])
    _await_tests(session, bool(outline.tests))

    def note_if_all_called() -> None:
        if {test.name for test in outline.tests} <= {name for _, name in account.calls.passed}:
            session.note("account")

    if outline.may_call_tests() or setup.changes_collection(account.source):
        account.calls.watch(note_if_all_called)


def _await_tests(session: Session, has_tests: bool) -> None:
    """From here on, the process fails if it ends before it has come to its tests, unless it becomes another program."""
    if not has_tests:
        return
    session.note("awaiting tests")

    def accounted(execute: Callable[..., NoReturn]) -> Any:
        def replace_process(*args: Any, **kwargs: Any) -> None:
            if not session.started:
                session.note("account")
                for test in session.account.outline.tests:
                    session.note_left_out(str(session.account.main), "::".join(filter(None, test[:2])))
            execute(*args, **kwargs)

        return replace_process

    os.execv, os.execve = accounted(os.execv), accounted(os.execve)


def _line_of_exit(error: SystemExit) -> int | None:
    entry = error.__traceback__
    while entry is not None and entry.tb_frame.f_globals is not vars(sys.modules["__main__"]):
        entry = entry.tb_next
    return entry and entry.tb_lineno


def _unreached(session: Session, line: int, tests: list[str]) -> str:
    more = f" and {len(tests) - 1} more" if len(tests) > 1 else ""
    path = session.relative(str(session.account.main))
    print("minibuild: to skip all the tests of a file, raise unittest.SkipTest at its top level", file=sys.stderr)
    return f"{path} exited at line {line}, before it defined {tests[0]}{more}"


def _run_the_rest(session: Session) -> None:
    """Exits through a framework if there are tests that the script neither ran nor chose to leave out."""
    account = session.account
    module = account.module
    assert module is not None
    if getattr(module, "__file__", None) is None or account.collected_by_pytest:
        return
    if session.started and not session.collected:
        return
    left = account.left_out()
    if not session.started and _ran_in_children(session, [test for test in left if test.is_test_case]):
        return
    # A framework that can see a test and leaves it out was told to. So was a script that calls only some of its tests.
    if session.started:
        left = [test for test in left if not test.is_test_case and account.is_written_here(test)]
    is_a_program = session.started or account.calls.any_test_ran
    if left and is_a_program:
        used = account.outline.used_names()
        left = [test for test in left if not _is_the_scripts_to_run(test, used, account)]
    runnable = [test for test in left if test.is_collectable]
    has_cases = any(test.is_test_case for test in runnable) or "load_tests" in vars(module)
    setup = PytestSetup(str(module.__file__), account.runfiles)
    may_find_more = setup.changes_collection(account.source)
    if session.started:
        if (runnable or may_find_more) and find_pytest():
            _start_pytest(session, module, [], {test.path for test in runnable})
        return

    absltest = sys.modules.get("absl.testing.absltest")
    if absltest and not any(test.owner and issubclass(test.owner, absltest.TestCase) for test in runnable):
        absltest = None
    # A TestCase in a pytest project may depend on its marks and fixtures.
    prefers_pytest = has_cases and (setup.applies() or ("pytest" in vars(module) and not absltest))
    if not all(test.is_test_case for test in runnable) or prefers_pytest or may_find_more:
        if not find_pytest():
            sys.exit("minibuild: there is no pytest for this version of Python; add pytest to the test's packages")
        if account.outline.has_entry_point():  # Then the arguments were the script's.
            _start_pytest(session, module, [], {test.path for test in runnable})
        _start_pytest(session, module, sys.argv[1:], {test.path for test in runnable} if is_a_program else None)
    elif absltest:
        session.announce("absltest")
        absltest.main()
    elif has_cases:
        import unittest

        session.announce("unittest")
        unittest.main(module)


def _is_the_scripts_to_run(test: DefinedTest, used_names: Collection[str], account: Account) -> bool:
    """Whether the file's own code refers to the test. One that raised an exception is run again all the same."""
    if (test.owner.__name__ if test.owner else "", test.name) in account.calls.raised:
        return False
    if test.is_test_case or hasattr(test.function, "pytestmark"):
        return False
    return test.name in used_names or (test.owner is not None and test.owner.__name__ in used_names)


def _ran_in_children(session: Session, cases: list[DefinedTest]) -> bool:
    """Whether the file has run copies of itself under absltest, as JAX's multiprocess tests do.

    Only their XML counts as proof, and it must name this shard's whole share of the cases. minibuild judges that XML.
    """
    if not cases or not session.xml_file or not os.path.isfile(session.xml_file):
        return False
    import re

    with open(session.xml_file, encoding="utf-8", errors="replace") as file:
        # Parameters follow a name, after an escaped space.
        found = re.findall(r'<testcase name="([^"&]*)[^>]* classname="([^"]*)"', file.read())
    names = {f"{case.owner.__module__}.{case.owner.__qualname__}.{case.name}" for case in cases if case.owner}
    if session.filter_text:
        names = set(filter(Filter(session.filter_text).matches, names))
    if len(names & {f"{owner}.{name}" for name, owner in found}) < max(len(names) // session.total_shards, 1):
        return False
    for case in cases:
        session.account.collect_method(case.owner or object, case.name)
    return True


def _start_pytest(
    session: Session, module: ModuleType | None, args: list[str], only: Collection[str] | None = None
) -> NoReturn:
    from . import pytest_start

    sys.exit(pytest_start.run(session, module, args, only))
