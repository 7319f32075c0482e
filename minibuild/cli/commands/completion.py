"""`minibuild completion`. The script that it prints calls it again, with the line so far after the shell's name."""

from __future__ import annotations

import signal
from contextlib import suppress
from typing import NoReturn

from minibuild.cli.completion.candidates import candidates
from minibuild.cli.completion.shells import SHELLS, Shell, TypedLine
from minibuild.cli.options.parser import Arguments
from minibuild.errors import ExitCode, UsageError, did_you_mean
from minibuild.report.console import Console

_PATIENCE_SECONDS = 5


class _TookTooLong(BaseException):
    """Not an Exception, so that nothing on the way up takes it for its own."""


def main(arguments: Arguments, console: Console) -> int:
    name, *request = arguments.words or [""]
    if name not in SHELLS:
        hint = did_you_mean(name, SHELLS) or 'for example, in ~/.bashrc: eval "$(minibuild completion bash)"'
        raise UsageError(f"'completion' takes one of {', '.join(SHELLS)}", hint=hint)
    console.result(_answer(SHELLS[name], *request[:2]) if request else SHELLS[name].script, end="")
    return ExitCode.SUCCESS


def _answer(shell: Shell, text: str, replaced: str | None = None) -> str:
    """A prompt is no place for an error or a wait: the command itself reports the problem when it is run."""
    rows = []
    earlier = signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(_PATIENCE_SECONDS)
    with suppress(Exception, _TookTooLong):
        line = TypedLine.read(text, replaced)
        for candidate in candidates(line.before, line.word):
            if candidate.text.startswith(line.word) and candidate.text.isprintable():
                rows.append(f"{shell.row(candidate, line)}\n")
    signal.alarm(0)
    signal.signal(signal.SIGALRM, earlier)
    return "".join(sorted(set(rows)))


def _give_up(number: int, frame: object) -> NoReturn:
    raise _TookTooLong
