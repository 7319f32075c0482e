"""Reads what a workspace changes about a hub's distributions: annotations, `pip.whl_mods` and `pip.override`."""

from __future__ import annotations

import json
from collections.abc import Iterator

from minibuild.actions.installations import Additions
from minibuild.builtins.pip.attributes import attribute
from minibuild.errors import BuildError
from minibuild.loading.calls import Call
from minibuild.loading.workspace import Workspace
from minibuild.python.edits import Edits, WheelPatch
from minibuild.python.locks import normalise

_PARTS_OF_A_WHEEL_NAME = (5, 6)


def annotations_in(call: Call, workspace: Workspace) -> dict[str, Call]:
    """Gives each annotated distribution of a hub a call with the attributes of `pip.whl_mods`."""
    found = {normalise(str(name)): _decoded(text, call) for name, text in attribute(call, "annotations", {}).items()}
    tags = {
        (attribute(tag, "hub_name", ""), attribute(tag, "whl_name", "") + ".json"): tag
        for tag in reversed(workspace.calls("pip.whl_mods"))
    }
    for written, name in attribute(call, "whl_modifications", {}).items():
        label = call.label(written)
        tag = tags.get((label.repo_name, label.name))
        if tag is None and any(hub == label.repo_name for hub, _ in tags):
            raise BuildError(f"no pip.whl_mods declares {label}", call.location, "check its whl_name")
        found[normalise(str(name))] = tag or _decoded(workspace.read_text(label)[0], call)
    return found


def edits_of(name: str, annotation: Call | None, workspace: Workspace) -> Edits:
    srcs, data = (
        tuple(map(str, attribute(annotation, key, []))) if annotation else ()
        for key in ("srcs_exclude_glob", "data_exclude_glob")
    )
    return Edits(tuple(_patches(name, workspace)), srcs, data)


def patched_names(workspace: Workspace) -> set[str]:
    return {name for name, _ in _overrides(workspace)}


def additions_of(annotation: Call, workspace: Workspace) -> Additions:
    content = attribute(annotation, "additive_build_content", "")
    if (file := annotation.attrs.get("additive_build_content_file")) is not None:
        if content:
            problem = "additive_build_content and additive_build_content_file cannot both be set"
            raise BuildError(problem, annotation.location)
        content = workspace.read_text(annotation.label(file))[0]
    copies = []
    for key in ("copy_files", "copy_executables"):
        for written, path in attribute(annotation, key, {}).items():
            label = annotation.label(written)
            copies.append((f"@@{label.repo_name}//{label.package}:{label.name}", str(path), key == "copy_executables"))
    return Additions(content, tuple(copies), tuple(map(str, attribute(annotation, "data", []))))


def _decoded(text: object, call: Call) -> Call:
    try:
        attrs = json.loads(str(text))
    except ValueError:
        attrs = None
    if not isinstance(attrs, dict):
        raise BuildError("an annotation is not a JSON object", call.location, "make it with package_annotation()")
    return call._replace(kind="package_annotation", attrs=attrs)


def _overrides(workspace: Workspace) -> Iterator[tuple[str, Call]]:
    """Only the root module has a say, and it speaks for every hub."""
    for call in workspace.calls("pip.override"):
        if call.repository is workspace.main:
            wheel = attribute(call, "file", "")
            if not wheel.endswith(".whl") or len(wheel.split("-")) not in _PARTS_OF_A_WHEEL_NAME:
                hint = 'write it like "six-1.16.0-py2.py3-none-any.whl"'
                raise BuildError(f"'{wheel}' is not the name of a wheel", call.location, hint)
            yield normalise(wheel.partition("-")[0]), call


def _patches(name: str, workspace: Workspace) -> Iterator[WheelPatch]:
    for call in (call for patched, call in _overrides(workspace) if patched == name):
        strip = call.attrs.get("patch_strip", 0)
        if not isinstance(strip, int):
            raise BuildError("in attribute 'patch_strip' of pip.override: expected an int", call.location)
        for label in map(call.label, attribute(call, "patches", [])):
            content = workspace.repository(label.repo_name).read(label.path)
            yield WheelPatch(attribute(call, "file", ""), str(label), content, strip)
