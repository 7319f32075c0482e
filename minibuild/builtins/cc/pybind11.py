"""The repositories of pybind11_bazel: @pybind11, whose headers are its wheel's, and @local_config_python."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress

from minibuild.actions.installations import Requirement
from minibuild.builtins.pip.hubs import hubs_of
from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Call
from minibuild.loading.loader import Loader
from minibuild.loading.workspace import Workspace

_RULE_SET = "pybind11_bazel"
_OLDEST_WHEEL = (2, 6)
"""Before it, the headers were no part of the package."""
_EDITS = ("patches", "patch_cmds", "remote_patches")
_FILE = 'load("@pybind11_bazel//private:repositories.bzl", "{0}")\n\n{0}()\n'


def generate(loader: Loader, name: str) -> Mapping[str, str] | None:
    """Returns the files of such a repository, or None if this is not the name of one."""
    workspace = loader.workspace
    # A macro that has not been read yet may declare its own.
    if name == "pybind11" and (_version_asked(workspace) or not workspace.may_declare_more):
        return {"BUILD": _FILE.format("pybind11_of_wheel")}
    if name in ("local_config_python", *(call.attrs["name"] for call in workspace.calls("python_configure"))):
        return {"BUILD": _FILE.format("configured_python")}
    return None


def wheel_replaces(call: Call) -> bool:
    """Whether a WORKSPACE file declares @pybind11 as a plain release, so that nothing needs to be downloaded."""
    return _release_in(call) is not None


def wheel(loader: Loader) -> Requirement:
    """Its version is that of the archive or of the rule set. If neither has one, it is a lock's, or the newest."""
    hubs, asked = hubs_of(loader), _version_asked(loader.workspace)
    if asked is None and (locked := hubs.pinning("pybind11")):
        return locked
    pin, location = (f"pybind11=={asked[0]}", asked[1]) if asked else ("pybind11", Location("@pybind11"))
    return Requirement(hubs.own_hub("minibuild_pybind11", pin, location=location), "pybind11")


def _version_asked(workspace: Workspace) -> tuple[str, Location] | None:
    for call in workspace.calls("http_archive", "git_repository", "new_git_repository"):
        if release := _release_in(call):
            return release, call.location
    # The rule set is numbered like the release that it goes with, as in 2.11.1.bzl.3.
    dependency = workspace.bundled_version(_RULE_SET)
    if dependency and (match := re.match(r"\d+\.\d+\.\d+", dependency.version)):
        return match[0], dependency.location
    return None


def _release_in(call: Call) -> str | None:
    attrs = call.attrs
    if attrs.get("name") != "pybind11" or call.rule or any(map(attrs.get, _EDITS)):
        return None
    match = re.fullmatch(r"(?:pybind11-|v)((\d+)\.(\d+)\.\d+)", str(attrs.get("tag") or attrs.get("strip_prefix")))
    if match and (int(match[2]), int(match[3])) >= _OLDEST_WHEEL and attrs.get("build_file"):
        with suppress(BuildError):  # Making the repository reports it.
            return match[1] if call.label(attrs["build_file"]).repo_name == _RULE_SET else None
    return None
