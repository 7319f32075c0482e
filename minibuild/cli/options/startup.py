"""The options before the command. They choose the .bazelrc files, and the rest are for a server that we do not have."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from minibuild.cli.options import bazel_flags, values
from minibuild.cli.options.bazel_flags import Takes
from minibuild.cli.options.flags import FLAGS
from minibuild.errors import UsageError, did_you_mean


class Startup(NamedTuple):
    bazelrc: tuple[str, ...] = ()
    system_rc: bool = True
    workspace_rc: bool = True
    home_rc: bool = True
    ignore_all_rc_files: bool = False


def split_startup(argv: Sequence[str]) -> tuple[Startup, list[str]]:
    """Returns the options, and the words from the command on. --profile may stand on either side of that."""
    rest, files, switches, profile = list(argv), [], {}, []
    while rest and rest[0].startswith("-") and rest[0] not in ("-h", "--help", "--version"):
        spelling, equals, text = rest.pop(0).partition("=")
        name, known = spelling.removeprefix("--"), bazel_flags.startup_options()
        if name == "profile" and (equals or rest):
            profile = [f"--profile={text if equals else rest.pop(0)}"]
            continue
        if name.startswith("no") and known.get(name[2:]) is Takes.NOTHING and not equals:
            name, text = name[2:], "false"
        elif name not in known:
            raise _unknown(spelling)
        elif not equals:
            if known[name] is not Takes.NOTHING and not rest:
                raise UsageError(f"{spelling} needs a value")
            text = "true" if known[name] is Takes.NOTHING else rest.pop(0)
        if name == "bazelrc":
            files.append(text)
        elif name in Startup._fields:
            try:
                switches[name] = values.boolean(text)
            except ValueError as expected:
                raise UsageError(f"--{name} takes {expected}, not '{text}'") from None
    return Startup(tuple(files), **switches), [*rest[:1], *profile, *rest[1:]] if rest else []


def _unknown(spelling: str) -> UsageError:
    name = spelling.removeprefix("--")
    if {name, name.removeprefix("no")} & {*FLAGS, *bazel_flags.command_flags()}:
        return UsageError(f"{spelling} is not a startup option", hint="put it after the command")
    known = (f"--{prefix}{option}" for option in bazel_flags.startup_options() for prefix in ("", "no"))
    return UsageError(f"there is no startup option {spelling}", hint=did_you_mean(spelling, known))
