"""Does for unittest and for scripts what --pdb does for pytest."""

from __future__ import annotations

import pdb
import sys
import traceback
from types import TracebackType


def debug(error: BaseException) -> bool:
    """Opens the debugger in the innermost frame that is not unittest's. Returns whether the user quit."""
    entries, entry = [], error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    trimmed = None
    for entry in reversed([each for each in entries if "__unittest" not in each.tb_frame.f_globals] or entries):
        trimmed = TracebackType(trimmed, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    if trimmed is None:
        return False
    streams = sys.stdin, sys.stdout
    sys.stdin, sys.stdout = sys.__stdin__, sys.__stdout__  # A runner may be capturing them.
    try:
        print()
        traceback.print_exception(type(error), error, trimmed, file=sys.stdout)
        debugger = pdb.Pdb()
        debugger.reset()
        debugger.interaction(None, trimmed)
        return debugger.quitting
    finally:
        sys.stdin, sys.stdout = streams
