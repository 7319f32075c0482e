"""`minibuild clean`."""

from __future__ import annotations

import os

from minibuild.cache import files
from minibuild.cli.options.parser import Arguments
from minibuild.cli.session import Session
from minibuild.errors import ExitCode, UsageError
from minibuild.execution.outputs import remove_links
from minibuild.report.console import Console


def main(arguments: Arguments, console: Console) -> int:
    if arguments.words:
        raise UsageError(f"'clean' takes no targets, but was given {arguments.words[0]}")
    session = Session(arguments, console, os.environ)
    remove_links(session.root)
    if arguments.options.expunge:
        files.remove(session.cache.root)
        session.inform("Removed the whole cache.")
    else:
        files.remove(session.cache.output_base)
        session.inform("Removed this workspace's outputs and logs. Cached results stay: --expunge removes those too.")
    return ExitCode.SUCCESS
