"""Describes the packages installed for an interpreter. All that a sandbox shows of them is in their digest."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from minibuild.cache.digest import Digest, hash_bytes, hash_value
from minibuild.cache.files import names_in
from minibuild.cache.records import Records
from minibuild.cache.signatures import stamp
from minibuild.errors import MachineError
from minibuild.python.editable import (
    NOWHERE,
    PATH_FILE_SUFFIXES,
    WORKSPACE,
    Pointer,
    read_path_file,
    read_text,
    rewrite,
)
from minibuild.python.folders import contains, is_too_wide, outermost, private_folders
from minibuild.python.interpreter import Interpreter
from minibuild.python.scripts import python_body, script_names
from minibuild.python.trees import TreeHasher

_NOT_DATA = ("bin", "lib", "lib64", "src", "pyvenv.cfg", "CACHEDIR.TAG")
"""The entries of a virtual environment that no wheel's data made. pip clones editable projects into `src`."""


class InstalledPackages(NamedTuple):
    """All that an interpreter's own environment adds to the standard library."""

    digest: Digest = Digest("")
    """By content and without absolute paths, so that two environments with the same packages agree."""
    folders: tuple[str, ...] = ()
    """What to mount. Some are files."""
    sites: Mapping[str, Mapping[str, str]] = {}
    """Each site-packages folder, with new texts for those of its files that point into the workspace."""
    redirected: Mapping[str, str] = {}
    """Where those paths lead instead."""
    scripts: tuple[tuple[str, bytes], ...] = ()
    links: tuple[tuple[str, str], ...] = ()
    """Data, native programs and the like: each one's path under `sys.prefix`, and where it lies."""
    copies: tuple[str, ...] = ()
    """The distributions that are copies of the workspace's own code."""
    editable_roots: tuple[str, ...] = ()
    """The folders of the workspace, relative to its root, from which editable installs import."""

    def description(self) -> dict[str, object]:
        """Returns the content of packages.json, which `sandbox/sites.py` reads."""
        return {"sites": self.sites, "folders": self.folders}


def installed_packages(interpreter: Interpreter, workspace: str, records: Records) -> InstalledPackages:
    return _Digester(interpreter, workspace, records).run()


