"""What analysis hands on: files, and plain descriptions of how to make and run them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from minibuild.actions.installations import Installation
from minibuild.errors import Location
from minibuild.loading.labels import Label
from minibuild.starlark import Depset, Struct, Value

if TYPE_CHECKING:
    from minibuild.actions.runfiles import Runfiles


class File(Value):
    """A source or a generated file. There is one object for each, so they compare by identity."""

    __slots__ = ("is_directory", "origin", "owner", "path", "runfiles_path", "short_path")
    type_name = "File"
    fields = ("basename", "dirname", "extension", "is_directory", "is_source", "owner", "path", "root", "short_path")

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

    def __repr__(self) -> str:
        return f"<{'source' if self.is_source else 'generated'} file {self.short_path}>"

    def __lt__(self, other: File) -> bool:
        return self.path < other.path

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
        return Struct({"path": "" if self.is_source else "/".join(self.path.split("/")[:3])})


class Source(NamedTuple):
    """One of the user's files, or a folder of them."""

    absolute_path: str


class Text(NamedTuple):
    """Content that analysis already knows."""

    content: str
    executable: bool = False


class Copy(NamedTuple):
    """The content of another file or folder, perhaps with some text replaced. Making it takes no process."""

    source: File
    executable: bool = False
    """If false, it is as executable as its source."""
    substitutions: tuple[tuple[str, str], ...] = ()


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


Origin = Source | Text | Copy | Spawn | Installation


@dataclass(frozen=True, eq=False, repr=False)
class Executable(Value):
    """A program with the files that it needs beside it."""

    type_name = "FilesToRunProvider"
    fields = ("executable", "repo_mapping_manifest", "runfiles_manifest")
    repo_mapping_manifest = runfiles_manifest = None

    executable: File
    runfiles: Runfiles
    venv: str | None = None
    """For a Python program that a warm interpreter can run: its virtual environment's path in the runfiles."""


class Invocation(NamedTuple):
    """How `run` and `test` start a target."""

    program: Executable
    args: tuple[str, ...]
    env: Mapping[str, str]
    env_inherit: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Test:
    label: Label
    location: Location
    files: Depset[File]
    """Its default outputs, which for a py_test include its own sources."""
    invocation: Invocation
    size: str
    timeout: str
    flaky: bool
    shard_count: int
    tags: tuple[str, ...]
    exec_properties: Mapping[str, str]
    named: bool
    """Whether a pattern named this very test, rather than a wildcard or a suite reaching it."""
    undeclared_pytest_files: tuple[tuple[str, str], ...] = ()
    """Each with the line to add."""
