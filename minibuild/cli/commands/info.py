"""`minibuild info`."""

from __future__ import annotations

import os
from collections.abc import Callable

from minibuild import __version__
from minibuild.cli.options.parser import Arguments
from minibuild.cli.session import Session
from minibuild.errors import ExitCode, UsageError, did_you_mean
from minibuild.report.console import Console

FACTS: dict[str, Callable[[Session], str]] = {
    "cache": lambda session: session.cache.folder,
    "minibuild-bin": lambda session: session.cache.bin,
    "minibuild-testlogs": lambda session: session.cache.testlogs,
    "output_base": lambda session: session.cache.output_base,
    "python": lambda session: session.interpreter.executable,
    "python_origin": lambda session: session.interpreter.origin,
    "python_version": lambda session: ".".join(map(str, session.interpreter.version)),
    "release": lambda session: f"release {__version__}",
    "sandbox": lambda session: session.machine.level.value,
    "workspace": lambda session: session.root,
}


def main(arguments: Arguments, console: Console) -> int:
    session = Session(arguments, console, os.environ)
    for key in arguments.words or FACTS:
        fact = FACTS.get(key.replace("bazel-", "minibuild-"))
        if fact is None:
            raise UsageError(f"'info' has no key '{key}'", hint=did_you_mean(key, FACTS) or ", ".join(FACTS))
        console.result(fact(session) if len(arguments.words) == 1 else f"{key}: {fact(session)}")
    return ExitCode.SUCCESS
