"""Prepares a test to explain its own timeout. The other end is `launcher.timeouts`, which sends SIGURG before SIGTERM.

A test that is stuck in C never runs Python again. So what matters most needs none: output is written line by line, and
faulthandler prints the stacks from the signal handler itself.
"""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
import faulthandler
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class LastWords:
    def __init__(self) -> None:
        self.sources: list[Callable[[], str]] = []
        """Each returns output that is only in memory."""

    def prepare(self, note_timeout: Callable[[], None]) -> None:
        streams, pid, getpid, write = (sys.stdout, sys.stderr), os.getpid(), os.getpid, os.write
        for stream in streams:
            if hasattr(stream, "reconfigure"):
                stream.reconfigure(line_buffering=True)
        log = os.dup(2)  # pytest points descriptor 2 elsewhere.

        def speak(*_: object) -> None:
            if getpid() != pid:
                return
            note_timeout()
            for source in (*(stream.flush for stream in streams), *self.sources):
                try:  # noqa: SIM105
                    write(log, (source() or "").encode("utf-8", "backslashreplace"))
                except Exception:
                    pass  # The signal can come at any moment, and the test must not see an error of ours.

        _signal.signal(_signal.SIGURG, speak)
        faulthandler.register(_signal.SIGURG, log, all_threads=True, chain=True)
        # The stacks of several processes would be mixed, letter by letter.
        os.register_at_fork(after_in_child=lambda: faulthandler.unregister(_signal.SIGURG))
