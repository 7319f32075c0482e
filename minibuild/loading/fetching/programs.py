"""Runs the machine's programs: without a terminal, within a time limit, and leaving no process."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from minibuild.loading.fetching.urls import without_secrets
from minibuild.loading.unsupported import Unsupported

_TIME_LIMIT_SECONDS = 1800
_LINES_SHOWN = 12
_GIT_PLACES = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
)
"""Set when minibuild runs in a git hook. They would aim our commands at the user's own checkout."""


class ToolResult(NamedTuple):
    succeeded: bool
    output: str

    @property
    def complaint(self) -> str:
        return without_secrets("\n".join([line for line in self.output.splitlines() if line][-_LINES_SHOWN:]))


def has(program: str, environ: Mapping[str, str]) -> bool:
    return shutil.which(program, path=environ.get("PATH")) is not None


def run(command: Sequence[str], folder: str, environ: Mapping[str, str], stdin: bytes = b"") -> ToolResult:
    if not has(command[0], environ):
        hint = "install it, or supply the repository in minibuild.toml"
        raise Unsupported(f"a repository needs the program '{command[0]}', which is not on PATH", hint=hint)
    env = without_git_places(environ)
    env["GIT_CEILING_DIRECTORIES"] = os.path.dirname(folder)  # The cache may itself lie in a checkout.
    with TemporaryFile() as output:
        status = wait_for(command, folder, env, stdin, output, output, _TIME_LIMIT_SECONDS)
        if status is None:
            return ToolResult(False, f"{command[0]} did not finish in {_TIME_LIMIT_SECONDS // 60} minutes")
        output.seek(0)
        return ToolResult(status == 0, output.read().decode(errors="replace"))


def without_git_places(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if name not in _GIT_PLACES}


def wait_for(
    command: Sequence[str],
    folder: str,
    env: Mapping[str, str],
    stdin: bytes,
    stdout: IO[bytes],
    stderr: IO[bytes],
    seconds: float,
) -> int | None:
    """Returns None if time ran out. It writes to files, since a pipe stays open while any daemon of its lives."""
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, start_new_session=True
    ) as process:
        try:
            process.communicate(stdin, seconds)
        except subprocess.TimeoutExpired:
            return None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    return process.returncode