class _Digester:
    """Digests an environment, noting what it meets."""

    def __init__(self, interpreter: Interpreter, workspace: str, records: Records) -> None:
        self._interpreter = interpreter
        self._workspace = os.path.realpath(workspace)
        self._prefix = os.path.realpath(interpreter.prefix)
        self._private = private_folders(None, workspace)
        self._records = records
        self._trees = TreeHasher(records, self._private)
        self._shown = set(interpreter.site_dirs)
        self._rewritten: dict[str, dict[str, str]] = {site: {} for site in interpreter.site_dirs}
        self._redirected: dict[str, str] = {}
        self._scripts: dict[str, bytes] = {}
        self._links: dict[str, str] = {}
        self._copies: list[str] = []
        self._editable_roots: list[str] = []

    def run(self) -> InstalledPackages:
        sites = [self._site(folder) for folder in self._interpreter.site_dirs]
        self._find_data()
        links, scripts = tuple(sorted(self._links.items())), tuple(sorted(self._scripts.items()))
        linked = [(name, self._show(os.path.dirname(path), [os.path.basename(path)], path)) for name, path in links]
        targets, targets_digest = self._trees.link_targets()
        digest = hash_value((sites, linked, [(name, hash_bytes(body)) for name, body in scripts], targets_digest))
        folders = outermost([*self._shown, *targets])
        copies, roots = tuple(self._copies), tuple(dict.fromkeys(self._editable_roots))
        return InstalledPackages(digest, folders, self._rewritten, self._redirected, scripts, links, copies, roots)

    def _site(self, folder: str) -> Digest:
        try:
            names = set(os.listdir(folder))
        except OSError as error:
            raise MachineError(
                f"cannot list the installed packages in {folder}: {error.strerror}",
                hint="make the folder readable, or choose another environment with --python",
            ) from None

        # Files that hold paths are digested by what they point at, not by their bytes.
        by_meaning = {name for name in names if name.endswith((*PATH_FILE_SUFFIXES, ".egg-link"))}
        path_files = []
        for name in sorted(by_meaning):
            if name.endswith(".egg-link"):
                self._keep_egg_info(read_text(f"{folder}/{name}").partition("\n")[0])
                continue
            file = read_path_file(folder, name)
            by_meaning.update(file.hook_files)
            if moves := {each.path: place for each in file.pointers if (place := self._redirect(each.path))}:
                self._redirected |= moves
                self._editable_roots += [
                    (place if each.is_root else os.path.dirname(place)).removeprefix(WORKSPACE).lstrip("/")
                    for each in file.pointers
                    if (place := moves.get(each.path, "")).startswith(WORKSPACE)
                ]
                self._rewritten[folder] |= rewrite(file, {each.path: each.path for each in file.pointers} | moves)
            path_files.append(
                (name, file.text, [moves.get(each.path) or self._editable(each) for each in file.pointers])
            )
        digest = hash_value((path_files, self._trees.digest(folder, names - by_meaning)))
        self._read_metadata(folder, digest)
        return digest

    def _redirect(self, path: str) -> str | None:
        """The workspace's own code reaches a test through its runfiles alone."""
        real = os.path.realpath(path)
        if (copy := self._interpreter.project_copy) and contains(copy, real):
            return WORKSPACE + real[len(copy) :]
        # `pip install -e git+...` clones into the environment, which may itself lie in the workspace.
        if contains(self._prefix, real) and not contains(self._prefix, self._workspace):
            return None
        if contains(self._workspace, real):
            return WORKSPACE + real[len(self._workspace) :]
        return NOWHERE if contains(real, self._workspace) else None

    def _keep_egg_info(self, project: str) -> None:
        """`setup.py develop` leaves a project's metadata beside its code, where the runfiles lack it."""
        for name in names_in(project) if self._redirect(project) else ():
            if name.endswith(".egg-info"):
                self._links[f"lib/{self._interpreter.library_name}/site-packages/{name}"] = f"{project}/{name}"

    def _editable(self, pointer: Pointer) -> Digest:
        folder, names = pointer.entries()
        return self._show(folder, [n for n in names if not is_too_wide(f"{folder}/{n}", self._private)], pointer.path)

    def _show(self, folder: str, names: list[str], scope: str) -> Digest:
        self._shown.update(os.path.join(folder, name) for name in names)
        return self._trees.digest(folder, names, scope)

    def _find_data(self) -> None:
        """Any other prefix is that of the interpreter itself, and is counted with it."""
        prefix = self._prefix
        if os.path.exists(f"{prefix}/pyvenv.cfg"):
            # An environment that was made in the root of a project shares that folder with it.
            entries = ("etc", "include", "share") if is_too_wide(prefix, self._private) else names_in(prefix)
            names = [name for name in entries if name not in _NOT_DATA and not name.startswith(".")]
            names += [f"lib/{name}" for name in names_in(f"{prefix}/lib") if not name.startswith("python")]
            self._links |= {name: f"{prefix}/{name}" for name in names if _has_files(f"{prefix}/{name}")}

    def _read_metadata(self, site: str, digest: Digest) -> None:
        project = read_text(f"{self._workspace}/pyproject.toml")
        key = hash_value(("installed metadata", site, digest, stamp(site), self._workspace, project))
        names, copies = self._records.remember(key, lambda: (script_names(site), self._copies_in(site, project)))
        self._copies += copies
        for name in names:
            with suppress(OSError):
                if (body := python_body(path := f"{self._prefix}/bin/{name}")) is None:
                    self._links[f"bin/{name}"] = path
                else:
                    self._scripts[name] = body

    def _copies_in(self, site: str, project: str) -> list[str]:
        """Finds what was installed from the workspace, or under its project's name, and is not editable."""
        from urllib.parse import unquote

        import tomli

        from minibuild.python.locks import normalise

        own_name = None
        with suppress(tomli.TOMLDecodeError, LookupError, TypeError):
            own_name = normalise(tomli.loads(project)["project"]["name"])
        copies = []
        for metadata in sorted(name for name in names_in(site) if name.endswith(".dist-info")):
            name = metadata.partition("-")[0]
            with suppress(ValueError, AttributeError):
                origin = json.loads(read_text(f"{site}/{metadata}/direct_url.json") or "{}")
                folder = unquote(origin.get("url", "")).removeprefix("file://") if "dir_info" in origin else "/"
                is_ours = normalise(name) == own_name or contains(self._workspace, os.path.realpath(folder))
                if is_ours and not origin.get("dir_info", {}).get("editable"):
                    copies.append(name)
        return copies


def _has_files(path: str) -> bool:
    return os.path.isfile(path) or any(names for _, _, names in os.walk(path))
