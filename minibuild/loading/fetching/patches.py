"""Applies patches with the machine's own tools, which refuse to reach outside the folder that they work in."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from minibuild.errors import BuildError
from minibuild.loading.fetching import programs
from minibuild.loading.fetching.recipes import Patch
from minibuild.loading.fetching.urls import without_secrets


def apply_patch(
    patch: Patch, folder: str, arguments: Sequence[str], environ: Mapping[str, str], tool: str = ""
) -> None:
    if not patch.content.strip():
        return
    if tool and tool != "patch":
        command = [tool]
    elif programs.has("patch", environ) or not programs.has("git", environ):
        # Left to itself, it would take a patch that is in already for one to reverse, and leave .orig files to globs.
        command = ["patch", "--force", "--no-backup-if-mismatch"]
    else:
        command = ["git", "apply"]
    content = patch.content if patch.content.endswith(b"\n") else patch.content + b"\n"
    outcome = programs.run([*command, *arguments], folder, environ, content)
    if not outcome.succeeded:
        hint = outcome.complaint
        if "-p0" in arguments and b"+++ b/" in content:
            hint += "\nits paths start with a/ and b/, so set patch_strip = 1"
        raise BuildError(f"the patch {patch.name} does not apply", hint=hint)


def run_patch_command(command: str, folder: str, environ: Mapping[str, str]) -> None:
    outcome = programs.run(["bash", "-c", command], folder, environ)
    if not outcome.succeeded:
        raise BuildError(f"a command of patch_cmds failed: {without_secrets(command)}", hint=outcome.complaint)
