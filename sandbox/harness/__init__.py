"""Makes unittest and pytest obey Bazel's test contract, with no change to the test.

1. `autostart` hands a main file that has no entry point to pytest, if pytest applies. Any other runs as a script.
2. The frameworks are hooked when the test imports them (`unittest_hooks`, `pytest_hooks`). Each outermost run asks the
   `Session` which cases to keep (`selection`) and tells it what became of them. That goes to a report for minibuild
   (`journal`) and to `XML_OUTPUT_FILE` (`junit`).
3. `account` compares the tests that are defined with those that ran, and `autostart` runs or names the rest.

Every test pays for what this package imports, so it avoids `typing` and `dataclasses`, and imports late.
"""

from __future__ import annotations

import os
import sys

from . import autostart
from .account import Account
from .outcome import reason_to_skip
from .session import Session
from .watch import after_import

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import ModuleType

    from ..program import Program


def preload() -> None:
    """Imports what a unittest file needs, so that a fork server does it once for all its children."""
    from . import unittest_hooks  # noqa: F401


def run(program: Program, run_main: Callable[[], None]) -> None:
    """Runs a py_test. `run_main` executes its main file or module as `__main__`."""
    session = Session(Account(program), os.environ.pop("MINIBUILD_TEST_REPORT", None))

    def hook_unittest(_: ModuleType) -> None:
        from . import unittest_hooks

        unittest_hooks.install(session)

    def hook_pytest(config: ModuleType) -> None:
        from . import pytest_hooks

        pytest_hooks.install(session, config)

    session.prepare_for_timeout()
    after_import("unittest.main", hook_unittest)
    after_import("_pytest.config", hook_pytest)
    try:
        if program.pytest:
            autostart.run_in_project(session, program.workspace, program.pytest)
        autostart.run(session, run_main)
    except BaseException as error:
        if (reason := reason_to_skip(error)) is None or not session.owns_process():
            session.finish(None if autostart.is_success(error) else error)
            if session.options.pdb and isinstance(error, Exception) and session.owns_process():
                from . import post_mortem

                post_mortem.debug(error)
            raise
        print(f"minibuild: skipped: {reason}", file=sys.stderr)
        session.skip(reason)
    session.finish(None)
