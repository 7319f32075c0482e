"""Files, the runfiles trees that hold them, and the actions that make them. Each of these refers to the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from minibuild.actions.depsets import EMPTY, union
from minibuild.actions.installations import Installation
from minibuild.errors import BuildError, Location
from minibuild.loading.labels import Label
from minibuild.starlark import Depset, Struct, Value, method

REPO_MAPPING = "_repo_mapping"
_MODULE_ENDINGS = (".py", ".pyc", ".so")


class File(Value):
    """A source or a generated file. There is one object for each, so they compare by identity."""

    __slots__ = ("companions", "is_directory", "is_symlink", "origin", "owner", "path", "runfiles_path", "short_path")
    type_name = "File"
    fields = (
        *("basename", "dirname", "extension", "is_directory", "is_source", "is_symlink", "owner", "path", "root"),
        "short_path",
    )

    def __init__(
        self, owner: Label, path: str, root: str, workspace_name: str, origin: Origin | None, is_directory: bool = False
    ) -> None:
        """`path` is relative to the owner's repository. `root` is the folder of generated files, or empty."""
        repository = owner.repo_name
        self.owner = owner
        self.path = "/".join(filter(None, (root, owner.workspace_root, path)))
        """Where a build action finds it."""
        self.short_path = f"../{repository}/{path}" if repository else path
        self.runfiles_path = f"{repository or workspace_name}/{path}"
        self.origin = origin
        """Where its content comes from. A rule sets this once, by registering the action that makes it."""
        self.is_directory = is_directory
        self.is_symlink = False
        """Whether it was declared as a link, whose content is the path that it holds."""
        self.companions: Runfiles | None = None
        """What it cannot start without, and no rule knows of. These follow it, and its copies, into any runfiles."""

    def __repr__(self) -> str:
        return f"<{'source' if self.is_source else 'generated'} file {self.short_path}>"

    def __lt__(self, other: File) -> bool:
        return self.path < other.path

    def beside(self, suffix: str, origin: Origin | None) -> File:
        """Returns a file whose name is this one's with a suffix."""
        file = copy(self)
        file.path, file.short_path = self.path + suffix, self.short_path + suffix
        file.runfiles_path, file.origin, file.companions = self.runfiles_path + suffix, origin, None
        file.is_directory = file.is_symlink = False
        return file

    @property
    def is_source(self) -> bool:
        return isinstance(self.origin, Source)

    @property
    def basename(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def dirname(self) -> str:
        return self.path.rpartition("/")[0] or "."

    @property
    def extension(self) -> str:
        return self.basename.rpartition(".")[2] if "." in self.basename else ""

    @property
    def root(self) -> Struct:
        return Struct({"path": self.bin_folder})

    @property
    def bin_folder(self) -> str:
        """The output folder of its configuration, or "" for a source."""
        return (
            "/".join(self.path.split("/", 3)[:3]) if self.path.startswith("bazel-out/") and not self.is_source else ""
        )


class Source(NamedTuple):
    """One of the user's files, or a folder of them."""

    absolute_path: str


class Text(NamedTuple):
    """Content that analysis already knows."""

    content: str
    executable: bool = False


class Symlink(NamedTuple):
    """A symbolic link, which may dangle."""

    target: str


class EmptyFolder:
    pass


class Copy(NamedTuple):
    """The content of another file or folder, perhaps with some text replaced. Making it takes no process."""

    source: File
    executable: bool = False
    """If false, it is as executable as its source."""
    substitutions: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True, repr=False)
class Placement(Value):
    """A file under a name other than its own."""

    type_name = "SymlinkEntry"
    fields = ("path", "target_file")

    path: str
    target_file: File


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Runfiles(Value):
    type_name = "runfiles"
    fields = ("empty_filenames", "files", "root_symlinks", "symlinks")
    empty_filenames = EMPTY

    files: Depset[File] = EMPTY
    symlinks: Depset[Placement] = EMPTY
    """Relative to the main repository's folder."""
    root_symlinks: Depset[Placement] = EMPTY
    implicit_init: bool = False
    """Whether each folder that leads to a Python module gets an empty `__init__.py`, unless it has one."""

    @method
    def merge(self, other: Runfiles) -> Runfiles:
        return merge_runfiles((), (self, other))

    @method
    def merge_all(self, other: Sequence[Runfiles]) -> Runfiles:
        return merge_runfiles((), (self, *other))

    def layout(self, workspace_name: str) -> dict[str, File | None]:
        """Maps each path in the tree to its file, or to None for an implicit `__init__.py`."""
        tree: dict[str, File | None] = {file.runfiles_path: file for file in self.files.to_list()}
        for entry in self.symlinks.to_list():
            inside = entry.path[3:] if entry.path.startswith("../") else f"{workspace_name}/{entry.path}"
            tree[inside] = entry.target_file
        if self.implicit_init:
            _add_init_files(tree, workspace_name)
        # The depsets list a program's own entries after those of the programs in its data, so its own win.
        tree.update((entry.path, entry.target_file) for entry in self.root_symlinks.to_list())
        return tree


