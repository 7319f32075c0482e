"""Turns a module's source.json into the call of a repository rule, as Bazel does."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from minibuild.errors import BuildError, Location, did_you_mean
from minibuild.loading.fetching.urls import Checksum, is_local, local_path, shown_url
from minibuild.loading.registry.index import RegistryFile, RegistryIndex

_T = TypeVar("_T")
_KINDS = {
    str: "a string",
    int: "a whole number",
    bool: "true or false",
    list: "a list of strings",
    dict: "a table of strings",
}


class RuleCall(NamedTuple):
    kind: str
    attrs: dict[str, object]


class _JsonFile:
    def __init__(self, file: RegistryFile | None) -> None:
        """A missing file is empty."""
        self.location = Location(shown_url(file.url) if file else "")
        try:
            self._fields: Any = json.loads(file.content) if file and file.content.strip() else {}
        except ValueError as error:
            raise BuildError(f"it is not JSON: {error}", self.location) from None
        if not isinstance(self._fields, dict):
            raise BuildError("it does not hold a JSON object", self.location)

    def get(self, name: str, default: _T) -> _T:
        value = default if self._fields.get(name) is None else self._fields[name]
        members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if type(value) is not type(default) or not all(isinstance(member, str) for member in members):
            raise BuildError(f"'{name}' is not {_KINDS[type(default)]}", self.location)
        return value

    def required(self, name: str) -> str:
        if not (value := self.get(name, "")):
            raise BuildError(f"it has no '{name}'", self.location)
        return value


def read_source(index: RegistryIndex, module_file: RegistryFile) -> RuleCall:
    registry, folder = module_file.registry, module_file.url.rpartition("/")[0]
    if not (found := index.find([registry], f"{folder.removeprefix(registry + '/')}/source.json")):
        raise BuildError(f"the registry has no {shown_url(folder)}/source.json")
    source, settings = _JsonFile(found), _JsonFile(index.find([registry], "bazel_registry.json"))
    kind = source.get("type", "archive")
    if kind == "local_path":
        return RuleCall("local_repository", {"path": _folder(source, settings, registry)})
    overlay: Mapping[str, str] = source.get("overlay", {})
    patches: Mapping[str, str] = source.get("patches", {})
    attrs: dict[str, object] = {
        "strip_prefix": source.get("strip_prefix", ""),
        "remote_file_urls": {path: [f"{folder}/overlay/{path}"] for path in overlay},
        "remote_file_integrity": overlay,
        "remote_patches": {f"{folder}/patches/{name}": integrity for name, integrity in patches.items()},
        "remote_patch_strip": source.get("patch_strip", 0),
        "remote_module_file_urls": [module_file.url],
        "remote_module_file_integrity": Checksum("sha256", hashlib.sha256(module_file.content).hexdigest()).integrity,
    }
    if kind == "git_repository":
        attrs |= {name: source.get(name, "") for name in ("commit", "tag")}
        attrs |= {"remote": source.required("remote"), "init_submodules": source.get("init_submodules", False)}
        return RuleCall(kind, attrs)
    if kind != "archive":
        hint = did_you_mean(kind, ["archive", "git_repository", "local_path"])
        raise BuildError(f"there is no type of source '{kind}'", source.location, hint)
    url = source.required("url")
    mirrored = [f"{mirror.rstrip('/')}/{url.partition('://')[2]}" for mirror in settings.get("mirrors", list[str]())]
    attrs |= {"urls": [*mirrored, url, *source.get("mirror_urls", list[str]())], "type": source.get("archive_type", "")}
    return RuleCall("http_archive", attrs | {"integrity": source.required("integrity")})


def _folder(source: _JsonFile, settings: _JsonFile, registry: str) -> str:
    path = os.path.join(settings.get("module_base_path", ""), source.required("path"))
    if not os.path.isabs(path) and not is_local(registry):
        raise BuildError("a relative path needs a registry in a folder", source.location)
    return os.path.join(local_path(registry), path) if is_local(registry) else path
