"""The processes that fill the bytecode cache. Nothing here waits for one, so one can start before trio is imported."""

from __future__ import annotations

import os
import subprocess
from contextlib import suppress

from minibuild.execution.host.pythons import Python

_SERVE = "from _minibuild.compiler import serve; serve()"

Compiler = subprocess.Popen[bytes]
Sites = tuple[str, ...]
"""The folders of packages whose pytest a compiler rewrites asserts with. A plain compiler has none."""


class Compilers:
    """A pool of compiler processes for each interpreter, which grows on demand. Leaving the block kills them all."""

    def __init__(self) -> None:
        self._idle: dict[tuple[Python, Sites], list[Compiler]] = {}

    def __enter__(self) -> Compilers:
        return self

    def __exit__(self, *error: object) -> None:
        for processes in self._idle.values():
            for process in processes:
                end(process)

    def start_early(self, python: Python) -> None:
        with suppress(OSError):
            self.give_back(python, (), self.take(python, ()))

    def take(self, python: Python, sites: Sites) -> Compiler:
        idle = self._idle.get((python, sites))
        return idle.pop() if idle else _start(python.runtime.python, sites)

    def give_back(self, python: Python, sites: Sites, process: Compiler) -> None:
        self._idle.setdefault((python, sites), []).append(process)


def end(process: Compiler) -> None:
    with process:
        process.kill()


def _start(executable: str, sites: Sites) -> Compiler:
    process = subprocess.Popen(
        [executable, "-B", "-c", _SERVE, *sites],
        bufsize=0,
        env={"LC_CTYPE": "C.UTF-8", "PYTHONHASHSEED": "0"},
        # The working folder leads sys.path, and this one holds no modules.
        cwd=os.path.dirname(executable),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    assert process.stdin
    os.set_blocking(process.stdin.fileno(), False)
    return process
