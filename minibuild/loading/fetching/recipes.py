"""Converts the attributes of http_archive and similar rules to a recipe: all that decides what a repository holds."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from minibuild.cache.digest import Digest, hash_bytes, hash_value
from minibuild.errors import BuildError, did_you_mean
from minibuild.loading.attributes import (
    ANY,
    BOOL,
    INT,
    LABEL,
    LABEL_LIST,
    STRING,
    STRING_DICT,
    STRING_KEYED_LABEL_DICT,
    STRING_LIST,
    STRING_LIST_DICT,
    AttrType,
)
from minibuild.loading.calls import Call, Host
from minibuild.loading.fetching.urls import Checksum, Credentials, Download, checked_download, is_local, local_path
from minibuild.loading.labels import Label
from minibuild.loading.unsupported import Unsupported

_FORMAT = 1
"""Raise it when the same recipe comes to yield other files."""

COMMON_ATTRIBUTES = ("name", "repo_mapping", "visibility", "tags", "licenses", "testonly", "deprecation", "features")
_LACKING = ("sparse_checkout_file", "sparse_checkout_patterns")
_WITHOUT_EFFECT = (
    *COMMON_ATTRIBUTES,
    "canonical_id",
    "patch_cmds_win",
    "shallow_since",
    "verbose",
    "workspace_file",
    "workspace_file_content",
)
_DOWNLOAD: dict[str, AttrType] = {
    "url": STRING,
    "urls": STRING_LIST,
    "sha256": STRING,
    "integrity": STRING,
    "netrc": STRING,
    "auth_patterns": STRING_DICT,
}
_TREE: dict[str, AttrType] = {
    "strip_prefix": STRING,
    "add_prefix": STRING,
    "build_file": LABEL,
    "build_file_content": STRING,
    "patches": LABEL_LIST,
    "patch_args": STRING_LIST,
    "patch_strip": INT,
    "patch_tool": STRING,
    "patch_cmds": STRING_LIST,
    "files": STRING_KEYED_LABEL_DICT,
    "remote_file_urls": STRING_LIST_DICT,
    "remote_file_integrity": STRING_DICT,
    "remote_module_file_urls": STRING_LIST,
    "remote_module_file_integrity": STRING,
    "remote_patches": STRING_DICT,
    "remote_patch_strip": INT,
    **dict.fromkeys(_LACKING, ANY),
}
_GIT: dict[str, AttrType] = {
    "remote": STRING,
    "commit": STRING,
    "tag": STRING,
    "branch": STRING,
    "init_submodules": BOOL,
    "recursive_init_submodules": BOOL,
}
_ATTRIBUTES = {
    "http_archive": _DOWNLOAD | _TREE | {"type": STRING},
    "http_file": _DOWNLOAD | {"downloaded_file_path": STRING, "executable": BOOL},
    "http_jar": _DOWNLOAD | {"downloaded_file_name": STRING},
    "git_repository": _GIT | _TREE,
    "new_git_repository": _GIT | _TREE,
}


class Archive(NamedTuple):
    download: Download
    type: str


class SingleFile(NamedTuple):
    download: Download
    package: str
    path: str
    executable: bool


class GitSource(NamedTuple):
    remote: str
    revision: str
    """A commit, or the full name of a ref."""
    submodules: bool
    nested_submodules: bool


class Patch(NamedTuple):
    name: str
    content: bytes


class PostProcessing(NamedTuple):
    """What is done to the files once they are there, in this order."""

    strip_prefix: str = ""
    add_prefix: str = ""
    build_file: bytes | None = None
    patches: tuple[Patch, ...] = ()
    patch_tool: str = ""
    patch_args: tuple[str, ...] = ()
    commands: tuple[str, ...] = ()


class RemoteEdits(NamedTuple):
    """Files and patches from elsewhere, as a registry has them. They come before a workspace's own patches."""

    files: tuple[tuple[str, Download | bytes], ...] = ()
    patches: tuple[Download, ...] = ()
    patch_strip: int = 0
    module_file: Download | None = None


class Recipe(NamedTuple):
    source: Archive | SingleFile | GitSource
    edits: PostProcessing
    credentials: Credentials = Credentials()
    local_content: Digest | None = None
    """The digest of a `file:` URL without a checksum. The user may edit that file, which must change the key."""
    additions: RemoteEdits = RemoteEdits()

    @property
    def key(self) -> Digest:
        additions = () if self.additions == RemoteEdits() else (self.additions,)  # The keys of 0.1.0 had none.
        return hash_value((_FORMAT, self.source, self.edits, self.local_content, *additions))


