"""Adds minibuild's plugin to each outermost pytest run, however it is started.

`pytest.main`, `python -m pytest` and the console script all pass through `_prepareconfig`. The public way to add a
plugin, PYTEST_PLUGINS, would reach nested runs and child processes, and would not see a usage error.
"""

from __future__ import annotations

import functools
import os
import sys

from .outcome import reason_to_skip

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .session import Session


def install(session: Session, config_module: Any) -> None:
    original = config_module._prepareconfig

    @functools.wraps(original)
    def prepare(args: Any = None, plugins: Any = None, *more: Any, **options: Any) -> Any:
        from _pytest.assertion import rewrite

        from . import rewriting

        rewriting.install(rewrite)
        if not session.is_outermost():
            return original(args, plugins, *more, **options)
        from . import pytest_names
        from .pytest_output import CapturedOutput
        from .pytest_plugin import Plugin

        if not session.is_in_project:
            pytest_names.install(session.root)
        if session.options.are_given or session.fail_fast:
            words = sys.argv[1:] if args is None else [args] if isinstance(args, os.PathLike) else args
            args = session.options.for_pytest(list(map(str, words)), session.fail_fast)
        session.begin("pytest")
        plugin = Plugin(session)
        try:
            config = original(args, [plugin, CapturedOutput(session.last_words), *(plugins or ())], *more, **options)
        except BaseException as error:
            session.note_missing_modules(error)
            session.end(None if reason_to_skip(error) else f"pytest could not start: {type(error).__name__}")
            raise
        config.add_cleanup(plugin.end)
        return config

    config_module._prepareconfig = prepare
