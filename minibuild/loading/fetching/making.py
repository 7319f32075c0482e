"""Follows a recipe, to fill a repository's folder."""

from __future__ import annotations

import os

from minibuild.cache import files
from minibuild.errors import BuildError
from minibuild.loading.calls import Host
from minibuild.loading.fetching import git
from minibuild.loading.fetching.archives import Layout, archive_type, unpack
from minibuild.loading.fetching.downloads import obtain
from minibuild.loading.fetching.patches import apply_patch, run_patch_command
from minibuild.loading.fetching.recipes import Archive, GitSource, Patch, Recipe, SingleFile
from minibuild.loading.fetching.tree import ConfinedFolder, parts_of
from minibuild.loading.fetching.urls import Download, file_name, shown_url
from minibuild.starlark import to_repr

_PUBLIC = 'package(default_visibility = ["//visibility:public"])\n'


def make(recipe: Recipe, name: str, folder: str, host: Host) -> None:
    """Fills `folder`, and may use the folder above it as scratch space."""
    source, edits, tree = recipe.source, recipe.edits, ConfinedFolder(folder)
    if isinstance(source, Archive):
        names = [file_name(url) for url in source.download.urls]
        type = archive_type(source.type, *names)
        file = obtain(source.download, recipe.credentials, name, host).path
        unpack(file, type, names[0], tree, Layout(edits.strip_prefix, edits.add_prefix), host.environ)
    elif isinstance(source, GitSource):
        clone = f"{folder}.clone"
        os.mkdir(clone)
        git.check_out(source, name, clone, host)
        os.rename(git.subfolder(clone, edits.strip_prefix), tree.folder(edits.add_prefix))
    else:
        _single_file(source, obtain(source.download, recipe.credentials, name, host).path, tree)

    def content_of(wanted: Download | bytes) -> bytes:
        return wanted if isinstance(wanted, bytes) else files.read(obtain(wanted, recipe.credentials, name, host).path)

    additions = recipe.additions
    for path, wanted in additions.files:
        tree.write(path, content := content_of(wanted), executable=content.startswith(b"#!"))
    if edits.build_file is not None:
        tree.write("BUILD.bazel", edits.build_file)
    for download in additions.patches:
        remote_patch = Patch(shown_url(download.urls[0]), content_of(download))
        apply_patch(remote_patch, folder, [f"-p{additions.patch_strip}"], host.environ)
    if additions.module_file:
        tree.write("MODULE.bazel", content_of(additions.module_file))
    for patch in edits.patches:
        apply_patch(patch, folder, edits.patch_args, host.environ, edits.patch_tool)
    for command in edits.commands:
        run_patch_command(command, folder, host.environ)


def _single_file(source: SingleFile, downloaded: str, tree: ConfinedFolder) -> None:
    path, package = "/".join(parts_of(source.path)), source.package
    if path in ("BUILD", "BUILD.bazel"):
        raise BuildError(f"a downloaded file cannot be named {path}")
    tree.copy_in(f"{package}/{path}", downloaded, 0o755 if source.executable else 0o644)
    # A jar is offered as a plain file under both of its names, since nothing here compiles Java.
    groups = [f'filegroup(name = "{name}", srcs = [{to_repr(path)}])\n' for name in sorted({"file", package} - {path})]
    build_file = "".join([_PUBLIC, f"exports_files([{to_repr(path)}])\n", *groups])
    tree.write(f"{package}/BUILD", build_file.encode(errors="surrogateescape"))
