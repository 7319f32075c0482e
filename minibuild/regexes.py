"""The regular expressions that users give, which may be malformed or may backtrack without end."""

from __future__ import annotations

import re
import warnings
from functools import cache
from typing import NoReturn

from minibuild.errors import UsageError

MAX_MATCH_SECONDS: float = 2


@cache
def compile_regex(pattern: str) -> re.Pattern[str]:
    """Raises ValueError with what is wrong."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has doubts about `[[`, which is common in a pattern for a list.
            return re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def search(pattern: str, text: str) -> re.Match[str] | None:
    """For the main thread only. `re` has no limit of its own, but it does attend to signals."""
    import signal

    def give_up(*_: object) -> NoReturn:
        problem = f"the regular expression '{pattern}' takes more than the limit of {MAX_MATCH_SECONDS} s on one text"
        raise UsageError(problem, hint="look for a repetition inside another, such as (a+)+")

    expression = compile_regex(pattern)
    earlier = signal.signal(signal.SIGVTALRM, give_up)
    # This clock counts processor time, so a busy machine refuses nothing more than an idle one.
    signal.setitimer(signal.ITIMER_VIRTUAL, MAX_MATCH_SECONDS)
    try:
        return expression.search(text)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, earlier)
