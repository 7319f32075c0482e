"""The version of Python that a workspace asks for."""

from __future__ import annotations

from collections.abc import Mapping

from minibuild.builtins.pip.attributes import attribute, checked_version
from minibuild.errors import BuildError, Location
from minibuild.loading.calls import Call
from minibuild.loading.opaque import opaque_in
from minibuild.loading.workspace import Workspace

TOOLCHAINS = ("python.toolchain", "python_interpreters.toolchain", "python_register_toolchains")
MINOR_VERSIONS = tuple(f"3.{minor}" for minor in range(7, 17))
ASSUMED_VERSION = "3.11"
"""What conditions go by in a workspace that asks for none, as in rules_python."""


def default_version(workspace: Workspace, environ: Mapping[str, str]) -> str | None:
    """Only the root module has a say."""
    calls = [call for call in workspace.calls("python.defaults", *TOOLCHAINS) if call.repository is workspace.main]
    # A WORKSPACE file's first toolchain wins, and a module's last unless it marks another.
    ranked = [
        *(call for call in calls if call.kind == "python.defaults"),
        *(call for call in calls if call.attrs.get("is_default") is True),
        *(call for call in reversed(calls) if call.kind == "python.toolchain"),
        *calls,
    ]
    return next(filter(None, (version_in(call, workspace, environ) for call in ranked)), None)


def version_in(call: Call, workspace: Workspace, environ: Mapping[str, str]) -> str | None:
    if opaque_in(call.attrs.get("python_version")) is not None:
        return None
    text = environ.get(attribute(call, "python_version_env", ""))
    if not text and (file := call.attrs.get("pyproject_toml")) is not None:
        text = _pinned_in(*workspace.read_text(call.label(file)))
    text = text or attribute(call, "python_version", "")
    if not text and (file := call.attrs.get("python_version_file")) is not None:
        text = workspace.read_text(call.label(file))[0].strip()
    return checked_version(text, call.location) if text else None


def _pinned_in(text: str, shown: str) -> str:
    """Reads `requires-python` from a pyproject.toml."""
    import tomllib

    try:
        project = tomllib.loads(text).get("project")
    except tomllib.TOMLDecodeError as error:
        raise BuildError(f"this is not valid TOML: {error}", Location(shown)) from None
    wanted = str(project.get("requires-python", "")).strip() if isinstance(project, dict) else ""
    if wanted and not wanted.startswith("=="):
        hint = 'write requires-python = "==3.12.4", or give python.defaults a python_version instead'
        raise BuildError(f"python.defaults needs one exact version, not '{wanted}'", Location(shown), hint)
    return wanted.removeprefix("==").strip().removesuffix(".*")
