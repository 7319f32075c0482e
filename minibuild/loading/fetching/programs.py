"""Runs the machine's git, patch, zstd and bash: without a terminal, within a time limit, and leaving no process."""

from __future__ import annotations

import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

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
    env = {name: value for name, value in environ.items() if name not in _GIT_PLACES}
    env["GIT_CEILING_DIRECTORIES"] = os.path.dirname(folder)  # The cache may itself lie in a checkout.
    # A file, since a pipe would stay open for as long as any daemon that the program starts.
    with TemporaryFile() as output:
        with subprocess.Popen(
            command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
        ) as process:
            try:
                process.communicate(stdin, _TIME_LIMIT_SECONDS)
            except subprocess.TimeoutExpired:
                return ToolResult(False, f"{command[0]} did not finish in {_TIME_LIMIT_SECONDS // 60} minutes")
            finally:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
        output.seek(0)
        return ToolResult(process.returncode == 0, output.read().decode(errors="replace"))