NO_RUNFILES = Runfiles()


def merge_runfiles(files: Iterable[File], others: Sequence[Runfiles], more: Iterable[Depset[File]] = ()) -> Runfiles:
    return Runfiles(
        union(files, [*more, *[other.files for other in others]]),
        union((), [other.symlinks for other in others]),
        union((), [other.root_symlinks for other in others]),
        any(other.implicit_init for other in others),
    )


def placed(path: str, file: File) -> Placement:
    """Makes a placement whose path is sure to stay inside the tree."""
    if any(part in ("", ".", "..") for part in path.removeprefix("../").split("/")):
        raise BuildError(f"'{path}' is not a path inside a runfiles tree")
    return Placement(path, file)


def _add_init_files(tree: dict[str, File | None], workspace_name: str) -> None:
    seen = {"", workspace_name}
    for folder in {path.rpartition("/")[0] for path in tree if path.endswith(_MODULE_ENDINGS)}:
        while folder not in seen:
            seen.add(folder)
            if f"{folder}/__init__.pyc" not in tree and not folder.endswith("/__pycache__"):
                tree.setdefault(f"{folder}/__init__.py", None)
            folder = folder.rpartition("/")[0]


class Inputs(NamedTuple):
    """The tree that an action runs in."""

    files: Depset[File]
    """Each lies at its `path`."""
    runfiles: tuple[tuple[str, Runfiles], ...] = ()
    """Each tree lies beneath the path beside it."""

    def depsets(self) -> Iterator[Depset[Any]]:
        """Yields all that it is made of: depsets of files, and of placements."""
        yield self.files
        for _, runfiles in self.runfiles:
            yield from (runfiles.files, runfiles.symlinks, runfiles.root_symlinks)


class HostTools(NamedTuple):
    """Programs of this machine that a command starts, such as a compiler."""

    identity: str
    path: tuple[str, ...]
    """The folders that they lie in."""
    folders: tuple[str, ...]
    """What a sandbox must show for them, besides the system."""
    search_paths: tuple[tuple[str, ...], ...]
    """Each list of the folders in which they look for a file, in order."""


@dataclass(frozen=True, eq=False)
class Spawn:
    """A command that makes files."""

    owner: Label
    location: Location
    mnemonic: str
    argv: tuple[str, ...]
    env: Mapping[str, str]
    inputs: Inputs
    outputs: tuple[File, ...]
    tags: tuple[str, ...]
    exec_properties: Mapping[str, str]
    host_tools: HostTools | None = None
    depfile: str | None = None
    """Where it lists all that it has read, in Make's syntax. Only those files then count in its key."""
    takes_action_env: bool = True

    @property
    def title(self) -> str:
        return f"{self.mnemonic} {self.owner}" + ("" if self.mnemonic == "Genrule" else f" {self.outputs[0].basename}")


Origin = Source | Text | Symlink | EmptyFolder | Copy | Spawn | Installation


@dataclass(frozen=True, eq=False, repr=False)
class Executable(Value):
    """A program with the files that it needs beside it."""

    type_name = "FilesToRunProvider"
    fields = ("executable", "repo_mapping_manifest", "runfiles_manifest")

    executable: File
    runfiles: Runfiles
    venv: str | None = None
    """For a Python program that a warm interpreter can run: its virtual environment's path in the runfiles."""
    workspace_name: str | None = None
    """The main repository's folder in its runfiles. None for a file that is only handed on, which has no manifests."""

    @cached_property
    def runfiles_manifest(self) -> File | None:
        """Maps each path in the runfiles to the file's path in an action. Rules tell a program by having one."""
        if self.workspace_name is None:
            return None
        tree = self.runfiles.layout(self.workspace_name)
        lines = (_manifest_line(path, file.path if file else "") for path, file in sorted(tree.items()))
        return self.executable.beside(".runfiles_manifest", Text("".join(lines)))

    @cached_property
    def repo_mapping_manifest(self) -> File | None:
        file = self.runfiles.layout(self.workspace_name).get(REPO_MAPPING) if self.workspace_name else None
        return self.executable.beside(".repo_mapping", Copy(file)) if file else None


def _manifest_line(path: str, target: str) -> str:
    """A leading space says that the line has escapes."""
    if " " not in path and "\n" not in path + target:
        return f"{path} {target}\n"
    path, target = (text.replace("\\", r"\b").replace("\n", r"\n") for text in (path, target))
    return " " + path.replace(" ", r"\s") + f" {target}\n"


class Invocation(NamedTuple):
    """How `run` and `test` start a target."""

    program: Executable
    args: tuple[str, ...]
    env: Mapping[str, str]
    env_inherit: tuple[str, ...]