def read_recipe(call: Call, host: Host) -> Recipe:
    attrs = _converted(call)
    edits = _edits(attrs, host) if "patches" in attrs else PostProcessing()
    additions = _additions(attrs, host) if "patches" in attrs else RemoteEdits()
    if "remote" in attrs:
        return Recipe(_checkout(attrs), edits, additions=additions)
    urls = [attrs["url"], *attrs["urls"]] if attrs["url"] else attrs["urls"]
    download = checked_download(urls, attrs["sha256"], attrs["integrity"])
    source: Archive | SingleFile
    if call.kind == "http_archive":
        source = Archive(download, attrs["type"])
    elif call.kind == "http_file":
        source = SingleFile(download, "file", attrs["downloaded_file_path"] or "downloaded", attrs["executable"])
    else:
        source = SingleFile(download, "jar", attrs["downloaded_file_name"] or "downloaded.jar", False)
    credentials = Credentials(attrs["netrc"], tuple(attrs["auth_patterns"].items()))
    return Recipe(source, edits, credentials, _local_content(download, host), additions)


def unknown_attribute(call: Call, name: str, known: list[str]) -> BuildError:
    return BuildError(f"{call.kind} has no attribute '{name}'", hint=did_you_mean(name, known))


def _converted(call: Call) -> dict[str, Any]:
    types = _ATTRIBUTES[call.kind]
    attrs: dict[str, Any] = {name: kind.empty for name, kind in types.items()} | {"build_file_content": None}
    for name, value in call.attrs.items():
        if name in _WITHOUT_EFFECT:
            continue
        if name not in types:
            raise unknown_attribute(call, name, [*types, *_WITHOUT_EFFECT])
        if name in _LACKING and value:
            raise Unsupported(
                f"minibuild's {call.kind} lacks '{name}'", hint="minibuild.toml can supply the repository"
            )
        if value is not None:
            try:
                attrs[name] = types[name].convert(value, call.label)
            except BuildError as error:
                error.message = f"attribute '{name}' of {call.kind}: {error.message}"
                raise
            if types[name] in (STRING, STRING_LIST) and "\0" in "".join(map(str, attrs[name])):
                raise BuildError(f"attribute '{name}' of {call.kind} holds a null character")
    return attrs


def _read(label: Label, host: Host) -> bytes:
    path = host.path_of(label)
    try:
        return host.read(path)
    except BuildError as error:
        raise BuildError(f"{label}: {error.message}") from None


def _additions(attrs: dict[str, Any], host: Host) -> RemoteEdits:
    def download(urls: Sequence[str], integrity: str) -> Download:
        found = checked_download(urls, "", integrity)
        if not found.checksum and any(map(is_local, urls)):  # The user may edit that file, which must change the key.
            content = host.read(local_path(next(filter(is_local, urls))))
            return found._replace(checksum=Checksum("sha256", hashlib.sha256(content).hexdigest()))
        return found

    integrity, module_urls = attrs["remote_file_integrity"], attrs["remote_module_file_urls"]
    files: dict[str, Download | bytes] = {
        **{path: download(urls, integrity.get(path, "")) for path, urls in attrs["remote_file_urls"].items()},
        **{path: _read(label, host) for path, label in attrs["files"].items()},
    }
    return RemoteEdits(
        tuple(files.items()),
        tuple(download([url], integrity) for url, integrity in attrs["remote_patches"].items()),
        attrs["remote_patch_strip"] if attrs["remote_patches"] else 0,
        download(module_urls, attrs["remote_module_file_integrity"]) if module_urls else None,
    )


def _edits(attrs: dict[str, Any], host: Host) -> PostProcessing:
    label, text = attrs["build_file"], attrs["build_file_content"]
    if label and text:
        raise BuildError("build_file and build_file_content are both set", hint="keep one of the two")
    build_file = _read(label, host) if label else None if text is None else text.encode(errors="surrogateescape")
    arguments = attrs["patch_args"]
    if not any(argument.startswith(("-p", "--strip")) for argument in arguments):
        arguments = (f"-p{attrs['patch_strip']}", *arguments)
    patches = tuple(Patch(str(label), _read(label, host)) for label in attrs["patches"])
    prefixes = attrs["strip_prefix"], attrs["add_prefix"]
    return PostProcessing(*prefixes, build_file, patches, attrs["patch_tool"], arguments, attrs["patch_cmds"])


def _checkout(attrs: dict[str, Any]) -> GitSource:
    prefixes = {"commit": "", "tag": "refs/tags/", "branch": "refs/heads/"}
    revisions = [prefix + attrs[name] for name, prefix in prefixes.items() if attrs[name]]
    if not attrs["remote"]:
        raise BuildError("there is no remote to clone", hint="set remote")
    if len(revisions) != 1:
        raise BuildError("exactly one of commit, tag and branch must be set")
    for word in (attrs["remote"], revisions[0]):
        if word.startswith("-"):
            raise BuildError("neither a remote nor a commit can start with '-'")
    nested = attrs["recursive_init_submodules"]
    return GitSource(attrs["remote"], revisions[0], attrs["init_submodules"] or nested, nested)


def _local_content(download: Download, host: Host) -> Digest | None:
    for url in () if download.checksum else filter(is_local, download.urls):
        with suppress(BuildError):  # The download reports it, if no other mirror has the file.
            return hash_bytes(host.read(local_path(url)))
    return None
