"""The one description of a process to run. It is what a runner is given, and what the cache key is made of."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minibuild.actions.artifacts import HostTools, Inputs
from minibuild.cache.digest import Blob, Digest
from minibuild.execution.local.launch import Exit, Preload
from minibuild.execution.requirements import ExecutionRequirements

# Folders that only the runner can name. No real argument or variable holds a NUL, so these are safe to replace.
ROOT = "\0root\0"
TMP = "\0tmp\0"
HOME = "\0home\0"
OUT = "\0out\0"
PYTHON_BIN = "\0python\0"

AS_LINK = "\0link"
"""Ends an output that is a link. The launcher, which knows the same mark, brings back its target as a file."""

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"


def fill_in(text: str, folders: Mapping[str, str]) -> str:
    if "\0" in text:
        for placeholder, folder in folders.items():
            text = text.replace(placeholder, folder)
    return text


@dataclass(frozen=True)
class Command:
    inputs: Inputs
    argv: tuple[str, ...]
    env: Mapping[str, str]
    requirements: ExecutionRequirements
    cwd: str = "."
    outputs: tuple[str, ...] = ()
    """Paths in the tree to bring back. Whatever it writes under OUT comes back too."""
    folders: tuple[str, ...] = ()
    """To make under OUT before it starts."""
    timeout: int | None = None
    venv: str | None = None
    """If set, argv starts the Python program of this virtual environment, and a warm interpreter may stand in."""
    preload: Preload | None = None
    """What that interpreter may have imported. Until `Preloads` has chosen, it is what the user named."""
    on_terminal: bool = False
    observe: bool = False
    """Whether to find out which of its inputs it reads. It cannot tell."""
    host_tools: HostTools | None = None


class Outcome(NamedTuple):
    exit: Exit
    log: Blob
    files: Mapping[str, Blob]
    """What it left under OUT. Its outputs are under `outputs/`."""
    inputs_unchanged: bool
    """False if an input changed between hashing and copying, so that the process did not see what the key says."""
    cached: bool = False
    """Whether a remote executor had run it before."""
    remote: bool = False


@dataclass(frozen=True, eq=False)
class Job:
    """A command that waits for its turn."""

    title: str
    command: Command
    is_test: bool
    expected_seconds: float
    finish: Callable[[Outcome], None]
    succeeded: Callable[[Outcome], bool] = lambda outcome: False
    """A remote executor's earlier outcome is taken only if this accepts it."""
    fresh: bool = False
    """Whether a remote executor must run it even if it has a result."""
    give_up: Callable[[], None] = lambda: None
    """Called instead of `finish` if its inputs cannot be had."""
    goes_first: bool = False


class Lookup(NamedTuple):
    """Keys to ask a remote cache about. It takes none of the machine's resources, and so does not wait."""

    keys: Sequence[Digest]
    finish: Callable[[], None]
