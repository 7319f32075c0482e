"""Checks out one revision of a git remote, with as little of its history as the server allows."""

from __future__ import annotations

import os

from minibuild.cache import files
from minibuild.errors import BuildError
from minibuild.loading.calls import Host, Unreachable
from minibuild.loading.fetching import programs
from minibuild.loading.fetching.recipes import GitSource
from minibuild.loading.fetching.urls import is_local, shown_url

_SETTINGS = (
    # The files must be the same whatever the user's own settings are.
    "core.autocrlf=false",
    "core.eol=lf",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
)


def check_out(checkout: GitSource, name: str, folder: str, host: Host) -> None:
    shown, revision = shown_url(checkout.remote), checkout.revision
    if not host.downloads and not is_local(checkout.remote):
        raise Unreachable(f"@{name} is not in the cache, and --repository_disable_download forbids cloning {shown}")
    is_path = checkout.remote.startswith(("/", ".")) or ":" not in checkout.remote
    environ = {**host.environ, "GIT_TERMINAL_PROMPT": "0"}
    if not host.downloads:
        environ["GIT_ALLOW_PROTOCOL"] = "file"
    # A remote elsewhere has no business naming this machine's repositories as its submodules.
    settings = [*_SETTINGS, "protocol.file.allow=always"] if is_path or is_local(checkout.remote) else _SETTINGS

    def attempt(*arguments: str) -> programs.ToolResult:
        return programs.run(["git", *(word for s in settings for word in ("-c", s)), *arguments], folder, environ)

    def git(*arguments: str) -> str:
        outcome = attempt(*arguments)
        if not outcome.succeeded:
            raise Unreachable(f"cannot get {revision} of {shown} for @{name}", hint=outcome.complaint)
        return outcome.output.strip()

    host.inform(f"Cloning {shown} for @{name}")
    git("init", "--quiet", "--template=")
    git("remote", "add", "origin", os.path.join(host.workspace, checkout.remote) if is_path else checkout.remote)
    is_ref = revision.startswith("refs/")
    if attempt("fetch", "--quiet", "--depth=1", "origin", revision).succeeded:
        wanted = "FETCH_HEAD"
    elif is_ref:  # A server of plain files cannot leave out history.
        git("fetch", "--quiet", "origin", revision)
        wanted = "FETCH_HEAD"
    else:  # No server takes an abbreviated commit, and some take none at all.
        git("fetch", "--quiet", "--tags", "origin")
        wanted = revision
    git("checkout", "--quiet", "--detach", git("rev-parse", "--verify", f"{wanted}^{{commit}}").splitlines()[-1])
    if checkout.submodules:
        git("submodule", "--quiet", "update", "--init", "--checkout", *["--recursive"] * checkout.nested_submodules)
    commit = git("rev-parse", "HEAD").splitlines()[-1]
    if not commit.startswith(revision.lower()):
        host.inform(f'@{name} is not pinned, and stays as it is now. To pin it, set commit = "{commit}"')
    _remove_history(folder)


def subfolder(folder: str, prefix: str) -> str:
    """Returns the folder that strip_prefix names, which a link of the checkout must not lead out of it."""
    found, root = os.path.realpath(os.path.join(folder, prefix)), os.path.realpath(folder)
    if not os.path.isdir(found) or not f"{found}/".startswith(f"{root}/"):
        hint = f"at its top it has: {', '.join(sorted(os.listdir(folder))[:8])}"
        raise BuildError(f"the checkout has no folder '{prefix}' to strip", hint=hint)
    return found


def _remove_history(root: str) -> None:
    """It is large, differs from clone to clone, and holds the remote's URL with any password."""
    for folder, subfolders, _ in os.walk(root):
        files.remove(f"{folder}/.git")
        subfolders[:] = [name for name in subfolders if name != ".git"]
