"""Makes unittest and pytest obey Bazel's test contract, with no change to the test.

The frameworks are hooked when the test imports them (`unittest_hooks`, `pytest_hooks`). Each outermost run asks the
`Session` which cases to keep (`selection`) and tells it what became of them, which goes to a report for minibuild
(`journal`) and to `XML_OUTPUT_FILE` (`junit`). If the main file starts no framework, `autostart` does.

Every test pays for what this package imports, so it avoids `typing` and `dataclasses`, and imports late.
"""

from __future__ import annotations

import os
import sys

from . import autostart
from .session import Session
from .watch import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType


def preload() -> None:
    """Imports what a unittest file needs, so that a fork server does it once for all its children."""
    from . import unittest_hooks  # noqa: F401


def run(main: str | None, run_main: Callable[[], None]) -> None:
    """Runs a py_test. `main` is its main file, or None for a module; `run_main` executes either as `__main__`."""
    session = Session(main, os.environ.pop("MINIBUILD_TEST_REPORT", None))

    def hook_unittest(_: ModuleType) -> None:
        from . import unittest_hooks

        unittest_hooks.install(session)

    def hook_pytest(config: ModuleType) -> None:
        from . import pytest_hooks

        pytest_hooks.install(session, config)

    after_import("unittest.main", hook_unittest)
    after_import("_pytest.config", hook_pytest)
    try:
        _run_tests(session, main, run_main)
    except BaseException as error:
        session.finish(None if _is_success(error) else error)
        raise
    session.finish(None)


def _run_tests(session: Session, main: str | None, run_main: Callable[[], None]) -> None:
    if main is not None:
        autostart.before_main(session, main)
    try:
        run_main()
    except SystemExit as error:
        # `sys.exit(main())` says no more about the file's tests than reaching its last line does.
        if session.started or not _is_success(error):
            raise
    if not session.started and session.owns_process():
        autostart.after_main(session, sys.modules["__main__"])


def _is_success(error: BaseException) -> bool:
    return isinstance(error, SystemExit) and error.code in (None, 0)
