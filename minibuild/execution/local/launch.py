"""What to launch, where it runs, and how it ended: plain values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Mount(NamedTuple):
    """A file or folder of the host that the process may see. Only namespaces can show it at another path."""

    source: str
    target: str
    writable: bool = False


class Places(NamedTuple):
    """The folders of one run, as the process sees them."""

    root: str
    """Where the tree appears."""
    tmp: str
    """Empty, and short enough to hold unix sockets."""
    home: str
    out: str
    """For XML, reports and undeclared outputs."""
    host_out: str
    """`out`, as minibuild sees it."""


class Preload(NamedTuple):
    """What a server imports before it forks."""

    units: tuple[str, ...]
    """Each is a module's name, or pytest, or its plugins."""
    venv: str = ""
    """The real folder of the environment that has them."""


class CannotPreload(Exception):
    def __init__(self, units: Sequence[str], reason: str) -> None:
        self.units = units
        """Those that are to blame."""
        self.reason = reason


class Limits(NamedTuple):
    """What keeps one run from spoiling the machine for the others. Each has a flag of the same name."""

    max_log_size: int | None = 32 * 2**20
    """Of a longer log, the beginning and the end are kept."""
    max_processes: int = 10_000
    """Threads count too."""
    max_files_in_memory: int | None = None
    """None stands for a quarter of the machine's memory."""


class Launch(NamedTuple):
    argv: Sequence[str]
    """The first is absolute, relative to `cwd`, or found on the PATH of `env`."""
    env: Mapping[str, str]
    cwd: str
    """Relative to the tree."""
    log: str
    """The host file for standard output and error. It is emptied first."""
    timeout: float | None = None
    network: bool = False
    memory_limit: int | None = None
    """In resident bytes, summed over the process and its descendants."""
    limits: Limits = Limits()
    mounts: Sequence[Mount] = ()
    hidden: Sequence[str] = ()
    """Host folders that stay out of sight even inside a system folder or a mount, except for mounts inside them."""
    locks: Sequence[int] = ()
    """Descriptors that stay open until the last process has ended, even if minibuild dies. No process sees them."""
    outputs: Sequence[str] = ()
    """Paths in the tree. Their folders exist at the start, and those made lie in `<host_out>/outputs` at the end."""
    venv: str | None = None
    """If set, runs `<venv>/start.py` with `argv[1:]`, by forking a warm interpreter where that is the same."""
    preload: Preload | None = None
    observe: bool = False
    terminal: int | None = None
    """A descriptor that becomes its controlling terminal and all three streams, in place of the log."""

    @property
    def descriptors(self) -> Sequence[int]:
        return self.locks if self.terminal is None else (*self.locks, self.terminal)


class Exit(NamedTuple):
    status: int
    """Negative for a signal."""
    timed_out: bool
    overrun: str | None
    """Which limit it passed, in words for the user. It has then failed, whatever its status."""
    seconds: float
    reads: bytes | None = None
    """The paths of its tree that it looked up, with NULs between them. Only a success is observed."""
    unobserved: str | None = None
    """Why there are none, although they were asked for."""
