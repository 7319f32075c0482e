"""The program's entry, and the one place where an error becomes a message and an exit code."""

from __future__ import annotations

import atexit
import errno
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn, TextIO

from minibuild.cache import disk_space
from minibuild.cache.layout import default_folder
from minibuild.cli.commands import find_command
from minibuild.cli.options.parser import parse, parse_what_works
from minibuild.cli.options.spellings import HelpWanted
from minibuild.cli.options.startup import split_startup
from minibuild.errors import ExitCode, MachineError, MinibuildError
from minibuild.report.console import Console

# Nearly all that a command allocates lives to its end, so frequent collections only cost time.
_ALLOCATIONS_BETWEEN_COLLECTIONS = 200_000


def run_and_exit() -> NoReturn:
    """Skips the interpreter's teardown, in which freeing a large graph takes longer than a cached command does."""
    if sys.getfilesystemencoding() != "utf-8" and not sys.flags.utf8_mode:
        # BUILD files name their files in UTF-8 whatever the locale is, and Python settles this only as it starts.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    code = main()
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    sys.stdout, sys.stderr = sys.stdout or _nowhere(1), sys.stderr or _nowhere(2)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    console = Console(sys.stdout, sys.stderr, False if os.environ.get("NO_COLOR") else None)
    code = _handle_errors(list(sys.argv[1:] if argv is None else argv), console)
    if isinstance(console.failure, BrokenPipeError):
        return code or ExitCode.INTERRUPTED
    if console.failure:
        return _report(MachineError(f"cannot write the output: {console.failure.strerror}"), console)
    return code


def _nowhere(descriptor: int) -> TextIO:
    """Stands in for a stream that was closed from the start, whose number some file of ours would otherwise get."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    return open(descriptor, "w", closefd=False)


def _handle_errors(argv: list[str], console: Console) -> int:
    try:
        return _dispatch(argv, console)
    except MinibuildError as error:
        return _report(error, console)
    except KeyboardInterrupt:
        console.error("Interrupted.")
        return ExitCode.INTERRUPTED
    except OSError as error:
        problem = MachineError(": ".join(map(str, filter(None, (error.filename, error.strerror)))) or str(error))
        problem.__cause__ = error
        return _report(problem, console)
    except Exception as error:
        if os.environ.get("MINIBUILD_TRACEBACK"):
            raise
        hint = "this is a bug in minibuild: run again with MINIBUILD_TRACEBACK=1, and report what it prints"
        _report(MinibuildError(f"internal error: {error!r}", hint=hint), console)
        return ExitCode.INTERNAL_ERROR


def _dispatch(argv: list[str], console: Console) -> int:
    startup, argv = split_startup(argv)
    name, *rest = argv or ["help"]
    if name in ("-h", "--help", "--version"):
        name = "version" if name == "--version" else "help"
    read = parse_what_works if find_command(name).survives_settings else parse
    try:
        arguments = read(name, rest, startup, os.environ)
    except HelpWanted:
        return _dispatch(["help", name], console)
    if arguments.options.color is not None:
        console.colour = arguments.options.color
    for note in arguments.notes:
        console.message(f"{console.paint('INFO:', 'green')} {note}")
    for warning in arguments.warnings:
        console.message(f"{console.paint('WARNING:', 'magenta')} {warning}")
    code: int = importlib.import_module(f"minibuild.cli.commands.{name}").main(arguments, console)
    return code


def _report(error: MinibuildError, console: Console) -> int:
    error.hint = disk_space.advice(error, default_folder(os.environ)) or error.hint
    console.error(error)
    if os.strerror(errno.EMFILE) in str(error):  # Many places word this error, and the cure is always the same.
        console.message("  raise the limit on open files, as with: ulimit -n 1024")
    return error.exit_code
