"""Gives a program in a sandbox a terminal of its own, and relays between that and ours.

Ours is raw meanwhile, so that Ctrl-C and job control act on the program, as they do over ssh.
"""

from __future__ import annotations

import fcntl
import os
import signal
import sys
import termios
import tty
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

import trio

from minibuild.cache import files

_INPUT, _OUTPUT = 0, 1
_CHUNK = 1 << 16
_END_OF_INPUT = b"\x04"
_REPEAT_END_SECONDS = 0.2


@asynccontextmanager
async def relayed(log: str) -> AsyncIterator[int]:
    """Yields the descriptor of the program's terminal. What appears there is added to the log too."""
    with ExitStack() as cleanup:
        ours, theirs = os.openpty()
        cleanup.callback(os.close, ours)
        cleanup.callback(os.close, theirs)
        os.set_blocking(ours, False)
        if sys.stdin and os.isatty(_INPUT):
            modes = termios.tcgetattr(_INPUT)
            termios.tcsetattr(theirs, termios.TCSANOW, modes)
            cleanup.callback(termios.tcsetattr, _INPUT, termios.TCSADRAIN, modes)
            tty.setraw(_INPUT, termios.TCSADRAIN)
        elif not os.isatty(_OUTPUT):  # A pipe or a file has no use for carriage returns.
            modes = termios.tcgetattr(theirs)
            modes[tty.OFLAG] &= ~termios.ONLCR
            termios.tcsetattr(theirs, termios.TCSANOW, modes)
        file = cleanup.enter_context(open(log, "ab", buffering=0))

        def show() -> None:
            with suppress(BlockingIOError):
                while data := os.read(ours, _CHUNK):
                    files.write_all(_OUTPUT, data)
                    file.write(data.replace(b"\r\n", b"\n"))

        async def keep_showing() -> None:
            while True:
                await trio.lowlevel.wait_readable(ours)
                show()

        _copy_size(ours)
        async with trio.open_nursery() as nursery:
            nursery.start_soon(keep_showing)
            nursery.start_soon(_pass_keys, ours)
            nursery.start_soon(_follow_size, ours)
            yield theirs
            nursery.cancel_scope.cancel()
        show()


async def _pass_keys(terminal: int) -> None:
    while True:
        data = await _read_keys()
        if not data:
            # A terminal gives each end of input to one read only, and a debugger may be entered again.
            await trio.sleep(_REPEAT_END_SECONDS)
            data = _END_OF_INPUT
        while data:
            await trio.lowlevel.wait_writable(terminal)
            with suppress(BlockingIOError):
                data = data[os.write(terminal, data) :]


async def _read_keys() -> bytes:
    """Input that cannot be read, as under nohup, has ended."""
    if sys.stdin is None:  # It was closed from the start, so its number is now that of some file of ours.
        return b""
    with suppress(PermissionError):  # A regular file cannot be waited for, and need not be.
        await trio.lowlevel.wait_readable(_INPUT)
    try:
        return os.read(_INPUT, _CHUNK)
    except OSError:
        return b""


async def _follow_size(terminal: int) -> None:
    with trio.open_signal_receiver(signal.SIGWINCH) as signals:
        async for _ in signals:
            _copy_size(terminal)


def _copy_size(terminal: int) -> None:
    with suppress(OSError):
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, fcntl.ioctl(_OUTPUT, termios.TIOCGWINSZ, bytes(8)))
