"""Options for the commands that must work while a .bazelrc or minibuild.toml is broken."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from minibuild.cli.options.parser import Arguments, parse
from minibuild.cli.options.startup import Startup
from minibuild.errors import UsageError


def parse_what_works(name: str, argv: Sequence[str], startup: Startup, environ: Mapping[str, str]) -> Arguments:
    """Goes without the .bazelrc files if it must, and then without minibuild.toml too.

    The result's `again` leaves nothing out, so it raises what was wrong.
    """
    whole = partial(parse, name, argv, startup, environ)
    try:
        return whole()
    except UsageError:
        without_rc = partial(parse, name, argv, Startup(ignore_all_rc_files=True), environ)
        for attempt in (without_rc, partial(without_rc, lambda path: os.devnull)):
            with suppress(UsageError):
                return attempt()._replace(again=whole)
        raise
